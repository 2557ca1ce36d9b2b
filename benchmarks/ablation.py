"""Take each part out of the adaptive learners, and show how much their losses rise.

The folder is as for late_labels.py. Each stream is scored with prompt labels, with late ones, and
afterwards by the shared answer for its past rows. Rare claims are also scored by their total.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import math
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import common
import hard_streams
import numpy as np
from driftcl.adaptive.tasks import _pooled
from late_labels import DELAY, LEAST_CHANCE, loss, raw_rows
from real_streams import WARM_UP, kind_of, load

import driftcl
from driftcl.adaptive import _present

ROWS = 10_000
Changes = dict[str, Any]  # a new value for each "module.NAME" in driftcl.adaptive

PARTS: dict[str, Changes] = {
    "The present's stack": {"_present.STACK_PRIOR": 0.0, "_present.STACK_DRIFT": 0.0},
    "Drift in that stack's weights": {"_present.STACK_DRIFT": 0.0},
    "New concepts in the pool": {"trackers._pool.ENOUGH_EVIDENCE": math.inf},
    "The mixture's tempering": {"mixing._mixture.TEMPERING": 0.0},
    "The balance": {"mixing._balance.HORIZON": math.inf},
    "The lasting noise": {"mixing._noise.LASTING_SHARE": 1e-9},
    "The slower pace for rare events": {"families._family.LEAST_PACE": 1.0},
    "The guard on targets": {"inputs._guard.REACH": math.inf},
    "The rules for growing features": {"inputs._designer.GROWN": math.inf},
    "Larger steps for sparse features": {"centre._centre.SPARSE_BOOST": 1.0},
    "The classes' shares": {"centre._shares.HEAD_START": 1e30},
    "Replay": {"centre._replay.LEAST_NEED": math.inf},
    "Learning the task stacks": {"tasks._pooled.STACK_PRIOR": 0, "tasks._pooled.STACK_DRIFT": 0},
    "Anchors": {"tasks._visits.WILDEST": 0.0},
    "A task's answer alone": {"tasks._alone.LEAD": math.inf},
    "That answer's quick tracker": {"tasks._alone.STACK_PRIOR": 0, "tasks._alone.STACK_DRIFT": 0},
}


def without(trackers: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: tracker for key, tracker in trackers.items() if key != name}


def tracker_parts() -> Iterator[tuple[str, Changes]]:
    rival, *others = _present.SOLOISTS  # the pool needs its rival
    for name in without(_present.TRACKERS, rival):
        soloists = (rival, *[other for other in others if other != name])
        changes = {"TRACKERS": without(_present.TRACKERS, name), "SOLOISTS": soloists}
        yield f"Tracker: {name}", {f"_present.{key}": value for key, value in changes.items()}
    yield "The soloists but the first", {"_present.SOLOISTS": (rival,)}
    for k, name in enumerate(_pooled.TRACKERS):
        weights = np.array(_pooled.FIRST_WEIGHTS, float)
        weights[:, k - 1 if k else 1] += weights[:, k]  # a neighbour takes its place
        changes = {"TRACKERS": without(_pooled.TRACKERS, name)}
        changes["FIRST_WEIGHTS"] = np.delete(weights, k, axis=1).tolist()
        yield f"Task tracker: {name}", {f"tasks._pooled.{key}": new for key, new in changes.items()}


@contextlib.contextmanager
def changed(path: str, value: Any) -> Iterator[None]:
    """Set a constant for a while. A compiled one can be reached if its .pxd file declares it."""
    module_name, _, name = path.rpartition(".")
    module = importlib.import_module(f"driftcl.adaptive.{module_name}")
    if hasattr(module, name):
        with mock.patch.object(module, name, value):
            yield
        return
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address_in = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    constant = ctypes.c_double.from_address(address_in(module.__pyx_capi__[name], b"double"))
    before, constant.value = constant.value, value
    try:
        yield
    finally:
        constant.value = before


def loss_afterwards(model: Any, rows: list[Any], has_classes: bool) -> float:
    errors = []
    for x, y, _ in rows[WARM_UP::7]:
        if has_classes:
            chance = model.predict_proba_one(x, driftcl.SHARED).get(y, 0)
            errors.append(-math.log(max(chance, LEAST_CHANCE)))
        else:
            errors.append((model.predict_one(x, driftcl.SHARED) - y) ** 2)
    return statistics.fmean(errors)


def loss_of_total(rows: list[Any]) -> float:
    """The mean square of the summed error so far: predictions should add up to the targets."""
    model, errors = driftcl.AdaptiveRegressor(), []
    for x, y, _ in rows:
        errors.append(model.predict_one(x) - y)
        model.learn_one(x, y)
    return float(np.mean(np.cumsum(errors) ** 2))


def losses(cases: dict[str, tuple[list[Any], bool]], changes: Changes) -> dict[str, float]:
    found = {}
    with contextlib.ExitStack() as stack:
        for path, value in changes.items():
            stack.enter_context(changed(path, value))
        for name, (rows, has_classes) in cases.items():
            learner = driftcl.AdaptiveClassifier if has_classes else driftcl.AdaptiveRegressor
            found[name] = loss(model := learner(), rows, 0, has_classes)
            found[f"{name}, shared"] = loss_afterwards(model, rows, has_classes)
            found[f"{name}, late"] = loss(learner(delay=DELAY), rows, DELAY, has_classes)
        found["rare_claims, total"] = loss_of_total(cases["rare_claims"][0])
    return found


def load_cases(folder: Path | None, n_rows: int) -> dict[str, tuple[list[Any], bool]]:
    frames = {name: frame for name, frame in load(folder, n_rows).items() if "text" not in frame}
    cases = {name: (raw_rows(f), kind_of(f) != "regression") for name, f in frames.items()}
    for make in hard_streams.STREAMS:
        made = make(np.random.default_rng(0), n_rows * (5 if "rare" in make.__name__ else 1))
        rows = [(x, y, {} if task is None else {"task": task}) for x, y, task in made]
        cases[make.__name__] = rows, not isinstance(rows[0][1], float)
    return cases


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", metavar="WORD", default="", help="the parts with this in a name")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "feature .* keeps taking")
    cases = load_cases(options.folder, 800 if options.quick else ROWS)
    whole, table = losses(cases, {}), []
    for part, changes in (PARTS | dict(tracker_parts())).items():
        if options.only in part:
            ratios = {case: found / whole[case] for case, found in losses(cases, changes).items()}
            cells = [part, f"{statistics.geometric_mean(ratios.values()):.3f}"]
            for case in (max(ratios, key=ratios.get), min(ratios, key=ratios.get)):
                cells.append(f"{ratios[case]:.3g} ({case})")
            table.append(cells)
    header = ["Part taken out", "Geometric mean", "Largest", "Smallest"]
    common.table(f"Loss without a part over the loss with it, in {len(whole)} cases", header, table)


if __name__ == "__main__":
    main()
