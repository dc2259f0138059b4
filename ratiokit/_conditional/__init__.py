"""Conditional probabilities: whole densities of a response, and class probabilities."""
