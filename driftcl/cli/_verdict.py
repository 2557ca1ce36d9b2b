"""Does the target's relation to the columns change along the stream? If so, when, and how?

The boosted learner goes through the rows shuffled, so its errors know nothing of their order. Put
back in order, they show a pattern in time only if the data has one. The pattern is looked for in
the gradient of the loss (squared error, or log-loss) along each term.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl.cli._blind import BlindRows
from driftcl.cli._gradients import Cause, Change, Gradients
from driftcl.cli._table import Sample, Table
from driftcl.cli._terms import Term
from driftcl.evaluation._permutation import block_sums, constancy, streaks

ERROR_RATE = 0.01
STREAKS_SHARE = 0.2  # of the error rate
LEAST_CORRELATION = 0.1  # weaker streaks explain under 1% of the error
STREAK_ROWS = 10_000
LEAST_ROWS, ENOUGH_ROWS, ENOUGH_EVENTS = 30, 200, 20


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
    verdict = Verdict(rows, len(rows) >= ENOUGH_ROWS and rows.n_unusual >= ENOUGH_EVENTS)
    if len(rows) < LEAST_ROWS or not rows.n_unusual:
        return verdict
    order = random.permutation(len(rows)).tolist()
    shuffled = rows.forecasts(order, "Testing for drift")
    gradients = Gradients(rows, rows.with_better_start(shuffled, order))
    evidence = constancy(gradients.in_blocks(), gradients.groups, random)
    verdict.p = min(1.0, evidence.p / (1 - STREAKS_SHARE))
    if verdict.drifts:
        clear = [group for group, p in evidence.groups.items() if p <= ERROR_RATE]
        verdict.changes = gradients.changes(clear or list(evidence.groups)[:10])
        causes = [cause for change in verdict.changes for cause in change.causes]
        verdict.traces = {cause: gradients.trace(cause) for cause in causes}
    p = _streaks(rows, gradients.residuals, random)[1]
    verdict.p = min(verdict.p, p)
    if p <= ERROR_RATE:  # a lasting change makes streaks too, but those are no news
        correlation, p = _streaks(rows, _within_spans(gradients.residuals, verdict.changes), random)
        verdict.correlation = correlation if p <= ERROR_RATE or not verdict.changes else None
    if verdict.drifts:
        verdict.gain = _gain(rows, shuffled, order)
    verdict.moving = _moving_columns(gradients.terms, gradients.values, random)
    return verdict


def _streaks(rows: BlindRows, residuals: Any, random: Any) -> tuple[float, float]:
    tasks = rows.task_numbers[-STREAK_ROWS:]
    correlation, p = streaks(residuals[-STREAK_ROWS:], tasks, LEAST_CORRELATION, random)
    return correlation, p / STREAKS_SHARE


def _within_spans(residuals: Any, changes: Sequence[Change]) -> Any:
    is_gradual = any(change.row is None for change in changes)
    rows = [change.row for change in changes if change.row is not None]
    spans = np.array_split(residuals, 10 if is_gradual else rows)
    return np.vstack([span - span.mean(axis=0) for span in spans])


def _gain(rows: BlindRows, shuffled: Any, order: list[int]) -> float:
    """On the rows that are past the warm-up in both orders."""
    in_order = rows.forecasts(range(len(rows)), "Following the drift")
    warm_up, is_scored = min(500, len(rows) // 10), np.ones(len(rows), bool)
    is_scored[:warm_up] = is_scored[order[:warm_up]] = False
    following, blind = (rows.losses(each)[is_scored].sum() for each in (in_order, shuffled))
    return float(1 - following / blind) if blind else 0.0


def _moving_columns(names: Sequence[Term], values: Any, random: Any) -> list[str]:
    own = [j for j, term in enumerate(names) if term.shape in ("slope", "bend", "category")]
    if not own:
        return []
    sums = block_sums(values)[:, own]
    variances = np.broadcast_to(sums.var(axis=0), sums.shape)
    evidence = constancy([sums, variances, variances], [names[j].columns[0] for j in own], random)
    return [str(column) for column, p in evidence.groups.items() if p <= ERROR_RATE]
