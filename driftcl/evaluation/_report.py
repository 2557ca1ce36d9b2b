"""What an evaluation found."""

from __future__ import annotations

import dataclasses
import math
import statistics
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from driftcl.core._html import html_table
from driftcl.core._text import printable, text_table

ScoreRow = tuple[float | None, ...]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _frame(columns: dict[str, Any], index: Iterable[Hashable], name: str) -> Any:
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame needs pandas: pip install pandas") from error
    return pd.DataFrame(columns, pd.Index(list(index), name=name, tupleize_cols=False))


def _floats(scores: Iterable[float | None]) -> list[float]:
    return [math.nan if score is None else score for score in scores]


def _changes(before: ScoreRow, after: ScoreRow) -> list[float]:
    """The change in each task of `before` that has both scores."""
    return [b - a for a, b in zip(before, after, strict=False) if a is not None and b is not None]


@dataclasses.dataclass(frozen=True, repr=False)
class Scores:
    """Held-out scores. Below, a[i, j] is the score on task j after learning task i, of T tasks.

    With late labels, task i is learnt once every label of the tasks up to i has come.
    Where tasks return, a[j, j] is the score when the last visit of task j ended, and task T is the
    one on which the stream ends. A score that is undefined is `None`.

    Attributes
    ----------
    bigger_is_better
        The direction of the metric.
    final
        a[T, j] for each task j.
    diagonal
        a[j, j] for each task j.
    matrix
        The rows of a, each as long as the tasks learnt by then. `None` unless it was asked for,
        and where tasks return.
    last
        The place of task T in `final` and `diagonal`: −1, unless tasks return.
    """

    bigger_is_better: bool
    final: ScoreRow
    diagonal: ScoreRow
    matrix: tuple[ScoreRow, ...] | None
    last: int = dataclasses.field(default=-1, kw_only=True)

    @property
    def ge(self) -> float | None:
        """Generalization: the mean over j of a[T, j]."""
        return _mean(self.final)

    @property
    def fe(self) -> float | None:
        """Forgetting: the mean over j < T of how much worse a[T, j] is than a[j, j]."""
        return self._fe(self.final)

    @property
    def backward_transfer(self) -> float | None:
        """The mean over j < T of a[T, j] − a[j, j]."""
        return _mean(self._changes_since_learnt(self.final))

    @property
    def forgetting(self) -> float | None:
        """The mean over j < T of how much worse a[T, j] is than the best a[l, j], j ≤ l < T.

        It needs the matrix.
        """
        if self.matrix is None:
            return None
        best, losses = (max if self.bigger_is_better else min), []
        for j, first in enumerate(self.diagonal[:-1]):
            earlier = [first, *(row[j] for row in self.matrix[:-1] if j < len(row))]
            known = [score for score in earlier if score is not None]
            if known and (last := self.final[j]) is not None:
                losses.append(self._as_loss(last - best(known)))
        return _mean(losses)

    @property
    def plasticity(self) -> float | None:
        """The mean over j of a[j, j]."""
        return _mean(self.diagonal)

    @property
    def stability(self) -> float | None:
        """Backward transfer times (T − 1) / T, so that GE = plasticity + stability."""
        return None if self.fe is None else _mean(_changes(self.diagonal, self.final))

    @property
    def history(self) -> list[tuple[int, float | None, float | None]]:
        """(tasks learnt, GE, FE) at each row of the matrix."""
        return [(len(row), _mean(row), self._fe(row)) for row in self.matrix or ()]

    def _fe(self, row: ScoreRow) -> float | None:
        return _mean(map(self._as_loss, self._changes_since_learnt(row)))

    def _changes_since_learnt(self, row: ScoreRow) -> list[float]:
        """For each task of the row but the one that was learnt last."""
        last = self.last % len(row)
        return _changes(self.diagonal, (*row[:last], None, *row[last + 1 :]))

    def _as_loss(self, change: float) -> float:
        return 0.0 - change if self.bigger_is_better else change

    def __repr__(self) -> str:
        return f"Scores(ge={self.ge}, fe={self.fe})"


@dataclasses.dataclass(frozen=True, repr=False)
class Report(Scores):
    """The `Scores` of one model that is not told the task, and how it did on the way.

    Attributes
    ----------
    metric
        The metric's name.
    prequential
        The test-then-train score, over the rows that were learnt.
    curve
        (rows so far, test-then-train score since the point before). A row with a late label
        counts where it was predicted.
    task_aware
        The `Scores` when the model is told each held-out row's task, if they were asked for.
    tasks
        The task ids, by first arrival.
    boundaries
        The rows that had been read when each later task first arrived.
    rows
        The rows read from the stream, including any that were held out.
    held_out
        The rows that the evaluator kept from the model.
    used_task_ids
        Whether the model was given task ids.
    unanswered
        The predictions that were `None` or `{}`. No score includes them.
    diverged
        The predictions that were not finite, or were beyond 1e150. No score includes them.
    notes
        Sentences on whatever is missing from the scores, and why.
    """

    metric: str
    prequential: float | None
    curve: tuple[tuple[int, float], ...]
    task_aware: Scores | None
    tasks: tuple[Hashable, ...]
    boundaries: tuple[int, ...]
    rows: int
    held_out: int
    used_task_ids: bool
    unanswered: int
    diverged: int
    notes: tuple[str, ...]
    _others: tuple[Report, ...] = dataclasses.field(default=(), kw_only=True)

    @property
    def by_metric(self) -> dict[str, Report]:
        """The report under each part of a compound metric, by name. This one is the first."""
        first = dataclasses.replace(self, _others=())
        return {report.metric: report for report in (first, *self._others)}

    def to_frame(self) -> Any:
        """A pandas frame with a row for each task, and NaN where a score is undefined.

        Its columns are `final` and `diagonal`, and the final `task_aware` if it was asked for.
        """
        scores = {"final": self.final, "diagonal": self.diagonal}
        if self.task_aware is not None:
            scores["task_aware"] = self.task_aware.final
        columns = {k: _floats(row) for k, row in scores.items()}
        return _frame(columns, self.tasks, "task")

    def _repr_html_(self) -> str:
        if self._others:
            return "".join(report._repr_html_() for report in self.by_metric.values())
        scores = {"Test-then-train": self.prequential, "GE": self.ge, "FE": self.fe}
        if self.task_aware is not None:
            scores["GE, task known"] = self.task_aware.ge
        rows = [(name, format_score(score)) for name, score in scores.items()]
        rows += [("Rows", f"{self.rows:,}"), ("Tasks", f"{len(self.tasks):,}")]
        return html_table(_title(self), [], rows, self.notes)

    def __repr__(self) -> str:
        summaries = (
            f"{name}: GE {format_score(report.ge)}, FE {format_score(report.fe)}, "
            f"test-then-train {format_score(report.prequential)}"
            for name, report in self.by_metric.items()
        )
        return "\n".join([*summaries, *self.notes])


class Comparison(Mapping[str, Report]):
    """Each model's `Report`, by name. It prints as a table."""

    def __init__(self, reports: Mapping[str, Report]) -> None:
        self._reports = dict(reports)

    def __getitem__(self, name: str) -> Report:
        return self._reports[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._reports)

    def __len__(self) -> int:
        return len(self._reports)

    @property
    def by_metric(self) -> dict[str, Comparison]:
        """The comparison under each part of a compound metric, by name."""
        reports = {name: report.by_metric for name, report in self.items()}
        return {
            metric: Comparison({name: parts[metric] for name, parts in reports.items()})
            for metric in next(iter(reports.values()))
        }

    @property
    def notes(self) -> list[str]:
        """The reports' notes: once if all share one, and else under the model's name."""
        notes = (
            note if all(note in other.notes for other in self.values()) else f"{name}: {note}"
            for name, report in self.items()
            for note in report.notes
        )
        return list(dict.fromkeys(notes))

    def to_frame(self) -> Any:
        """A pandas frame with a row for each model, and NaN where a score is undefined.

        Its columns are `prequential`, `ge`, `fe`, `task_aware_ge` if that was asked for,
        `used_task_ids` and `metric`. A compound metric gives each model a row for each part.
        """
        named = [item for part in self.by_metric.values() for item in part.items()]
        reports, columns = [report for _, report in named], dict[str, Any]()
        for score in ("prequential", "ge", "fe"):
            columns[score] = _floats(getattr(report, score) for report in reports)
        if any(report.task_aware for report in reports):
            columns["task_aware_ge"] = _floats(getattr(r.task_aware, "ge", None) for r in reports)
        for field in ("used_task_ids", "metric"):
            columns[field] = [getattr(report, field) for report in reports]
        return _frame(columns, (name for name, _ in named), "model")

    def _table(self) -> tuple[str, list[str], list[list[str]]]:
        """The title, the header and the rows."""
        first = next(iter(self.values()))
        header = ["Model", "Test-then-train", "GE", "FE"]
        header += ["GE, task known"] * (first.task_aware is not None)
        rows = []
        for name, report in self.items():
            scores = [report.prequential, report.ge, report.fe]
            scores += [report.task_aware.ge] if report.task_aware else []
            rows.append([name, *map(format_score, scores), "yes" if report.used_task_ids else "no"])
        return _title(first), [*header, "Task ids"], rows

    def _repr_html_(self) -> str:
        *tables, last = (part._table() for part in self.by_metric.values())
        return "".join([*(html_table(*table) for table in tables), html_table(*last, self.notes)])

    def __repr__(self) -> str:
        tables = (part._table() for part in self.by_metric.values())
        text = "\n\n".join(f"{title}\n{text_table(header, rows)}" for title, header, rows in tables)
        return "\n".join([text, *map(printable, self.notes)])


def _title(report: Report) -> str:
    direction = "higher is better; for FE, lower" if report.bigger_is_better else "lower is better"
    return f"{report.metric} ({direction})"


def format_score(score: float | None) -> str:
    if score is None:
        return "n/a"
    if 1e3 <= abs(score) < 1e9:
        return f"{score:,.0f}"
    return f"{score:#.4g}" if abs(score) >= 0.1 or 0 < abs(score) < 1e-4 else f"{score:.4f}"
