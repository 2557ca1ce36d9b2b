"""A progress bar for the terminal."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def with_progress(
    rows: Iterable[Any], title: str, total: int | None = None, shown: bool | None = None
) -> Iterable[Any]:
    """Show a bar once the rows have taken a second: by default, only on a terminal."""
    hidden = None if shown is None else not shown
    return tqdm(rows, title, total, unit=" rows", delay=1, leave=False, disable=hidden)
