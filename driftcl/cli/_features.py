"""Which features matter to a model, and how far their effects now lie from the long run's."""

from __future__ import annotations

import collections
import math
from typing import Any

import numpy as np

from driftcl.adaptive._staged import StagedLearner
from driftcl.adaptive.inputs._description import SlotKind
from driftcl.core._tasks import SHARED
from driftcl.prox._learners import ProxLearner


def effects(model: Any) -> tuple[list[dict[str, Any]], float | None]:
    """An entry for each feature, the most important first, and the drift at the average row.

    `importance` is the standard deviation of what the feature adds to the shared answer. `drift` is
    that of what its linear effect now adds beyond that. A number also has both its slopes.
    """
    if isinstance(model, StagedLearner):
        found, level = _staged(model)
    elif isinstance(model, ProxLearner):  # it keeps no variances, and takes features as scaled
        shared, now = model.coefficients(SHARED), model.coefficients()
        found = [
            _entry(name, abs(w), abs(now[name] - w), (w, now[name])) for name, w in shared.items()
        ]
        level = model.intercept() - model.intercept(SHARED)
    else:
        return [], None
    return sorted(found, key=lambda entry: -entry["importance"]), level


def _entry(name: Any, importance: float, drift: float, slopes: Any) -> dict[str, Any]:
    slope = slopes and {"shared": float(slopes[0]), "now": float(slopes[1])}
    return {"name": name, "importance": importance, "drift": drift, "slope": slope}


def _staged(model: Any) -> tuple[list[dict[str, Any]], float]:
    engine, classes = model._engine, getattr(model, "classes", ())
    factors = np.column_stack([*map(model._output_factors, classes if classes[2:] else [None])])
    shared, now = engine.weights(SHARED) @ factors, engine.weights(None) @ factors
    means, variances = engine.model.designer.features.moments()
    slots = [engine.reader.describe(slot) for slot in range(1, len(shared))]
    importances = _spreads(slots, shared[1:], means[1:], variances[1:])
    drifts = _spreads(slots, (now - shared)[1:], means[1:], variances[1:])
    slopes = {
        about.name: (shared[slot, 0], now[slot, 0])
        for slot, about in enumerate(slots, 1)
        if about.kind is SlotKind.NUMBER and not classes[2:]
    }
    if hasattr(model, "importances"):  # its trees have a part too, and no slope says it all
        importances, slopes = importances | model.importances(), {}
    levels = (now - shared)[0] + means[1:] @ (now - shared)[1:]
    found = [_entry(name, importances[name], drifts[name], slopes.get(name)) for name in drifts]
    return found, float(max(levels, key=abs))


def _spreads(slots: list[Any], weights: Any, means: Any, variances: Any) -> dict[Any, float]:
    """By feature, the standard deviation of weights times values, as a mean square over scores."""
    groups = collections.defaultdict(list)
    for slot, about in enumerate(slots):
        groups[about.name, about.kind, about.part].append(slot)
    squares: dict[Any, float] = collections.defaultdict(float)
    for (name, kind, _), members in groups.items():
        w, shares = weights[members], means[members]
        if kind is not SlotKind.NUMBER and shares.sum() < 1.05:  # one of these flags is set at most
            shares = shares / max(shares.sum(), 1.0)
            squares[name] += float(np.mean(shares @ w**2 - (shares @ w) ** 2))
        else:
            squares[name] += float(np.mean(variances[members] @ w**2))
    return {name: math.sqrt(max(square, 0.0)) for name, square in squares.items()}
