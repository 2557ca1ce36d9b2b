"""Put a comparison into words."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable
from typing import Any

from driftcl.cli._contenders import OURS
from driftcl.evaluation import Comparison, Report
from driftcl.evaluation._report import format_score

GLOSSARY = (
    "Test-then-train scores each row just before it is learnt. GE scores the final model on "
    "held-out rows of all tasks, without telling it the task. FE is how much worse a task scores "
    "at the end than just after it was learnt."
)
# Following the stream must remove this share of the error to count as a sign of drift.
DRIFT_THRESHOLD = 0.03


@dataclasses.dataclass
class Findings:
    """`facts` describe the input, `verdicts` answer the user's question."""

    title: str
    facts: list[str]
    comparison: Comparison
    verdicts: list[str]
    model: Any
    label: Any
    drifting: list[tuple[Hashable, float]]


def verdicts(comparison: Comparison, fixed: Report) -> list[str]:
    """`fixed` is the test-then-train report of the adaptive learner's shared centre alone."""
    sentences, ours = [], comparison[OURS]
    if ours.prequential is not None and fixed.prequential is not None:
        following, pooled = _error(ours, ours.prequential), _error(fixed, fixed.prequential)
        gain = 1 - following / pooled if pooled > 0 else 0.0
        scores = f"{format_score(ours.prequential)} against {format_score(fixed.prequential)}"
        # Over few rows, a gain may be luck, or just a quicker start.
        if gain > DRIFT_THRESHOLD + 1 / math.sqrt(ours.rows):
            sentences.append(
                f"The data drifts: following it cuts the error by {gain:.0%}, compared with one "
                f"linear fit to all rows so far ({ours.metric} {scores})."
            )
        else:
            sentences.append(
                "There is little sign of drift: one linear fit to all rows so far does about as "
                f"well as following the stream ({ours.metric} {scores} for that fit)."
            )
    now, overall = _best(comparison, "prequential"), _best(comparison, "ge")
    if now and now == overall:
        sentences.append(f"{now} is best, both on the next row and across all tasks.")
    elif now:
        across = f", and {overall} across all tasks" if overall else ""
        sentences.append(f"{now} is best on the next row{across}.")
    return sentences


def _error(report: Report, score: float) -> float:
    return 1 - score if report.bigger_is_better else score


def _best(comparison: Comparison, score: str) -> str | None:
    errors = {
        name: _error(report, value)
        for name, report in comparison.items()
        if (value := getattr(report, score)) is not None and not report.diverged
    }
    return min(errors, key=errors.__getitem__, default=None)


def drifting_features(model: Any, label: Any) -> list[tuple[Hashable, float]]:
    """Each feature's drift effect, as a root mean square over up to 100 tasks, largest first."""
    tasks = model.tasks[:: len(model.tasks) // 100 + 1] or [None]
    squares: dict[Hashable, float] = {}
    for task in tasks:
        drift = model.drift(task) if label is None else model.drift(task, label)
        for name, effect in drift.features.items():
            squares[name] = squares.get(name, 0.0) + effect * effect / len(tasks)
    ranked = sorted(squares.items(), key=lambda item: -item[1])[:10]
    return [(name, math.sqrt(square)) for name, square in ranked if square > 0]
