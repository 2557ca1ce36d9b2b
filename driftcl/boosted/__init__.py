"""The recommended learners: boosted trees on top of the adaptive learner."""

from driftcl.boosted._explanations import Explanation
from driftcl.boosted._learners import BoostedClassifier, BoostedRegressor

__all__ = ["BoostedClassifier", "BoostedRegressor", "Explanation"]
