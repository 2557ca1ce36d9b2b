"""Read the linear weights of a prediction off the model's forward pass."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from driftcl.core._tasks import SHARED

if TYPE_CHECKING:
    from driftcl._native.models import ModelEngine, ModelWorkspace

# A feature's weight is read off the prediction for this one value, which drowns the intercept.
PROBE = 2.0**400


def weights(engine: ModelEngine, task: Hashable) -> Any:
    """The weights that a prediction for this task uses, as an array of [feature, output]."""
    n_features = engine.reader.n_features
    found = engine.probe(engine.inspect({}, task), task, range(n_features), [PROBE] * n_features)
    found[1:] = (found[1:] - found[0]) / PROBE
    return found


def terms(workspace: ModelWorkspace) -> dict[int, float]:
    """The non-zero values of a row's vector, by feature."""
    x = workspace.x
    entries = zip(x.indices.flat[: x.size].tolist(), x.values.flat[: x.size].tolist(), strict=True)
    return {feature: value for feature, value in entries if value != 0}


def id_effects(engine: Any, workspace: Any, task: Hashable) -> dict[Hashable, Any]:
    """What the ids of an inspected row add to the outputs, by the name of their column."""
    found = {} if task is SHARED else engine.ids.effects_in(workspace.ids)
    return {engine.reader.names[feature]: effect for feature, effect in found.items()}
