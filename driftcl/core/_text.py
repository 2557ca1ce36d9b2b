"""Text and tables that are safe to write to a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def printable(value: Any) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def text_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Align the first column left and the others right."""
    from tabulate import tabulate  # slow to import, and seldom needed

    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    aligned = ["left", *["right"] * (len(header) - 1)]
    return tabulate(cells[1:], cells[0], colalign=aligned if rows else None, disable_numparse=True)


def explanation(terms: Sequence[tuple[Any, float, float, float]]) -> str:
    """Lay out (name, value, shared weight, weight) as `debug_one` shows them, largest first."""
    rows = [
        (name, value, shared, weight - shared, value * weight)
        for name, value, shared, weight in terms
    ]
    rows.sort(key=lambda row: -abs(row[-1]))
    cells = [[name, *(f"{number + 0.0:.6g}" for number in numbers)] for name, *numbers in rows]
    cells.append(["Total", "", "", "", f"{sum(row[-1] for row in rows):.6g}"])
    return text_table(["Name", "Value", "Shared weight", "Correction", "Contribution"], cells)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
