"""Dependence: information, independence, feature ranking, dimension reduction and their kin."""
