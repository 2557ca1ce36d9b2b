"""The boosted regressor on the files of the SGBR paper, beside its best published result.

The folder is exp/RDatasets of github.com/nuwangunasekara/SGBR, gzipped or not. The score is the
test-then-train RMSE over all rows. Gunasekara, Pfahringer, Gomes and Bifet (2025), Gradient boosted
bagging for evolving data stream regression, Data Mining and Knowledge Discovery.
"""

from __future__ import annotations

import gzip
import re
import statistics
from pathlib import Path

import common
from river import evaluate, metrics

import driftcl
from driftcl import streams

# The best of six methods on each file, over five seeds, from that repository's exp/post_hoc_new.
PUBLISHED = {
    "abalone": ("SOKNL", 2.1634),
    "ailerons": ("Oza(SGBT)", 0.054931),
    "bike": ("SGBT(Oza)", 47.321),
    "elevators": ("SGBT(Oza)", 0.0035889),
    "fried": ("Oza(SGBT)", 1.6367),
    "MetroTraffic": ("SGBT(ARF)", 1384.8),
}


def last_attribute(path: Path) -> str:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        names = re.findall(r"(?im)^@attribute\s+('[^']*'|\S+)", file.read())
    return names[-1].strip("'")


def rmse(path: Path, n_seeds: int) -> float:
    rows = list(streams.from_file(path, last_attribute(path), kind="regression"))
    return statistics.fmean(
        evaluate.progressive_val_score(
            rows, driftcl.BoostedRegressor(seed=seed), metrics.RMSE()
        ).get()
        for seed in range(n_seeds)
    )


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("folder", type=Path)
    options, lines = parser.parse_args(), []
    for name, (method, theirs) in PUBLISHED.items():
        for path in sorted(options.folder.glob(f"{name}.arff*"))[:1]:
            ours = rmse(path, 1 if options.quick else 5)
            lines.append([name, f"{ours:.5g}", method, f"{theirs:.5g}", f"{ours / theirs:.2f}"])
    if not lines:
        parser.error(f"{options.folder} has none of the files {', '.join(PUBLISHED)}")
    header = ["File", "Boosted", "Best published method", "Its RMSE", "Ratio"]
    common.table("Test-then-train RMSE", header, lines)
