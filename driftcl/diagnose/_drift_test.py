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

from driftcl.diagnose._gradients import Cause, Change, TermGradients
from driftcl.diagnose._permutation import autocorrelation, block_sums, constancy
from driftcl.diagnose._residuals import OrderFreeRows
from driftcl.diagnose._table import InputTable, RowSample
from driftcl.diagnose._terms import Term

ERROR_RATE = 0.01
AUTOCORRELATION_SHARE = 0.2  # of the error rate
MIN_CORRELATION = 0.1  # a weaker one explains under 1% of the error
AUTOCORRELATION_ROWS = 10_000
MIN_ROWS, ENOUGH_ROWS, ENOUGH_EVENTS = 30, 200, 20


@dataclasses.dataclass
class DriftTest:
    rows: OrderFreeRows
    has_enough_rows: bool
    p: float = 1.0
    changes: list[Change] = dataclasses.field(default_factory=list)
    correlation: float | None = None  # of one error with the next, if that is beyond chance
    gain: float | None = None  # the share of the loss that the true order saves
    moving: list[str] = dataclasses.field(default_factory=list)  # columns, whatever the target does
    traces: dict[Cause, Any] = dataclasses.field(default_factory=dict)  # (gradient, hessian)

    @property
    def drifts(self) -> bool:
        return self.p <= ERROR_RATE


def run_drift_test(table: InputTable, sample: RowSample) -> DriftTest:
    rows, random = OrderFreeRows(table, sample.rows), np.random.default_rng(0)
    test = DriftTest(rows, len(rows) >= ENOUGH_ROWS and rows.n_unusual >= ENOUGH_EVENTS)
    if len(rows) < MIN_ROWS or not rows.n_unusual:
        return test
    order = random.permutation(len(rows)).tolist()
    shuffled = rows.predictions(order, "Testing for drift")
    gradients = TermGradients(rows, rows.without_warm_up(shuffled, order))
    p_values = constancy(gradients.in_blocks(), gradients.groups, random)
    test.p = min(1.0, p_values.p / (1 - AUTOCORRELATION_SHARE))
    if test.drifts:
        clear = [group for group, p in p_values.groups.items() if p <= ERROR_RATE]
        test.changes = gradients.changes(clear or list(p_values.groups)[:10])
        causes = [cause for change in test.changes for cause in change.causes]
        test.traces = {cause: gradients.trace(cause) for cause in causes}
    p = _autocorrelation(rows, gradients.residuals, random)[1]
    test.p = min(test.p, p)
    if p <= ERROR_RATE:  # a lasting change correlates the errors too, which is not new
        correlation, p = _autocorrelation(
            rows, _within_spans(gradients.residuals, test.changes), random
        )
        test.correlation = correlation if p <= ERROR_RATE or not test.changes else None
    if test.drifts:
        test.gain = _gain(rows, shuffled, order)
    test.moving = _moving_columns(gradients.terms, gradients.values, random)
    return test


def _autocorrelation(rows: OrderFreeRows, residuals: Any, random: Any) -> tuple[float, float]:
    tasks = rows.task_numbers[-AUTOCORRELATION_ROWS:]
    correlation, p = autocorrelation(
        residuals[-AUTOCORRELATION_ROWS:], tasks, MIN_CORRELATION, random
    )
    return correlation, p / AUTOCORRELATION_SHARE


def _within_spans(residuals: Any, changes: Sequence[Change]) -> Any:
    is_gradual = any(change.row is None for change in changes)
    rows = [change.row for change in changes if change.row is not None]
    spans = np.array_split(residuals, 10 if is_gradual else rows)
    return np.vstack([span - span.mean(axis=0) for span in spans])


def _gain(rows: OrderFreeRows, shuffled: Any, order: list[int]) -> float:
    """On the rows that are past the warm-up in both orders."""
    in_order = rows.predictions(range(len(rows)), "Following the drift")
    warm_up, is_scored = min(500, len(rows) // 10), np.ones(len(rows), bool)
    is_scored[:warm_up] = is_scored[order[:warm_up]] = False
    following, baseline = (rows.losses(each)[is_scored].sum() for each in (in_order, shuffled))
    return float(1 - following / baseline) if baseline else 0.0


def _moving_columns(names: Sequence[Term], values: Any, random: Any) -> list[str]:
    own = [j for j, term in enumerate(names) if term.shape in ("slope", "bend", "category")]
    if not own:
        return []
    sums = block_sums(values)[:, own]
    variances = np.broadcast_to(sums.var(axis=0), sums.shape)
    p_values = constancy([sums, variances, variances], [names[j].columns[0] for j in own], random)
    return [str(column) for column, p in p_values.groups.items() if p <= ERROR_RATE]
