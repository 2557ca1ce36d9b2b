"""How much each feature matters, and how far its linear effect now lies from the shared one."""

from __future__ import annotations

import collections
import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from driftcl.adaptive._weights import weights
from driftcl.core._tasks import SHARED
from driftcl.inputs._features import Feature, FeatureKind, describe, in_use


class Effects(NamedTuple):
    """By feature, in the unit of y or of the scores. The levels of a category count as one.

    Attributes
    ----------
    importances
        The standard deviation of what the feature adds to the shared answer.
    drifts
        The standard deviation of what its linear effect now adds beyond that.
    slopes
        The shared and the present coefficient of each number, where one slope says it all.
    level
        The present answer less the shared one, at the average row.
    label
        Of two classes, the one whose log-odds the signs are for.
    """

    importances: dict[Hashable, float]
    drifts: dict[Hashable, float]
    slopes: dict[Hashable, tuple[float, float]]
    level: float
    label: Any


def linear_effects(engine: Any, classes: list[Any], output_factors: Any) -> Effects:
    factors = np.column_stack([*map(output_factors, classes if classes[2:] else [None])])
    shared, now = weights(engine, SHARED) @ factors, weights(engine, None) @ factors
    means, variances = engine.linear.preprocessor.statistics.means_and_variances()
    features = {index: describe(engine.reader, index) for index in in_use(engine.reader)}
    slopes = {
        about.name: (float(shared[index, 0]), float(now[index, 0]))
        for index, about in features.items()
        if about.kind is FeatureKind.NUMBER and not classes[2:]
    }
    levels = (now - shared)[0] + means[1:] @ (now - shared)[1:]
    return Effects(
        _spreads(features, shared, means, variances),
        _spreads(features, now - shared, means, variances),
        slopes,
        float(max(levels, key=abs)),
        classes[int(factors[0, 0] > 0)] if len(classes) == 2 else None,
    )


def _spreads(
    features: dict[int, Feature], effects: Any, means: Any, variances: Any
) -> dict[Any, float]:
    """By feature, the standard deviation of weights times values, as a mean square over scores."""
    groups = collections.defaultdict(list)
    for index, about in features.items():
        groups[about.name, about.kind, about.part].append(index)
    squares: dict[Any, float] = collections.defaultdict(float)
    for (name, kind, _), members in groups.items():
        w, shares = effects[members], means[members]
        if (
            kind is not FeatureKind.NUMBER and shares.sum() < 1.05
        ):  # one of these flags is set at most
            shares = shares / max(shares.sum(), 1.0)
            squares[name] += float(np.mean(shares @ w**2 - (shares @ w) ** 2))
        else:
            squares[name] += float(np.mean(variances[members] @ w**2))
    return {name: math.sqrt(max(square, 0.0)) for name, square in squares.items()}
