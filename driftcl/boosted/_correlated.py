"""Shapley values of a linear model whose features are correlated.

Correlated features can have large weights that cancel. Here a feature that is left out is replaced
by its expected value given the others, as for a normal distribution (Aas et al. 2021). So such
features share what they add together.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

MIN_CORRELATION = 0.6  # plain or partial, for two features to be in one group
MIN_ROWS = 30
ROWS_PER_FEATURE = 10  # for partial correlations
RIDGE = 1e-6
MAX_ENUMERATED, N_ORDERS = 4, 32  # all the orders of so many features, and else so many of them


class CorrelatedGroup:
    """Some features, in each of several orders in which they may become known."""

    def __init__(self, places: Any, correlations: Any) -> None:
        n, self.places = len(places), places
        if n <= MAX_ENUMERATED:
            self._orders = np.array(list(itertools.permutations(range(n))))
        else:
            drawn = np.random.default_rng(0).random((N_ORDERS // 2, n)).argsort()
            self._orders = np.concatenate([drawn, drawn[:, ::-1]])
        ordered = places[self._orders]
        self._roots = np.linalg.cholesky(correlations[ordered[:, :, None], ordered[:, None, :]])
        self._inverses = np.linalg.inv(self._roots)

    def values(self, weights: Any, row: Any) -> Any:
        """Both are standardised. In each order, a feature adds the effect of its innovation."""
        innovations = np.einsum("kij,kj->ki", self._inverses, row[self._orders])
        effects = np.einsum("kji,kj->ki", self._roots, weights[self._orders])
        return np.bincount(self._orders.ravel(), (innovations * effects).ravel()) / len(
            self._orders
        )


def correlated_groups(sample: Any) -> list[CorrelatedGroup]:
    """From an array of [feature, row], with NaN where a value is missing."""
    n_features, n_rows = sample.shape
    if n_rows < MIN_ROWS or n_features < 2:
        return []
    is_known = ~np.isnan(sample)
    means = np.where(is_known, sample, 0).sum(1) / np.maximum(is_known.sum(1), 1)
    centred = np.where(is_known, sample - means[:, None], 0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
    correlations = centred @ centred.T
    np.fill_diagonal(correlations, 1 + RIDGE)
    is_linked = abs(correlations) >= MIN_CORRELATION
    if n_rows >= ROWS_PER_FEATURE * n_features:
        precision = np.linalg.inv(correlations)
        scales = np.sqrt(np.diag(precision))
        is_linked |= abs(precision) >= MIN_CORRELATION * np.outer(scales, scales)
    groups = np.arange(n_features)
    while not np.array_equal(groups, least := np.where(is_linked, groups, n_features).min(1)):
        groups = least
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    return [CorrelatedGroup(places, correlations) for places in members if len(places) > 1]
