"""How often a label came, among the rows that were given about the same probability of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from driftcl.core._checks import check_range, shown

# About even in the log-odds, so that a class at 0.1% has bins of its own.
_LOW_EDGES = np.array([0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3])
EDGES = np.concatenate([[0.0], _LOW_EDGES, [0.5], 1 - _LOW_EDGES[::-1], [1.0]])


class Bin(NamedTuple):
    """The rows whose probability was from `low` up to `high`. `hits` of them had the label."""

    low: float
    high: float
    rows: int
    predicted: float  # their mean probability
    hits: int

    @property
    def observed(self) -> float:
        return self.hits / self.rows

    @property
    def bounds(self) -> tuple[float, float]:
        """Jeffreys' 95% interval for the true rate, if the rows are independent."""
        low, high = special.betaincinv(self.hits + 0.5, self.rows - self.hits + 0.5, [0.025, 0.975])
        return min(float(low), self.observed), max(float(high), self.observed)


def reliability_bins(y: Iterable[Any], probabilities: Iterable[Any], label: Any) -> list[Bin]:
    """The bins that have rows. A probability is the label's, or a mapping of all the labels'."""
    labels, answers = list(y), list(probabilities)
    if len(labels) != len(answers) or not labels:
        counts = f"{len(labels):,} labels and {len(answers):,} probabilities"
        raise ValueError(f"each row needs a label and a probability, but there are {counts}")
    hits = np.array([bool(found == label) for found in labels])
    if not hits.any():
        raise ValueError(f"no row has the label {shown(label)}; name one with label=")
    given = [
        answer.get(label, 0.0) if isinstance(answer, Mapping) else answer for answer in answers
    ]
    predicted = np.array([check_range("a probability", chance, 0, 1) for chance in given])
    places = np.searchsorted(EDGES[1:-1], predicted, side="right")
    bins = []
    for place in np.unique(places):
        inside, (low, high) = places == place, EDGES[place : place + 2].tolist()
        mean = float(predicted[inside].mean())
        bins.append(Bin(low, high, int(inside.sum()), mean, int(hits[inside].sum())))
    return bins
