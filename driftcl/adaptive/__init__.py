"""The learners that take raw rows and have nothing to tune."""

from driftcl.adaptive._learners import AdaptiveClassifier, AdaptiveRegressor, Drift

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor", "Drift"]
