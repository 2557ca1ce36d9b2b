"""What `driftcl run` and keyed learners saved beside the model, from formats 1 and 2 to version 3.

Only version 3 names itself. Before it, the `extra` of a checkpoint was one of these:

- From `run`: a dict with "files". Format 1 had only "rows", "files" and "columns".
- From a keyed learner: a dict of "order" and "join" or, if it had no ids, the bare order.
- From `driftcl.save`: None.
"""

from __future__ import annotations

from typing import Any

import numpy as np

State = dict[str, Any]


def migrate(extra: Any) -> State:
    if type(extra) is dict and "version" in extra:
        return extra
    old = extra if type(extra) is dict else {"order": extra}
    state: State = {"version": 3}
    if old.get("order") is not None:
        state["keyed/latest_order"] = old["order"]
    if "files" in old:
        state |= _under("run", _run(old))
    if old.get("join"):
        state |= _under("join", _join(old["join"]))
    if "scorecard" in old:
        state |= _under("scorecard", _scorecard(old["scorecard"]))
    return state


def _under(prefix: str, state: State) -> State:
    return {f"{prefix}/{key}": value for key, value in state.items()}


def _named(prefix: str, names: str, values: Any) -> State:
    return _under(prefix, dict(zip(names.split(), values, strict=True)))


def _run(old: State) -> State:
    # Format 1 saved no options, so any that is given now may be the one that it advised.
    no_options: State = {name: [] for name in ("drop", "categorical", "numeric", "missing")}
    no_options |= dict.fromkeys(("delimiter", "decimal", "dates", "encoding"))
    state = {
        "rows": old["rows"],
        "columns": old["columns"],
        "flags": old.get("flags", no_options),
        "advised": old.get("advised", []),
        "is_first_run": old.get("is first run", False),
        "kinds": {
            name: ["boolean" if kind == "truth" else kind, order]
            for name, (kind, order) in (old.get("kinds") or {}).items()
        },
    }
    if "bad" in old:
        state["bad_rows"] = old["bad"]
    return state | _under("files", _files(old["files"], old.get("latest file")))


def _files(files: dict[str, list[Any]], latest: list[Any] | None) -> State:
    if not files:
        return {}
    # Format 1 let a torn quote take the next lines, and its checksum is of such records.
    offsets = [[rows, crc, *(more or (rows, None))] for rows, crc, *more in files.values()]
    rows, checksums, unrepaired_rows, tails = zip(*offsets, strict=True)
    undo, written, skipped = latest or (None, [], [])
    skipped = np.array(skipped, np.int64).reshape(-1, 2)
    n_others = len(files) - 1
    return {
        "count": np.array([len(files)], np.int64),
        "path": list(files),
        "rows": np.array(rows, np.int64),
        "checksum": np.array(checksums, np.int64),
        "unrepaired_rows": np.array(unrepaired_rows, np.int64),
        "tail": list(tails),
        "undo": [None] * n_others + [undo],
        "written": [[] for _ in range(n_others)] + [written],
        "skipped": [np.zeros((0, 2), np.int64)] * n_others + [skipped],
    }


def _join(old: State) -> State:
    waiting = old["waiting"]
    kept = ("limit", "size", "ids", "layouts", "packed", "forecasts")
    table = "layout_indices packed_sizes row_numbers forecast_sizes"
    detector = (
        "max_content has_row n_sampled n_whole "
        "label_columns row_columns latest_columns common_columns"
    )
    return {
        "counts": old["counts"],
        "held_labels": old["held"],
        "n_predicted": old["predicted"],
        "n_to_confirm": 0,
        "has_unlabelled_row": old["has asked"],
        **_named("unlabelled", "row_numbers hashes forecast_sizes", np.zeros((3, 0), np.int64)),
        "unlabelled/forecasts": np.zeros(0),
        **_under("waiting", {key: waiting[key] for key in kept}),
        **_named("waiting", table, np.transpose(waiting["table"])),
        **_named("finished", "ids codes", (waiting["past ids"], waiting["past notes"])),
        **_named("label_detector", detector, old["shapes"]),
        **_named("delay", "estimate n_labels sum_of_logs start", old["lateness"]),
    }


def _scorecard(old: State) -> State:
    state = {
        "last_labels": old["last labels"],
        "class_counts": old["class counts"],
        "history/points": old["marks"],
        "history/step": old["step"],
    }
    for name, sums in zip(("loss", "naive_loss", "coverage"), old["means"], strict=True):
        state |= _named(name, "count total recent_count recent_total", sums)
    return state
