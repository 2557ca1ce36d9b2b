"""`driftcl.sklearn` beside LightGBM at its defaults, on tables with no time.

The folder is as for real_streams.py. Each table loses its time and its task, and a random fifth of
its first 20,000 rows is held out.
"""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Any

import common
import lightgbm
import numpy as np
import refitted
from real_streams import features, load

from driftcl.sklearn import Classifier, Regressor


def held_out(model: Any, X: Any, y: Any, is_held: Any) -> tuple[float, float]:
    """The loss, and the seconds of the fit."""
    start = time.process_time()
    model.fit(X[~is_held], y[~is_held])
    seconds, predict = time.process_time() - start, getattr(model, "predict_proba", model.predict)
    return refitted.mean_loss(predict(X[is_held]), y[is_held]), seconds


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    options, ratios, lines = parser.parse_args(), [], []
    for name, frame in load(options.folder, 1000 if options.quick else 20_000).items():
        X, (y, n_classes) = (
            features(frame).drop(columns="time", errors="ignore"),
            refitted.targets(frame),
        )
        if "text" in X or X.empty:
            continue
        is_held = np.random.default_rng(0).random(len(X)) < 0.2
        words = dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category")
        peer = (lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor)(
            verbose=-1, n_jobs=1
        )
        ours = held_out(Classifier() if n_classes else Regressor(), X, y, is_held)
        ratios.append(np.divide(ours, held_out(peer, X.astype(words), y, is_held)))
        lines.append([name, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    for title, summary in [("Geometric mean", statistics.geometric_mean), ("Median", np.median)]:
        lines.append([title, *(f"{summary(column):.2f}" for column in np.transpose(ratios))])
    common.table("Over LightGBM's", ["Table", "Held-out loss", "Time to fit"], lines)
