"""The report's pictures of the predictions: beside what happened, and their errors over time."""

from __future__ import annotations

import collections
import functools
import numbers
from typing import Any

import numpy as np
from matplotlib import dates
from river.datasets.base import REG

from driftcl import plot
from driftcl.core._text import printable
from driftcl.diagnose._advice import Advice, Leaderboard
from driftcl.diagnose._comparison import ModelComparison
from driftcl.diagnose._gain import row_losses
from driftcl.diagnose._html import NARROW, WIDE, chart, element
from driftcl.diagnose._models import SEASONAL
from driftcl.diagnose._table import InputTable

MAX_PANELS, PANEL_POINTS, SERIES_POINTS, SHARE_POINTS = 4, 42, 170, 40
STYLES: list[dict[str, Any]] = [
    {"color": "#0072B2", "linewidth": 1.8, "zorder": 3},
    {"color": "#D55E00", "linewidth": 1.1},
    {"color": "#009E73", "linewidth": 1.1},
]


def _models(advice: Advice) -> list[str]:
    return [advice.choice, *([advice.gain.rival] if advice.gain else [])]


def _when(results: ModelComparison) -> list[Any]:
    """For each scored row, its time as written or else its number."""
    schedule = results.schedule
    moments = [it.replace(tzinfo=None) for it in schedule.moments or ()]
    return (moments or (results.sample.places + 1).tolist())[schedule.first :]


def _lines(ax: Any, title: str, up: str, across: list[Any], lines: dict[str, Any]) -> None:
    has_dates = not isinstance(across[0], numbers.Real)
    plot._axes(ax, plot._plain(title), "" if has_dates else "Row", plot._plain(up))
    styles = iter(STYLES)
    for name, values in lines.items():
        style = (
            {"color": "0.2", "marker": ".", "linewidth": 0.6} if name == "Actual" else next(styles)
        )
        ax.plot(across, values, label=name, **style)
    if has_dates:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)


def _chart(title: str, up: str, across: list[Any], lines: dict[str, Any], width: float) -> str:
    draw = functools.partial(_lines, title=title, up=up, across=across, lines=lines)
    return chart(printable(title), draw, (width, 3.5))


def forecast_section(table: InputTable, results: ModelComparison, advice: Advice) -> list[str]:
    rows, when = results.sample.rows[results.schedule.first :], _when(results)
    series = {"Actual": [y for _, y, _ in rows]}
    series |= {name: results.predictions[name] for name in _models(advice)}
    heading, target = "<h2>Forecast against actual</h2>", table.options.target
    if table.kind != REG:
        label = table.positive if table.positive is not None else table.labels.most_common()[0][0]
        key, starts = label if table.positive is None else True, _starts(results, SHARE_POINTS)
        shares = {
            name: _means(
                [it == key if name == "Actual" else it.get(key, 0) for it in values], starts
            )
            for name, values in series.items()
        }
        title, across = f"The share of rows whose {target} is {label}", [when[i] for i in starts]
        return [heading, _chart(title, "Share of the rows", across, shares, WIDE)]
    by_task = collections.defaultdict(list)
    for i, (_, _, task) in enumerate(rows):
        by_task[task if table.is_panel else None].append(i)
    # From small to large, and not those that it does best on.
    tasks = sorted(by_task, key=lambda task: np.mean([rows[i][1] for i in by_task[task]]))
    middles = (np.arange(MAX_PANELS) + 0.5) / MAX_PANELS * len(tasks)
    charts = []
    for task in dict.fromkeys(tasks[int(it)] for it in middles):
        count = max(PANEL_POINTS, 2 * (results.schedule.horizon or 0))
        places = by_task[task][-(count if table.is_panel else max(count, SERIES_POINTS)) :]
        title = f"{table.options.task} {task}" if table.is_panel else "The latest rows"
        lines = {name: [values[i] for i in places] for name, values in series.items()}
        width = NARROW if len(tasks) > 1 else WIDE
        charts.append(_chart(title, target, [when[i] for i in places], lines, width))
    note = f"Each picture is one {table.options.task}. They are picked to range from low to high."
    note = note if table.is_panel else ""
    return [heading, element("p", note, "note"), f'<div class="charts">{"".join(charts)}</div>']


def error_chart(table: InputTable, results: ModelComparison, advice: Advice) -> str:
    board, starts, lines = Leaderboard(results, results.ranking), _starts(results, 20), {}
    others = [name for name in board.errors if not name.startswith("driftcl")]
    others.sort(key=lambda name: name != SEASONAL)
    scored = _means(results.schedule.is_scored, starts)
    scored[scored == 0] = np.nan
    for name in list(dict.fromkeys([*_models(advice), *others]))[: len(STYLES)]:
        metric, losses = row_losses(results, name)
        lines[name] = (_means(losses, starts) / scored) ** (0.5 if metric == "RMSE" else 1)
    up = f"{metric} of {table.options.target}" if table.kind == REG else metric
    when = _when(results)
    return _chart("Error over time (lower is better)", up, [when[i] for i in starts], lines, WIDE)


def _starts(results: ModelComparison, count: int) -> Any:
    return results.schedule.parts(count) - results.schedule.first


def _means(values: Any, starts: Any) -> Any:
    return np.add.reduceat(np.array(values, float), starts) / np.diff([*starts, len(values)])
