"""Permutation tests of whether the rows' order matters.

If the rows are exchangeable, and so is what is given here for each of them, the order in the
stream is one draw among the shuffles. So the p-values hold for any distribution and any size.

References: Hjort and Koning (2002), Tests for Constancy of Model Parameters over Time. Westfall and
Young (1993), Resampling-Based Multiple Testing.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

SHUFFLES = 999
SEGMENTS = 64
MIN_BLOCKS = 512
WIDTHS = (1, 2, 4, 8, 16)  # of windows, in segments
TINY = 1e-12


@dataclasses.dataclass
class PValues:
    """`p` is for the whole. Each group's p-value allows for all the groups that were tried."""

    p: float
    groups: dict[Hashable, float]  # the most changed first


def block_sums(values: Any) -> Any:
    """Sums over equal blocks of rows. They are exchangeable too, and far quicker to shuffle."""
    size = max(1, len(values) // MIN_BLOCKS)
    return values[len(values) % size :].reshape(-1, size, values.shape[1]).sum(1, dtype=float)


def contrast(part: Any, part_variance: Any, whole: Any, variance: Any) -> Any:
    """The squared z-score of a part of a sum against the rest of it.

    Where the sum is of a loss's gradients, half of this is about what the loss would fall by if
    the part had a weight of its own.
    """
    share = part_variance / (variance + TINY)
    return (part - share * whole) ** 2 / (part_variance * (1 - share) + 1e-9 * variance + TINY)


def constancy(sums: Any, groups: Sequence[Hashable], random: Any) -> PValues:
    """Does the mean of any score change along the blocks? `groups` names each score.

    `sums` holds three arrays of [block, score]: of the scores, their variances and their squares.
    """
    names = list(dict.fromkeys(groups))
    place = {name: i for i, name in enumerate(names)}
    cells = (np.ones(len(groups)), ([place[name] for name in groups], np.arange(len(groups))))
    # The last group has every column, for small changes in many of them.
    members = sparse.vstack([sparse.csr_array(cells), np.ones((1, len(groups)))]).tocsr()
    n, flat = len(sums[0]), np.hstack(list(sums))
    orders = np.vstack(
        [np.arange(n), random.permuted(np.tile(np.arange(n), (SHUFFLES, 1)), axis=1)]
    )
    batches = np.array_split(orders, min(len(orders), 5 * len(groups)))  # that stay in the cache
    found = np.vstack([_statistics(_running_sums(flat, batch), members) for batch in batches])
    # Put all statistics on one scale, in a way that treats the true order like any other.
    found = np.sqrt(found - np.minimum(found.min(axis=0), 0))
    middle, high = np.quantile(found, [0.5, 0.95], axis=0)
    standard = ((found - middle) / np.maximum(high - middle, 0.5)).max(axis=2)
    largest = standard.max(axis=1)
    p = (largest[:, None] >= standard[0] - TINY).mean(axis=0)
    ranked = np.argsort(-standard[0, :-1], kind="stable")
    return PValues(float(p.min()), {names[i]: float(p[i]) for i in ranked})


def _running_sums(values: Any, orders: Any) -> Any:
    """As [segment's edge, order, column]."""
    count, n = orders.shape
    starts = np.linspace(0, n, min(SEGMENTS, n), endpoint=False).astype(int)
    edges = np.append((n * np.arange(count)[:, None] + starts).ravel(), orders.size)
    segments = sparse.csr_array((np.ones(orders.size), orders.ravel(), edges)) @ values
    sums = np.zeros((len(starts) + 1, count, values.shape[1]))
    segments.reshape(count, len(starts), -1).swapaxes(0, 1).cumsum(axis=0, out=sums[1:])
    return sums


def _statistics(running: Any, members: Any) -> Any:
    """As [order, group, statistic]: the best split, the oddest window, and each width's spread."""
    whole, variance, _ = np.split(running[-1], 3, axis=-1)

    def contrasts(parts: Any) -> Any:
        part, part_variance, squares = np.split(parts, 3, axis=-1)
        # Each row's own square is taken out. It tells nothing of drift, and would count against
        # an order in which the levels of a category take turns, as stores and hours do.
        own = squares / (part_variance + TINY)
        each = contrast(part, part_variance, whole, variance) - own
        return (each.reshape(-1, each.shape[2]) @ members.T).reshape(*each.shape[:2], -1)

    split = contrasts(running[1:-1]).max(axis=0)
    windows = [contrasts(np.diff(running[::width], axis=0)) for width in WIDTHS]
    spreads = [window.sum(axis=0) for window in windows]
    return np.stack([split, np.vstack(windows).max(axis=0), *spreads], axis=2)


def autocorrelation(values: Any, tasks: Any, least: float, random: Any) -> tuple[float, float]:
    """The correlation of a row's values with those of the row before it, and its p-value.

    That is the row before in the stream or in the row's own task, whichever fits better. Rows are
    shuffled within their `tasks`, which are numbers. A correlation under `least` gets p = 1.
    """
    n, by_task = len(values), np.argsort(tasks, kind="stable")
    centred, places = (values - values.mean(axis=0))[by_task], np.argsort(by_task)
    has_next = np.flatnonzero(np.diff(tasks[by_task]) == 0)
    pairs = [(places[:-1], places[1:])] + [(has_next, has_next + 1)] * (
        n / 2 < len(has_next) < n - 1
    )
    variance = (centred**2).sum(axis=1).mean() + TINY

    def correlation(rows: Any) -> float:
        return max(np.vdot(rows[a], rows[b]) / len(a) / variance for a, b in pairs)

    if (found := correlation(centred)) < least:
        return float(found), 1.0
    orders = (np.argsort(tasks[by_task] + random.random(n)) for _ in range(SHUFFLES))
    as_high = sum(correlation(centred[order]) >= found - TINY for order in orders)
    return float(found), (1 + int(as_high)) / (1 + SHUFFLES)
