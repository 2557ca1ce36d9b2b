from collections.abc import Callable
from typing import Any

class ColumnCache:
    name: str
    column: Any
    role: int
    keeps_numbers: bool
    reads_digits: bool
    values: dict[str, Any]
    has_repeated: bool
    def __init__(self, name: str, column: Any, role: int) -> None: ...

class CachedCellReader:
    unread: list[ColumnCache]
    def __init__(
        self, find_cache: Callable[[str], ColumnCache], roles: tuple[str | None, ...]
    ) -> None: ...
    def read(self, x: dict[str, Any]) -> bool: ...
    def pop_roles(
        self, x: dict[str, Any], on_absent: Callable[[int, dict[str, Any]], None] | None
    ) -> tuple[Any, Any, Any, bool]: ...

class RunningMean:
    window: float
    count: float
    total: float
    recent_count: float
    recent_total: float
    def __init__(self, window: float) -> None: ...
    def add(self, value: float) -> None: ...

def is_decimal(text: str) -> bool: ...
def filled_names(x: dict[Any, Any], is_filled: Callable[[Any], bool]) -> list[Any]: ...
def pack_floats(
    x: dict[Any, Any], names: tuple[Any, ...], others: list[Any]
) -> tuple[bytes, bool]: ...
def unpack_floats(
    packed: bytes, names: tuple[Any, ...], x: dict[Any, Any], others: list[Any]
) -> None: ...
