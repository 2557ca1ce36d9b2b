"""A scorecard's running losses, as plain data."""

from __future__ import annotations

from typing import Any

from driftcl._native.serving import RunningMean, Scorecard


def loss_summary(scorecard: Scorecard) -> dict[str, Any] | None:
    """None until a label has been scored."""
    if not scorecard.loss.count:
        return None
    is_regression = not scorecard.class_counts
    return {
        "metric": "MAE" if is_regression else "log loss",
        "naive_forecast": "last label" if is_regression else "class shares",
        "labels": int(scorecard.loss.count),
        "model": _means(scorecard.loss),
        "naive": _means(scorecard.naive_loss),
        "coverage": _means(scorecard.coverage),
    }


def loss_history(scorecard: Scorecard) -> list[dict[str, float]]:
    """The mean losses in each stretch of the stream, with the rows learnt by its end."""
    found, before = [], [0.0, 0.0, 0.0, 0.0]
    for point in scorecard.points:
        n = point[1] - before[1]
        losses = {"model": (point[2] - before[2]) / n, "naive": (point[3] - before[3]) / n}
        found.append({"row": int(point[0]), **losses})
        before = point
    return found


def _means(mean: RunningMean) -> dict[str, float] | None:
    if not mean.count:
        return None
    return {"overall": mean.total / mean.count, "recent": mean.recent_total / mean.recent_count}
