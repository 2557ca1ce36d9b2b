"""Tables for a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import Any

from driftcl.core._text import printable


def html_table(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]], notes: Iterable[str] = ()
) -> str:
    """A table whose rows are named by their first cells, with a paragraph under it for a note."""
    head = "".join(_element("th", name) for name in header)
    body = "".join(
        f"<tr>{_element('th', name)}{''.join(_element('td', cell) for cell in cells)}</tr>"
        for name, *cells in rows
    )
    head = head and f"<thead><tr>{head}</tr></thead>"
    table = f"<table>{_element('caption', caption)}{head}<tbody>{body}</tbody></table>"
    below = "".join(_element("p", note) for note in notes)
    # The classes keep MathJax from reading dollars and backslashes as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{below}</div>'


def _element(tag: str, text: Any) -> str:
    return f"<{tag}>{html.escape(printable(text))}</{tag}>"
