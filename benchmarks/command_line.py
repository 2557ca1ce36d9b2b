"""Time `driftcl run` beside a plain loop over River, and take the memory of `driftcl evaluate`."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import common

from driftcl import streams

RIVER_LOOP = """
import json, sys
from river import linear_model, preprocessing
model = preprocessing.StandardScaler() | linear_model.LinearRegression()
for line in open(sys.argv[1]):
    x = json.loads(line)
    y = x.pop("y")
    print(json.dumps({"prediction": model.predict_one(x)}))
    model.learn_one(x, y)
"""
PEAK_MEMORY = """
import sys
from driftcl.cli import main
main()
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def write(path: Path, rows: int, n_features: int) -> Path:
    with path.open("w") as file:
        for x, y in streams.RelatedRegressionTasks(10, rows // 10, n_features):
            print(json.dumps({f"x{j}": round(v, 6) for j, v in x.items()} | {"y": y}), file=file)
    return path


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def serve(path: Path) -> None:
    path.with_suffix(".driftcl").unlink(missing_ok=True)
    python("-m", "driftcl", "run", "--target=y", "--checkpoint", path.with_suffix(".driftcl"), path)


def main(folder: Path, quick: bool) -> None:
    rows = 1000 if quick else 100_000
    path, empty = write(folder / "wide.jsonl", rows, 50), folder / "empty.jsonl"
    empty.touch()
    runs = {
        "driftcl run": lambda: serve(path),
        "River": lambda: python("-c", RIVER_LOOP, path),
        "driftcl run, idle": lambda: serve(empty),
        "River, idle": lambda: python("-c", RIVER_LOOP, empty),
    }
    took = common.fastest(runs, 1 if quick else 3)
    working = {name: took[name] - took[f"{name}, idle"] for name in ("driftcl run", "River")}
    cells = [
        [name, f"{took[name] - s:.1f}", f"{rows / s:,.0f}", f"{working['River'] / s:.1f}"]
        for name, s in working.items()
    ]
    header = ["Loop", "Start-up, seconds", "Rows a second after that", "Ratio"]
    common.table(f"{rows:,} JSON lines of 50 features", header, cells)
    cells = []
    for size in (rows // 10, rows):
        output = python(
            "-c", PEAK_MEMORY, "evaluate", write(folder / "narrow.jsonl", size, 10), "--target=y"
        )
        cells.append([f"{size:,}", f"{int(output.split()[-1]) / 1024:.0f}"])
    common.table("driftcl evaluate at 10 features (Linux only)", ["Rows", "Peak memory, MB"], cells)


if __name__ == "__main__":
    is_quick = common.parser(__doc__).parse_args().quick
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), is_quick)
