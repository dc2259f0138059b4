"""Prediction intervals that still cover on a target."""

from .prediction import PredictionIntervals, intervals_around, prediction_intervals
