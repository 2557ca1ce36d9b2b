"""How a file is to be read, and the checks on that."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any

from driftcl.core._checks import check_choice, check_count, shown
from driftcl.core._identity import folded
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError

PERIODS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
CHOICES = {"kind": ("regression", "classification"), "decimal": (".", ","), "dates": ("dmy", "mdy")}
READING = ("drop", "categorical", "numeric", "missing", "delimiter", "decimal", "dates", "encoding")


def reading_options(options: Any) -> dict[str, Any]:
    """Those that the commands share, from `FileOptions` or from parsed arguments."""
    return {name: getattr(options, name) for name in ("target", "task", *READING)}


@dataclasses.dataclass
class FileOptions:
    target: str
    task: str | None = None
    time: str | None = None
    every: str | int | None = None
    kind: str | None = None
    drop: Collection[str] = ()
    categorical: Collection[str] = ()
    missing: Collection[str] = ()
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    skip_bad_rows: bool = False
    numeric: Collection[str] = ()
    # If these are given, one of them marks the header, and no target is needed.
    features: Collection[str] = ()
    optional: Collection[str] = ()  # columns that an option names, but that need not be there

    def __post_init__(self) -> None:
        for name in ("drop", "categorical", "missing", "numeric"):
            if isinstance(getattr(self, name), str):
                setattr(self, name, [getattr(self, name)])
        for name, allowed in CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), allowed)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--delimiter must be one character, not {shown(self.delimiter)}")
        if self.every is not None and (self.time is not None) != (self.every in PERIODS):
            raise InputError("--every day, week or month needs --time; --every N goes without it")
        if self.time is None and self.every is not None:
            self.every = check_count("every", self.every)
        roles = [folded(name) for name in (self.target, self.task, self.time) if name is not None]
        if len(set(roles)) < len(roles) or any(map(self.drops, roles)):
            raise InputError("the target, task, time and dropped columns must differ")

    def drops(self, name: str) -> bool:
        return folded(name) in map(folded, self.drop)

    def check_names(self, columns: list[str]) -> None:
        """Refuse an option that names a column which is not there."""
        flags = ("target", "task", "time", "drop", "categorical", "numeric")
        for flag in ("task",) if self.features else flags:
            given = getattr(self, flag) or ()
            for name in [given] if isinstance(given, str) else given:
                if name and folded(name) not in map(folded, [*columns, *self.optional]):
                    raise InputError(f"--{flag}: {no_such_column(name, columns)}")
