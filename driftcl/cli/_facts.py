"""All that `driftcl inspect` tells of a checkpoint, as plain data."""

from __future__ import annotations

import dataclasses
import datetime
import math
from pathlib import Path
from typing import Any

from river import base

from driftcl import checkpoint
from driftcl.adaptive._staged import StagedLearner
from driftcl.boosted._learners import BoostedLearner
from driftcl.cli._features import effects
from driftcl.cli._job import read_without_pickle
from driftcl.lda import StreamingLDA
from driftcl.prox._learners import ProxLearner
from driftcl.serving._scorecard import Scorecard
from driftcl.serving._waiting import MAX_BYTES

MOST_FEATURES = 100
MB, TASK_MB = 2**20, 256
# A drift is worth naming at this share of the target's own spread. Log-odds have a logistic noise.
NOTABLE, LOGISTIC_SPREAD = 0.15, math.pi / math.sqrt(3)


def facts_of(path: Path) -> dict[str, Any]:
    """It takes no lock, since a checkpoint is replaced whole."""
    model, extra = read_without_pickle(path)
    with path.open("rb") as file:
        version = checkpoint._PREFIX.unpack(file.read(checkpoint._PREFIX.size))[1]
    saved, status = extra if type(extra) is dict else {}, path.stat()
    join, (target, task) = saved.get("join") or {}, saved.get("columns", (None, None))
    flags, scorecard = saved.get("flags", {}), Scorecard()
    if "scorecard" in saved:
        scorecard.set_state(saved["scorecard"])
    loss, (features, level) = scorecard.summary(), effects(model)
    tasks, is_staged = getattr(model, "tasks", []), isinstance(model, StagedLearner)
    return {
        "file": str(path),
        "format": version,
        "bytes": status.st_size,
        "saved": datetime.datetime.fromtimestamp(int(status.st_mtime), datetime.UTC).isoformat(),
        "model": type(model).__name__,
        "settings": model._snapshot()["params"],
        "columns": {
            "target": flags.get("target", target),
            "task": flags.get("task", task),
            "id": flags.get("id"),
        },
        "rows_learnt": _rows_learnt(model),
        "rows_waiting": len(join["waiting"]["ids"]) if join else 0,
        "rows_read": saved.get("rows"),
        "bad_rows": saved.get("bad"),
        "ids": {name.replace(" ", "_"): n for name, n in join.get("counts", {}).items()},
        "delay": model.current_delay if is_staged else None,
        "task_count": len(tasks),
        "tasks": tasks,
        "classes": getattr(model, "classes", None),
        "loss": loss and loss | {"history": scorecard.history()},
        "features": features[:MOST_FEATURES],
        "drift": None if level is None else _drift(model, features, level, loss),
        "alarms": [_alarm(alarm) for alarm in model.alarms] if is_staged else None,
        "limits": _limits(model, join, status.st_size),
    }


def _rows_learnt(model: Any) -> int:
    engine = model._engine
    if isinstance(model, StagedLearner):
        return int(engine.model.timeline.rows)
    if isinstance(model, ProxLearner):
        return int(engine.get_state()["counts"][0])
    return sum(engine.counts) if isinstance(model, StreamingLDA) else engine.rows


def _drift(model: Any, features: list[Any], level: float, loss: Any) -> dict[str, Any]:
    """The features that have moved by enough to matter, the furthest first."""
    noise = loss["model"]["recent"] if loss else 0.0
    noise = LOGISTIC_SPREAD if isinstance(model, base.Classifier) else noise
    least = NOTABLE * math.hypot(noise, *(entry["importance"] for entry in features))
    moved = sorted((e for e in features if e["drift"] > least), key=lambda e: -e["drift"])
    found = {"threshold": least, "level": level, "features": moved[:MOST_FEATURES]}
    return found | {"label": _positive_label(model)}


def _positive_label(model: Any) -> Any:
    """Of two classes, the one whose log-odds the signs are for."""
    if len(classes := getattr(model, "classes", ())) != 2:
        return None
    is_staged = isinstance(model, StagedLearner)
    return classes[int(model._output_factors(None)[0] > 0) if is_staged else 1]


def _alarm(alarm: Any) -> dict[str, Any]:
    fields = {field.name: getattr(alarm, field.name) for field in dataclasses.fields(alarm)}
    return fields | {"text": str(alarm)}


def _limits(model: Any, join: dict[str, Any], size: int) -> list[dict[str, Any]]:
    engine, ignored = model._engine, "new ones are ignored"
    found = [("features and levels", engine.reader.n_slots - 1, engine.reader.limit, ignored)]
    if hasattr(model, "tasks"):
        found.append(("tasks", len(model.tasks), model.max_tasks, "the stalest are dropped"))
    if isinstance(model, StagedLearner):
        used = 8 * engine.model.roster.cells / MB
        found.append(("MB of tasks", used, TASK_MB, "the stalest are dropped"))
    if isinstance(model, base.Classifier):
        found.append(("classes", len(engine.labels.index), engine.labels.limit, "rows are refused"))
    if isinstance(model, BoostedLearner):
        columns, sample = engine.model.columns.size, engine.model.lasting.forest.store.size
        found.append(("columns of the trees", columns, model.max_columns, "the best are kept"))
        found.append(("rows in the sample", sample, model.max_rows, "it stays a fair sample"))
    if join:
        waiting, expire = join["waiting"], "the oldest expire"
        found.append(("waiting rows", len(waiting["ids"]), waiting["limit"], expire))
        found.append(("MB of waiting rows", waiting["size"] / MB, MAX_BYTES // MB, expire))
    found.append(("MB of the file", size / MB, checkpoint._MAX_BYTES // MB, "it cannot be saved"))
    return [dict(zip(("name", "used", "limit", "beyond"), row, strict=True)) for row in found]
