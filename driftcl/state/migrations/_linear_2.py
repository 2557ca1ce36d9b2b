"""An adaptive learner of format 2, which is also the first part of a boosted one."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.state.migrations import _dropped_trackers, _inputs_2, _monitor_2
from driftcl.state.migrations._engine import labels_and_warnings
from driftcl.state.migrations._flat import State, delayed, each, named, under

# Format 3's names for what format 2 kept in this order.
SLOPED = ["medium slopes", "fast level", "fastest slopes", "fast slopes", "trend", "slow slopes"]
TRACKERS = [
    *SLOPED,
    *["last target", "last 10 targets", "last 100 targets"],
    *["last error", "last 4 errors", "last 30 errors"],
]
EXPERTS = ["stacked", "concepts", "base", "medium slopes", "fastest slopes", "trend", "last target"]
TASK_TRACKERS = ["level", "recent slopes", "all slopes", "relevant slopes"]
LOCAL_TRACKERS = ["long run", "fast level"]
SITUATIONS = ["new", "running", "returning"]
TASK_FIELDS = {
    "tasks/visit_fields": ["rows", "rows_of_visit"],
    "tasks/local_score_fields": "rows first_target local_error pooled_error compared_rows".split(),
}


def flatten(old: State, has_classes: bool) -> State:
    model = old["model"]
    *clock, growth = model["timeline"]
    flat = {
        **_inputs_2.features(old["features"]),
        **labels_and_warnings(old),
        **_inputs_2.first_rows(old["first_rows"]),
        "least_target": old["least_target"],
        **under("clock", named("rows last_epoch lag rows_in_epoch", clock)),
        **under("clock", named("first_growth last_growth", growth)),
        **under("inputs", _inputs_2.preprocessor(model["inputs"])),
        **under("linear", _linear(model, has_classes)),
        **under("monitor", _monitor_2.flatten(model["monitor"], has_classes)),
        **_tasks(model),
    }
    if old["meter"] is not None:
        flat |= under("delay", _inputs_2.delay_estimator(old["meter"]))
    return flat


def _linear(old: State, has_classes: bool) -> State:
    assessor, n_dense = old["assessor"], len(old["inputs"]["block"])
    flat = {
        **under("weight_normalizer", named("unit mean rows design_effect", assessor["weighting"])),
        **under("least_squares", least_squares(old["centre"])),
        "least_squares/class_information": old["centre"]["shares"].ravel(),
        **under("ensemble", ensemble(old["present"])),
        **delayed("anchors/running", old["visits"]["running"], np.ravel),
        **under("anchors", named("task_variance rows", old["visits"]["variety"])),
        **under("pooling", pooling(old["pooled"], n_dense)),
    }
    if has_classes:
        return flat | under("least_squares/replay", _replay(old["centre"]["replay"]))
    return {
        **flat,
        **under("outlier_filter", _inputs_2.outlier_filter(assessor["guard"])),
        **under("local", tracker_names(LOCAL_TRACKERS, LOCAL_TRACKERS)),
        "local/corrections": LOCAL_TRACKERS[1:],
        **under("local/stacker", stacker(old["alone"])),
    }


def least_squares(old: State) -> State:
    factor, diagonal = old["covariance"]
    return {
        **delayed("weights", old["weights"]),
        "covariance/factor": factor,
        "covariance/diagonal": diagonal.ravel(),
        "sparse_variances": old["tail_variances"].ravel(),
        **named("total_weight total_information", old["totals"]),
    }


def _replay(old: State) -> State:
    flat = {"counts": old["seen"].ravel(), **named("last_label repeats random", old["counts"])}
    examples = each("examples", [named("label size weight", row) for row in old["rows"]])
    if examples:
        examples |= {"examples/indices": old["slots"], "examples/values": old["values"].ravel()}
    return flat | examples


def tracker_names(trackers: list[str], sloped: list[str]) -> State:
    return {"trackers": trackers, "sloped_trackers": sloped}


def by_output(size: int) -> Any:
    """Arranges a table whose rows were [output × size + k] as [row, output, k]."""
    return lambda table: table.reshape(len(table), -1, size)


def _tracker_state(old: list[Any], n_sloped: int) -> State:
    slopes, levels, rows = old
    return {
        **delayed("slopes", slopes, by_output(n_sloped)),
        **delayed("levels", levels, lambda table: table.reshape(-1, 2, table.shape[1]).T.copy()),
        "rows": float(rows),
    }


def stacker(old: list[Any]) -> State:
    return {**delayed("weights", old[0]), "covariance": old[1]}


def _noise(old: State) -> State:
    blocks = np.array([mean for mean in old["blocks"][:7] if mean >= 0], float)
    return {
        **named("rows recent mean_absolute long_run", old["errors"]),
        **named("block_sum block_rows block_size", old["block"]),
        **{"spikiness": old["suddenness"], "n_blocks": len(blocks), "blocks": blocks},
    }


def combiner(mixture: Any, stack: Any, noise: Any, balance: Any) -> State:
    return {
        **delayed("mixture", mixture),
        **under("stacker", stacker(stack)),
        **under("noise", _noise(noise)),
        **under("bias", named("shift total_error rows", balance)),
    }


def concepts(old: State) -> State:
    size, mixture = old["mixture"]
    return {
        "size": size,
        **delayed("weights", old["weights"], by_output(len(old["records"]))),
        **delayed("mixture", mixture),
        **named("rows_led last_led", old["records"].T),
        **named("evidence rows last_added", old["totals"]),
    }


def ensemble(old: State) -> State:
    flat = {
        **tracker_names(TRACKERS, SLOPED),
        "experts": EXPERTS,
        **under("state", _tracker_state(old["trackers"], len(SLOPED))),
        **under("combiner", combiner(old["mixture"], old["stack"], old["noise"], old["balance"])),
        **under("concepts", concepts(old["pool"])),
    }
    return _dropped_trackers.fold(flat)


def pooling(old: State, n_dense: int) -> State:
    flat = tracker_names(TASK_TRACKERS, TASK_TRACKERS) | {
        "corrections": [*TASK_TRACKERS, "present"]
    }
    for situation, stack in zip(SITUATIONS, old["stacks"], strict=True):
        flat |= under(situation, stacker(stack))
    relevance = np.pad(old["focus"].ravel(), (0, n_dense - len(old["focus"])))
    return {
        **flat,
        "relevance": relevance,
        **under("noise", _noise(old["noise"])),
        "rows": old["rows"],
    }


def _tasks(model: State) -> State:
    monitors = {number: parts for number, *parts in model["monitor"]["tasks"]}
    tasks = [
        {"id": id, **_task(task), **_monitor_2.of_task(monitors.get(task["counts"][0]))}
        for id, task in model["roster"]["tasks"]
    ]
    last_number = {"tasks/last_number": model["roster"]["numbered"]}
    return TASK_FIELDS | last_number | each("tasks", tasks, ["id"])


def _task(old: State) -> State:
    flat = {
        **named("number outlier_rows", list(map(float, old["counts"]))),
        **{"n_rows": len(old["met"]), "features": old["met"]},
        **{"n_moments": old["moments"].shape[1], "moments": old["moments"]},
        **delayed("anchors", old["anchors"]),
        **delayed("visits", old["visits"]),
        **under("pooled", _tracker_state(old["pooled"], len(TASK_TRACKERS))),
    }
    if "upper" in old:
        flat |= under("boosted", _tracker_state(old["upper"], len(TASK_TRACKERS)))
    if "alone" in old:
        flat |= under("local", _tracker_state(old["alone"], len(LOCAL_TRACKERS)))
        flat |= delayed("local/scores", old["contest"])
        flat |= under("outlier_filter", _inputs_2.outlier_filter(old["guard"]))
    return flat
