"""The probabilities at which quantiles of the error are tracked, and where those start."""

import numpy as np

_TAILS = np.array([0.001, 0.005, 0.025, 0.05, 0.1, 0.25])
PROBABILITIES = np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]])

# Student's t with four degrees of freedom, whose quantiles have a closed form and mean size 1.
_ROOTS = np.sqrt(4 * PROBABILITIES * (1 - PROBABILITIES))
_SIZES = np.sqrt(np.cos(np.arccos(_ROOTS) / 3) / _ROOTS - 1).round(9)
FIRST_QUANTILES = 2 * np.sign(PROBABILITIES - 0.5) * _SIZES
