"""Importance weights, and learning under covariate shift."""
