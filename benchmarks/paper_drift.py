"""Reproduce "Online Continual Learning under Real Concept Drift: A Statistical Perspective"."""

from __future__ import annotations

import argparse
import collections
import itertools
import time
from pathlib import Path
from typing import Any

import baselines
import common
import numpy as np
import pandas as pd
import real_streams
from matplotlib.figure import Figure

import driftcl
from driftcl import streams

GRID = list(itertools.product((0, 0.1, 0.2), (0, 0.5, 1)))
# Example 5.1's rate is the paper's for SGD, halved for River's squared loss. The rest is ours.
EXAMPLE_5_1 = baselines.Steps(0.0005, decay_rows=2500)
TABLE_1 = baselines.Steps(0.001, boost=4, decay_rows=2000)
TABLE_2_LAMBDAS = (0.05, 0.1, 0.15, 0.2, 1, 1e5)
FIVE = ("SGD", "EWC", "ER", "A-GEM", "Prox")
OTHERS = ("Prox, our tuner", "Averaged SGD", "Bayesian", "Adaptive", "Oracle")
STYLES = {"constant": "--", "decaying": "-"}
HEADER = ("Step", *FIVE, *OTHERS)
PAPERS_TABLE_1 = {
    "SGD": (0.905, 0.895, 0.873, 0.835, 0.829, 0.811, 0.773, 0.769, 0.756),
    "EWC": (0.927, 0.916, 0.892, 0.856, 0.849, 0.832, 0.796, 0.790, 0.778),
    "ER": (0.911, 0.902, 0.879, 0.839, 0.832, 0.816, 0.776, 0.772, 0.760),
    "A-GEM": (0.937, 0.924, 0.897, 0.865, 0.858, 0.836, 0.795, 0.789, 0.775),
    "Prox": (0.941, 0.929, 0.903, 0.872, 0.865, 0.845, 0.808, 0.802, 0.788),
    "Oracle": (0.960, 0.946, 0.918, 0.902, 0.893, 0.870, 0.846, 0.839, 0.822),
}


def lines(first: list[Any], cells: dict[tuple[str, str], str]) -> list[list[Any]]:
    """A line for each kind of step. The methods that have no choice of one are on the first."""
    return [
        [
            *first,
            "constant",
            *(cells["constant", n] for n in FIVE),
            *(cells["", n] for n in OTHERS),
        ],
        [
            *[""] * len(first),
            "decaying",
            *(cells["decaying", n] for n in FIVE),
            *[""] * len(OTHERS),
        ],
    ]


def error_curves(method: Any, train: list[Any], test: list[Any]) -> Any:
    """After each task: GE, FE, and the mean error so far of the answer for now on its own task.

    The methods are linear, so a few predictions give their weights.
    """
    n_features, own, now, curves = train[0][0].shape[1], [], [], []
    probes = np.vstack([np.zeros(n_features), np.eye(n_features)])

    def errors_of(at_probes: Any, tests: list[Any]) -> Any:
        intercept, weights = at_probes[0], at_probes[1:] - at_probes[0]
        return np.array([np.mean((X @ weights + intercept - y) ** 2) for X, y in tests])

    for task, rows in enumerate(train):
        method.learn(*rows, task)
        errors = errors_of(method.predict(probes), test[: task + 1])
        now.extend(errors_of(method.predict_now(probes), [test[task]]))
        curves.append((errors.mean(), np.mean(errors[:-1] - own) if own else np.nan, np.mean(now)))
        own.append(errors[-1])
    return np.array(curves)


def draw(curves: dict[Any, dict[Any, list[Any]]], column: int, score: str, folder: Path) -> None:
    figure = Figure(figsize=(11, 8), layout="constrained")
    styles = {(k, n): f"C{i}{s}" for i, n in enumerate(FIVE) for k, s in STYLES.items()}
    for ax, cell in zip(figure.subplots(3, 3, sharex=True).flat, GRID, strict=True):
        for (kind, name), style in (styles | {("", "Oracle"): "k:"}).items():
            values = np.array(curves[cell][kind, name])[:, :, column]
            error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
            tasks, label = np.arange(len(error)) + 1, f"{name}, {kind}" if kind else name
            ax.errorbar(
                tasks, values.mean(0), error, fmt=style, label=label, lw=1.2, elinewidth=0.5
            )
        ax.set(title=f"ε = {cell[0]}, δ = {cell[1]}", xticks=range(0, len(error) + 1, 5))
    figure.supxlabel("Tasks learnt")
    figure.supylabel(f"{score} (mean squared error), with standard errors")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
    )
    figure.savefig(folder / f"drift-paper-{score.lower()}.png", dpi=90)


def figures(options: argparse.Namespace) -> None:
    """Figures 1, 3 and 4."""
    n_tasks, size = (3, 50) if options.quick else (20, 2500)
    curves: dict[Any, dict[Any, list[Any]]] = collections.defaultdict(dict)
    for cell, seed in itertools.product(GRID, range(options.replications)):
        tasks = streams.RelatedRegressionTasks(n_tasks, size, 50, *cell, seed).tasks
        train, test = [t.train.arrays() for t in tasks], [t.test.arrays() for t in tasks]
        setting = baselines.Setting(False, size, seed)
        for key, make in baselines.methods(setting, EXAMPLE_5_1).items():
            curves[cell].setdefault(key, []).append(error_curves(make(), train, test))
    for column, score in enumerate(("GE", "FE", "error on the current task")):
        rows = []
        for cell, by_method in curves.items():
            last = {key: np.array(runs)[:, -1, column] for key, runs in by_method.items()}
            rows += lines([*cell], {key: common.with_error(v, 2) for key, v in last.items()})
        common.table(f"Example 5.1: {score}", ["ε", "δ", *HEADER], rows)
    for column, score in enumerate(("GE", "FE")):
        draw(curves, column, score, options.pictures)


def table_1(options: argparse.Namespace) -> None:
    """Table 1 under both scorings, and Figure 2's run times."""
    shape = (2, 60, 20) if options.quick else (20, 2000, 1500)
    scores: dict[Any, dict[Any, list[float]]] = collections.defaultdict(dict)
    seconds: dict[str, list[float]] = collections.defaultdict(list)
    for cell, seed in itertools.product(GRID, range(options.replications)):
        noisy, clean = (
            streams.RelatedClassificationTasks(*shape, *cell, seed, test_size=500, noisy_test=flag)
            for flag in (True, False)
        )
        train, labels = [task.train.arrays() for task in noisy.tasks], {}
        for scoring, stream in (
            ("noise-free", clean),
            ("probit", noisy),
        ):  # their rows are the same
            X, labels[scoring] = map(
                np.concatenate, zip(*(t.test.arrays() for t in stream.tasks), strict=True)
            )
        setting = baselines.Setting(True, shape[1], seed)
        for key, make in baselines.methods(setting, TABLE_1).items():
            method, start = make(), time.process_time()
            for task, rows in enumerate(train):
                method.learn(*rows, task)
            method.predict(X[:1])
            seconds[key[1]].append(time.process_time() - start)
            predictions = method.predict(X)
            for scoring, y in labels.items():
                scores[scoring, cell].setdefault(key, []).append(np.mean(predictions == y))
    for scoring in ("noise-free", "probit"):
        rows = []
        for i, cell in enumerate(GRID):
            found = scores[scoring, cell]
            rows += lines([*cell], {key: f"{np.mean(v):.3f}" for key, v in found.items()})
            if scoring == "noise-free":
                paper = (
                    f"*{PAPERS_TABLE_1[n][i]:.3f}*" if n in PAPERS_TABLE_1 else "" for n in seconds
                )
                rows.append(["", "", "*paper*", *paper])
        common.table(f"Table 1: accuracy on {scoring} test labels", ["ε", "δ", *HEADER], rows)
    common.table(
        "Figure 2: processor seconds to train",
        list(seconds),
        [[f"{np.median(s):.1f}" for s in seconds.values()]],
    )


def table_2(options: argparse.Namespace) -> None:
    """Real task sets, standardised, in place of the transplant data. Every rate is tuned on GE."""
    rows = []
    for name, frame in real_streams.load(options.data, 600 if options.quick else None).items():
        if "task" not in frame or real_streams.kind_of(frame) == "classes":
            continue
        X = real_streams.features(frame).drop(columns="time", errors="ignore")
        table = pd.get_dummies(X, dtype=float).assign(y=frame.y)
        values = ((table - table.mean()) / table.std().replace(0, 1)).to_numpy()
        results = collections.defaultdict(dict)
        for seed in range(options.replications):
            held = np.random.default_rng(seed).random(len(frame)) < 0.2
            tasks = [t for t in frame.task.unique() if held[frame.task == t].any()]
            train, test = (
                [
                    (part[:, :-1], part[:, -1])
                    for t in tasks
                    for part in [values[side & (frame.task == t)]]
                ]
                for side in (~held, held)
            )
            longest = max(len(y) for _, y in train)
            setting = baselines.Setting(False, longest, seed, 1000, True, TABLE_2_LAMBDAS)
            for lr in (0.0003,) if options.quick else (0.0001, 0.0003, 0.001, 0.003):
                steps = baselines.Steps(lr, boost=3, decay_rows=2500)
                for key, make in baselines.methods(setting, steps).items():
                    if lr == 0.0003 or key[1] not in ("Bayesian", "Adaptive", "Oracle"):
                        errors = final_errors(make(), train, test, key[1] != "Oracle")
                        results[key].setdefault(lr, []).append(errors)
        cells = {}
        for key, by_rate in results.items():
            ge, fe = min(np.mean(runs, axis=0).tolist() for runs in by_rate.values())
            cells[key] = f"{ge:.4f} / {fe:.4f}".removesuffix(" / nan")
        rows += lines([name], cells)
    common.table("Table 2: GE / FE, in variances of the target", ["Tasks", *HEADER], rows)


def final_errors(
    method: Any, train: list[Any], test: list[Any], with_fe: bool
) -> tuple[float, float]:
    own = []
    for task, (rows, (X, y)) in enumerate(zip(train, test, strict=True)):
        method.learn(*rows, task)
        own.append(np.mean((method.predict(X) - y) ** 2) if with_fe else np.nan)
    final = np.array([np.mean((method.predict(X) - y) ** 2) for X, y in test])
    return final.mean(), np.mean((final - own)[:-1])


def theorem_1(options: argparse.Namespace) -> None:
    """The theorem's error, the mean over tasks of ‖θ − ω‖, by buffer size and δ, at ε = 0."""
    sizes, rows = (10, 30, 300, 3000), []
    for delta in (0, 0.25, 0.5, 1):
        errors = collections.defaultdict(list)
        for seed in range(options.replications):
            stream = streams.RelatedRegressionTasks(
                3 if options.quick else 20, epsilon=0, delta=delta, seed=seed
            )
            train = [task.train.arrays() for task in stream.tasks]
            for size in sizes:
                setting = baselines.Setting(False, len(train[0][1]), seed, size)
                model = baselines.papers_methods(setting, EXAMPLE_5_1)["Prox"]().model
                for task, (X, y) in enumerate(train):
                    model.learn_many(X, y, task=task)
                centre = list(model.coefficients(driftcl.SHARED).values())
                errors[size].append(np.linalg.norm(stream.coefficients - centre, axis=1).mean())
        rows.append([delta, *(common.with_error(errors[size], 4) for size in sizes)])
    common.table(
        "Theorem 1: distance to the true coefficients", ["δ", *(f"M = {m}" for m in sizes)], rows
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (figures, table_1, table_2, theorem_1)}
    parser = common.parser(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--replications", type=int, default=10)
    parser.add_argument("--data", type=Path, help="a folder of task sets, as for real_streams.py")
    parser.add_argument("--pictures", type=Path, default=Path(), help="where to draw the figures")
    arguments = parser.parse_args()
    arguments.replications = 2 if arguments.quick else arguments.replications
    for part in arguments.parts or parts:
        parts[part](arguments)
