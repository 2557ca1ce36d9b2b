"""The learners that take raw rows and have nothing to tune."""

import sys

from driftcl import monitor
from driftcl.adaptive._learners import AdaptiveClassifier, AdaptiveRegressor, Drift
from driftcl.monitor import Alarm

__all__ = ["AdaptiveClassifier", "AdaptiveRegressor", "Alarm", "Drift"]

# Alarms that were pickled in format 2 name this module.
sys.modules[f"{__name__}.alarms"] = sys.modules[f"{__name__}.alarms._alarm"] = monitor
