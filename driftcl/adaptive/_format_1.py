"""Carry an adaptive model of format 1 over to today's stages, with every answer as it was.

Its parts differ from today's, but each of its answers is linear. So the weights of each answer are
worked out, and today's stages are set to give the same ones. The numbers here describe format 1.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.adaptive import _present
from driftcl.adaptive.tasks import _pooled
from driftcl.core._checks import checked_array

FIRST_CONCEPT = 14  # the stream's columns were the centre, thirteen corrections, then the concepts
TASK_COLUMNS, ANCHOR, BASE = 8, 5, 6  # a task's were five corrections, then these two
# The tracker of today that takes over each of a task's corrections, and the one that it starts as.
HEIRS = ["mostly a level", "mostly a level", "the slopes that vary", "its own", "its own, of late"]
FOREBEARS = {"mostly a level": 0, "the slopes that vary": 2, "its own": 3, "its own, of late": 4}
SETTLING_ROWS = 200
LOW, HIGH = 8, 9  # in a feature's record


def migrated(old: dict[str, Any], model: Any) -> dict[str, Any]:
    """The engine's state, given an untrained model with the right slots and classes."""
    geometry, tracker = old["geometry"], old["tracker"]
    state = model.get_state()
    state["inputs"] |= _inputs(geometry)
    n_slots, n_outputs = state["centre"]["weights"][0].shape
    weights = checked_array(tracker["weights"], (n_slots, None)).reshape(n_slots, n_outputs, -1)
    rows, information = geometry["totals"]
    state["assessor"]["weighting"] = [*old["weighting"], rows, 1.0]
    state["timeline"][0] = rows
    state["centre"] |= {
        "weights": [weights[:, :, 0].copy()],
        "covariance": geometry["covariance"],
        "tail_variances": geometry["tail_variances"],
        "totals": [rows * old["weighting"][1], information],
    }
    _carry_present(state["present"], tracker, weights, geometry)
    _carry_tasks(state, old["tasks"], geometry["block"], n_outputs, model.roster.blank)
    if old["outcome"]:
        n_rows, variance, largest = old["outcome"]
        state["assessor"]["guard"][:3] = n_rows, largest, variance**0.5
    first_rows = old["first_rows"]
    # Whether the targets of an older model were ever negative is not known, so it has no floor.
    least = -np.inf if first_rows is None else min([row[2] for row in first_rows], default=np.inf)
    if old["outcome"] and model.monitor.intervals is not None:
        # Nor were its errors kept. The largest of late gives intervals that start wide.
        model.monitor.intervals.prime(max(largest / 2, variance**0.5), least)
        state["monitor"] = model.monitor.get_state()
    return {"first_rows": first_rows, "least_target": least, "meter": None, "model": state}


def _inputs(geometry: dict[str, Any]) -> dict[str, Any]:
    records, block = geometry["features"]["records"], geometry["block"]
    usual, variances = checked_array(geometry["moments"], (len(block), 2)).T
    spans = (records[:, HIGH] - records[:, LOW])[checked_array(block, (None,), np.int64)]
    counts = np.full(len(block), min(max(geometry["totals"][0], 1.0), 1000.0))
    variances = np.maximum(variances, np.maximum(spans**2 / 100, 1e-140))
    return {
        "features": geometry["features"] | {"records": np.pad(records, ((0, 0), (0, 1)))},
        "block": block,
        "spreads": variances[:, None],
        "moments": np.array([counts, usual, usual, variances]),
    }


def _carry_present(
    state: dict[str, Any], old: dict[str, Any], weights: Any, geometry: dict[str, Any]
) -> None:
    """Every tracker with slopes starts as the old answer, and the stack takes their mean."""
    trust, stacked, (concept_trust, records, totals) = (
        old["mixture"][:, 0],
        old["stack"][0][:, 0],
        old["concepts"],
    )
    centre, concepts = weights[:, :, 0], weights[:, :, FIRST_CONCEPT:][:, :, : len(records)]
    present = (
        (1 - trust[1]) * centre
        + weights[:, :, 1:FIRST_CONCEPT] @ (trust[0] * stacked + trust[3:])
        + concepts[:, :, : len(concept_trust)] @ (trust[1] * concept_trust[:, 0])
    )
    _heal_still_features(present, centre, geometry)
    trackers: dict[str, Any] = _present.TRACKERS
    sloped = [name for name, tracker in trackers.items() if tracker.has_slopes]
    slopes = np.stack([present if name == "trend" else present - centre for name in sloped], axis=2)
    state["trackers"][0] = [slopes.reshape(len(weights), -1)]
    state["stack"][0][0][0] = [(name in sloped) / len(sloped) for name in trackers]
    pool_trust = np.pad(concept_trust.T, ((0, 0), (0, len(records) - len(concept_trust))))
    state["pool"] = {
        "weights": [concepts.reshape(len(weights), -1).copy()],
        "mixture": [len(concept_trust), [pool_trust]],
        "records": records,
        "totals": totals,
    }


def _heal_still_features(present: Any, centre: Any, geometry: dict[str, Any]) -> None:
    """Format 1 gave a feature that had long stood still a wild slope. Use the centre's instead."""
    records, block = geometry["features"]["records"], geometry["block"]
    for slot, (usual, variance) in zip(block[1:], geometry["moments"][1:], strict=True):
        if variance < 1e-8 * (records[slot, HIGH] - records[slot, LOW]) ** 2:
            present[0] += usual * (present[slot] - centre[slot])
            present[slot] = centre[slot]


def _carry_tasks(
    state: dict[str, Any], old: dict[str, Any], block: Any, n_outputs: int, blank: Any
) -> None:
    """Each task keeps four of its five corrections. One of them takes up the difference."""
    names = list(_pooled.TRACKERS)
    sloped = [FOREBEARS[name] for name in names if name in FOREBEARS]
    old_stacks = [stack[0][:, 0] for stack in old["stacks"]]
    new_stacks = [stack[0][0][0] for stack in state["pooled"]["stacks"]]
    for before, after in zip(old_stacks, new_stacks, strict=True):
        after[:] = 0.0
        np.add.at(after, [names.index(heir) for heir in HEIRS], before[:ANCHOR])
        after[-1] = before[ANCHOR]
    n_tasks = len(old["tasks"])
    for number, (name, (rows, run, in_block, tail_slots, in_tail)) in enumerate(old["tasks"], 1):
        is_tail = ~np.isin(tail_slots, block)
        # Row 1 of a task's tables is blank.
        slots = np.insert(np.concatenate([block, tail_slots[is_tail]]), 1, 0)
        own = np.insert(np.concatenate([in_block, in_tail[is_tail]]), 1, 0.0, axis=0)
        own = own.reshape(len(slots), n_outputs, TASK_COLUMNS)
        is_running = old["is_running"] and number == n_tasks and run >= min(rows, SETTLING_ROWS)
        before, after = old_stacks[1 if is_running else 2], new_stacks[1 if is_running else 2]
        slopes = own[:, :, sloped].copy()
        # The difference goes to the correction that is trusted most, where it is soon learnt over.
        chief = np.abs(after[: len(sloped)]).argmax()
        lost = own[:, :, :ANCHOR] @ before[:ANCHOR] - slopes @ after[: len(sloped)]
        slopes[:, :, chief] += lost / after[chief]
        task = blank.get_state()
        task |= {
            "counts": [float(number), 0.0],
            "met": slots,
            "anchors": [own[:, :, [ANCHOR, BASE]].reshape(len(slots), -1)],
            "visits": [np.array([[rows, run]])],
        }
        task["pooled"][0], task["pooled"][2] = [slopes.reshape(len(slots), -1)], rows
        if "alone" in task:
            task["alone"][0] = [np.zeros((len(slots), task["alone"][0][0].shape[1]))]
        state["roster"]["tasks"].append([name, task])
    state["roster"]["numbered"] = float(n_tasks)
    state["visits"]["running"] = [np.array([[float(n_tasks * old["is_running"])]])]
    state["visits"]["variety"], state["pooled"]["rows"] = old["variety"], old["variety"][1]
