"""One HTML page that needs no other file and runs no script, and the parts that go in it."""

from __future__ import annotations

import base64
import html
import importlib.resources
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from driftcl.core._text import printable

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
NARROW, WIDE = 5.6, 11.4  # inches, for half of the page and for all of it


def document(title: str, parts: Iterable[str]) -> str:
    style = importlib.resources.files("driftcl.diagnose").joinpath("report.css").read_text("utf-8")
    head = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{element('title', title)}<style>{style}</style></head><body>{element('h1', title)}",
    ]
    return "\n".join([*head, *parts, "</body></html>\n"])


def element(tag: str, text: Any, style: str = "") -> str:
    opening = f'{tag} class="{style}"' if style else tag
    return f"<{opening}>{html.escape(printable(text))}</{tag}>"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [[element("th", name) for name in header]]
    lines += [[element("td", cell) for cell in row] for row in rows]
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in lines)
    return f"<table>{body}</table>"


def chart(description: str, draw: Callable[[Any], Any], size: tuple[float, float]) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, picture = Figure(figsize=size, layout="constrained"), io.BytesIO()
    # The browser draws the text, with fonts for any script. In an <img>, an SVG can run nothing.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "driftcl"}), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        draw(figure.subplots())
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="{source}">'
