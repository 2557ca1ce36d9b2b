"""The boosted learners on generated streams: after a drift, beside River's adaptive random forest,
and where trees cannot help, beside the adaptive learners."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import common
import numpy as np
from late_labels import DELAY, loss
from river import forest
from river.datasets import synth

import driftcl


def as_rows(X: Any, y: Any) -> list[Any]:
    return list(zip(map(dict, map(enumerate, X.tolist())), y.tolist(), strict=True))


def drifting(n: int, at: int, seed: int) -> Iterator[tuple[str, list[Any]]]:
    """Streams of n rows whose concept changes at one row, or for the hyperplane, all the time."""

    def switched(before: Any, after: Any) -> list[Any]:
        return [*before.take(at), *after.take(n - at)]

    far, other = 10 * n, seed + 1000
    yield "Friedman, global", list(synth.FriedmanDrift("gra", (at, far), seed=seed).take(n))
    yield "Friedman, local", list(synth.FriedmanDrift("lea", (at, far, 2 * far), seed=seed).take(n))
    for old, new in [(0, 2), (3, 5), (6, 4)]:
        concepts = (synth.Agrawal(k, s, perturbation=0.05) for k, s in [(old, seed), (new, other)])
        yield f"Agrawal, {old} to {new}", switched(*concepts)
    yield "SEA, 2 to 3", switched(synth.SEA(2, 0.1, seed), synth.SEA(3, 0.1, other))
    yield "Hyperplane", list(synth.Hyperplane(seed, 10, 5, mag_change=0.001).take(n))
    random, is_after = np.random.default_rng(seed), np.arange(n) >= at
    X = random.uniform(-1, 1, (n, 6))
    product = np.where(is_after, X[:, 3] * X[:, 4], X[:, 0] * X[:, 1])
    yield "A product moves", as_rows(X, 4 * product + X[:, 2] + random.normal(0, 0.3, n))
    yield "An XOR moves", as_rows(X, (product > 0) ^ (random.random(n) < 0.05))


def errors(model: Any, rows: list[Any]) -> Any:
    found = []
    for x, y in rows:
        guess = model.predict_one(x)
        found.append((guess - y) ** 2 if isinstance(y, float) else guess != y)
        model.learn_one(x, y)
    return np.array(found, float)


def after_a_drift(n: int, at: int, n_seeds: int) -> None:
    edges, found = [at // 2, at, at + 250, at + 1000, n], {}
    for seed in range(n_seeds):
        for name, rows in drifting(n, at, seed):
            models = driftcl.BoostedClassifier(seed=seed), forest.ARFClassifier(seed=seed)
            if isinstance(rows[0][1], float):
                models = driftcl.BoostedRegressor(seed=seed), forest.ARFRegressor(seed=seed)
            both = np.array([errors(model, rows) for model in models])
            spans = [both[:, start:stop].mean(axis=1) for start, stop in itertools.pairwise(edges)]
            found.setdefault(name, []).append(spans)
    common.table(
        "Squared error or error rate around a drift: boosted / River's forest",
        ["Stream", "Before", "First 250 rows", "Next 750", "After that"],
        [
            [name, *(f"{a:.3f} / {b:.3f}" for a, b in np.mean(x, axis=0))]
            for name, x in found.items()
        ],
    )


def linear(n: int) -> Iterator[tuple[str, list[Any]]]:
    random = np.random.default_rng(0)
    X, slopes, noise = random.normal(size=(n, 10)), random.normal(size=10), random.normal(size=n)
    yield "Linear", as_rows(X, X @ slopes + noise)
    yield "Linear, almost no noise", as_rows(X, X @ slopes + 0.01 * noise)
    yield "Linear, heavy tails", as_rows(X, X @ slopes + random.standard_t(2.5, n))
    yield "Noise alone", as_rows(X, noise)
    wandering = slopes + random.normal(0, 0.02, (n, 10)).cumsum(axis=0)
    yield "Wandering slopes", as_rows(X, (X * wandering).sum(axis=1) + 0.3 * noise)
    clock = np.arange(n)
    yield "A trend", as_rows(np.column_stack([clock, X]), 0.01 * clock + X[:, 0] + 0.3 * noise)
    yield "Logistic", as_rows(X, X @ slopes + random.logistic(size=n) > 0)
    scores = X @ random.normal(size=(10, 5)) + random.gumbel(size=(n, 5))
    yield "Softmax, 5 classes", as_rows(X, scores.argmax(axis=1))
    wide = random.normal(size=(n // 2, 1500))
    yield "30 of 1,500 features", as_rows(wide, wide[:, ::50].sum(axis=1) + noise[: n // 2])


def without_curves(n: int) -> None:
    lines = []
    for name, pairs in linear(n):
        rows, has_classes = [(x, y, {}) for x, y in pairs], not isinstance(pairs[0][1], float)
        kinds = driftcl.BoostedRegressor, driftcl.AdaptiveRegressor
        if has_classes:
            kinds = driftcl.BoostedClassifier, driftcl.AdaptiveClassifier
        losses = [[loss(k(delay=d), rows, d, has_classes) for k in kinds] for d in (0, DELAY)]
        lines.append([name, *(f"{ours / plain:.3f}" for ours, plain in losses)])
    common.table(
        "Loss over the adaptive learner's", ["Stream", "Prompt", f"{DELAY} rows late"], lines
    )


if __name__ == "__main__":
    if common.parser(__doc__).parse_args().quick:
        after_a_drift(1200, 100, 1)
        without_curves(1100)
    else:
        after_a_drift(9000, 6000, 3)
        without_curves(8000)
