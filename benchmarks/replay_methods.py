"""Every replay method on Split Fashion-MNIST in one pass, and ER's speed beside plain PyTorch."""

from __future__ import annotations

import importlib.util
import random
import time
from typing import Any

import common
import fashion
import numpy as np

import driftcl
from driftcl import memory, replay


def learner(seed: int, lr: float, policy: Any = None, **parts: Any) -> replay.ReplayClassifier:
    stores = memory.DualMemory(budget=510, short_term=10, policy=policy)
    return replay.ReplayClassifier(replay.MLP(256), memory=stores, lr=lr, seed=seed, **parts)


METHODS = {
    "Fine-tuning": lambda seed: learner(seed, 0.05, strategy=replay.FineTune()),
    "EWC": lambda seed: learner(seed, 0.05, strategy=replay.EWC()),
    "A-GEM": lambda seed: learner(seed, 0.03, strategy=replay.AGEM()),
    "ER": lambda seed: learner(seed, 0.03),
    "ER-ACE": lambda seed: learner(seed, 0.03, strategy=replay.ERACE()),
    "DER++": lambda seed: learner(seed, 0.03, strategy=replay.DERpp(1.0, 0.5)),
    "iCaRL": lambda seed: learner(seed, 0.1, strategy=replay.ICaRL()),
    "SCR": lambda seed: learner(seed, 0.03, strategy=replay.SCR()),
    "ER + MIR": lambda seed: learner(seed, 0.03, retrieval=replay.MIR()),
    "ER + ASER retrieval": lambda seed: learner(seed, 0.03, retrieval=replay.ASER()),
    "ER + ASER retrieval and update": lambda seed: learner(
        seed, 0.03, memory.ASERUpdate(), retrieval=replay.ASER()
    ),
    "StreamingLDA": lambda seed: driftcl.StreamingLDA(),
    "StreamingLDA, 2,000 random features": lambda seed: driftcl.StreamingLDA(2000, seed),
}


def accuracy(model: Any, size: int | None, seed: int) -> float:
    for task, (X, y) in enumerate(fashion.split("train", size, seed)):
        model.learn_many(X, y, task=task)
    model.flush()
    X, y = (part[:size] for part in fashion.load("t10k"))
    return 100 * np.mean(model.predict_many(X, task=driftcl.SHARED) == y)


def torch_er(X: Any, y: Any) -> None:
    import torch
    from torch import nn

    torch.set_num_threads(1)
    network = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01)
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    stored_X, stored_y = torch.zeros(500, 784), torch.zeros(500, dtype=torch.long)
    for start in range(0, len(y), 10):
        new_X, new_y = X[start : start + 10], y[start : start + 10]
        drawn = torch.randperm(min(start, 500))[:10]
        outputs = network(torch.cat([new_X, stored_X[drawn]]))
        optimizer.zero_grad()
        nn.functional.cross_entropy(outputs, torch.cat([new_y, stored_y[drawn]])).backward()
        optimizer.step()
        for i in range(start, start + len(new_y)):
            if (place := i if i < 500 else random.randrange(i + 1)) < 500:
                stored_X[place], stored_y[place] = X[i], y[i]


def speed(rows: int, repeats: int) -> None:
    X, y = (part[:rows] for part in fashion.load("train"))
    runs = {"driftcl": lambda: METHODS["ER"](0).learn_many(X, y), "PyTorch": lambda: torch_er(X, y)}
    took = common.fastest(runs, repeats)
    cells = [[name, f"{rows / s:,.0f}", f"{took['PyTorch'] / s:.2f}"] for name, s in took.items()]
    common.table("ER on one thread", ["Loop", "Rows a second", "Ratio"], cells)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("methods", nargs="*", help="by default, all; 'speed' times ER only")
    options = parser.parse_args()
    size, seeds, rows = (60, 1, []) if options.quick else (None, 3, [])
    for name in options.methods or METHODS:
        if name != "speed":
            models, start = [METHODS[name](seed) for seed in range(seeds)], time.perf_counter()
            scores = [accuracy(model, size, seed) for seed, model in enumerate(models)]
            seconds = f"{(time.perf_counter() - start) / seeds:.0f}"
            rows.append([name, getattr(models[0], "lr", ""), common.with_error(scores, 1), seconds])
    if rows:
        common.table(
            f"Final accuracy, {seeds} seeds", ["Method", "lr", "% (s.e.)", "Seconds"], rows
        )
    if importlib.util.find_spec("torch") and "speed" in (options.methods or ["speed"]):
        speed(*((500, 1) if options.quick else (5000, 15)))


if __name__ == "__main__":
    main()
