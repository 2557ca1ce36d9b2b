"""Whether the classifiers' probabilities come true, test-then-train.

One stream is made up, with a class at 0.1% whose log-odds are linear. The folder is as for
real_streams.py, and its streams of two classes are pooled.
"""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import common
import numpy as np
import pandas as pd
from late_labels import ROWS, raw_rows
from real_streams import WARM_UP, kind_of, load

import driftcl
from driftcl.evaluation._reliability import reliability_bins

LEARNERS = {"adaptive": driftcl.AdaptiveClassifier, "boosted": driftcl.BoostedClassifier}


def rare_class(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    chances = 1 / (1 + np.exp(8.9 - X @ [1.5, -1.0, 0.8, 0.3, 0, 0]))
    return pd.DataFrame(X).add_prefix("x").assign(y=rng.random(n_rows) < chances)


def prequential(model: Any, frame: pd.DataFrame) -> tuple[list[bool], list[float]]:
    labels, chances = frame.y.astype(bool).tolist(), []
    for x, y, keywords in raw_rows(frame):
        chances.append(model.predict_proba_one(x, **keywords).get(True, 0.0))
        model.learn_one(x, y, **keywords)
    return labels[WARM_UP:], chances[WARM_UP:]


def show(title: str, frames: list[pd.DataFrame]) -> None:
    for name, learner in LEARNERS.items():
        runs = [prequential(learner(), frame) for frame in frames]
        labels, chances = (np.concatenate(part) for part in zip(*runs, strict=True))
        rows = []
        for b in reliability_bins(labels, chances, True):
            shares = [f"{100 * share:.4g}" for share in (b.low, b.high, b.predicted, b.observed)]
            interval = " to ".join(f"{100 * bound:.4g}" for bound in b.bounds)
            rows.append([" to ".join(shares[:2]), f"{b.rows:,}", *shares[2:], interval])
        totals = [f"{100 * values.mean():.4g}" for values in (chances, labels)]
        common.table(
            f"Reliability of the {name} classifier on {title}, in per cent",
            ["Probability", "Rows", "Mean given", "Came true", "Its 95% interval"],
            [*rows, ["All", f"{len(labels):,}", *totals, ""]],
        )


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    show("a class at 0.1%", [rare_class(20_000 if options.quick else 500_000)])
    frames = load(options.folder, 2000 if options.quick else ROWS)
    if binary := {name: frame for name, frame in frames.items() if kind_of(frame) == "binary"}:
        show(", ".join(binary), list(binary.values()))


if __name__ == "__main__":
    main()
