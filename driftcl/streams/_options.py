"""How a file is to be read, and the checks on that."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from driftcl.core._checks import check_choice, check_count, shown
from driftcl.streams._dates import PERIODS
from driftcl.streams._frame import no_such_column
from driftcl.streams._lines import InputError
from driftcl.streams._records import folded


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

    def __post_init__(self) -> None:
        for name in ("drop", "categorical", "missing"):
            if isinstance(getattr(self, name), str):
                setattr(self, name, [getattr(self, name)])
        choices = {
            "kind": ("regression", "classification"),
            "decimal": (".", ","),
            "dates": ("dmy", "mdy"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), allowed)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--delimiter must be one character, not {shown(self.delimiter)}")
        if self.task is not None and (self.time, self.every) != (None, None):
            raise InputError("tasks come either from --task, or from --time and --every")
        if (self.time is not None) != (self.every in PERIODS):
            raise InputError("--time goes with --every day, week or month; --every N goes alone")
        if self.time is None and self.every is not None:
            check_count("every", self.every)
        roles = [folded(name) for name in (self.target, self.task or self.time) if name is not None]
        if len(set(roles)) < len(roles) or set(roles) & set(map(folded, self.drop)):
            raise InputError("the target, the task or time column and dropped columns must differ")

    def check_names(self, columns: list[str]) -> None:
        """Refuse an option that names a column which is not there."""
        known = set(map(folded, columns))
        for flag in ("target", "task", "time", "drop", "categorical"):
            given = getattr(self, flag) or ()
            for name in [given] if isinstance(given, str) else given:
                if folded(name) not in known:
                    raise InputError(f"--{flag}: {no_such_column(name, columns)}")
