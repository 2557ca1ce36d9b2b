"""All that `driftcl inspect` tells of a checkpoint, as plain data."""

from __future__ import annotations

import dataclasses
import datetime
import math
from pathlib import Path
from typing import Any

from river import base

from driftcl import checkpoint
from driftcl._native.serving import MAX_WAITING_BYTES, Scorecard
from driftcl.core._state import describe
from driftcl.core._tasks import SHARED
from driftcl.serving._delay import known_delay
from driftcl.serving._job import read_without_pickle
from driftcl.serving._scorecard import loss_history, loss_summary
from driftcl.state.schema import serving as schema

MAX_FEATURES = 100
MB = 2**20
# A drift is worth naming at this share of the target's own spread. Log-odds have a logistic noise.
NOTABLE, LOGISTIC_SPREAD = 0.15, math.pi / math.sqrt(3)


def checkpoint_status(path: Path) -> dict[str, Any]:
    """It takes no lock, since a checkpoint is replaced whole."""
    model, extra = read_without_pickle(path)
    with path.open("rb") as file:
        version = checkpoint._PREFIX.unpack(file.read(checkpoint._PREFIX.size))[1]
    stat = path.stat()
    return {
        "file": str(path),
        "format": version,
        "bytes": stat.st_size,
        "saved": datetime.datetime.fromtimestamp(int(stat.st_mtime), datetime.UTC).isoformat(),
        **_status(model, schema.current(extra), stat.st_size),
    }


def _status(model: Any, state: dict[str, Any], n_bytes: int) -> dict[str, Any]:
    flags, (target, task) = state.get("run/flags", {}), state.get("run/columns", (None, None))
    schema.load(schema.SCORECARD, scorecard := Scorecard(model), state)
    loss, (features, level, label) = loss_summary(scorecard), _effects(model)
    features.sort(key=lambda entry: -entry["importance"])
    tasks, alarms = getattr(model, "tasks", []), getattr(model, "alarms", None)
    return {
        "model": type(model).__name__,
        "settings": describe(model)["params"],
        "columns": {
            "target": flags.get("target", target),
            "task": flags.get("task", task),
            "id": flags.get("id"),
        },
        "rows_learnt": model.n_rows_learnt(),
        "rows_waiting": len(state.get("join/waiting/ids", ())),
        "rows_read": state.get("run/rows"),
        "bad_rows": state.get("run/bad_rows"),
        "ids": {name.replace(" ", "_"): n for name, n in state.get("join/counts", {}).items()},
        "delay": known_delay(model),
        "task_count": len(tasks),
        "tasks": tasks,
        "classes": getattr(model, "classes", None),
        "loss": loss and loss | {"history": loss_history(scorecard)},
        "features": features[:MAX_FEATURES],
        "drift": None if level is None else _drift(model, features, level, label, loss),
        "alarms": None if alarms is None else list(map(_alarm, alarms)),
        "limits": _limits(model, state, n_bytes),
    }


def _effects(model: Any) -> tuple[list[dict[str, Any]], float | None, Any]:
    """An entry for each feature, the drift at the average row, and the label of the log-odds."""
    if hasattr(model, "effects"):
        found = model.effects()
        entries = [
            _entry(name, found.importances[name], drift, found.slopes.get(name))
            for name, drift in found.drifts.items()
        ]
        return entries, found.level, found.label
    if not hasattr(model, "coefficients"):
        return [], None, None
    # A proximal model keeps no variances, and takes features as scaled.
    shared, now = model.coefficients(SHARED), model.coefficients()
    entries = [_entry(n, abs(w), abs(now[n] - w), (w, now[n])) for n, w in shared.items()]
    classes = model._classes_by_output() if hasattr(model, "classes") else []
    return entries, model.intercept() - model.intercept(SHARED), classes[1] if classes[1:] else None


def _entry(name: Any, importance: float, drift: float, slopes: Any) -> dict[str, Any]:
    slope = slopes and {"shared": float(slopes[0]), "now": float(slopes[1])}
    return {"name": name, "importance": importance, "drift": drift, "slope": slope}


def _drift(model: Any, features: list[Any], level: float, label: Any, loss: Any) -> dict[str, Any]:
    """The features that have moved by enough to matter, the furthest first."""
    noise = loss["model"]["recent"] if loss else 0.0
    noise = LOGISTIC_SPREAD if isinstance(model, base.Classifier) else noise
    least = NOTABLE * math.hypot(noise, *(entry["importance"] for entry in features))
    moved = sorted((e for e in features if e["drift"] > least), key=lambda e: -e["drift"])
    return {"threshold": least, "level": level, "features": moved[:MAX_FEATURES], "label": label}


def _alarm(alarm: Any) -> dict[str, Any]:
    fields = {field.name: getattr(alarm, field.name) for field in dataclasses.fields(alarm)}
    return fields | {"text": str(alarm)}


def _limits(model: Any, state: dict[str, Any], n_bytes: int) -> list[dict[str, Any]]:
    found = list(model.limits())
    if (ids := state.get("join/waiting/ids")) is not None:
        megabytes, beyond = state["join/waiting/size"] / MB, "the oldest expire"
        found.append(("waiting rows", len(ids), state["join/waiting/limit"], beyond))
        found.append(("MB of waiting rows", megabytes, MAX_WAITING_BYTES // MB, beyond))
    most = checkpoint._MAX_BYTES // MB
    found.append(("MB of the file", n_bytes / MB, most, "it cannot be saved"))
    return [dict(zip(("name", "used", "limit", "beyond"), row, strict=True)) for row in found]
