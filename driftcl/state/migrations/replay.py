"""The replay and rehearsal learners, whose formats 1 and 2 are alike."""

from __future__ import annotations

from typing import Any

from driftcl.state.migrations._engine import labels_and_warnings, numeric_features
from driftcl.state.migrations._flat import State, each, named, under


def to_format_3(state: State, format: int, params: dict[str, Any]) -> State:
    flat = labels_and_warnings(state) | under("memory", _memory(state["stores"]))
    flat["rows"], flat["random"] = state["rows"], state["random"]
    features = state["features"]
    if "model" in state:
        return flat | {"features/is_number": dict(features["is_number"]), "model": state["model"]}
    if "kind" in features:
        flat["input/kind"] = features["kind"]
    flat["strategy"], flat["task_classes"] = state["strategy"], dict(state["classes_of"])
    return flat | numeric_features(state) | under("network", state["network"])


def _memory(stores: State) -> State:
    flat = {"long_capacity": stores["long_capacity"]} | _policy(stores["policy"])
    for key in ("short", "long"):
        items = [named("x y weight task number outputs score", item) for item in stores[key]]
        flat |= each(key, items, lists=["x", "y", "task", "outputs"])
    return flat


def _policy(counts: Any) -> State:
    """A policy is known by the form of its counts, since its class may be a user's subclass."""
    if counts is None:
        return {}
    if isinstance(counts, int):
        return {"reservoir/offered": counts}
    if counts and isinstance(counts[0], list):
        offered, full = counts
        return {"balanced/offered": dict(offered), "balanced/full": dict.fromkeys(full)}
    return {"herding/offered": dict(counts)}
