"""Comparing distributions: a two-sample test, divergences, outliers and change points."""
