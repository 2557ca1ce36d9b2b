"""`ProxRegressor` and `ProxClassifier`. Formats 1 and 2 differ only in the optional basis."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.state.migrations._engine import labels_and_warnings, numeric_features
from driftcl.state.migrations._flat import State, each, named, optional, under


def to_format_3(state: State, format: int, params: dict[str, Any]) -> State:
    tuner, (loss, cusum, custom) = state["tuner"], state["detector"]
    flat = numeric_features(state) | labels_and_warnings(state)
    flat |= named("rows n_tasks task_rows", state["counts"])
    flat |= named("constants last_constants", state["constants"])
    flat |= {key: state[key] for key in ("task", "random", "boundaries")}
    flat |= each("candidates", list(map(_weights, tuner["tracks"])))
    flat["tuner/best"], flat["tuner/rows"] = tuner["leader"], tuner["rows"] or 0
    flat["tuner/is_running"] = tuner["rows"] is not None
    for key in ("buffer", "replay"):
        flat |= each(key, [_example(*example) for example in state[key]])
    averages = named("squared_norm squared_gradient squared_error", state["levels"])
    for key, average in (averages | {"detector/loss": loss}).items():
        flat |= under(key, named("mean count", average))
    flat["detector/cusum"], flat["detector/custom"] = cusum, custom
    flat["past_task_ids"] = [task for task, _ in state["past_tasks"]]
    past_tasks = [
        {"size": len(weights), "weights": weights, "constants": constants}
        for _, (weights, constants) in state["past_tasks"]
    ]
    return flat | each("past_tasks", past_tasks, lists=["constants"])


def _weights(track: State) -> State:
    flat = {"centre": track["centre"], "loss": float(track["score"])}
    for key, constant in named("current past", track["constants"]).items():
        correction = named("values scale squared_norm", track[key])
        flat |= under(key, correction | {"constant": float(constant)})
    basis = {"matrix": track["basis"], "gram": track["gram"]} if "basis" in track else None
    return flat | optional("basis", basis)


def _example(indices: Any, values: Any, squared_norm: float, target: float, weight: float) -> State:
    return {
        "size": len(values),
        "is_dense": indices is None,
        "values": values,
        "indices": np.zeros(0, np.int64) if indices is None else indices,
        "squared_norm": float(squared_norm),
        "target": float(target),
        "weight": float(weight),
    }
