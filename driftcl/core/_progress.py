"""A progress bar for the terminal."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def with_progress(
    rows: Iterable[Any] | None, title: str, total: int | None = None, shown: bool | None = None
) -> Any:
    """Show a bar once the rows have taken a second: by default, only on a terminal."""
    from tqdm import tqdm  # which `import driftcl` need not wait for

    hidden = None if shown is None else not shown
    return tqdm(rows, title, total, unit=" rows", delay=1, leave=False, disable=hidden)


@contextlib.contextmanager
def progress_bar(title: str, total: int, shown: bool) -> Iterator[Callable[[int], Any] | None]:
    """A function that moves a bar on by some rows, or None if it is not shown."""
    with with_progress(None, title, total, True) if shown else contextlib.nullcontext() as bar:
        yield None if bar is None else bar.update
