"""Ten million drifting rows: is AdaptiveRegressor as good, and as small, at the end? And how well
does it know a concept that returns without an id?"""

from __future__ import annotations

import pickle
import resource
from typing import Any

import common
import numpy as np
from river import linear_model, optim

import driftcl
from driftcl import streams

BLOCK, N_FEATURES, TASK_SIZE = 50_000, 20, 2500


def long_run(n_blocks: int) -> None:
    random, model, rows = np.random.default_rng(0), driftcl.AdaptiveRegressor(), []
    scales = 10.0 ** random.uniform(-3, 3, N_FEATURES)
    mixing = np.eye(N_FEATURES) + 0.3 * random.normal(size=(N_FEATURES, N_FEATURES))
    centre, errors = random.normal(size=N_FEATURES), np.zeros(BLOCK)
    for block in range(1, n_blocks + 1):
        Z = random.normal(size=(BLOCK, N_FEATURES))
        shifts = 0.1 * random.normal(size=(BLOCK // TASK_SIZE, N_FEATURES))
        y = (Z * (centre + shifts.repeat(TASK_SIZE, axis=0))).sum(axis=1) + random.normal(
            0, 0.5, BLOCK
        )
        for i, row in enumerate(((Z @ mixing + 5) * scales).tolist()):
            x = dict(enumerate(row))
            errors[i] = model.predict_one(x) - y[i]
            model.learn_one(x, y[i])
        if not np.isfinite(errors).all():
            raise SystemExit(f"a prediction in block {block} is not finite")
        if block in (2, 20, 100, n_blocks):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            size = len(pickle.dumps(model))
            rows.append(
                [f"{block * BLOCK:,}", f"{np.mean(errors**2):.4f}", f"{size:,}", f"{peak:.0f}"]
            )
    header = ["Rows", f"MSE over the last {BLOCK:,}", "Model, bytes", "Process peak, MB"]
    common.table("A new concept every 2,500 rows; the noise variance is 0.25", header, rows)


def excess_error(model: Any, stream: Any) -> float:
    """The mean squared error above the noise, from each concept's third visit on."""
    errors = []
    for x, y, keywords in stream.with_tasks():
        signal = stream.coefficients[keywords["task"]] @ list(x.values())
        errors.append((model.predict_one(x) - signal) ** 2)
        model.learn_one(x, y)
    return float(np.mean(errors[5000:]))


def returning_concepts(n_visits: int) -> None:
    rows = []
    for delta in (0.5, 1.0, 4.0):
        stream = streams.RelatedRegressionTasks(
            n_visits, 500, 20, 0, delta, drift="recurring", n_concepts=5
        )
        ours = excess_error(driftcl.AdaptiveRegressor(), stream)
        best = min(
            excess_error(linear_model.LinearRegression(optim.SGD(lr), intercept_lr=0), stream)
            for lr in (0.002, 0.003, 0.005, 0.007, 0.01, 0.014, 0.02, 0.03)
        )
        rows.append([delta, f"{ours:.4f}", f"{best:.4f}", f"{ours / best:.2f}"])
    title = "Five concepts of 20 features return every 500 rows: squared error above the noise"
    common.table(title, ["δ", "Adaptive", "Best River SGD", "Ratio"], rows)


if __name__ == "__main__":
    quick = common.parser(__doc__).parse_args().quick
    returning_concepts(12 if quick else 50)
    long_run(2 if quick else 200)
