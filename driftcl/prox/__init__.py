"""The published proximal learner."""

from driftcl.prox._learners import ProxClassifier, ProxRegressor

__all__ = ["ProxClassifier", "ProxRegressor"]
