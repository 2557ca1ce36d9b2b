"""The report of `driftcl inspect`."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl import plot
from driftcl.cli._inspect_sections import FEATURES, LOSS, MAX_SHOWN, sections
from driftcl.diagnose._html import chart, document, element, table

WIDTH = 11.4  # inches


def render(facts: dict[str, Any]) -> str:
    overview, *others = sections(facts)
    charts = {LOSS: _loss_chart, FEATURES: _feature_chart}
    parts = [f'<div class="verdict">{"".join(element("p", n) for n in overview.notes)}</div>']
    for section in others:
        parts.append(element("h2", section.title))
        parts += [element("p", note, "note" if section.rows else "") for note in section.notes]
        if section.rows:
            parts.append(table(section.header, section.rows))
            parts += charts[section.title](facts) if section.title in charts else []
    return document(overview.title, parts)


def _loss_chart(facts: dict[str, Any]) -> list[str]:
    loss = facts["loss"]
    rows = [point["row"] for point in loss["history"]]
    names = {"model": "The model", "naive": f"Naive: {loss['naive_forecast']}"}

    def draw(ax: Any) -> None:
        plot._axes(ax, "Along the stream; grey lines are alarms", "Rows learnt", loss["metric"])
        for alarm in facts["alarms"]:
            ax.axvline(alarm["row"], color="0.7", linewidth=0.8, zorder=0)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        series = {names[key]: (rows, [point[key] for point in loss["history"]]) for key in names}
        plot._lines(ax, series, may_use_log=True)

    return [chart("The loss along the stream", draw, (WIDTH, 3.7))] if rows[1:] else []


def _feature_chart(facts: dict[str, Any]) -> list[str]:
    entries = facts["features"][:MAX_SHOWN]
    entries += [entry for entry in facts["drift"]["features"][:5] if entry not in entries]
    places = np.arange(len(entries))

    def draw(ax: Any) -> None:
        plot._axes(ax, "Importance, and drift beside it", "", "")
        for i, key in enumerate(["importance", "drift"]):
            widths = [entry[key] for entry in entries]
            ax.barh(places + 0.4 * i - 0.2, widths, 0.38, color=plot._COLOURS[i], label=key)
        ax.set_yticks(places, [plot._plain(entry["name"]) for entry in entries])
        ax.invert_yaxis()
        ax.legend(fontsize=9, edgecolor="none")

    size = (WIDTH, 1.2 + 0.4 * len(entries))
    return [chart("The importance and the drift of each feature", draw, size)]
