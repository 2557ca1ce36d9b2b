"""All that `driftcl inspect` tells of a checkpoint, as plain data."""

from __future__ import annotations

import dataclasses
import datetime
import math
from pathlib import Path
from typing import Any

import numpy as np
from river import base

from driftcl import checkpoint
from driftcl._native.serving import MAX_WAITING_BYTES, Scorecard
from driftcl.core._state import describe
from driftcl.core._tasks import SHARED
from driftcl.serving._delay import known_delay
from driftcl.serving._history import saved_state
from driftcl.serving._job import Job, read_without_pickle
from driftcl.serving._rollback import iso_time, reach
from driftcl.serving._scorecard import loss_history, loss_summary
from driftcl.state.schema import serving as schema

MAX_FEATURES = 100
MB = 2**20
# A drift is worth naming at this share of the target's own spread. Log-odds have a logistic noise.
NOTABLE, LOGISTIC_SPREAD = 0.15, math.pi / math.sqrt(3)


def checkpoint_status(path: Path) -> dict[str, Any]:
    """It takes no lock, since a checkpoint is replaced whole."""
    model, extra = read_without_pickle(path)
    state = schema.current(extra)
    journal = saved_state(path, state, model.n_rows_learnt())
    has_journal = journal is not None and Path(f"{path.resolve()}.journal").exists()
    return _status(path, model, state, journal.snapshots if journal and has_journal else [])


def live_status(job: Job, snapshots: list[Any]) -> dict[str, Any]:
    served, waiting = job.served, job.served.join.waiting
    # As it would be saved, without the work of packing the rows that wait.
    state = schema.dump(schema.SCORECARD, served.scorecard) | {
        "run/flags": job.flags,
        "run/rows": job.progress.rows,
        "run/bad_rows": job.progress.bad_rows,
        "served/alarm_times": served.alarm_times,
        "join/counts": served.join.counts,
        "join/waiting/ids": waiting.rows,
        "join/waiting/size": waiting.size,
        "join/waiting/limit": waiting.limit,
    }
    with served.as_saved():
        found = _status(job.options.checkpoint, served.model, state, snapshots)
    return as_json(found)


def _file(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        version = checkpoint._PREFIX.unpack(file.read(checkpoint._PREFIX.size))[1]
    stat = path.stat()
    saved = datetime.datetime.fromtimestamp(int(stat.st_mtime), datetime.UTC).isoformat()
    return {"file": str(path), "format": version, "bytes": stat.st_size, "saved": saved}


def _status(path: Path, model: Any, state: dict[str, Any], snapshots: list[Any]) -> dict[str, Any]:
    flags, (target, task) = state.get("run/flags", {}), state.get("run/columns", (None, None))
    schema.load(schema.SCORECARD, scorecard := Scorecard(model), state)
    file, times = _file(path), state.get("served/alarm_times", {})
    loss, (features, level, label) = loss_summary(scorecard), _effects(model)
    features.sort(key=lambda entry: -entry["importance"])
    tasks, alarms = getattr(model, "tasks", []), getattr(model, "alarms", None)
    return file | {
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
        "alarms": None if alarms is None else [_alarm(it, times.get(it.row)) for it in alarms],
        "rollback": reach(snapshots),
        "limits": _limits(model, state, file["bytes"]),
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


def _alarm(alarm: Any, time: float | None) -> dict[str, Any]:
    fields = {field.name: getattr(alarm, field.name) for field in dataclasses.fields(alarm)}
    return fields | {"time": time and iso_time(time), "text": alarm_text(alarm, time)}


def alarm_text(alarm: Any, time: float | None) -> str:
    return str(alarm) if time is None else f"{alarm} That label was learnt at {iso_time(time)}."


def _limits(model: Any, state: dict[str, Any], n_bytes: int) -> list[dict[str, Any]]:
    found = list(model.limits())
    if (ids := state.get("join/waiting/ids")) is not None:
        megabytes, beyond = state["join/waiting/size"] / MB, "the oldest expire"
        found.append(("waiting rows", len(ids), state["join/waiting/limit"], beyond))
        found.append(("MB of waiting rows", megabytes, MAX_WAITING_BYTES // MB, beyond))
    most = checkpoint._MAX_BYTES // MB
    found.append(("MB of the file", n_bytes / MB, most, "it cannot be saved"))
    return [dict(zip(("name", "used", "limit", "beyond"), row, strict=True)) for row in found]


def as_json(value: Any) -> Any:
    """Ids, labels and names may be of types that JSON lacks. Those become text."""
    if isinstance(value, np.bool_ | np.number):
        value = value.item()
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, str | int | float) else str(value)
