"""Reproduce "Rethinking Memory in Continual Learning" at the scale of a CPU, on Fashion-MNIST.

Five tasks of 1,000 rows, a budget of 1,100 rows, three passes, and a 784-256-10 network. Only the
split of the budget changes, so every run takes the same number of steps.
"""

from __future__ import annotations

import argparse
import itertools
from typing import Any

import common
import fashion
import numpy as np
from river import dummy, stats

import driftcl
from driftcl import memory, replay

BUDGET = 1100


def scores(model: Any, train: list[Any], tests: list[Any]) -> list[Any]:
    """Final accuracy, plasticity, stability, and accuracy given the task."""
    own = []
    for task, (X, y) in enumerate(train):
        model.learn_many(X, y, task=task)
        model.flush()
        own.append(accuracy(model, *tests[task], driftcl.SHARED))
    final = np.mean([accuracy(model, X, y, driftcl.SHARED) for X, y in tests])
    told = np.mean([accuracy(model, X, y, task) for task, (X, y) in enumerate(tests)])
    return [final, np.mean(own), final - np.mean(own), told]


def by_seed(
    options: argparse.Namespace, stores: Any, size: int = 1000, permuted: bool = False, **parts: Any
) -> Any:
    sizes = {"train": 30, "t10k": 30} if options.quick else {"train": size, "t10k": 1000}
    return np.transpose(
        [
            scores(
                replay.ReplayClassifier(memory=stores, epochs=3, lr=0.05, seed=seed, **parts),
                *(fashion.split(part, n, seed, permuted) for part, n in sizes.items()),
            )
            for seed in range(options.replications)
        ]
    )


def run(options: argparse.Namespace, short_term: int, **parts: Any) -> list[str]:
    results = by_seed(options, memory.DualMemory(BUDGET, short_term), **parts)
    return [common.with_error(column, 1) for column in results]


def accuracy(model: Any, X: Any, y: Any, task: Any) -> float:
    return 100 * np.mean(model.predict_many(X, task=task) == y)


def ratio(short_term: int) -> str:
    return f"{short_term / (BUDGET - short_term):.3g}"


def sweep(options: argparse.Namespace) -> None:
    strategies = [replay.ER(), replay.ICaRL(), replay.DERpp(), replay.SCR(replay_size=30)]
    rows = [
        [strategy, ratio(short_term), *run(options, short_term, strategy=strategy)[:3]]
        for strategy, short_term in itertools.product(strategies, (10, 100, 500, 1000))
    ]
    common.table(
        "The MCR sweep, %", ["Strategy", "MCR", "Accuracy", "Plasticity", "Stability"], rows
    )


def figure_2(options: argparse.Namespace) -> None:
    """What the smallest ratio gains over a ratio of 10, by the stream's length and the budget."""
    rows = []
    for size, budget in [(250, 275), (1000, 275), (4000, 275), (4000, 1100), (4000, 4400)]:
        least, most = (
            by_seed(options, memory.DualMemory(budget, short_term), size)[0]
            for short_term in (10, budget * 10 // 11)
        )
        cells = [common.with_error(values, 1) for values in (least, most, least - most)]
        rows.append([f"{5 * size:,}", f"{budget:,}", *cells])
    header = ["Rows, N", "Budget, M", "Smallest MCR", "MCR of 10", "Gain"]
    common.table("Figure 2: ER's accuracy, %", header, rows)


def table_4(options: argparse.Namespace) -> None:
    rows = []
    for short_term in (10, 1000):
        split, permuted = run(options, short_term), run(options, short_term, permuted=True)
        rows.append([ratio(short_term), split[0], split[3], permuted[0]])
    header = ["MCR", "Class-incremental", "Task-incremental", "Domain-incremental"]
    common.table("Table 4: ER's accuracy in three settings, %", header, rows)


def table_5(options: argparse.Namespace) -> None:
    rows = [
        [ratio(size), *(run(options, size, retrieval=r)[0] for r in (replay.MIR(), replay.ASER()))]
        for size in (10, 500, 1000)
    ]
    common.table("Table 5: accuracy by retrieval, %", ["MCR", "MIR", "ASER"], rows)


def proposition_1(options: argparse.Namespace) -> None:
    """The factor is the past tasks' share of the stream, less their share of the memory."""
    n, past, rows = 5000, 4000, []
    tasks, X = np.where(np.arange(n) < past, "past", "current"), np.zeros((n, 1))
    for short_term in (10, 100, 500, 1000):
        gaps, learnt = [], n - short_term
        for seed in range(10 * options.replications):
            # One spare place, so that the full short-term store can be seen before it is emptied.
            stores = memory.DualMemory(BUDGET + 1, short_term + 1)
            model = replay.RehearsalRegressor(
                dummy.StatisticRegressor(stats.Mean()), stores, seed=seed
            )
            model.learn_many(X[:learnt], X[:learnt, 0], task=tasks[:learnt])
            model.flush()
            model.learn_many(X[learnt:], X[learnt:, 0], task="current")
            short, long = model.stored_rows()
            gaps.append(past / n - (short + long)["past"] / (short + long).total())
        mcr = short_term / (BUDGET - short_term)
        formula = past * mcr * (n - BUDGET) / (n * (n + mcr * n - mcr * BUDGET))
        rows.append([ratio(short_term), f"{formula:.4f}", common.with_error(gaps, 4)])
    common.table("Proposition 1's factor", ["MCR", "Formula", "Simulated"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sweep, figure_2, table_4, table_5, proposition_1)}
    parser = common.parser(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--replications", type=int, default=5)
    arguments = parser.parse_args()
    arguments.replications = 1 if arguments.quick else arguments.replications
    for part in arguments.parts or parts:
        parts[part](arguments)
