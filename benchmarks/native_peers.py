"""The boosted learners beside the forests and boosted trees of SAMLB (C++) and CapyMOA (Java).

Install `samlb` and `capymoa`, which needs Java. One that is missing is left out. The folder is as
for real_streams.py. All models are at their defaults, except that every forest has ten trees.
"""

from __future__ import annotations

import functools
import importlib.util
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
import numpy as np
import refitted
from late_labels import LEAST_CHANCE
from real_streams import WARM_UP, load

import driftcl

STREAMS = ("bike_hourly", "flights_airtime", "kc_house", "elec2", "noaa_weather", "flights_late")
DOUBT = 0.02  # is added to the peers' probabilities, which can be zero


def through_dicts(make: Any, X: Any, y: Any, classifies: bool) -> tuple[list[float], float]:
    rows = [{f"x{j}": value for j, value in enumerate(row)} for row in X.tolist()]
    model, found, start = make(), [], time.perf_counter()
    for x, target in zip(rows, y.tolist(), strict=True):
        found.append(model.predict_proba_one(x).get(1, 0.0) if classifies else model.predict_one(x))
        model.learn_one(x, target)
    return found, time.perf_counter() - start


def through_moa(make: Any, X: Any, y: Any, classifies: bool) -> tuple[list[float], float]:
    from capymoa.stream import NumpyStream

    stream = NumpyStream(X, y, target_type="categorical" if classifies else "numeric")
    rows = [stream.next_instance() for _ in y]
    for row in rows:
        _ = row.java_instance  # so that the conversion is not timed
    model, found, start = make(schema=stream.get_schema()), [], time.perf_counter()
    for row in rows:
        found.append(model.predict_proba(row) if classifies else model.predict(row))
        model.train(row)
    seconds = time.perf_counter() - start
    if classifies:
        found = [0.0 if p is None or len(p) < 2 else p[1] / (sum(p) or 1) for p in found]
    return found, seconds


def peers(classifies: bool) -> Iterator[tuple[str, Any, Any]]:
    if importlib.util.find_spec("samlb"):
        from samlb.framework import base

        kinds = (
            (base.ARFClassifier, base.SGBTClassifier)
            if classifies
            else (base.ARFRegressor, base.SGBRRegressor)
        )
        yield "SAMLB forest", through_dicts, kinds[0]
        yield "SAMLB boosting", through_dicts, kinds[1]
    if importlib.util.find_spec("capymoa"):
        from capymoa import classifier, regressor

        kinds = classifier.AdaptiveRandomForestClassifier, classifier.StreamingGradientBoostedTrees
        if not classifies:
            kinds = (
                regressor.AdaptiveRandomForestRegressor,
                regressor.StreamingGradientBoostedRegression,
            )
        yield "CapyMOA forest", through_moa, functools.partial(kinds[0], ensemble_size=10)
        yield "CapyMOA boosting", through_moa, kinds[1]


def loss(found: list[float], y: Any, classifies: bool, doubt: float) -> float:
    predictions, y = np.array(found[WARM_UP:], float), y[WARM_UP:]
    if not classifies:
        return math.sqrt(np.mean((predictions - y) ** 2))
    chances = (1 - doubt) * np.where(y, predictions, 1 - predictions) + doubt / 2
    return -np.log(np.maximum(chances, LEAST_CHANCE)).mean()


def compare(name: str, frame: Any, repeats: int) -> tuple[list[str], list[str], list[str]]:
    """Every model gets the same numbers: the calendar and codes, scaled by the first rows."""
    (y, n_classes), X = refitted.targets(frame), refitted.as_numbers(frame, False)[0]
    X = X.ffill().fillna(0.0).to_numpy()
    X = (X - X[:WARM_UP].mean(0)) / np.where(X[:WARM_UP].std(0) > 0, X[:WARM_UP].std(0), 1)
    classifies = bool(n_classes)
    own = driftcl.BoostedClassifier if classifies else driftcl.BoostedRegressor
    losses, micros = {}, {}
    for peer, run, make in [("driftcl", through_dicts, own), *peers(classifies)]:
        # The quick ones run several times, since the machine's speed varies.
        found, seconds = run(make, X, y, classifies)
        again = [run(make, X, y, classifies)[1] for _ in range(repeats * (seconds < 2))]
        losses[peer] = loss(found, y, classifies, DOUBT * (peer != "driftcl"))
        micros[peer] = 1e6 * min([seconds, *again]) / len(y)
    over = [f"{value / losses['driftcl']:.2f}" for value in losses.values()]
    timed = [f"{value:,.0f}" for value in micros.values()]
    return list(losses), [name, f"{losses['driftcl']:.4g}", *over[1:]], [name, X.shape[1], *timed]


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", default=STREAMS)
    options = parser.parse_args()
    frames = load(options.folder, 1000 if options.quick else 20_000)
    frames = {it: frames[it] for it in options.only if it in frames} or frames
    results = [compare(*item, 0 if options.quick else 4) for item in frames.items()]
    names, by_loss, by_time = zip(*results, strict=True)
    common.table("RMSE or log-loss, and each peer's over it", ["Stream", *names[0]], by_loss)
    common.table("Microseconds a row", ["Stream", "Features", *names[0]], by_time)
