"""Where the means of some columns of scores change, once a test has shown that they do."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.diagnose._permutation import TINY, contrast

SEGMENTS = 100
MAX_BREAKS = 5
MIN_SHARE = 0.08  # of what all the breaks explain


def breaks(scores: Any, variances: Any) -> list[int]:
    """The rows at which the main changes begin: at least one, in order."""
    sums, weights = _running(scores), _running(variances)
    edges = np.unique(np.linspace(0, len(scores), SEGMENTS + 1).astype(int))
    fits = _best_partitions(sums[edges], weights[edges])
    gains = np.array([gain for gain, _ in fits]) - fits[0][0]
    # A break must pay for itself, both beside chance and beside the other breaks.
    n_columns = scores.shape[1]
    price = max(n_columns + 4 * np.sqrt(2 * n_columns) + 8, MIN_SHARE * gains[-1])
    cuts = fits[1 + np.argmax((gains - price * np.arange(len(gains)))[1:])][1]
    rows = [0, *(int(edges[cut]) for cut in cuts), len(scores)]
    for i, cut in enumerate(cuts, 1):
        start, end = rows[i - 1], rows[i + 1]
        near = np.arange(max(edges[cut - 1], start) + 1, min(edges[cut + 1], end))
        left = (sums[near] - sums[start], weights[near] - weights[start])
        split = contrast(*left, sums[end] - sums[start], weights[end] - weights[start])
        rows[i] = int(near[split.sum(axis=1).argmax()])
    return rows[1:-1]


def strength(scores: Any, variances: Any) -> float:
    """Of one column's change: its best split, or its spread over ten spans beyond chance."""
    sums, weights = scores.cumsum(dtype=float), variances.cumsum(dtype=float)
    ends = np.linspace(0, len(scores) - 1, 11).astype(int)
    tenths = contrast(np.diff(sums[ends]), np.diff(weights[ends]), sums[-1], weights[-1])
    middle = slice(len(scores) // 50, -len(scores) // 50)
    split = contrast(sums[middle], weights[middle], sums[-1], weights[-1])
    return float(max(split.max(), tenths.sum() - 10))


def lead_of_trend(scores: Any, variances: Any, rows: list[int]) -> float:
    """How much more a straight trend explains than breaks at these rows do, as a chi-square."""
    total = variances.sum(axis=0) + TINY
    time = np.linspace(-1, 1, len(scores))[:, None]
    time = time - (time * variances).sum(axis=0) / total
    trend = (time * scores).sum(axis=0) ** 2 / ((time**2 * variances).sum(axis=0) + TINY)
    sums, weights = (np.add.reduceat(values, [0, *rows]) for values in (scores, variances))
    steps = (sums**2 / (weights + TINY)).sum(axis=0) - scores.sum(axis=0) ** 2 / total
    # Chance alone gives each fitted number about 1, and the choice of a break's row a few more.
    return float((trend - 1).sum() - 0.95 * (steps - len(rows)).sum() + 3 * len(rows))


def _running(values: Any) -> Any:
    return np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0, dtype=float)])


def _best_partitions(sums: Any, weights: Any) -> list[tuple[float, list[int]]]:
    """(fit, cuts) for no break, one, two and so on, by dynamic programming."""
    n = len(sums)
    fit = np.full((n, n), -np.inf)  # of one mean from an edge to a later one
    for i in range(n - 1):
        spans = (sums[i + 1 :] - sums[i]) ** 2 / (weights[i + 1 :] - weights[i] + TINY)
        fit[i, i + 1 :] = spans.sum(axis=1)
    best, cuts = fit[0], [list[int]() for _ in range(n)]
    found = [(best[-1], cuts[-1])]
    for _ in range(MAX_BREAKS):
        options = best[:, None] + fit
        best, cuts = options.max(axis=0), [[*cuts[i], int(i)] for i in options.argmax(axis=0)]
        found.append((best[-1], cuts[-1]))
    return found
