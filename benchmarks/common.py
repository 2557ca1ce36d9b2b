"""What the benchmarks share: their options, tables and timing."""

from __future__ import annotations

import argparse
import gc
import inspect
import itertools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from threadpoolctl import threadpool_limits


def parser(description: str | None) -> argparse.ArgumentParser:
    """Also holds BLAS to one thread, so that timings compare like with like."""
    threadpool_limits(1)
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    return options


def table(title: str, header: Sequence[Any], rows: Sequence[Sequence[Any]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *("| " + " | ".join(map(str, row)) + " |" for row in lines), sep="\n")
    print(end="", flush=True)


def with_error(values: Sequence[float], digits: int = 3) -> str:
    """The mean, and its standard error in brackets."""
    error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return f"{statistics.fmean(values):.{digits}f} ({error:.{digits}f})"


def fastest(runs: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """Each run's best time in seconds. They take turns, so that all meet the same machine.

    A run may yield between stretches of its work. Each stretch then counts with its own best
    time, which is steadier on a machine that is shared.
    """
    times: dict[str, list[list[float]]] = {name: [] for name in runs}
    gc.collect()
    gc.freeze()  # the benchmark's own rows should not slow anyone's garbage collection
    for _ in range(repeats):
        for name, run in runs.items():
            marks = [time.perf_counter()]
            if inspect.isgenerator(result := run()):
                marks += [time.perf_counter() for _ in result]
            marks.append(time.perf_counter())
            times[name].append([end - start for start, end in itertools.pairwise(marks)])
    return {name: sum(map(min, zip(*taken, strict=True))) for name, taken in times.items()}
