"""An augmentation for rows that have no natural one."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.core._checks import check_range
from driftcl.core._state import Part


class Noise(Part):
    """Add Gaussian noise to a batch and set some of its values to zero. Text is left as it is.

    Parameters
    ----------
    scale
        The standard deviation of the noise.
    dropout
        The share of values that are set to zero.
    """

    def __init__(self, scale: float = 0.0, dropout: float = 0.1) -> None:
        self.scale = check_range("scale", scale)
        self.dropout = check_range("dropout", dropout, 0, 1)

    def __call__(self, inputs: Any, random: np.random.Generator) -> Any:
        if not isinstance(inputs, np.ndarray) or inputs.dtype.kind != "f":
            return inputs
        if self.scale:
            inputs = inputs + self.scale * random.standard_normal(inputs.shape, np.float32)
        return inputs * (random.random(inputs.shape, np.float32) >= self.dropout)
