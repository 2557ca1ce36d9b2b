"""Does the target's relation to the columns change along the stream? If so, when, and how?

The boosted learner goes through the rows shuffled, so its errors know nothing of their order. Put
back in order, they show a pattern in time only if the data has one. The pattern is looked for in
the gradient of the loss (squared error, or log-loss) along each term.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from river.datasets.base import REG
from scipy import ndimage

from driftcl.cli._blind import BlindRows, Pass
from driftcl.cli._table import Sample, Table
from driftcl.cli._terms import Term, terms
from driftcl.evaluation._breaks import breaks, is_gradual
from driftcl.evaluation._permutation import TINY, block_sums, constancy, streaks

ERROR_RATE = 0.01
STREAKS_SHARE = 0.2  # of the error rate
LEAST_CORRELATION = 0.1  # weaker streaks explain under 1% of the error
STREAK_ROWS = 10_000
LEAST_ROWS, ENOUGH_ROWS, ENOUGH_EVENTS = 30, 200, 20
MOST_SCORES, MOST_LOCATING_SCORES = 600, 60
MOST_CAUSES = 3
CLEAR = 3.5  # standard errors, for a term to be named as a cause
PLAINNESS = {"bend": 0.8, "pair": 0.6}  # of causes that fit alike, the plainer is named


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


@dataclasses.dataclass
class Verdict:
    rows: BlindRows
    has_enough_rows: bool
    p: float = 1.0
    changes: list[Change] = dataclasses.field(default_factory=list)
    correlation: float | None = None  # of one error with the next, if that is beyond chance
    gain: float | None = None  # the share of the loss that the true order saves
    moving: list[str] = dataclasses.field(default_factory=list)  # columns, whatever the target does
    traces: dict[Cause, Any] = dataclasses.field(default_factory=dict)  # (gradient, curvature)

    @property
    def drifts(self) -> bool:
        return self.p <= ERROR_RATE


def judge(table: Table, sample: Sample) -> Verdict:
    rows, random = BlindRows(table, sample.rows), np.random.default_rng(0)
    commonest = max(rows.targets.count(y) for y in {*rows.classes, False})
    verdict = Verdict(rows, len(rows) >= ENOUGH_ROWS and len(rows) - commonest >= ENOUGH_EVENTS)
    if len(rows) < LEAST_ROWS or commonest == len(rows):
        return verdict
    shuffled = rows.learn(random.permutation(len(rows)).tolist(), "Testing for drift")
    gradients = Gradients(rows, shuffled)
    scores, variances = gradients.in_blocks()
    evidence = constancy(scores, variances, gradients.groups, random)
    verdict.p = min(1.0, evidence.p / (1 - STREAKS_SHARE))
    if verdict.drifts:
        clear = [group for group, p in evidence.groups.items() if p <= ERROR_RATE]
        verdict.changes = gradients.changes(clear or list(evidence.groups)[:10])
        causes = [cause for change in verdict.changes for cause in change.causes]
        verdict.traces = {cause: gradients.trace(cause) for cause in causes}
    errors, tasks = gradients.residuals[-STREAK_ROWS:], rows.tasks[-STREAK_ROWS:]
    correlation, p = streaks(errors, _rows_before(tasks), LEAST_CORRELATION, random)
    if p / STREAKS_SHARE <= ERROR_RATE:
        verdict.correlation = correlation
    verdict.p = min(verdict.p, p / STREAKS_SHARE)
    if verdict.drifts:
        in_order = rows.learn(range(len(rows)), "Following the drift")
        both = shuffled.is_warm & in_order.is_warm
        verdict.gain = 1 - in_order.losses[both].sum() / max(shuffled.losses[both].sum(), 1e-300)
    verdict.moving = _moving_columns(gradients.terms, gradients.values, random)
    return verdict


class Gradients:
    """Each score is a residual times a term. `groups` has the columns that each score is about."""

    def __init__(self, rows: BlindRows, errors: Pass) -> None:
        self.labels = [None] if rows.table.kind == REG else rows.classes
        self.raw, self.residuals = errors.residuals, errors.residuals
        self.information = errors.information
        self.terms, self.values = terms(rows, MOST_SCORES // len(self.labels))
        self.scores = list(itertools.product(range(len(self.labels)), range(len(self.terms))))
        if rows.table.kind == REG:
            self.residuals = _tamed(errors.residuals, rows.tasks)
            self.terms.append(Term("noise"))
            self.scores.append((0, len(self.terms) - 1))
        self.groups = [self.terms[j].columns or self.terms[j].shape for _, j in self.scores]

    def _factors(self, k: int, j: int) -> tuple[Any, Any, Any]:
        """The residual, its expected square, and the term."""
        if self.terms[j].shape != "noise":
            return self.residuals[:, k], self.information[:, k], self.values[:, j]
        size = np.abs(self.residuals[:, 0])
        return size - size.mean(), np.full(len(size), size.var()), self.values[:, 0]

    def _score(self, k: int, j: int) -> Any:
        """The score and its variance in each row.

        That is the mean of what the model expects and what came. The first alone is too small where
        the noise is uneven, and the second where a rare class happens not to come.
        """
        residual, information, term = self._factors(k, j)
        return np.column_stack([residual * term, (information + residual**2) / 2 * term**2])

    def in_blocks(self) -> Any:
        return np.stack([block_sums(self._score(*score)).T for score in self.scores], axis=2)

    def changes(self, groups: Sequence[Hashable]) -> list[Change]:
        rank = {group: i for i, group in enumerate(groups)}
        pairs = zip(self.groups, self.scores, strict=True)
        chosen = sorted((rank[group], score) for group, score in pairs if group in rank)
        columns = [self._score(*score).T for _, score in chosen[:MOST_LOCATING_SCORES]]
        scores, variances = np.stack(columns, axis=2)
        n, starts = len(scores), breaks(scores, variances)
        if is_gradual(scores, variances, starts):
            return [Change(None, self._causes(slice(0, n // 3), slice(n - n // 3, n)))]
        spans = [slice(*ends) for ends in itertools.pairwise([0, *starts, n])]
        return [Change(b.start, self._causes(a, b)) for a, b in itertools.pairwise(spans)]

    def _causes(self, before: slice, after: slice) -> list[Cause]:
        """The terms whose weights differ most between two spans, one for each group."""
        steps = []
        for group, (k, j) in zip(self.groups, self.scores, strict=True):
            factors = self._factors(k, j)
            (old, old_variance), (new, new_variance) = (
                _weight([factor[span] for factor in factors], bool(self.terms[j].columns))
                for span in (before, after)
            )
            size = new - old
            clarity = abs(size) / np.sqrt(old_variance + new_variance)
            clarity *= PLAINNESS.get(self.terms[j].shape, 1.0)
            if self.terms[j].shape == "level" and self.labels == [None]:
                size = self.raw[after].mean() - self.raw[before].mean()
            steps.append((clarity, group, Cause(self.terms[j], self.labels[k], float(size))))
        steps.sort(key=lambda step: -step[0])
        causes: dict[Hashable, Cause] = {}
        for clarity, group, cause in steps:
            # A pair moves with either of its columns, and the noise with any change at all.
            parts = [(name,) for name in cause.term.columns]
            is_echo = any(part in causes for part in parts) or (causes and group == "noise")
            if not causes or (clarity >= max(CLEAR, 0.4 * steps[0][0]) and not is_echo):
                causes.setdefault(group, cause)
        return list(causes.values())[:MOST_CAUSES]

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
    curvature = information @ term**2
    if curvature < 1e-6:
        return 0.0, np.inf
    step = residual @ term / curvature
    return step, (curvature + residual**2 @ term**2) / 2 / curvature**2


def _tamed(residuals: Any, tasks: Sequence[Hashable]) -> Any:
    """At unit scale in every task, and with freak values pulled in, as by Huber's loss."""
    numbers: dict[Hashable, int] = {}
    task = np.array([numbers.setdefault(name, len(numbers)) for name in tasks])
    size = np.abs(residuals[:, 0])
    usual = ndimage.median(size, task, range(len(numbers))) + np.median(size) / np.bincount(task)
    usual[usual == 0] = size.mean()
    scaled = residuals / np.maximum(usual[task, None], 1e-300)
    limit = 2.5 * np.quantile(np.abs(scaled), 0.9) or np.inf
    tame = np.clip(scaled, -limit, limit)
    return (tame - tame.mean()) / (tame.std() + TINY)


def _rows_before(tasks: Sequence[Hashable]) -> list[Any]:
    """Each row's predecessor in the stream and, in a panel, in its own task."""
    latest: dict[Hashable, int] = {}
    in_task = np.empty(len(tasks), int)
    for i, task in enumerate(tasks):
        in_task[i], latest[task] = latest.get(task, -1), i
    return [in_task, np.arange(len(tasks)) - 1][: 1 + (len(latest) > 1)]


def _moving_columns(names: Sequence[Term], values: Any, random: Any) -> list[str]:
    own = [j for j, term in enumerate(names) if term.shape in ("slope", "bend", "category")]
    if not own:
        return []
    sums = block_sums(values)[:, own]
    variances = np.broadcast_to(sums.var(axis=0), sums.shape)
    evidence = constancy(sums, variances, [names[j].columns[0] for j in own], random)
    return [str(column) for column, p in evidence.groups.items() if p <= ERROR_RATE]
