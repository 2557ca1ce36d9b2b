"""A distinct, readable name for each slot."""

from __future__ import annotations

import itertools
from typing import Any


class Names:
    """Names in the order of the slots. The first to ask for a name keeps it for good.

    A later one has its parts quoted, which shows what it is: `'a=b'` is a number and `'a'='b'`
    a level, `'user.age'` is one key and `'user'.'age'` two.
    """

    def __init__(self) -> None:
        self.given: list[Any] = [None]
        self._taken: set[Any] = set()

    def add(self, feature: Any, path: tuple[Any, ...], level: str | None) -> None:
        name = feature if level is None else f"{feature}={level}"
        if name in self._taken:
            quoted = ".".join(map(repr, path)) + ("" if level is None else f"={level!r}")
            numbered = (f"{quoted} ({number})" for number in itertools.count(2))
            name = next(n for n in itertools.chain([quoted], numbered) if n not in self._taken)
        self.given.append(name)
        self._taken.add(name)
