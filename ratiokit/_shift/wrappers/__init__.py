"""Estimators that bring importance weights to scikit-learn's models."""

from .importance_weighted import ImportanceWeighted
from .iwls import IWLS
from .multitask import MultiTask
from .search import IWSearchCV
