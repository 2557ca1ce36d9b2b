"""Pictures of reports and of models. Needs the `plot` extra.

Each function draws on the axes that it is given, or on a new figure, and returns the axes.
"""

from __future__ import annotations

import collections
import datetime
import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from driftcl.boosted._tables import value_text
from driftcl.core._batch import Batch, as_list
from driftcl.core._checks import is_missing, shown
from driftcl.core._protocol import last_step, transformed
from driftcl.core._tasks import SHARED
from driftcl.core._text import printable
from driftcl.evaluation import Report
from driftcl.evaluation._reliability import reliability_bins

try:
    from matplotlib import dates, pyplot, ticker
except ImportError as error:
    raise ImportError("driftcl.plot needs Matplotlib: install driftcl's 'plot' extra") from error

__all__ = [
    "coefficients",
    "curve",
    "effect",
    "explanation",
    "forecast",
    "forgetting",
    "generalization",
    "matrix",
    "reliability",
]

_Reports = Report | Mapping[str, Report]
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
_MOST_BOUNDARIES, _MOST_PANELS, _MOST_REASONS = 60, 12, 10
# For an effect: the rows that are averaged over, and the numbers or levels that are tried.
_MOST_ROWS, _MOST_NUMBERS, _MOST_LEVELS = 200, 40, 24
_NEEDS_MATRIX = "this needs a report made with matrix=True, on tasks that do not interleave"


def generalization(reports: _Reports, ax: Any = None) -> Any:
    """GE over the tasks learnt so far, for one report or a `Comparison` made with a matrix."""
    return _over_tasks(reports, ax, 1, "GE: score on all tasks so far")


def forgetting(reports: _Reports, ax: Any = None) -> Any:
    """FE over the tasks learnt so far, for one report or a `Comparison` made with a matrix."""
    return _over_tasks(reports, ax, 2, "FE: score lost on earlier tasks")


def curve(reports: _Reports, ax: Any = None, smoothing: int = 1) -> Any:
    """The test-then-train score along the stream, with task boundaries if there are up to 60.

    Each point is the mean of up to `smoothing` neighbouring windows.
    """
    named = _named(reports)
    ax = _axes(ax, "Test-then-train score", "Rows", _metric(named))
    series = {}
    for name, report in named.items():
        rows, scores = np.reshape(report.curve, (-1, 2)).T
        means = [scores[max(0, i + 1 - smoothing) : i + 1].mean() for i in range(len(scores))]
        series[name] = (rows, means)
    first = next(iter(named.values()))
    if first.last < 0 and len(first.boundaries) <= _MOST_BOUNDARIES:
        for row in first.boundaries:
            ax.axvline(row, color="0.88", linewidth=0.8, zorder=0)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return _lines(ax, series, may_use_log=not first.bigger_is_better)


def matrix(report: Report, ax: Any = None) -> Any:
    """The score on each task (across) after learning each task (down). Darker is worse."""
    if report.matrix is None:
        raise ValueError(_NEEDS_MATRIX)
    cells = np.full((len(report.matrix), len(report.tasks)), np.nan)
    for i, row in enumerate(report.matrix):
        cells[i, : len(row)] = np.array(row, dtype=float)
    ax = _axes(ax, "Task matrix", "Scored on task", "After learning task")
    # A few outlying cells must not wash out the rest.
    low, high = np.nanpercentile(cells, [2, 98]) if np.isfinite(cells).any() else (0, 1)
    colours = "viridis" if report.bigger_is_better else "viridis_r"
    image = ax.imshow(cells, colours, aspect="auto", interpolation="nearest", vmin=low, vmax=high)
    ax.figure.colorbar(image, ax=ax, label=report.metric)
    _name_ticks(ax.xaxis, report.tasks)
    _name_ticks(ax.yaxis, [report.tasks[len(row) - 1] for row in report.matrix])
    return ax


def coefficients(
    model: Any, features: Sequence[Hashable] | None = None, ax: Any = None, label: Any = None
) -> Any:
    """Each task's coefficients (solid) around the shared ones (dashed).

    Parameters
    ----------
    model
        A proximal or adaptive learner, or a pipeline that ends in one.
    features
        The features to draw. By default, the five whose coefficients vary most.
    label
        For an `AdaptiveClassifier`, the class whose coefficients to draw.
    """
    model = last_step(model)
    tasks, which = model.tasks, {} if label is None else {"label": label}
    if not tasks:
        raise ValueError("the model has learnt no task ids, so it has no coefficients by task")
    shared = model.coefficients(SHARED, **which)
    by_task = [model.coefficients(task, **which) for task in tasks]
    if features is None:
        features = sorted(shared, key=lambda name: -np.std([row[name] for row in by_task]))[:5]
    ax = _axes(ax, "Coefficients by task (dashed: shared)", "Task", "Coefficient")
    for i, name in enumerate(features):
        ax.axhline(shared[name], color=_COLOURS[i % len(_COLOURS)], linestyle="--", linewidth=0.9)
    _name_ticks(ax.xaxis, tasks)
    return _lines(ax, {f: (range(len(tasks)), [row[f] for row in by_task]) for f in features})


def reliability(
    y: Iterable[Any], probabilities: Iterable[Any], ax: Any = None, label: Any = True
) -> Any:
    """How often a label came, against the probability that it was given, with 95% bars.

    A calibrated model lies on the diagonal. Both axes are in log-odds, so that rare classes show.

    Parameters
    ----------
    y
        Each row's label.
    probabilities
        For each row, what `predict_proba_one` gave before it was learnt, or the label's part of it.
    label
        The class to draw.
    """
    bins, least = reliability_bins(y, probabilities, label), 1e-5
    points = np.clip([[b.predicted, b.observed, *b.bounds] for b in bins], least, 1 - least)
    predicted, observed, low, high = points.T
    ax = _axes(ax, f"Reliability for {_plain(label)}", "Probability given", "Share of the rows")
    ends = [points.min() / 2, (1 + points.max()) / 2]
    ax.plot(ends, ends, color="0.6", linestyle="--", linewidth=0.9)
    ax.errorbar(predicted, observed, [observed - low, high - observed], fmt="o", color=_COLOURS[0])
    ax.set(xscale="logit", yscale="logit", xlim=ends, ylim=ends)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda p, _: f"{100 * p:.6g}%")
        axis.set_minor_locator(ticker.NullLocator())
    return ax


def effect(
    model: Any,
    feature: Hashable,
    X: Any,
    tasks: Sequence[Hashable] = (),
    ax: Any = None,
    label: Any = None,
) -> Any:
    """How the answer depends on one feature: now, beside across all tasks.

    Each point is the mean answer for some rows, with the feature set to that value (its partial
    dependence). Numbers go from their 1st to their 99th percentile. Of a category, the 24 commonest
    levels are drawn, of a list each tag alone, and of a time each hour. Name a nested feature by
    its path, as in `"user.age"`.

    Parameters
    ----------
    model
        A learner whose predictions take `task`, or a pipeline that ends in one.
    X
        Rows as `predict_many` takes them. At most 200, evenly spaced, are averaged over.
    tasks
        Tasks to draw as well.
    label
        For a classifier, the class whose probability to draw. By default, `True`.
    """
    batch = Batch(X)
    rows = list(map(batch.row, range(batch.size)))
    tried, is_number = _values_to_try(feature, [_value_in(row, feature) for row in rows])
    rows = rows[:: math.ceil(len(rows) / _MOST_ROWS)]
    answer, measure = _answer_of(model, label)
    questions = {"now": None, "across tasks": SHARED} | {f"task {task}": task for task in tasks}
    series = {
        name: (
            tried if is_number else range(len(tried)),
            [
                np.mean([answer(_changed(x, feature, value), task=task) for x in rows])
                for value in tried
            ],
        )
        for name, task in questions.items()
    }
    ax = _lines(_axes(ax, f"The effect of {_plain(feature)}", _plain(feature), measure), series)
    if not is_number:
        ax.xaxis.set_ticks(range(len(tried)), list(map(_plain, tried)), rotation=90)
        for line in [*ax.lines[-len(series) :], *ax.get_legend().get_lines()]:
            line.set(marker="o", linestyle="none")
    return ax


def explanation(
    model: Any, x: Any, task: Hashable = None, ax: Any = None, label: Any = None
) -> Any:
    """How a boosted learner comes to its answer for one row: from the baseline, the largest first.

    With two classes the scale is the log-odds of `label`, by default the second.
    """
    learner, row = last_step(model), transformed(model, x)
    if not hasattr(learner, "explain_one"):
        raise TypeError(f"this needs a boosted learner, not {type(learner).__name__}")
    found = learner.explain_one(row, task, *[label] * (label is not None))
    named = {
        f"{n} = {value_text(row, n)}".removesuffix(" = "): v for n, v in found.features.items()
    }
    parts = [item for item in (named | found._context_parts()).items() if item[1]]
    parts.sort(key=lambda item: -abs(item[1]))
    if rest := parts[_MOST_REASONS:]:
        parts[_MOST_REASONS:] = [(f"{len(rest)} more", sum(part for _, part in rest))]
    steps = np.array([part for _, part in parts])
    scale = "log-odds" if len(getattr(learner, "classes", ())) <= 2 else "score"
    unit = "Prediction" if found.label is None else f"The {scale} of {_plain(found.label)}"
    ax = _axes(
        ax, f"From the baseline of {_rounded(found.baseline)} to {_rounded(found.total)}", unit, ""
    )
    colours = [_COLOURS[int(step < 0)] for step in steps]
    starts = found.baseline + steps.cumsum() - steps
    bars = ax.barh(range(len(steps)), steps, left=starts, color=colours)
    ax.bar_label(bars, [_rounded(step, "+") for step in steps], padding=3, fontsize=9)
    ax.set_yticks(range(len(steps)), [_plain(name) for name, _ in parts])
    for value, style in [(found.baseline, ":"), (found.total, "-")]:
        ax.axvline(value, color="0.5", linewidth=0.8, linestyle=style, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.invert_yaxis()
    return ax


def forecast(
    times: Any, y: Any, predictions: Any, intervals: Any = None, task: Any = None, ax: Any = None
) -> Any:
    """Forecasts and their intervals against what happened: one series, or a panel for each task.

    Each argument but `ax` has an entry for each row, in any order. `None` and NaN are not drawn, so
    past rows need no prediction, and future ones no `y`.

    Parameters
    ----------
    times
        Dates or numbers.
    intervals
        What `predict_interval_many` gave, or for each row what `predict_interval_one` gave.
    task
        Each row's task id. The first 12 tasks are drawn, and a list of their axes is returned.
    ax
        With `task`, as many axes as there are tasks to draw.
    """
    times = as_list(times)
    columns = {"y": as_list(y), "predictions": as_list(predictions)}
    columns["intervals"] = [(None, None)] * len(times) if intervals is None else _bounds(intervals)
    columns["task"] = [None] * len(times) if task is None else as_list(task)
    for name, column in columns.items():
        if len(column) != len(times):
            raise ValueError(f"there are {len(times)} times, but {name} has {len(column)} entries")
    series = collections.defaultdict(list)
    for time, actual, predicted, bounds, name in zip(times, *columns.values(), strict=True):
        if not is_missing(time):
            series[name].append((time, actual, predicted, *bounds))
    if not series:
        raise ValueError("there is no row with a time to draw")
    names = list(series)[:_MOST_PANELS]
    panels = [ax] if task is None else _panels(ax, len(names))
    for i, name in enumerate(names):
        panels[i] = _axes(panels[i], "Forecast" if task is None else _plain(name), "", "")
        _draw_forecast(panels[i], sorted(series[name], key=lambda row: row[0]))
    if ax is None:
        entries = panels[0].get_legend_handles_labels()
        panels[0].figure.legend(*entries, loc="outside lower center", ncols=3, edgecolor="none")
    else:
        panels[0].legend(fontsize=9, edgecolor="none")
    return panels[0] if task is None else panels


def _bounds(intervals: Any) -> list[Any]:
    """A (lower, upper) pair for each row."""
    rows = intervals if isinstance(intervals, list | tuple) else np.asarray(intervals)
    pairs: list[Any] = [(row.lower, row.upper) if hasattr(row, "width") else row for row in rows]
    pairs = [(None, None) if is_missing(pair) else pair for pair in pairs]
    if any(np.shape(pair) != (2,) for pair in pairs):
        raise ValueError("intervals must have a lower and an upper bound for each row")
    return pairs


def _panels(axes: Any, count: int) -> list[Any]:
    if axes is None:
        across = min(count, 2 if count == 4 else 3)
        down = math.ceil(count / across)
        figure = pyplot.figure(figsize=(9, 1 + 2 * down), layout="constrained")
        return [figure.add_subplot(down, across, i + 1) for i in range(count)]
    if np.size(axes) < count:
        raise ValueError(f"there are {count} tasks to draw, but ax has only {np.size(axes)} axes")
    return list(np.ravel(axes)[:count])


def _draw_forecast(ax: Any, rows: list[tuple[Any, ...]]) -> None:
    times, *columns = zip(*rows, strict=True)
    actual, predicted, lower, upper = (
        np.array([math.nan if is_missing(v) else v for v in column], float) for column in columns
    )
    ax.plot(times, actual, ".-", color="0.25", linewidth=0.9, markersize=3, label="actual")
    ax.plot(
        times, predicted, ".-", color=_COLOURS[0], linewidth=1.4, markersize=3, label="forecast"
    )
    if np.isfinite(upper - lower).any():
        style = {"color": _COLOURS[0], "alpha": 0.2, "linewidth": 0}
        ax.fill_between(times, lower, upper, label="interval", **style)
    if not isinstance(times[0], numbers.Real):
        zone = getattr(times[0], "tzinfo", None)
        locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))


def _parent_of(x: Any, feature: Any) -> str | None:
    """The key of the mapping in which a feature with a dotted name lies."""
    nested = (key for key, value in x.items() if isinstance(value, Mapping))
    return (
        None
        if feature in x
        else next((k for k in nested if f"{feature}".startswith(f"{k}.")), None)
    )


def _value_in(x: Any, feature: Any) -> Any:
    key = _parent_of(x, feature)
    return x.get(feature) if key is None else _value_in(x[key], feature.removeprefix(f"{key}."))


def _changed(x: Any, feature: Any, value: Any) -> dict[Hashable, Any]:
    if (key := _parent_of(x, feature)) is not None:
        return {**x, key: _changed(x[key], feature.removeprefix(f"{key}."), value)}
    if isinstance(value, _Hour):
        return x if is_missing(x.get(feature)) else {**x, feature: x[feature].replace(hour=value)}
    return {**x, feature: [value] if isinstance(value, _Tag) else value}


class _Hour(int):
    """Takes the place of a time's hour."""


class _Tag(str):
    """Takes the place of a whole list."""


def _values_to_try(feature: Hashable, values: list[Any]) -> tuple[list[Any], bool]:
    values = [value for value in values if not is_missing(value)]
    if not values:
        raise KeyError(f"none of the rows has a value for the feature {shown(feature)}")
    if all(isinstance(value, numbers.Real) for value in values):
        shares = np.linspace(0.01, 0.99, _MOST_NUMBERS)
        found = np.quantile(np.array(values, float), shares, method="nearest")
        return np.unique(values if len(set(values)) <= _MOST_NUMBERS else found).tolist(), True
    if all(isinstance(value, datetime.datetime) for value in values):
        return list(map(_Hour, range(24))), True
    if all(isinstance(value, list | tuple | set | frozenset) for value in values):
        values = [_Tag(tag) for tags in values for tag in tags]
    if not values or not all(isinstance(value, str | numbers.Real) for value in values):
        raise TypeError(f"{shown(feature)} must hold numbers, strings, tags or times")
    return sorted(dict(collections.Counter(values).most_common(_MOST_LEVELS)), key=str), False


def _answer_of(model: Any, label: Any) -> tuple[Any, str]:
    """A function from a row and a task to one number, and what that number is."""
    last = last_step(model)
    if not hasattr(last, "predict_proba_one"):
        return model.predict_one, "Mean prediction"
    label = True if label is None else label
    if label not in last.classes:
        raise ValueError(f"name a class with label=: one of {shown(last.classes)}")
    measure = f"Mean probability of {_plain(label)}"
    return lambda x, task: model.predict_proba_one(x, task=task)[label], measure


def _named(reports: _Reports) -> Mapping[str, Report]:
    return {"": reports} if isinstance(reports, Report) else reports


def _metric(named: Mapping[str, Report]) -> str:
    return next(iter(named.values())).metric


def _over_tasks(reports: _Reports, ax: Any, column: int, title: str) -> Any:
    named = _named(reports)
    if any(report.matrix is None for report in named.values()):
        raise ValueError(_NEEDS_MATRIX)
    ax = _axes(ax, title, "Tasks learnt", _metric(named))
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    series = {name: np.array(r.history, dtype=float).T[[0, column]] for name, r in named.items()}
    return _lines(ax, series, may_use_log=not next(iter(named.values())).bigger_is_better)


def _axes(ax: Any, title: str, across: str, up: str) -> Any:
    if ax is None:
        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    ax.set_title(title, loc="left", fontweight="bold", fontsize=11)
    ax.set(xlabel=across, ylabel=up)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _rounded(value: float, sign: str = "") -> str:
    return format(value, f"{sign},.0f" if 100 <= abs(value) < 1e12 else f"{sign}.3g")


def _plain(name: Any) -> str:
    """A name that Matplotlib will not read as mathematics."""
    text = printable(name)
    return (text if len(text) <= 40 else text[:39] + "…").replace("$", r"\$")


def _lines(ax: Any, series: Mapping[Any, Any], may_use_log: bool = False) -> Any:
    lines = [
        ax.plot(*points, color=_COLOURS[i % len(_COLOURS)], linewidth=1.4, zorder=50 - i)[0]
        for i, points in enumerate(series.values())
    ]
    values = np.concatenate([points[1] for points in series.values()] or [[]])
    values = values[np.isfinite(values)]
    if may_use_log and len(values) and 0 < 20 * values.min() < values.max():
        ax.set_yscale("log")
    if list(series) != [""]:
        legend = ax.legend(lines, list(map(_plain, series)), fontsize=9, edgecolor="none")
        legend.set_zorder(100)
    return ax


def _name_ticks(axis: Any, names: Sequence[Any]) -> None:
    longest = max(len(_plain(name)) for name in names)
    room = 12 if axis.axis_name == "y" else max(2, min(12, 56 // (longest + 2)))
    places = range(0, len(names), math.ceil(len(names) / room))
    axis.set_ticks(places, [_plain(names[i]) for i in places])
