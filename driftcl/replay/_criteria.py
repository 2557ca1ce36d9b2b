"""The supervised loss: each row's value, and its gradient with respect to the row's outputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.core._arrays import log_softmax


def cross_entropy(outputs: Any, y: Any) -> tuple[Any, Any]:
    log_probabilities, labelled = log_softmax(outputs), (np.arange(len(y)), y)
    gradient = np.exp(log_probabilities)
    gradient[labelled] -= 1.0
    return -log_probabilities[labelled], gradient


def of_margin(loss: Any, outputs: Any, y: Any) -> tuple[Any, Any]:
    """One of the losses on a single output, for regression or two classes."""
    values, gradients = loss.values_and_gradients(y.tolist(), outputs[:, 0].tolist())
    return np.array(values), np.array(gradients)[:, None]


def weighted(values: Any, gradient: Any, shares: Any) -> tuple[float, Any]:
    """Add up the rows' losses, each times its share."""
    return float(values @ shares), gradient * shares[:, None]
