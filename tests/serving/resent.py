"""A stream whose rows are sent without a label, and again 24 rows later with it."""

import numpy as np

DELAY = 24


def resent_rows(n_history=0, are_equal=False, n=1500):
    """The lines, and by its place the target of each unlabelled one past the start."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (n, 2)).astype(float) if are_equal else rng.normal(size=(n, 2))
    cycle = 3 * np.sin(2 * np.pi * np.arange(n) / 48)
    y = (20 + X @ [2, -1] + cycle + rng.normal(0, 0.2, n)).tolist()
    lines, targets = [], {}
    for i, (a, b) in enumerate(X.tolist()):
        if i >= n_history + 300:
            targets[len(lines)] = y[i]
        lines.append({"a": a, "b": b} | ({"y": y[i]} if i < n_history else {}))
        if i - DELAY >= n_history:
            lines.append({"y": y[i - DELAY], "b": X[i - DELAY, 1], "a": X[i - DELAY, 0]})
    return [{name: float(value) for name, value in line.items()} for line in lines], targets


def rmse(predictions, targets):
    return np.sqrt(np.mean([(predictions[place] - y) ** 2 for place, y in targets.items()]))
