"""Small array helpers for the learners that work on mini-batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def padded(array: Any, shape: tuple[int, ...]) -> Any:
    """The array itself if it has this shape, and else a copy cut or filled out with zeros."""
    if array.shape == shape:
        return array
    result = np.zeros(shape, array.dtype)
    shared = tuple(slice(min(sizes)) for sizes in zip(array.shape, shape, strict=True))
    result[shared] = array[shared]
    return result


def extended(array: Any, width: int) -> Any:
    """The array with its last column repeated, or its columns cut, to this width."""
    return np.take(array, range(width), axis=-1, mode="clip")


def stacked(rows: Sequence[Any], width: int) -> Any:
    """Rows from before and after new features arrived, as one matrix."""
    whole = [row if len(row) == width else padded(row, (width,)) for row in rows]
    return np.concatenate(whole).reshape(len(rows), width)


def unit(vectors: Any) -> Any:
    """Each row scaled to length one. A zero row stays zero."""
    vectors = np.asarray(vectors, np.float64)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def log_softmax(scores: Any) -> Any:
    shifted = scores - scores.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def inner(first: Sequence[Any], second: Sequence[Any]) -> float:
    """The inner product of two lists of arrays, as if each were one vector."""
    with np.errstate(over="ignore", invalid="ignore"):
        total = sum(float(np.vdot(a, b)) for a, b in zip(first, second, strict=True))
    if np.isfinite(total):
        return total
    # Single precision has overflowed.
    return sum(float(np.vdot(a.astype(float), b)) for a, b in zip(first, second, strict=True))
