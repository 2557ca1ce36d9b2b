"""How much lower one model's error is than another's, and whether that is more than noise."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from driftcl.diagnose._comparison import ModelComparison
from driftcl.diagnose._metrics import MIN_PROBABILITY

MIN_PARTS = 4


class Gain(NamedTuple):
    """Shares of the rival's error, with a 95% interval if there were enough rows for one."""

    model: str
    rival: str
    metric: str
    share: float
    low: float | None
    high: float | None

    @property
    def is_clear(self) -> bool:
        return self.low is not None and self.high is not None and self.low * self.high > 0


def row_losses(results: ModelComparison, model: str) -> tuple[str, Any]:
    """The name of an error, and each row's term in it, which is zero where it is not scored."""
    targets = [y for _, y, _ in results.sample.rows[results.schedule.first :]]
    answers, is_scored = results.predictions[model], results.schedule.is_scored
    if "LogLoss" in results.scores:
        chances = [answer.get(y, 0.0) for y, answer in zip(targets, answers, strict=True)]
        return "LogLoss", -np.log(np.maximum(chances, MIN_PROBABILITY)) * is_scored
    errors = np.where(is_scored, np.array(answers, float) - targets, 0.0)
    return ("MAE", abs(errors)) if results.ranking == "MAE" else ("RMSE", errors**2)


def gain_over(results: ModelComparison, model: str, rival: str) -> Gain | None:
    (metric, ours), (_, theirs) = row_losses(results, model), row_losses(results, rival)
    if not (0 < ours.sum() < math.inf and 0 < theirs.sum() < math.inf):
        return None
    starts = results.schedule.parts() - results.schedule.first
    has_rows = np.logical_or.reduceat(results.schedule.is_scored, starts)
    ours, theirs = (np.add.reduceat(losses, starts)[has_rows] for losses in (ours, theirs))
    return Gain(model, rival, metric, *shares(ours, theirs, 0.5 if metric == "RMSE" else 1.0))


def shares(ours: Any, theirs: Any, power: float) -> tuple[float, float | None, float | None]:
    """From the losses in consecutive parts, which are taken to be independent.

    Errors come in runs, so single rows are not. The interval is Student's, for a ratio's logarithm.
    """
    ratio, n = power * math.log(ours.sum() / theirs.sum()), len(ours)
    if n < MIN_PARTS:
        return -math.expm1(ratio), None, None
    influences = power * (ours / ours.mean() - theirs / theirs.mean())
    margin = stdtrit(n - 1, 0.975) * influences.std(ddof=1) / math.sqrt(n)
    return -math.expm1(ratio), -math.expm1(ratio + margin), -math.expm1(ratio - margin)
