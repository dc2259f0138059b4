"""The ratio estimators, one to a file, and the task function that fronts them."""
