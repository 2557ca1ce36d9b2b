"""Tell what has changed, once the detectors are sure that something has.

One change trips several tests: a new slope also raises the noise and may move the level, and its
feature's correlates move with it. So a cause is preferred to its symptoms, and the latest rows are
fitted to see which features are needed to explain them.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from driftcl.monitor._alarm import Kind

MAX_FITTED = 8
MIN_ROWS = 16
MIN_SUPPORT = 4.0  # a slope must rest on about this many rows
FALSE_NAME_RATE = 0.002  # the probability of naming a feature that has not moved
# In units of the usual error. Where the noise stops, even the fit's own small faults would show.
MIN_MOVE = 0.15
LEVEL_LEAD = 1.3  # a level that has moved this much more than all the slopes is the cause


class Finding(NamedTuple):
    """`positions` are dense features', most first. `output` is a column of residuals."""

    kind: Kind
    positions: list[int]
    direction: int
    output: int | None = None


def class_of(output: int) -> int:
    """The class of a column of residuals, or the column of a class. Class 1 comes first."""
    return 1 - output if output < 2 else output


def fit(values: Any, residuals: Any, unit: float | None) -> tuple[Any, list[int]]:
    """Forward selection: return a weight for each position, and the chosen ones, most first.

    `unit` is the usual error of a regression, and None for classes.
    """
    n_rows, size = values.shape
    weights, chosen = np.zeros(size), []  # type: Any, list[int]
    if n_rows < MIN_ROWS:
        return weights, chosen
    if unit is not None:
        middle = np.median(residuals)
        reach = 3 * np.quantile(np.abs(residuals - middle), 0.8)
        residuals = np.clip(residuals, middle - reach, middle + reach)
    scale = np.abs(residuals).max() or 1.0
    left, free = (residuals - residuals.mean()) / scale, values - values.mean(axis=0)
    bar, total = 2 * math.log(size / FALSE_NAME_RATE), left @ left
    while len(chosen) < min(MAX_FITTED, n_rows // 4) and left @ left > 1e-4 * total:
        squares = (free**2).sum(axis=0)
        is_usable = (squares > 1) & (squares**2 > MIN_SUPPORT * (free**4).sum(axis=0))
        gains = is_usable * (left @ free) ** 2 / np.maximum(squares, 1)
        best = int(gains.argmax())
        # The likelihood ratio of a fit with this feature to one without.
        unexplained = max(1 - gains[best] / (left @ left), 1e-12)
        if -(n_rows - len(chosen) - 2) * math.log(unexplained) < bar:
            break
        chosen.append(best)
        along = free[:, best] / math.sqrt(squares[best])
        left, free = left - along * (along @ left), free - np.outer(along, along @ free)
    columns = [0, *chosen]
    weights[columns] = scale * np.linalg.lstsq(values[:, columns], residuals / scale)[0]
    moves = {i: abs(weights[i]) * values[:, i].std() for i in chosen}
    named = [i for i in chosen if moves[i] >= MIN_MOVE * (unit or 0.0)]
    return weights, sorted(named, key=lambda i: -moves[i])


def of_features(evidence: Any, needed: float, bar: float, values: Any) -> Finding | None:
    """A change in the features themselves, if any has the evidence that is `needed`.

    `evidence` is signed, with a row each for the centres, the spreads and the missing values.
    """
    centres, spreads, gaps = evidence
    moved = np.maximum(abs(centres), abs(spreads))
    if max(moved.max(), abs(gaps).max()) < needed:
        return None
    bar = max(bar, moved.max() / 4, abs(gaps).max() / 4)
    if abs(gaps).max() >= moved.max():
        positions = _ranked(gaps, bar)
        return Finding("gaps", positions, _sign(gaps[positions[0]]))
    # Evidence has a ceiling for each row, so large moves are told apart by the rows themselves.
    sizes = np.zeros(len(moved))
    sizes[: values.shape[1]] = (values**2).mean(axis=0) if len(values) else 0.0
    positions = sorted(_ranked(moved, bar), key=lambda i: -moved[i] * (1 + 0.1 * sizes[i]))
    first = positions[0]
    is_shift = abs(centres[first]) >= max(bar, abs(spreads[first]) / 2)
    return Finding("distribution", positions, _sign(centres[first]) * bool(is_shift))


def of_rare_classes(evidence: Any, rival: float, bar: float) -> Finding | None:
    """A change in a rare class's rows, if it is clearer than the `rival`. A row is a class."""
    label = int(abs(evidence).max(axis=1).argmax())
    if abs(evidence[label]).max() < max(rival, bar):
        return None
    positions = _ranked(evidence[label], bar)
    return Finding("effect", positions, _sign(evidence[label, positions[0]]), class_of(label))


def of_new_class(label: int) -> Finding:
    """The arrival of a class, of which any other evidence is a symptom."""
    return Finding("level", [], 1, class_of(label))


def of_residuals(
    effects: Any, noise: float, bar: float, fits: list[tuple[Any, list[int]]], is_regression: bool
) -> Finding:
    """A change in the target, given signed evidence and a `fit` for each output."""
    output = int(abs(effects).max(axis=1).argmax())
    evidence, (weights, chosen) = effects[output], fits[output]
    level, slopes = evidence[0], np.concatenate([[0.0], evidence[1:]])
    # In a regression, one slope that moves takes the level with it if its feature is far from zero.
    is_alone = is_regression and len(chosen) == 1
    if is_alone or (chosen and abs(weights[0]) < LEVEL_LEAD * math.hypot(*weights[chosen])):
        return Finding("effect", chosen, _sign(weights[chosen[0]]), output)
    if chosen:  # labels that are all forced to one value also cancel the features' effects
        return Finding("level", [], _sign(weights[0]), output)
    if abs(slopes).max() >= max(bar, abs(level), abs(noise) / 2):
        positions = _ranked(slopes, max(bar, abs(slopes).max() / 2))
        return Finding("effect", positions, _sign(slopes[positions[0]]), output)
    if abs(level) >= abs(noise) / 2:
        return Finding("level", [], _sign(level), output)
    return Finding("noise", [], _sign(noise))


def _ranked(evidence: Any, bar: float) -> list[int]:
    order = np.argsort(-abs(evidence), kind="stable")
    return order[abs(evidence[order]) >= bar].tolist()


def _sign(number: float) -> int:
    return int(np.sign(number))
