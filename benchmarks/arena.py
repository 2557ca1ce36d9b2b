"""The boosted learners on real streams, beside the best of four kinds of peer in hindsight.

The folder is as for late_labels.py. driftcl gets the raw rows and the task, and no delay. The peers
take half an hour, so `--peers FILE` keeps their losses for the next run.
"""

from __future__ import annotations

import json
import math
import statistics
import warnings
from pathlib import Path
from typing import Any

import common
import late_labels
import numpy as np
import pandas as pd
import refitted
from late_labels import DELAY, LEAST_CHANCE, ROWS, Average, loss, raw_rows
from real_streams import WARM_UP, kind_of, load
from river import forest

import driftcl

PEERS = ("LightGBM", "Forest", "Linear", "Naive")
MOST_TASKS = 60  # past this many, a task's number is left out for River's forest


def both_losses(model: Any, rows: list[Any], n_classes: int, doubt: float = 0.0) -> list[float]:
    """With prompt and with late labels, in one pass: a peer learns the same in both."""
    totals = [0.0, 0.0]
    for i, (x, y, keywords) in enumerate(rows):
        for k, row in enumerate((i, i + DELAY)):
            if not WARM_UP <= row < len(rows):
                continue
            asked, truth, given = rows[row]
            if n_classes:
                chance = model.predict_proba_one(asked, **given).get(truth, 0.0)
                totals[k] -= math.log(max((1 - doubt) * chance + doubt / n_classes, LEAST_CHANCE))
            else:
                error = model.predict_one(asked, **given) - truth
                totals[k] += error * error
        model.learn_one(x, y, **keywords)
    return [t / (len(rows) - WARM_UP) if math.isfinite(t) else math.inf for t in totals]


def forest_losses(frame: pd.DataFrame, ys: list[Any], n_classes: int) -> list[float]:
    table = refitted.as_numbers(frame, True)[0].ffill().fillna(0.0)
    if "task" in table and table.task.nunique() > MOST_TASKS:
        del table["task"]
    rows = [(x, y, {}) for x, y in zip(table.to_dict("records"), ys, strict=True)]
    model = forest.ARFClassifier(seed=0) if n_classes else forest.ARFRegressor(seed=0)
    return both_losses(model, rows, n_classes, doubt=0.02)  # its probabilities can be zero


def peer_losses(frame: pd.DataFrame, quick: bool) -> dict[str, list[float]]:
    kind, rows, n_classes = kind_of(frame), raw_rows(frame), refitted.targets(frame)[1]
    ys, encoded = [y for _, y, _ in rows], list(late_labels.encoded(rows))
    labels, scale = (list(set(ys)), 1.0) if n_classes else ([], frame.y.std())
    linear = [
        both_losses(m, encoded, n_classes) for m in late_labels.linear_peers(kind, scale, quick)
    ]
    naive = [
        both_losses(Average(rate, labels, by_task), rows, n_classes)
        for by_task in {False, "task" in frame}
        for rate in refitted.LABEL_RATES
    ]
    return {
        "LightGBM": [min(refitted.refitted_losses(frame, delay)) for delay in (0, DELAY)],
        "Forest": forest_losses(frame, ys, n_classes),
        "Linear": np.min(linear, axis=0).tolist(),
        "Naive": np.min(naive, axis=0).tolist(),
    }


def learner_for(frame: pd.DataFrame) -> Any:
    return driftcl.BoostedRegressor if kind_of(frame) == "regression" else driftcl.BoostedClassifier


def test_then_train(frames: dict[str, pd.DataFrame], peers: dict[str, Any]) -> None:
    ratios, lines = [], []  # of each stream, for each delay: over the best, and over each peer
    for name, frame in frames.items():
        rows, has_classes, cells = raw_rows(frame), kind_of(frame) != "regression", []
        ours = [loss(learner_for(frame)(), rows, delay, has_classes) for delay in (0, DELAY)]
        ratios.append(np.array(ours)[:, None] / np.transpose([peers[name][p] for p in PEERS]))
        for over in ratios[-1]:
            cells += [f"{over.max():.2f}", PEERS[over.argmax()]]
        lines.append([name, *cells])
    best = np.max(ratios, axis=2).T
    for title, summary in [("Geometric mean", statistics.geometric_mean), ("Worst", max)]:
        lines.append([title, f"{summary(best[0]):.2f}", "", f"{summary(best[1]):.2f}", ""])
    header = ["Stream", "Prompt", "Best peer", f"{DELAY} rows late", "Best peer"]
    common.table("Test-then-train loss over the best peer's", header, lines)
    lines = [
        [peer, *(f"{statistics.geometric_mean(r):.2f} ({np.median(r):.2f})" for r in by_delay)]
        for peer, by_delay in zip(PEERS, np.transpose(ratios), strict=True)
    ]
    common.table("Over each peer's: geometric mean (median)", ["Peer", *header[1::2]], lines)


def shared_answer(frames: dict[str, pd.DataFrame]) -> None:
    ratios, lines = [], []
    for name, frame in frames.items():
        held, (y, n_classes) = (
            np.random.default_rng(0).random(len(frame)) < 0.2,
            refitted.targets(frame),
        )
        model, rows = learner_for(frame)(), raw_rows(frame)
        for i in np.flatnonzero(~held):
            model.learn_one(rows[i][0], y[i].item(), **rows[i][2])
        ask = model.predict_proba_one if n_classes else model.predict_one
        ours: Any = [ask(rows[i][0], task=driftcl.SHARED) for i in np.flatnonzero(held)]
        ours = np.array(
            [[p.get(c, 0) for c in range(n_classes)] for p in ours] if n_classes else ours
        )
        both = ours, refitted.pooled_guesses(frame, held)
        ratios.append(refitted.mean_loss(both[0], y[held]) / refitted.mean_loss(both[1], y[held]))
        right = [f"{np.mean(g.argmax(1) == y[held]):.3f}" if n_classes else "" for g in both]
        lines.append([name, f"{ratios[-1]:.2f}", *right])
    lines.append(["Geometric mean", f"{statistics.geometric_mean(ratios):.2f}", "", ""])
    header = ["Stream", "Loss over LightGBM's", "Accuracy", "LightGBM's accuracy"]
    common.table("The shared answer on held-out rows, beside a pooled fit", header, lines)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--peers", type=Path, metavar="FILE")
    options = parser.parse_args()
    warnings.simplefilter("ignore", driftcl.DriftclWarning)
    frames = load(options.folder, 1000 if options.quick else ROWS)
    frames = {name: frame for name, frame in frames.items() if "text" not in frame}
    kept = options.peers
    peers = json.loads(kept.read_text()) if kept and kept.exists() else {}
    for name in frames.keys() - peers.keys():
        peers[name] = peer_losses(frames[name], options.quick)
        if kept:
            kept.write_text(json.dumps(peers, indent=1))
    test_then_train(frames, peers)
    shared_answer(frames)


if __name__ == "__main__":
    main()
