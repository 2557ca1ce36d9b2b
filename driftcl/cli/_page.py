"""The report of `driftcl evaluate`: one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import base64
import html
import importlib.resources
import io
import warnings
from collections.abc import Callable
from typing import Any

from driftcl import plot
from driftcl.cli._contenders import OURS
from driftcl.cli._findings import GLOSSARY, Findings
from driftcl.evaluation import Comparison
from driftcl.evaluation._report import format_score

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
OFF_THE_CHART = 5  # a model with this many times our error would flatten the others' lines


def render(findings: Findings) -> str:
    comparison, title = findings.comparison, _text(f"Drift report: {findings.title}")
    style = importlib.resources.files("driftcl.cli").joinpath("report.css").read_text("utf-8")
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
        f'<div class="verdict">{"".join(f"<p>{_text(v)}</p>" for v in findings.verdicts)}</div>',
        "<h2>Scores</h2>",
        _scores(comparison),
        *map(_note, [GLOSSARY, *comparison.notes]),
        *_curves(comparison),
        *_drift(findings),
        "<h2>The input</h2>",
        *map(_note, findings.facts),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _text(value: Any) -> str:
    return html.escape(str(value))


def _note(text: str) -> str:
    return f'<p class="note">{_text(text)}</p>'


def _scores(comparison: Comparison) -> str:
    ours = comparison[OURS]
    pick, better = (max, "higher") if ours.bigger_is_better else (min, "lower")
    best = {
        key: pick(
            (s for r in comparison.values() if (s := getattr(r, key)) is not None), default=None
        )
        for key in ("prequential", "ge")
    }
    rows = ["<tr><th>Model<th>Test-then-train<th>Generalization (GE)<th>Forgetting (FE)"]
    for name, report in comparison.items():
        rows.append(f"<tr><td>{_text(name)}")
        for key in ("prequential", "ge", "fe"):
            score = getattr(report, key)
            mark = ' class="best"' if score is not None and score == best.get(key) else ""
            rows.append(f"<td{mark}>{format_score(score)}")
    direction = f"{ours.metric}: {better} is better. For FE, lower is better."
    return f"{_note(direction)}<table>{''.join(rows)}</table>"


def _chart(description: str, draw: Callable[[Any], Any], width: float = 5.6) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, picture = Figure(figsize=(width, 3.7), layout="constrained"), io.BytesIO()
    # The browser draws the text, with fonts for any script. In an <img>, an SVG can run nothing.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "driftcl"}), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        draw(figure.subplots())
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{_text(description)}" src="{source}">'


def _grid(*charts: str) -> str:
    return f'<div class="charts">{"".join(charts)}</div>'


def _curves(comparison: Comparison) -> list[str]:
    ours = comparison[OURS]
    limit = float("inf") if ours.bigger_is_better else OFF_THE_CHART * (ours.prequential or 1e300)
    drawn = {name: r for name, r in comparison.items() if (r.prequential or 0) <= limit}
    parts = [
        "<h2>Along the stream</h2>",
        _chart("Test-then-train score along the stream", lambda ax: plot.curve(drawn, ax, 5), 11.4),
    ]
    if left_out := [name for name in comparison if name not in drawn]:
        parts.append(_note(f"Too far off to draw: {'; '.join(left_out)}."))
    if ours.matrix is None or len(ours.tasks) < 2:
        return parts
    rivals = [name for name in drawn if name.startswith("River")][:1]
    return [
        *parts,
        _grid(
            _chart("GE over tasks", lambda ax: plot.generalization(drawn, ax)),
            _chart("FE over tasks", lambda ax: plot.forgetting(drawn, ax)),
        ),
        "<h2>Task matrix</h2>",
        _note(
            "Each row scores every task so far, and darker is worse. A column that darkens "
            "downwards is a task being forgotten. Both pictures have the same scale."
        ),
        _grid(*(_matrix(comparison, name, [OURS, *rivals]) for name in [OURS, *rivals])),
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


def _drift(findings: Findings) -> list[str]:
    if not findings.drifting:
        return []
    unit = "the unit of the target"
    if findings.comparison[OURS].bigger_is_better:
        unit = (
            "log-odds" if findings.label is None else f"the score of the class {findings.label!r}"
        )
    largest = findings.drifting[0][1]
    rows = "".join(
        f"<tr><td>{_text(name)}<td>{format_score(effect)}"
        f'<td class="bar"><div style="width:{100 * effect / largest:.0f}%"></div>'
        for name, effect in findings.drifting
    )

    def by_task(name: Any) -> str:
        return _chart(
            f"The coefficient of {name} by task",
            lambda ax: plot.coefficients(findings.model, [name], ax, findings.label),
        )

    return [
        "<h2>Which coefficients drift</h2>",
        _note(
            "How far a task's coefficient typically lies from the shared one, times the feature's "
            f"standard deviation, in {unit}. Correlated features share their drift."
        ),
        f"<table><tr><th>Feature<th>Drift<th>{rows}</table>",
        _grid(*(by_task(name) for name, _ in findings.drifting[:4])),
    ]
