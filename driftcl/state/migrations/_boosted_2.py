"""What a boosted learner of format 2 had beyond an adaptive one."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.state.migrations._flat import State, each, named, under
from driftcl.state.migrations._linear_2 import SITUATIONS, combiner, ensemble, pooling

CONTEXT = [
    *["task", "leading class", "base", "drift", "tree gain", "last target", "last target gap"],
    *["recent targets gap", "last error"],
]
CORRECTIONS = ["window", "short window", "to shared", "to even odds"]


def flatten(old: State) -> State:
    n_columns, (blend, task_blend) = len(old["columns"]["columns"][0]), old["drafts"]
    flat = {
        "random": old["random"],
        **under("columns", _columns(old["columns"])),
        **under("reservoir", _reservoir_forest(old["lasting"])),
        **under("ensemble", ensemble(old["upper_present"])),
        **under("pooling", pooling(old["upper_pooled"], len(old["inputs"]["block"]))),
        **{"blend_corrections": ["trees"], "blend_experts": ["stacked", "base", "trees"]},
        **under("blend", combiner(*blend)),
        **under("task_blend", combiner(*task_blend)),
        **under("booster", _booster(old["revision"], SITUATIONS, n_columns)),
    }
    if old["own_revision"] is not None:
        flat |= under("local_booster", _booster(old["own_revision"], ["combiner"], n_columns))
    return flat


def _columns(old: State) -> State:
    (rows, last_seen), (*overflow, overflow_last_seen) = old["seen"], old["pages"]
    return {
        "size": len(last_seen),
        **named("status codes", old["slots"]),
        **named("features kinds n_levels effects", old["columns"]),
        **{"rows": rows, "last_seen": last_seen.ravel()},
        **under("overflow", named("size columns owners levels", overflow)),
        "overflow/last_seen": overflow_last_seen.ravel(),
    }


def _booster(old: State, situations: list[str], n_columns: int) -> State:
    flat: State = {"corrections": CORRECTIONS, "experts": ["stacked", "base", *CORRECTIONS[:3]]}
    flat["columns"] = [*CONTEXT, *range(n_columns)]
    for situation, blend in zip(situations, old["blends"], strict=True):
        flat |= under(situation, combiner(*blend))
    for key, (forest, oldest_row) in [("window", old["recent"]), ("short_window", old["quick"])]:
        flat |= under(key, _forest(forest) | {"oldest_row": oldest_row})
    return flat


def _reservoir_forest(old: State) -> State:
    (factor, mean, offsets), (tails, last_reviewed) = old["trust"], old["tails"]
    return {
        **_forest(old["forest"]),
        "seen": old["seen"].ravel(),
        **under("features", named("sizes indices values last_refreshed", old["designs"])),
        **under("shrinkage", {"factor": factor, "mean": mean, "offsets": offsets.ravel()}),
        **{"tails": tails.reshape(-1, 2, 2), "last_reviewed": last_reviewed},
    }


def _forest(old: State) -> State:
    ring, store = old["ring"], old["store"]
    (targets, weights, bases, sums), (rows, binned_at, varies) = store["rows"], store["cuts"]
    stored = {name: store[name] for name in ("edges", "values", "leaves")}
    stored |= {"size": len(targets), "targets": targets.ravel(), "weights": weights.ravel()}
    stored |= {"bases": bases, "sums": sums, "rows": rows}
    return {
        **{"oldest_tree": ring["oldest"], "epoch": ring["epoch"]},
        **each("trees", _trees(ring["trees"], ring["places"].reshape(-1, len(store["leaves"])))),
        **under("store", stored | {"binned_at": binned_at.ravel(), "varies": varies}),
        **{"gains": old["merits"].ravel(), "rows_waited": old["waited"]},
    }


def _trees(trees: list[Any], lists: Any) -> list[State]:
    """`lists` has a tree's number at each place of the latest list, and of any newer and older."""
    flat = []
    for place, numbers in enumerate(lists.T.tolist()):
        for number in dict.fromkeys(numbers):
            nodes, thresholds, masks, values, weights = trees[number]
            bits = sum((other == number) << k for k, other in enumerate(numbers))
            flat.append(
                {"place": place, "lists": bits, "n_nodes": len(nodes), "n_outputs": values.shape[1]}
                | {"columns": nodes[:, 0].astype(np.int32), "leaves": nodes[:, 1].astype(np.uint8)}
                | {"thresholds": thresholds, "masks": masks, "values": values, "weights": weights}
            )
    return flat
