"""The learners that take raw rows and have nothing to tune."""

from driftcl.adaptive._learners import AdaptiveClassifier, AdaptiveRegressor, Drift
from driftcl.adaptive.alarms._alarm import Alarm

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor", "Alarm", "Drift"]
