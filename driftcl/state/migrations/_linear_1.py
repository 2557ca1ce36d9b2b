"""An adaptive learner of format 1, with every prediction as it was.

Its parts differ from those of format 3, but each of its predictions is linear. So the weights of
each prediction are worked out, and format 3's parts are set to give the same ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.state.migrations import _inputs_2, _linear_2, _monitor_2
from driftcl.state.migrations._engine import labels_and_warnings
from driftcl.state.migrations._flat import State, each, named, under
from driftcl.state.migrations._linear_2 import SITUATIONS, SLOPED, TASK_TRACKERS

FIRST_CONCEPT = 14  # the stream's columns were the shared weights, 13 corrections, and the concepts
TASK_COLUMNS, ANCHOR, BASE = 8, 5, 6  # a task's were five corrections, and then these two
# For each of a task's five corrections, the tracker that takes over its weight. For each of those
# trackers, the correction that it starts as.
NEW_TRACKER, OLD_CORRECTION = [0, 0, 3, 2, 1], [0, 4, 3, 2]
SETTLING_ROWS = 200
LOW, HIGH = 8, 9  # in a feature's statistics


def flatten(old: State, has_classes: bool) -> State:
    geometry, first_rows = old["geometry"], old["first_rows"]
    n_outputs = max(len(old["labels"]) - 1, 1) if has_classes else 1
    weights = _linear_2.by_output(old["tracker"]["weights"].shape[1] // n_outputs)
    weights, (rows, information) = weights(old["tracker"]["weights"]), geometry["totals"]
    fit = {
        "weights": [weights[:, :, 0].copy()],
        "totals": [rows * old["weighting"][1], information],
    }
    normalizer = named("unit mean rows", [*old["weighting"], rows])
    # Whether its targets were ever negative is not known, so a warm model has no floor.
    least = -np.inf if first_rows is None else min([row[2] for row in first_rows], default=np.inf)
    flat = {
        **_inputs_2.features(old["features"]),
        **labels_and_warnings(old),
        **_inputs_2.first_rows(first_rows),
        **{"least_target": float(least), "clock/rows": rows},
        **under("inputs", _preprocessor(geometry)),
        **under("linear/weight_normalizer", normalizer),
        **under("linear/least_squares", _linear_2.least_squares(geometry | fit)),
        **under("linear/ensemble", _ensemble(old["tracker"], weights, geometry)),
        **_tasks(old["tasks"], geometry["block"], n_outputs),
    }
    if old["outcome"]:
        n_rows, variance, largest = old["outcome"]
        sizes = [n_rows, largest, variance**0.5]
        flat |= under("linear/outlier_filter", named("rows largest typical", sizes))
        # Its errors were not kept. The largest recent one gives intervals that start wide.
        history = np.array([[4.0, *[max(largest / 2, variance**0.5)] * 3]])
        flat["monitor/intervals/history_fields"] = _monitor_2.HISTORY_FIELDS[:4]
        flat |= {
            "monitor/intervals/present/history": history,
            "monitor/intervals/least": float(least),
        }
    return flat


def _preprocessor(geometry: State) -> State:
    records, dense = geometry["features"]["records"], geometry["block"]
    (means, variances), spans = geometry["moments"].T, (records[:, HIGH] - records[:, LOW])[dense]
    counts = np.full(len(dense), min(max(geometry["totals"][0], 1.0), 1000.0))
    variances = np.maximum(variances, np.maximum(spans**2 / 100, 1e-140))
    return _inputs_2.preprocessor(
        {
            "features": geometry["features"] | {"records": np.pad(records, ((0, 0), (0, 1)))},
            **{"block": dense, "spreads": variances},
            "moments": np.array([counts, means, means, variances]),
        }
    )


def _ensemble(old: State, weights: Any, geometry: State) -> State:
    """Every tracker with slopes starts as the old prediction, and the stacker takes their mean."""
    mixture, stacked = old["mixture"][:, 0], old["stack"][0][:, 0]
    concept_mixture, records, totals = old["concepts"]
    shared, concepts = weights[:, :, 0], weights[:, :, FIRST_CONCEPT:][:, :, : len(records)]
    present = (
        (1 - mixture[1]) * shared
        + weights[:, :, 1:FIRST_CONCEPT] @ (mixture[0] * stacked + mixture[3:])
        + concepts[:, :, : len(concept_mixture)] @ (mixture[1] * concept_mixture[:, 0])
    )
    _mend_still_features(present, shared, geometry)
    slopes = [present if name == "trend" else present - shared for name in SLOPED]
    padded = np.pad(concept_mixture.T, ((0, 0), (0, len(records) - len(concept_mixture))))
    pool = {"weights": [concepts], "mixture": [len(concept_mixture), [padded]]}
    return {
        **_linear_2.tracker_names(SLOPED, SLOPED),
        "state/slopes": np.stack(slopes, axis=2),
        "combiner/stacker/weights": np.full((1, len(SLOPED)), 1 / len(SLOPED)),
        **under("concepts", _linear_2.concepts(pool | {"records": records, "totals": totals})),
    }


def _mend_still_features(present: Any, shared: Any, geometry: State) -> None:
    """Format 1 gave a feature that had long stood still a wild slope. Use the shared one."""
    records, dense = geometry["features"]["records"], geometry["block"]
    for feature, (mean, variance) in zip(dense[1:], geometry["moments"][1:], strict=True):
        if variance < 1e-8 * (records[feature, HIGH] - records[feature, LOW]) ** 2:
            present[0] += mean * (present[feature] - shared[feature])
            present[feature] = shared[feature]


def _tasks(old: State, dense: Any, n_outputs: int) -> State:
    """Each task keeps four of its five corrections. One of them takes up the difference."""
    before = [stack[0][:, 0] for stack in old["stacks"]]
    after = [np.append(np.bincount(NEW_TRACKER, it[:ANCHOR]), it[ANCHOR]) for it in before]
    n_tasks, tasks = len(old["tasks"]), []
    for number, (id, (rows, run, in_dense, sparse, in_sparse)) in enumerate(old["tasks"], 1):
        is_sparse = ~np.isin(sparse, dense)
        # Row 1 of a task's tables stands for the features that it has not seen.
        features = np.insert(np.concatenate([dense, sparse[is_sparse]]), 1, 0)
        own = np.insert(np.concatenate([in_dense, in_sparse[is_sparse]]), 1, 0.0, axis=0)
        own = own.reshape(len(features), n_outputs, TASK_COLUMNS)
        is_running = old["is_running"] and number == n_tasks and run >= min(rows, SETTLING_ROWS)
        old_weights, weights = before[2 - is_running][:ANCHOR], after[2 - is_running][:-1]
        # The difference goes to the correction that is trusted most, where it is soon learnt over.
        slopes, chief = own[:, :, OLD_CORRECTION].copy(), np.abs(weights).argmax()
        slopes[:, :, chief] += (own[:, :, :ANCHOR] @ old_weights - slopes @ weights) / weights[
            chief
        ]
        tasks.append(
            {"id": id, "number": float(number), "n_rows": len(features), "features": features}
            | {"anchors": own[:, :, [ANCHOR, BASE]], "visits": np.array([rows, run], float)}
            | {"pooled/slopes": slopes, "pooled/rows": float(rows)}
        )
    pooling = _linear_2.tracker_names(TASK_TRACKERS, TASK_TRACKERS)
    pooling |= {"corrections": [*TASK_TRACKERS, "present"], "rows": old["variety"][1]}
    pooling |= {f"{name}/weights": it[None] for name, it in zip(SITUATIONS, after, strict=True)}
    return {
        **_linear_2.TASK_FIELDS,
        "tasks/last_number": float(n_tasks),
        **each("tasks", tasks, ["id"]),
        **under("linear/pooling", pooling),
        "linear/anchors/running": np.array([float(n_tasks * old["is_running"])]),
        **under("linear/anchors", named("task_variance rows", old["variety"])),
    }
