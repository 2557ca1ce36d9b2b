"""Split Fashion-MNIST (Zalando, MIT licence), as Debian's dataset-fashion-mnist installs it."""

from __future__ import annotations

import functools
import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
Arrays = tuple[Any, Any]


@functools.cache
def load(part: str) -> Arrays:
    """Pixels in [0, 1] and labels, of "train" or "t10k"."""
    if not FOLDER.is_dir():
        raise SystemExit(
            "Install dataset-fashion-mnist, or set FASHION_MNIST to the data's folder."
        )
    images, labels = (
        np.frombuffer(gzip.decompress((FOLDER / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 784) / np.float32(255), labels[8:].astype(int)


def split(part: str, size: int | None, seed: int, permuted: bool = False) -> list[Arrays]:
    """Five tasks: pairs of classes in label order, or else all classes under five pixel orders."""
    (X, y), tasks = load(part), []
    order = np.random.default_rng(seed).permutation(len(y))
    for task in range(5):
        rows = (order[task::5] if permuted else order[y[order] // 2 == task])[:size]
        pixels = np.random.default_rng(task).permutation(784) if permuted else np.arange(784)
        tasks.append((np.ascontiguousarray(X[rows][:, pixels]), y[rows]))
    return tasks
