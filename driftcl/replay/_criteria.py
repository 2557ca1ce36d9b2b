"""The supervised loss: each row's value, and its gradient with respect to the row's outputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.core._arrays import log_softmax


def cross_entropy(outputs: Any, y: Any) -> tuple[Any, Any]:
    log_chances, labelled = log_softmax(outputs), (np.arange(len(y)), y)
    gradient = np.exp(log_chances)
    gradient[labelled] -= 1.0
    return -log_chances[labelled], gradient


def of_margin(loss: Any, outputs: Any, y: Any) -> tuple[Any, Any]:
    """One of the losses on a single output, for regression or two classes."""
    values, slopes = loss.each(y, outputs[:, 0])
    return np.array(values), np.array(slopes)[:, None]


def weighted(values: Any, gradient: Any, shares: Any) -> tuple[float, Any]:
    """Add up the rows' losses, each times its share."""
    return float(values @ shares), gradient * shares[:, None]
