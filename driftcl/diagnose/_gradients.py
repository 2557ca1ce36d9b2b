"""The loss's gradient along each term, row by row, and the changes that it shows."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river.datasets.base import REG
from scipy import ndimage

from driftcl.diagnose._change_points import breaks, lead_of_trend, strength
from driftcl.diagnose._permutation import TINY, block_sums
from driftcl.diagnose._residuals import OrderFreeRows
from driftcl.diagnose._terms import Term, terms

MAX_SCORES, MAX_LOCATING_SCORES = 600, 60
MAX_CAUSES = 3
CLEAR = 3.5  # standard errors, for a term to be named as a cause
SIMPLICITY = {"bend": 0.8, "pair": 0.6}  # of causes that fit alike, the simpler is named


@dataclasses.dataclass(frozen=True)
class Cause:
    """`size` is the step in the term's weight; for a regression's level, in the target's unit."""

    term: Term
    label: Any
    size: float


@dataclasses.dataclass
class Change:
    row: int | None  # in the sample; None for a change that is gradual
    causes: list[Cause]
    or_row: int | None = None  # of a break that fits a gradual change about as well


class TermGradients:
    """Each score is a residual times a term. `groups` has the columns that each score is about."""

    def __init__(self, rows: OrderFreeRows, predictions: Any) -> None:
        self.labels, is_regression = rows.classes, rows.table.kind == REG
        self.terms, self.values = terms(rows, MAX_SCORES // len(self.labels))
        self.scores = list(itertools.product(range(len(self.labels)), range(len(self.terms))))
        self.raw = rows.outcomes - predictions
        # The loss's Hessian, which is also what the model expects of a squared residual.
        self.information = (
            np.ones_like(predictions) if is_regression else predictions * (1 - predictions)
        )
        residuals = _winsorized(self.raw, rows.strata()) if is_regression else self.raw
        self.residuals = _unexplained(residuals, self.information, self.values, rows)
        if is_regression:
            self.terms.append(Term("noise"))
            self.scores.append((0, len(self.terms) - 1))
        self.groups = [self.terms[j].columns or self.terms[j].shape for _, j in self.scores]

    def _factors(self, k: int, j: int, span: slice = slice(None)) -> tuple[Any, Any, Any]:
        """The residual, its expected square, and the term."""
        residual = self.residuals[span, k]
        if self.terms[j].shape != "noise":
            return residual, self.information[span, k], self.values[span, j]
        usual = np.abs(self.residuals)
        size = np.abs(residual - residual.mean()) - usual.mean()
        return size / (usual.std() + TINY), np.ones(len(size)), self.values[span, 0]

    def _score(self, k: int, j: int) -> Any:
        """The score, its variance and its square in each row.

        The variance is the mean of what the model expects and what came. The first alone is too
        small where the noise is uneven, and the second where a rare class happens not to come.
        """
        residual, information, term = self._factors(k, j)
        score = residual * term
        return np.column_stack([score, (information * term**2 + score**2) / 2, score**2])

    def in_blocks(self) -> Any:
        return np.stack([block_sums(self._score(*score)).T for score in self.scores], axis=2)

    def changes(self, groups: Sequence[Hashable]) -> list[Change]:
        """Where these groups change, the clearest first, and what changes there."""
        # Any other change makes the errors grow, so the noise counts only if it leads.
        tested = {group for i, group in enumerate(groups) if group != "noise" or i == 0}
        pairs = zip(self.groups, self.scores, strict=True)
        strengths = {
            s: strength(*self._score(*s)[:, :2].T) for group, s in pairs if group in tested
        }
        # Scores that show next to nothing would only blur the dates.
        ranked = sorted(strengths, key=lambda score: -strengths[score])[:MAX_LOCATING_SCORES]
        chosen = [score for score in ranked if strengths[score] >= 0.15 * strengths[ranked[0]]]
        scores, variances = np.stack([self._score(*score)[:, :2].T for score in chosen], axis=2)
        if self.labels == [None]:  # a change must not pass for noise, so take the expected alone
            variances = np.maximum(2 * variances - scores**2, 0)
        n, starts = len(scores), breaks(scores, variances)
        if (lead := lead_of_trend(scores, variances, starts)) > 0:
            causes = self._causes(slice(0, n // 3), slice(n - n // 3, n))
            is_open = len(starts) == 1 and lead < CLEAR**2
            return [Change(None, causes, starts[0] if is_open else None)]
        spans = [slice(*ends) for ends in itertools.pairwise([0, *starts, n])]
        return [Change(b.start, self._causes(a, b)) for a, b in itertools.pairwise(spans)]

    def _causes(self, before: slice, after: slice) -> list[Cause]:
        """The terms whose weights differ most between two spans, one for each group."""
        steps = []
        for group, (k, j) in zip(self.groups, self.scores, strict=True):
            (old, old_variance), (new, new_variance) = (
                _weight(self._factors(k, j, span), bool(self.terms[j].columns))
                for span in (before, after)
            )
            size = new - old
            z_score = abs(size) / np.sqrt(old_variance + new_variance)
            z_score *= SIMPLICITY.get(self.terms[j].shape, 1.0)
            if self.terms[j].shape == "level" and self.labels == [None]:
                size = self.raw[after].mean() - self.raw[before].mean()
            steps.append((z_score, group, Cause(self.terms[j], self.labels[k], float(size))))
        steps.sort(key=lambda step: -step[0])
        # A new slope also moves the level, by far more if the column's values lie far from zero.
        beside_level = next((z_score for z_score, group, _ in steps if group != "level"), 0.0)
        causes: dict[Hashable, Cause] = {}
        for z_score, group, cause in steps:
            # A pair moves with either of its columns, and the noise with any change at all.
            parts = [(name,) for name in cause.term.columns]
            is_side_effect = any(part in causes for part in parts) or (causes and group == "noise")
            is_clear = z_score >= max(CLEAR, 0.4 * steps[0][0]) or (
                z_score >= max(2 * CLEAR, 0.4 * beside_level)
                and self._is_apart_from_level(cause.term, before, after)
            )
            if not causes or (is_clear and not is_side_effect):
                causes.setdefault(group, cause)
        return list(causes.values())[:MAX_CAUSES]

    def _is_apart_from_level(self, term: Term, before: slice, after: slice) -> bool:
        """A new level alone seems to change the slopes of log-odds, and of columns that move."""
        if term.shape != "slope" or self.labels != [None]:
            return False
        values = self.values[:, self.terms.index(term)]
        return bool(abs(values[after].mean() - values[before].mean()) < 0.25 * values.std())

    def trace(self, cause: Cause) -> tuple[Any, Any]:
        """Over any span, the ratio of these two sums is how far the term's weight is from usual."""
        k, j = self.labels.index(cause.label), self.terms.index(cause.term)
        raw = self.raw[:, k]
        if cause.term.shape == "noise":
            return np.abs(raw) - np.abs(raw).mean(), np.ones(len(raw))
        return raw * self.values[:, j], self.information[:, k] * self.values[:, j] ** 2


def _weight(factors: Sequence[Any], centres: bool) -> tuple[float, float]:
    """One Newton step for a term's weight, and its variance."""
    residual, information, term = factors
    if centres:  # or else a change of level, where the column also moves, would be laid to it
        term, residual = term - term.mean(), residual - residual.mean()
    hessian = information @ term**2
    if hessian < 1e-6:
        return 0.0, np.inf
    step = residual @ term / hessian
    return step, (hessian + residual**2 @ term**2) / 2 / hessian**2


def _unexplained(residuals: Any, information: Any, values: Any, rows: OrderFreeRows) -> Any:
    """Without what the model missed in all rows alike, which a moving column would make drift."""
    residuals = residuals.copy()
    for residual, weight in zip(residuals.T, information.T, strict=True):
        if 10 * values.shape[1] <= len(values):
            hessian = (values.T * weight.astype(np.float32)) @ values + np.eye(values.shape[1])
            residual -= weight * (values @ np.linalg.solve(hessian, residual @ values))
        for level in rows.groupings:
            steps = np.bincount(level, residual) / (np.bincount(level, weight) + TINY)
            residual -= weight * steps[level]
    return residuals


def _winsorized(residuals: Any, stratum: Any) -> Any:
    """At unit scale in every stratum, and with outliers clipped, as by Huber's loss."""
    size = np.abs(residuals[:, 0])
    counts = np.bincount(stratum)
    usual = ndimage.median(size, stratum, range(len(counts))) + np.median(size) / counts
    usual[usual == 0] = size.mean()
    scaled = residuals / np.maximum(usual[stratum, None], 1e-300)
    limit = 2.5 * np.quantile(np.abs(scaled), 0.9) or np.inf
    clipped = np.clip(scaled, -limit, limit)
    return (clipped - clipped.mean()) / (clipped.std() + TINY)
