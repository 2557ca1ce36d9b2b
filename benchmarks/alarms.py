"""Delay and false alarms, beside ADWIN and Page-Hinkley on the same model's absolute error.

The detectors run at River's defaults, and at the boldest of five settings that has no more than one
false alarm in 100,000 rows of the streams without drift. They start at row 1,000, and a regressor's
error is in units of its mean just before that. The real streams are as for real_streams.py.
"""

from __future__ import annotations

import functools
import itertools
import statistics
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
from late_labels import ROWS, raw_rows
from real_streams import kind_of, load
from river import drift

import driftcl

LEARNERS = {
    "adaptive": (driftcl.AdaptiveRegressor, driftcl.AdaptiveClassifier),
    "boosted": (driftcl.BoostedRegressor, driftcl.BoostedClassifier),
}
CHANGE_AT, MOVED, START = 5000, "x2", 1000
DETECTORS = {  # boldest first
    "ADWIN": {
        f"delta={d:g}": functools.partial(drift.ADWIN, d) for d in (0.05, 0.002, 1e-5, 1e-8, 1e-12)
    },
    "Page-Hinkley": {
        f"threshold={t}": functools.partial(drift.PageHinkley, threshold=t, delta=d)
        for t, d in ((50, 0.1), (100, 0.1), (100, 0.3), (200, 0.3), (300, 0.5))
    },
}


def stream(name: str, n_rows: int, width: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    X, slopes = rng.normal(size=(n_rows, width)), rng.normal(size=width)
    noise, draws = rng.normal(size=n_rows), rng.random(n_rows)
    after = np.arange(n_rows) >= CHANGE_AT
    match name:
        case "t(3) noise":
            noise = rng.standard_t(3, n_rows)
        case "log-normal noise":
            noise = np.exp(noise)
        case "t(3) features":
            X = rng.standard_t(3, X.shape)
        case "a slope moves by 1":
            noise += after * X[:, 2]
        case "the level moves by 1":
            noise += after
        case "the noise doubles":
            noise *= 1 + after
        case "a mean moves by 1":
            X[:, 2] += after
    y = X @ slopes + noise
    match name:
        case "even classes" | "a class at 1%" | "a class at 0.1%":
            odds = {"even classes": 0, "a class at 1%": -6.4, "a class at 0.1%": -8.9}[name]
            y = draws < 1 / (1 + np.exp(-odds - 2 * X @ slopes / np.linalg.norm(slopes)))
        case "30% missing values begin":
            X[after & (draws < 0.3), 2] = np.nan
        case "a class at 1% moves":
            y = draws < 0.01
            X[y & ~after, 1] += 2.5
            X[y & after, 2] += 2.5
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def run(frame: pd.DataFrame) -> tuple[dict[str, list[Any]], list[float]]:
    """Each learner's alarms, and the last one's errors."""
    has_classes, alarms = kind_of(frame) != "regression", {}
    for name, learners in LEARNERS.items():
        model, errors, alarms[name] = learners[has_classes](), [], []
        parts = (raw_rows(frame[start : start + ROWS]) for start in range(0, len(frame), ROWS))
        for x, y, keywords in itertools.chain.from_iterable(parts):
            if has_classes:
                errors.append(1 - model.predict_proba_one(x, **keywords).get(y, 0.0))
            else:
                errors.append(abs(y - model.predict_one(x, **keywords)))
            model.learn_one(x, y, **keywords)
            if model.drift_detected:
                alarms[name].append(model.alarms[-1])
    unit = 1.0 if has_classes else np.mean(errors[START // 2 : START])
    return alarms, (np.array(errors[START:]) / unit).tolist()


def detected(make: Callable[[], Any], errors: list[float]) -> list[int]:
    detector, rows = make(), []
    for row, error in enumerate(errors, START + 1):
        detector.update(error)
        if detector.drift_detected:
            rows.append(row)
    return rows


def false_alarms(sizes: dict[int, int]) -> dict[str, Callable[[], Any]]:
    """Print the table, and return the detectors that the other tables use."""
    names = ["normal noise", "t(3) noise", "log-normal noise", "t(3) features"]
    names += ["even classes", "a class at 1%", "a class at 0.1%"]
    runs = {
        (name, width): run(stream(name, n_rows, width, seed))
        for width, n_rows in sizes.items()
        for seed, name in enumerate(names)
    }
    allowed, detectors = len(names) * sum(sizes.values()) / 100_000, {}
    for name, default in [("ADWIN", drift.ADWIN), ("Page-Hinkley", drift.PageHinkley)]:
        for setting, make in DETECTORS[name].items():  # noqa: B007
            if sum(len(detected(make, errors)) for _, errors in runs.values()) <= allowed:
                break
        detectors |= {name: default, f"{name}, {setting}": make}
    common.table(
        "False alarms on streams without drift",
        ["Stream", "Features", "Rows", *LEARNERS, *detectors],
        [
            [name, width, f"{sizes[width]:,}", *counts(*found, detectors)]
            for (name, width), found in runs.items()
        ],
    )
    return detectors


def counts(alarms: dict[str, list[Any]], errors: list[float], detectors: dict) -> list[int]:
    return [*map(len, alarms.values()), *(len(detected(d, errors)) for d in detectors.values())]


def delays(name: str, width: int, n_seeds: int, detectors: dict) -> list[str]:
    """For each method: the median and the longest delay, and the alarms after the change."""
    is_rare, waits, n_alarms, n_named = "class" in name, {}, {}, 0
    for seed in range(n_seeds):
        frame = stream(name, CHANGE_AT + (6000 if is_rare else 2000), width, seed)
        alarms, errors = run(frame)
        found = {learner: [alarm.row for alarm in each] for learner, each in alarms.items()}
        found |= {detector: detected(make, errors) for detector, make in detectors.items()}
        for method, rows in found.items():
            late = [row for row in rows if row > CHANGE_AT]
            span = frame.y[CHANGE_AT : late[0]] if late else None
            wait = np.inf if span is None else span.sum() if is_rare else len(span)
            waits.setdefault(method, []).append(wait)
            n_alarms[method] = n_alarms.get(method, 0) + len(late)
        moved = [()] if "level" in name or "noise" in name else [(MOVED,), ("x1",)][: 1 + is_rare]
        n_named += all(each and each[0].features[:1] in moved for each in alarms.values())
    cells = [
        f"{statistics.median(each):.0f} / {max(each):.0f} ({n_alarms[method] / n_seeds:.1f})"
        for method, each in waits.items()
    ]
    return [name, str(width), f"{n_named} of {n_seeds}", *(c.replace("inf", "–") for c in cells)]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    detectors = false_alarms({6: 4000} if options.quick else {6: 200_000, 200: 50_000})
    changes = ["a slope moves by 1", "the level moves by 1", "the noise doubles"]
    changes += ["a mean moves by 1", "30% missing values begin", "a class at 1% moves"]
    cases = [(name, 6) for name in changes] + [(changes[0], 200)] * (not options.quick)
    common.table(
        "Rows from a change to its alarm: median / longest (alarms for each change). For the rare "
        "class, its own rows. A dash is never",
        ["Change", "Features", "Named", *LEARNERS, *detectors],
        [delays(name, width, 1 if options.quick else 10, detectors) for name, width in cases],
    )
    frames = load(options.folder, 2000 if options.quick else ROWS)
    common.table(
        "Alarms on real streams",
        ["Stream", "Rows", *LEARNERS, *detectors],
        [
            [name, f"{len(frame):,}", *counts(*run(frame), detectors)]
            for name, frame in frames.items()
            if "text" not in frame
        ],
    )


if __name__ == "__main__":
    main()
