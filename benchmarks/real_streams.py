"""The adaptive learners on real streams: beside the offline fit, and beside tuned River models.

The folder holds gzipped CSV files in stream order, with the target `y` and perhaps a `task`
column. Without a folder, only the flights that ship with driftcl are used. Streams with a `time`
are left out, since the peers here cannot read it.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
from river import compose, dummy, feature_extraction, linear_model, metrics, optim, preprocessing
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import driftcl
from driftcl import streams

WARM_UP = 500


def load(folder: Path | None, rows: int | None = None) -> dict[str, pd.DataFrame]:
    if folder is None:
        flights = streams.FlightTimes().with_tasks()
        return {"FlightTimes": pd.DataFrame(k | x | {"y": y} for x, y, k in flights)[:rows]}
    paths = sorted(folder.glob("*.csv.gz"))
    return {path.name.removesuffix(".csv.gz"): pd.read_csv(path, nrows=rows) for path in paths}


def kind_of(frame: pd.DataFrame) -> str:
    n_labels = frame.y.nunique()
    return "binary" if n_labels == 2 else "classes" if n_labels <= 50 else "regression"


def features(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.drop(columns=["task", "y"], errors="ignore")


def shared_beside_offline(name: str, frame: pd.DataFrame) -> list[str]:
    held = np.random.default_rng(0).random(len(frame)) < 0.2
    X, y, encoded = features(frame), frame.y, pd.get_dummies(features(frame), dtype=float)
    if kind_of(frame) == "binary":
        ours = driftcl.AdaptiveClassifier()
        ours.learn_many(X[~held], y[~held], task=frame.task[~held])
        offline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        chances = offline.fit(encoded[~held], y[~held]).predict_proba(encoded[held])[:, 1]
        shared = ours.predict_proba_many(X[held], task=driftcl.SHARED)[1]
        losses = log_loss(y[held], shared), log_loss(y[held], chances)
    else:
        model = driftcl.AdaptiveRegressor()
        model.learn_many(X[~held], y[~held], task=frame.task[~held])
        fitted = LinearRegression().fit(encoded[~held], y[~held]).predict(encoded[held])
        shared = model.predict_many(X[held], task=driftcl.SHARED)
        losses = mean_squared_error(y[held], shared), mean_squared_error(y[held], fitted)
    return [name, *(f"{loss:.5g}" for loss in losses), f"{losses[0] / losses[1]:.3f}"]


def shared_classes(name: str, frame: pd.DataFrame) -> list[str]:
    """Held-out accuracy where three classes or more come in the order of the file."""
    held, X, y = np.random.default_rng(0).random(len(frame)) < 0.2, features(frame), frame.y
    X = X.drop(columns="time", errors="ignore")
    ours, encoded = driftcl.AdaptiveClassifier(), pd.get_dummies(X, dtype=float)
    ours.learn_many(X[~held], y[~held])
    offline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    pooled = offline.fit(encoded[~held], y[~held]).score(encoded[held], y[held])
    shared = np.mean(ours.predict_many(X[held], task=driftcl.SHARED) == y[held])
    return [name, f"{shared:.3f}", f"{pooled:.3f}"]


def test_then_train(model: Any, rows: list[Any], kind: str) -> float:
    """Squared error or log-loss after the first rows, or accuracy over all of them."""
    metric = {"regression": metrics.MSE, "binary": metrics.LogLoss}.get(kind, metrics.Accuracy)()
    predict = model.predict_proba_one if kind == "binary" else model.predict_one
    try:
        for i, (before, after, y) in enumerate(rows):
            if i >= WARM_UP or kind == "classes":
                metric.update(y, predict(before))
            model.learn_one(after, y)
    except OverflowError:
        return math.inf
    return metric.get() if math.isfinite(metric.get()) else math.inf


def through(step: Any, xs: list[Any], ys: list[Any]) -> list[Any]:
    """Each row as a pipeline shows it to its last step: first to predict, then to learn."""
    rows = []
    for x, y in zip(xs, ys, strict=True):
        before = step.transform_one(x)
        step.learn_one(x)
        rows.append((before, step.transform_one(x), y))
    return rows


def river_grid(kind: str, quick: bool) -> Iterator[Any]:
    rates = (0.01,) if quick else (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
    for optimizer, rate in itertools.product((optim.SGD, optim.AdaGrad), rates):
        if kind == "classes":
            yield linear_model.SoftmaxRegression(optimizer(rate))
        else:
            glm = (
                linear_model.LogisticRegression
                if kind == "binary"
                else linear_model.LinearRegression
            )
            yield from (glm(optimizer(rate), intercept_lr=level) for level in (0.01, 0.1, 0.3))


def beside_river(name: str, frame: pd.DataFrame, quick: bool) -> Iterator[list[str]]:
    kind, xs = kind_of(frame), features(frame).to_dict("records")
    ys = (frame.y.astype(bool) if kind == "binary" else frame.y).tolist()
    raw = list(zip(xs, xs, ys, strict=True))
    if "text" in frame:
        texts = features(frame).agg(" ".join, axis=1).tolist()
        steps = (feature_extraction.BagOfWords(), feature_extraction.TFIDF())
        cases = {f"{name}, {step}": (through(step, texts, ys),) * 2 for step in steps}
    else:
        numbers = compose.SelectType(int, float) | preprocessing.StandardScaler()
        words = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
        # A NaN would spoil River's scaler for good. Left out, it is read as the mean.
        given = [{key: value for key, value in x.items() if value == value} for x in xs]
        cases = {name: (raw, through(numbers + words, given, ys))}
    ours = driftcl.AdaptiveRegressor if kind == "regression" else driftcl.AdaptiveClassifier
    for case, (our_rows, river_rows) in cases.items():
        score = functools.partial(test_then_train, kind=kind)
        scores = [score(model, river_rows) for model in river_grid(kind, quick)]
        best, found = (max if kind == "classes" else min)(scores), score(ours(), our_rows)
        last = (
            ""
            if kind == "regression"
            else f"{test_then_train(dummy.NoChangeClassifier(), raw, 'classes'):.3f}"
        )
        measure = {"regression": "MSE", "binary": "log-loss", "classes": "accuracy"}[kind]
        yield [case, measure, f"{found:.4g}", f"{best:.4g}", f"{found / best:.3f}", last]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the streams to run")
    options = parser.parse_args()
    frames = load(options.folder, 3000 if options.quick else None)
    frames = {name: frames[name] for name in options.only or frames if "time" not in frames[name]}
    common.table(
        "Held-out loss (MSE or log-loss) with task=SHARED",
        ["Stream", "Adaptive", "Offline pooled fit", "Ratio"],
        [
            shared_beside_offline(name, frame)
            for name, frame in frames.items()
            if "task" in frame and kind_of(frame) != "classes"
        ],
    )
    common.table(
        "Held-out accuracy with task=SHARED",
        ["Stream", "Adaptive", "Offline pooled fit"],
        [
            shared_classes(name, frame)
            for name, frame in frames.items()
            if kind_of(frame) == "classes" and "text" not in frame
        ],
    )
    common.table(
        "Test-then-train, without task ids",
        ["Stream", "Measure", "Adaptive", "Best River", "Ratio", "Accuracy of the last label"],
        [row for name, frame in frames.items() for row in beside_river(name, frame, options.quick)],
    )


if __name__ == "__main__":
    main()
