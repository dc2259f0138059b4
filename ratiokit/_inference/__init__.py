"""Estimates with their standard errors, and the checks that say whether to trust them."""

from .estimate import Estimate, Figures
