"""How often `driftcl evaluate` says that a table drifts, when it does not and when it does.

Each table is written as CSV and goes through the command's own reader and test.
"""

from __future__ import annotations

import argparse
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal
from scipy.special import expit

from driftcl.diagnose._drift_test import DriftTest, run_drift_test
from driftcl.diagnose._table import InputTable
from driftcl.streams._file import FileStream
from driftcl.streams._options import FileOptions

# Rows, and the tables that have so many: of each kind in STEADY, and of each other kind.
SIZES = {300: (20, 3), 2_000: (6, 3), 10_000: (1, 1), 100_000: (1, 0)}
CHANGE = 0.6  # how far through a table its change comes


class Draw:
    """The parts of which the tables are made."""

    def __init__(self, n: int, seed: list[int]) -> None:
        self.n, self.random = n, np.random.default_rng(seed)
        self.a, self.b, self.c, self.noise = self.random.normal(size=(4, n))
        self.t = np.arange(n) / n
        self.late = self.t >= CHANGE
        self.sign = 1 - 2 * self.late
        self.store = self.random.integers(0, 20, n)

    def table(self, y: Any, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"a": self.a, "b": self.b, "c": self.c} | columns | {"y": y})

    def coin(self, log_odds: Any) -> Any:
        return 1 * (self.random.random(self.n) < expit(log_odds))

    def classes(self, *scores: Any) -> Any:
        return named((np.array(scores) + self.random.gumbel(size=(len(scores), self.n))).argmax(0))


def named(numbers: Any) -> Any:
    return np.char.add("s", numbers.astype(str))


def daily_cycle(d: Draw) -> pd.DataFrame:
    time = pd.date_range("2024-01-01", periods=d.n, freq="h")
    return d.table(2 * np.sin(time.hour / 24 * 2 * np.pi) + d.a + d.noise, time=time)


def seasons(d: Draw) -> pd.DataFrame:
    time = pd.date_range("2020-01-01", "2023-12-31", periods=d.n).floor("D")
    return d.table(np.sin(time.month / 12 * 2 * np.pi) + d.a + d.noise, time=time)


def stores_in_turn(d: Draw) -> pd.DataFrame:
    day, store = np.divmod(np.arange(d.n), 20)
    time = pd.Timestamp("2000-01-01") + pd.to_timedelta(day, "D")
    y = (1 + store) * (10 + (time.day_of_week > 4) + d.a + d.noise)
    return d.table(y, task=named(store), time=time)


def moving_column(d: Draw) -> pd.DataFrame:
    a = d.a + 2 * d.late
    return d.table(a + np.abs(a) + d.b + d.noise, a=a)


def wandering_column(d: Draw) -> pd.DataFrame:
    a = signal.lfilter([0.2], [1, -0.98], d.a)
    return d.table(np.sin(2 * a) + 0.1 * d.noise, a=a)


def sorted_groups(d: Draw) -> pd.DataFrame:
    store = np.sort(d.store)
    return d.table(10 * store + d.a + (1 + store / 4) * d.noise, store=named(store))


def rare_flip(d: Draw) -> pd.DataFrame:
    y = 1 * (d.random.random(d.n) < 0.02)
    return d.table(y, a=d.a + 2 * y * d.sign)


def wandering(d: Draw) -> pd.DataFrame:
    return d.table(d.a + d.noise + d.random.normal(size=d.n).cumsum() * 2 / np.sqrt(d.n))


Maker = Callable[[Draw], pd.DataFrame]
# A column named "task" is given as --task.
STEADY: dict[str, Maker] = {
    "Linear": lambda d: d.table(d.a + d.b + d.noise),
    "20 groups, far apart": lambda d: d.table(10 * d.store + d.a, store=named(d.store)),
    "The same as `--task`": lambda d: d.table(10 * d.store + d.a, task=named(d.store)),
    "Tasks of unlike size": lambda d: d.table(1.5**d.store * (5 + d.noise), task=named(d.store)),
    "1,000 levels, pure noise": lambda d: d.table(
        d.noise, k=named(d.random.integers(0, 1000, d.n))
    ),
    "Non-linear": lambda d: d.table(np.sin(3 * d.a) + d.b * d.c + 0.1 * d.noise),
    "Cauchy noise": lambda d: d.table(d.a + d.random.standard_cauchy(d.n)),
    "Rare large claims": lambda d: d.table(d.coin(d.a - 3.5) * np.exp(7 + d.noise)),
    "2% positive": lambda d: d.table(d.coin(1.5 * d.a - 5)),
    "Three classes": lambda d: d.table(d.classes(d.a, d.b * d.c, d.b - 2)),
}
# Rows here are not exchangeable, so the error rate is not guaranteed.
STEADY_RELATION: dict[str, Maker] = {
    "A daily cycle, with timestamps": daily_cycle,
    "A yearly cycle, over four years": seasons,
    "20 stores in turn, with dates": stores_in_turn,
    "A column moves by 2 sd": moving_column,
    "20 unlike groups, sorted by group": sorted_groups,
    "A column wanders, and its effect is curved": wandering_column,
}
# Each with the columns to be named, if its change is at one row.
DRIFTING: dict[str, tuple[Maker, set[str] | None]] = {
    "The level moves by 0.5": (lambda d: d.table(d.a + 0.5 * d.late + d.noise), set()),
    "A slope moves by 0.5": (lambda d: d.table((1 + 0.5 * d.late) * d.a + d.noise), {"a"}),
    "An interaction flips": (lambda d: d.table(d.sign * d.a * d.b + d.noise), {"a", "b"}),
    "The noise doubles": (lambda d: d.table(d.a + (1 + d.late) * d.noise), set()),
    "One task in 20 moves by 3": (
        lambda d: d.table(d.store + 3 * d.late * (d.store == 7) + d.noise, task=named(d.store)),
        {"task"},
    ),
    "A 2% class flips": (rare_flip, {"a"}),
    "Two of three classes swap": (
        lambda d: d.table(d.classes(d.sign * d.a, -d.sign * d.a, d.b)),
        {"a"},
    ),
    "A slope grows by 1, gradually": (lambda d: d.table((1 + d.t) * d.a + d.noise), None),
    "A slope flips ten times": (
        lambda d: d.table(0.5 * (-1) ** (d.t * 11).astype(int) * d.a + d.noise),
        None,
    ),
    "The level wanders": (wandering, None),
}
GROUPS = {"Independent rows": STEADY, "A steady relation": STEADY_RELATION, "Drift": DRIFTING}


def drift_tests(make: Maker, kind: int, n: int, count: int, path: Path) -> list[DriftTest]:
    found = []
    for seed in range(count):
        frame = make(Draw(n, [kind, n, seed]))
        frame.to_csv(path, index=False, float_format="%.6g")
        table = InputTable(FileStream(path, FileOptions("y", "task" if "task" in frame else None)))
        found.append(run_drift_test(table, *table.samples((n, 1))))
    return found


def is_placed(test: DriftTest, columns: set[str]) -> bool:
    """Whether a change is reported within 5% of the table from the true one, with its columns."""
    return any(
        abs(change.row / len(test.rows) - CHANGE) <= 0.05
        and set(change.causes[0].term.columns) == columns
        for change in test.changes
        if change.row is not None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one small table of each kind")
    parser.add_argument("--rows", type=int, choices=SIZES, nargs="+", help="only these sizes")
    options = parser.parse_args()
    sizes = {300: (1, 1)} if options.quick else {n: SIZES[n] for n in options.rows or SIZES}
    warnings.simplefilter("ignore")
    makers = STEADY | STEADY_RELATION | {name: make for name, (make, _) in DRIFTING.items()}
    print("| Table |", " | ".join(f"{n:,} rows" for n in sizes), "|")
    print("| --- " * (len(sizes) + 1) + "|")
    totals: dict[str, list[bool]] = {group: [] for group in GROUPS}
    with tempfile.TemporaryDirectory() as folder:
        for kind, (name, make) in enumerate(makers.items()):
            cells = []
            for n, counts in sizes.items():
                count = counts[name not in STEADY]
                found = drift_tests(make, kind, n, count, Path(folder, "table.csv"))
                said = [test.drifts for test in found]
                totals[next(group for group, kinds in GROUPS.items() if name in kinds)] += said
                cells.append(f"{sum(said)}/{count}")
                if name in DRIFTING and (columns := DRIFTING[name][1]) is not None:
                    cells[-1] += f" ({sum(is_placed(test, columns) for test in found)})"
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print("\nIn brackets: those whose change was placed and named rightly.")
    for group, said in totals.items():
        print(f"{group}: {sum(said)} of {len(said)} tables are said to drift.")


if __name__ == "__main__":
    main()
