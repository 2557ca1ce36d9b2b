"""Time `driftcl run` beside a plain loop over River, and take the memory of `driftcl evaluate`."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import common

from driftcl import streams

DELAY = 1000
RIVER = """
import json, sys
from river import linear_model, preprocessing
model = preprocessing.StandardScaler() | linear_model.LinearRegression()
"""
RIVER_LOOP = f"""{RIVER}
for line in open(sys.argv[1]):
    x = json.loads(line)
    y = x.pop("y")
    print(json.dumps({{"prediction": model.predict_one(x)}}))
    model.learn_one(x, y)
"""
RIVER_JOIN = f"""{RIVER}
waiting = {{}}
for line in open(sys.argv[1]):
    x = json.loads(line)
    key = x.pop("id")
    if "y" in x:
        model.learn_one(waiting.pop(key), x["y"])
    else:
        waiting[key] = x
        print(json.dumps({{"id": key, "prediction": model.predict_one(x)}}))
"""
PEAK_MEMORY = """
import sys
from driftcl.cli import main
main()
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def whole_rows(n: int, n_features: int) -> list[dict[str, Any]]:
    stream = streams.RelatedRegressionTasks(10, n // 10, n_features)
    return [{f"x{j}": round(v, 6) for j, v in x.items()} | {"y": y} for x, y in stream]


def with_late_labels(rows: list[dict[str, Any]], delay: int) -> Iterator[dict[str, Any]]:
    for i, row in enumerate(rows):
        yield {"id": f"r{i}"} | {name: value for name, value in row.items() if name != "y"}
        if i >= delay:
            yield {"id": f"r{i - delay}", "y": rows[i - delay]["y"]}


def write(path: Path, rows: Iterable[dict[str, Any]]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def run_arguments(path: Path, *flags: str) -> list[str]:
    path.with_suffix(".driftcl").unlink(missing_ok=True)
    checkpoint = f"--checkpoint={path.with_suffix('.driftcl')}"
    return ["-m", "driftcl", "run", "--target=y", "--model=adaptive", checkpoint, *flags]


def serve(path: Path, *flags: str) -> None:
    python(*run_arguments(path, *flags), path)


def speeds(folder: Path, rows: list[dict[str, Any]], repeats: int) -> None:
    prompt, empty = write(folder / "prompt.jsonl", rows), write(folder / "empty.jsonl", [])
    late = write(folder / "late.jsonl", with_late_labels(rows, min(DELAY, len(rows) // 10)))
    runs = {
        "idle": functools.partial(serve, empty),
        "River, idle": functools.partial(python, "-c", RIVER_LOOP, empty),
        "in place": functools.partial(serve, prompt),
        "River, in place": functools.partial(python, "-c", RIVER_LOOP, prompt),
        "joined": functools.partial(serve, late, "--id=id"),
        "River, joined": functools.partial(python, "-c", RIVER_JOIN, late),
    }
    took, cells = common.fastest(runs, repeats), []
    for name in ("in place", "joined"):
        ours, theirs = took[name] - took["idle"], took[f"River, {name}"] - took["River, idle"]
        rates = [f"{len(rows) / seconds:,.0f}" for seconds in (ours, theirs)]
        cells.append([name, *rates, f"{theirs / ours:.1f}"])
    title = (
        f"Rows a second, on {len(rows):,} JSON lines of {len(rows[0]) - 1} features, after a "
        f"start-up of {took['idle']:.1f} s (River: {took['River, idle']:.1f} s)"
    )
    common.table(title, ["Labels", "driftcl run", "River", "Ratio"], cells)


def stall(folder: Path, rows: list[dict[str, Any]]) -> None:
    """How long the answer that follows a save is kept waiting, beside a bare write of its size."""
    path = folder / "waiting.jsonl"
    arguments = run_arguments(path, "--id=id")
    python(*arguments, write(path, with_late_labels(rows, len(rows))))
    command, waits = [sys.executable, *arguments, "--save-rows=1"], []
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:
        for i in range(6):
            start = time.perf_counter()
            print(json.dumps({"id": i, "x0": 0.0}), file=process.stdin, flush=True)
            process.stdout.readline()
            waits.append(time.perf_counter() - start)
    content, start = path.with_suffix(".driftcl").read_bytes(), time.perf_counter()
    with path.open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())
    cells = [len(content) / 2**20, max(waits[1:]), time.perf_counter() - start]
    header = ["Checkpoint, MB", "Longest of five stalls, seconds", "A bare write, seconds"]
    common.table(f"Saving {len(rows):,} waiting rows", header, [[f"{c:.2f}" for c in cells]])


def main(folder: Path, quick: bool) -> None:
    rows = whole_rows(1000 if quick else 100_000, 50)
    speeds(folder, rows, 1 if quick else 3)
    stall(folder, rows)
    cells = []
    for size in (len(rows) // 10, len(rows)):
        path = write(folder / "narrow.jsonl", whole_rows(size, 10))
        output = python("-c", PEAK_MEMORY, "evaluate", path, "--target=y")
        cells.append([f"{size:,}", f"{int(output.split()[-1]) / 1024:.0f}"])
    common.table("driftcl evaluate at 10 features (Linux only)", ["Rows", "Peak memory, MB"], cells)


if __name__ == "__main__":
    is_quick = common.parser(__doc__).parse_args().quick
    os.environ.pop("PYTHONUNBUFFERED", None)  # it would cost River's loop a system call a row
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), is_quick)
