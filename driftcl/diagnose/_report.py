"""The report of `driftcl evaluate`: one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from river.datasets.base import REG

from driftcl import plot
from driftcl.core._text import printable
from driftcl.diagnose._advice import Advice, Leaderboard
from driftcl.diagnose._comparison import ModelComparison
from driftcl.diagnose._forecast_charts import error_chart, forecast_section
from driftcl.diagnose._gradients import Cause
from driftcl.diagnose._html import NARROW, WIDE, chart, document
from driftcl.diagnose._models import ADAPTIVE, LEARNERS
from driftcl.diagnose._scores import HELD_OUT, held_out_scores, protocol, score_table
from driftcl.diagnose._summary import DriftSummary
from driftcl.diagnose._table import InputTable
from driftcl.evaluation import Comparison
from driftcl.evaluation._report import format_score

OFF_THE_CHART = 20  # a model with this many times the best error would flatten the others' lines
MAX_TRACES, TRACE_POINTS = 4, 40


def render(
    facts: list[str], summary: DriftSummary, results: ModelComparison, advice: Advice
) -> str:
    table, (verdict, *details) = summary.table, advice.answer
    changes = "".join(f"<li>{_text(change)}" for change in summary.changes())
    legend, header, scores, directions = score_table(results)
    parts = [
        f'<div class="verdict"><p><strong>{_text(verdict)}</strong></p>',
        f"<p>{_text(' '.join(details))}</p></div>",
        _note(protocol(table, results)),
        *forecast_section(table, results, advice),
        "<h2>All the models</h2>",
        _scores(header, scores, directions),
        _note(legend),
        error_chart(table, results, advice),
        "<h2>What to run</h2>",
        *(f"<p>{_text(paragraph)}</p>" for paragraph in advice.paragraphs),
        *(f"<pre>{_text(code)}</pre>" for code in (advice.command, advice.python) if code),
        "<h2>Does the data change over time?</h2>",
        _note("Drift means that the way in which the target follows the columns changes."),
        f"<p>{_text(summary.headline())}</p>",
        f"<ul>{changes}</ul>" if changes else "",
        *map(_note, summary.remarks()),
        *_traces(summary),
        "<h2>The input</h2>",
        _note(" ".join(facts)),
        "<details><summary>For specialists: generalization and forgetting</summary>",
        _note(f"{_what_a_task_is(table)} {HELD_OUT} Both are in {results.ranking}."),
        _scores(["Model", "GE", "FE"], held_out_scores(results), []),
        *_curves(results),
        *_coefficients(summary, results),
        "</details>",
    ]
    name = table.source.path.name
    return document(f"Should driftcl predict {table.options.target} in {name}?", parts)


def _what_a_task_is(table: InputTable) -> str:
    name = table.options.task
    return f"A task is {f'one {name!r}' if name else 'one period of the file'}."


def _text(value: Any) -> str:
    return html.escape("\n".join(map(printable, str(value).split("\n"))))


def _note(text: str) -> str:
    return f'<p class="note">{_text(text)}</p>'


def _scores(header: list[str], scores: dict[str, list[Any]], directions: list[bool]) -> str:
    """The best score is marked in each column that has a direction."""
    best = [
        (max if is_bigger_better else min)((s for s in column if s is not None), default=None)
        for is_bigger_better, *column in zip(directions, *scores.values(), strict=False)
    ] or [None] * (len(header) - 1)
    rows = ["<tr>" + "".join(f"<th>{_text(name)}" for name in header)]
    for name, row in scores.items():
        rows.append(f"<tr><td>{_text(name)}")
        for score, top in zip(row, best, strict=True):
            mark = ' class="best"' if score is not None and score == top else ""
            rows.append(f"<td{mark}>{format_score(score)}")
    return f'<div class="wide"><table>{"".join(rows)}</table></div>'


def _chart(description: str, draw: Callable[[Any], Any], width: float = NARROW) -> str:
    return chart(printable(description), draw, (width, 3.7))


def _grid(*charts: str) -> str:
    return f'<div class="charts">{"".join(charts)}</div>'


def _traces(summary: DriftSummary) -> list[str]:
    causes = {(cause.term, cause.label): cause for cause in summary.test.traces}
    if not causes:
        return []
    unit = "the target's unit" if summary.table.kind == REG else "log-odds, roughly"
    note = (
        f"How far each part lies from that of one model for all rows, in {unit}. A number's effect "
        "is for one standard deviation. The band is two standard errors, and the dashed lines are "
        "the changes that it has a part in. Correlated columns share their drift."
    )
    width = WIDE if len(causes) == 1 else NARROW
    charts = (_trace(summary, cause, width) for cause in list(causes.values())[:MAX_TRACES])
    return ["<h3>What changes</h3>", _note(note), _grid(*charts)]


def _trace(summary: DriftSummary, cause: Cause, width: float) -> str:
    gradient, hessian = summary.test.traces[cause]
    n, subject = len(gradient), summary.subject(cause)
    # A rare class needs longer spans.
    count = n // 100 if summary.table.kind == REG else min(n // 100, int(hessian.sum() / 5))
    starts = np.linspace(0, n, min(TRACE_POINTS, max(5, count)), endpoint=False).astype(int)
    weights = np.add.reduceat(hessian, starts)
    weights[weights <= 0] = np.nan
    steps = np.add.reduceat(gradient, starts) / weights
    scatter = gradient - np.repeat(steps, np.diff([*starts, n])) * hessian
    variance = np.add.reduceat(scatter**2, starts)
    if summary.table.kind != REG:  # where a rare class never came, there is no scatter to go by
        variance = np.maximum(variance, weights)
    margins, edges = 2 * np.sqrt(variance) / weights, [*map(summary.row, [*starts, n - 1])]

    def draw(ax: Any) -> None:
        across = "Row" if summary.date(0) is None else "Row and date"
        target = plot._plain(summary.table.options.target)
        plot._axes(
            ax, "", across, f"Change in {target if summary.table.kind == REG else 'log-odds'}"
        )
        title = printable(subject[0].upper() + subject[1:])[:64]
        ax.set_title(title, loc="left", fontweight="bold", fontsize=10, parse_math=False)
        ax.use_sticky_edges = False
        ax.axhline(0, color="0.6", linewidth=0.8)
        ax.stairs(steps + margins, edges, baseline=steps - margins, fill=True, color="#d3e6f3")
        ax.stairs(steps, edges, baseline=None, color="#0072B2", linewidth=1.6)
        for change in summary.test.changes:
            place = change.row or change.or_row
            if place and cause.term in (other.term for other in change.causes):
                ax.axvline(summary.row(place), color="#D55E00", linestyle="--", linewidth=1.2)
        ticks = np.linspace(0, n - 1, 4).astype(int)
        names = [f"{summary.row(i):,}\n{(summary.date(i) or '')[:10]}".strip() for i in ticks]
        ax.set_xticks([summary.row(i) for i in ticks], names)

    return _chart(f"Along the stream: {subject}", draw, width)


def _curves(results: ModelComparison) -> list[str]:
    """Of driftcl's two learners, and of the best of River's."""
    comparison = results.held_out.by_metric[results.ranking]
    errors, ours = Leaderboard(results, results.ranking).errors, comparison[ADAPTIVE]
    if ours.matrix is None or len(ours.tasks) < 2:
        return []
    limit = math.inf if ours.bigger_is_better else OFF_THE_CHART * min(errors.values(), default=0)
    river = [name for name, it in errors.items() if it <= limit and name.startswith("River")][:1]
    drawn = {name: comparison[name] for name in [*LEARNERS, *river]}
    pair = [next((name for name in errors if name in LEARNERS), ADAPTIVE), *river]
    return [
        _grid(
            _chart("GE over tasks", lambda ax: plot.generalization(drawn, ax)),
            _chart("FE over tasks", lambda ax: plot.forgetting(drawn, ax)),
        ),
        "<h2>Task matrix</h2>",
        _note(
            "Each row scores every task so far, and darker is worse. A column that darkens "
            "downwards is a task being forgotten. Both pictures have the same scale."
        ),
        _grid(*(_matrix(comparison, name, pair) for name in pair)),
    ]


def _matrix(comparison: Comparison, name: str, beside: list[str]) -> str:
    cells = sorted(
        s
        for other in beside
        for row in comparison[other].matrix or ()
        for s in row
        if s is not None
    )

    def draw(ax: Any) -> None:
        plot.matrix(comparison[name], ax).set_title(
            name, loc="left", fontweight="bold", fontsize=11
        )
        if cells:
            ax.images[0].set_clim(cells[len(cells) // 50], cells[-1 - len(cells) // 50])

    return _chart(f"Task matrix of {name}", draw)


def _effects(model: Any, label: Any) -> list[tuple[Hashable, float]]:
    """Each feature's drift effect, as a root mean square over up to 100 tasks, largest first."""
    tasks = model.tasks[:: len(model.tasks) // 100 + 1]
    squares: dict[Hashable, float] = {}
    for task in tasks:
        drift = model.drift(task) if label is None else model.drift(task, label)
        for name, effect in drift.features.items():
            squares[name] = squares.get(name, 0.0) + effect * effect / len(tasks)
    ranked = sorted(squares.items(), key=lambda item: -item[1])[:10]
    return [(name, math.sqrt(square)) for name, square in ranked if square > 0]


def _coefficients(summary: DriftSummary, results: ModelComparison) -> list[str]:
    model, table, label = results.models[ADAPTIVE], summary.table, None
    unit = "the unit of the target" if table.kind == REG else "log-odds"
    if table.kind != REG and len(model.classes) > 2:
        label = next(y for y, _ in table.labels.most_common() if y in model.classes)
        unit = f"the score of the class {label!r}"
    if table.is_panel or len(model.tasks) < 2 or not (effects := _effects(model, label)):
        return []
    largest = effects[0][1]
    rows = "".join(
        f"<tr><td>{_text(name)}<td>{format_score(effect)}"
        f'<td class="bar"><div style="width:{100 * effect / largest:.0f}%"></div>'
        for name, effect in effects
    )

    def by_task(name: Any) -> str:
        return _chart(
            f"The coefficient of {name} by task",
            lambda ax: plot.coefficients(model, [name], ax, label),
        )

    return [
        "<h2>How the tasks differ</h2>",
        _note(
            "How far a task's coefficient in the adaptive learner typically lies from the shared "
            f"one, times the feature's standard deviation, in {unit}."
        ),
        f"<table><tr><th>Feature<th>Drift<th>{rows}</table>",
        _grid(*(by_task(name) for name, _ in effects[:2])),
    ]
