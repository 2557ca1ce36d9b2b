"""The keys of a row that a learner was told about: its task, its offset, codes and text."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from driftcl.core._batch import Batch, as_list, check_each
from driftcl.core._checks import as_dict, as_number, is_missing, shown
from driftcl.core._identity import name_key
from driftcl.core._notices import Notices
from driftcl.inputs._levels import Level, level_of

MIN_PROBABILITY = 1e-9
WORD = re.compile(r"\w+")


def check_column(name: str, key: Any) -> Hashable:
    if not (key is None or isinstance(key, str | numbers.Integral)) or isinstance(key, bool):
        raise TypeError(f"{name} must be the name of a column, not {shown(key)}")
    return int(key) if isinstance(key, numbers.Integral) else key


def check_columns(name: str, keys: Any) -> list[Hashable]:
    keys = [keys] if isinstance(keys, str | int) else () if keys is None else keys
    if not isinstance(keys, Iterable) or None in (keys := list(keys)):
        raise TypeError(f"{name} must be a list of columns' names, not {shown(keys)}")
    return [check_column(f"each of {name}", key) for key in keys]


def check_monotone(monotone: Any) -> dict[Hashable, int]:
    """The signs that are not zero."""
    if not isinstance(monotone := {} if monotone is None else monotone, Mapping):
        raise TypeError(f"monotone must be a dict such as {{'price': -1}}, not {shown(monotone)}")
    for key in check_columns("monotone", monotone):
        if monotone[key] not in (-1, 0, 1):
            raise ValueError(f"monotone[{key!r}] must be 1, -1 or 0, not {shown(monotone[key])}")
    return {key: int(sign) for key, sign in monotone.items() if sign}


def _as_level(key: Hashable, value: Any) -> Any:
    is_read_as_it_is = isinstance(value, list | tuple | set | frozenset) or is_missing(value)
    return value if is_read_as_it_is else Level(level_of(key, value))


def as_words(key: Hashable, value: Any) -> Any:
    if is_missing(value):
        return []
    return value if isinstance(value, list | tuple) else WORD.findall(str(value).casefold())


def _as_number(key: Hashable, value: Any) -> float:
    return math.nan if is_missing(value) else as_number(value, f"feature {shown(key)}")


def _as_log_odds(key: Hashable, value: Any) -> float:
    if (p := _as_number(key, value)) != p:
        return p
    if not 0 <= p <= 1:
        raise ValueError(f"the offset {shown(key)} must be a probability, not {shown(value)}")
    p = min(max(p, MIN_PROBABILITY), 1 - MIN_PROBABILITY)
    return math.log(p / (1 - p))


class ColumnRoles:
    """Rewrites rows for the reader: the task is taken out, and the other cells are converted.

    Each of those keys then has the spelling that the learner was given.
    """

    def __init__(
        self,
        task: Any,
        offset: Any,
        categorical: Any,
        text: Any,
        monotone: Iterable[Hashable],
        classifies: bool,
    ) -> None:
        self.task = check_column("task_column", task)
        self.offset = check_column("offset_column", offset)
        self._roles: dict[Hashable, str] = {}
        self._readers: dict[Hashable, Callable[[Hashable, Any], Any]] = {}
        for role, keys, read in [
            ("task_column", [task], lambda _, cell: None if is_missing(cell) else cell),
            ("offset_column", [offset], _as_log_odds if classifies else _as_number),
            ("categorical", check_columns("categorical", categorical), _as_level),
            ("text", check_columns("text", text), as_words),
            ("monotone", [key for key in monotone if key != offset], _as_number),
        ]:
            for key in (key for key in keys if key is not None):
                if self._roles.setdefault(key, role) != role:
                    raise ValueError(f"{shown(key)} cannot be both {self._roles[key]} and {role}")
                self._readers[key] = read

    def __len__(self) -> int:
        return len(self._roles)

    def role_of(self, key: Hashable) -> str | None:
        given = (it for it in self._roles if name_key(it) == name_key(key))
        return self._roles.get(next(given, None))

    def _find(self, key: Hashable, keys: Any) -> Hashable:
        """Its spelling among these keys, or None."""
        if key in keys:
            return key
        wanted = name_key(key)
        return next((it for it in keys if name_key(it) == wanted and it not in self._roles), None)

    def read(self, x: Any, task: Any) -> tuple[dict[Any, Any], Any]:
        x = dict(x) if type(x) is dict else as_dict(x)
        for key, read in self._readers.items():
            if (found := self._find(key, x)) is not None:
                x[key] = read(key, x.pop(found))
        if self.offset is not None:
            x.setdefault(self.offset, math.nan)  # any other absent number may be a zero
        own = None if self.task is None else x.pop(self.task, None)
        return x, own if task is None else task

    def read_batch(self, batch: Batch, task: Any) -> Any:
        """Change the batch, and return its tasks."""
        own: Any = None
        if batch.columns and batch.size:
            for key, read in self._readers.items():
                if (found := self._find(key, batch.columns)) is not None:
                    cells = check_each(batch.pop(found), lambda it, k, f: f(k, it), key, read)
                    if key == self.task:
                        own = cells
                    else:
                        batch.append(key, cells)
                elif key == self.offset:
                    batch.append(key, [math.nan] * batch.size)
        else:
            pairs = check_each(list(map(batch.row, range(batch.size))), self.read, None)
            batch.rows, own = [x for x, _ in pairs], [it for _, it in pairs]
        given = batch.each_or_one("task", task)
        if given is None or own is None:
            return own if task is None else task
        return [ours if it is None else it for it, ours in zip(as_list(given), own, strict=True)]

    def warn_of_absent(self, keys: Iterable[Hashable], notices: Notices) -> None:
        """Given those of the first row or batch."""
        keys = dict.fromkeys(keys)
        for key, role in self._roles.items():
            if self._find(key, keys) is None:
                problem = f"{role} names {shown(key)}, which the first row lacks"
                notices.add("absent column", problem, "check that name", key)
