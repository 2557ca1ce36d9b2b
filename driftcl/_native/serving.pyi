from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, Protocol

MAX_WAITING_BYTES: int

_Record = tuple[int, Any]
_Line = tuple[Any, dict[str, Any], Any, Any]
_WaitingRow = tuple[RowLayout, bytes, int, tuple[float, ...]]

def checksum(raw: Any, so_far: int = 0) -> int: ...
def encode_entry(row_id: Any, x: dict[Any, Any], y: Any, task: Any) -> bytes: ...
def decode_entry(entry: Any) -> _Line: ...

class RecordLoop:
    n_unsaved: int
    written: list[int]
    def __init__(
        self,
        job: Any,
        offset: Any,
        log: Any,
        output: Any,
        on_error: Callable[[Exception, int, int, bool], None],
    ) -> None: ...
    def open(self, records: Any, parser: RowParser, max_plain_line: int) -> None: ...
    def serve_until_tail(
        self, records: Iterator[_Record], lines: Any, save_rows: int, save: Callable[[], None]
    ) -> list[_Record]: ...
    def serve(self, line: int, raw: Any, may_be_unfinished: bool) -> bytes | None: ...
    def answer(self, number: int, line: int, raw: Any, may_be_unfinished: bool) -> bytes | None: ...
    def write(self, answer: bytes | None) -> None: ...
    def flush(self) -> None: ...

class ColumnCache:
    name: str
    column: Any
    role: int
    keeps_numbers: bool
    reads_digits: bool
    values: dict[str, Any]
    has_repeated: bool
    def __init__(self, name: str, column: Any, role: int) -> None: ...

class RowParser:
    row_id: Any
    label: Any
    def __init__(self, columns: Any) -> None: ...
    def parse(self, line: int, raw: Any) -> tuple[dict[str, Any], Any, Any]: ...
    def parse_entry(self, line: int | None, raw: Any, join: Join) -> _Line: ...

class _Handler(Protocol):
    def predict(self, x: dict[Any, Any], task: Any) -> tuple[float, ...]: ...
    def learn(self, x: dict[Any, Any], y: Any, task: Any, forecast: tuple[float, ...]) -> None: ...
    def set_delay(self, rows: int) -> None: ...

class Join:
    waiting: WaitingRows
    unlabelled: UnlabelledRows
    counts: dict[str, int]
    early_labels: OrderedDict[str, Any]
    def __init__(
        self, handler: _Handler, max_waiting: int, default_label: Any = None, delay: int = 0
    ) -> None: ...
    def expect(self, x: dict[Any, Any]) -> None: ...
    def check_id(self, row_id: Any) -> None: ...
    def is_waiting(self, row_id: Any) -> bool: ...
    def process(self, row_id: Any, x: dict[Any, Any], y: Any, task: Any) -> str: ...
    def process_row(self, x: dict[Any, Any], y: Any, task: Any) -> str: ...
    def announce_delay(self) -> None: ...

class WaitingRows:
    limit: int
    size: int
    rows: OrderedDict[str, _WaitingRow]
    finished: dict[str, int]
    def add(self, key: str, row: _WaitingRow) -> None: ...
    def set_finished(self, codes: dict[str, int]) -> None: ...

class UnlabelledRows:
    rows: OrderedDict[int, tuple[int, tuple[float, ...]]]
    def add(self, number: int, code: int, forecast: tuple[float, ...]) -> None: ...

class RowLayout:
    code: bytes
    @staticmethod
    def from_code(code: bytes) -> RowLayout: ...

class ModelHandler:
    answer: bytes | None
    is_muted: bool
    def __init__(
        self,
        model: Any,
        scorecard: Scorecard,
        id_name: str | None,
        interval: float | None,
        measures_delay: bool,
    ) -> None: ...
    def serve(
        self, join: Join, number: int, row_id: Any, x: dict[Any, Any], y: Any, task: Any
    ) -> str: ...
    def check_label(self, y: Any) -> None: ...
    def answer_only(self, number: int, row_id: Any, x: dict[Any, Any], task: Any) -> bytes: ...
    def predict(self, x: dict[Any, Any], task: Any) -> tuple[float, ...]: ...
    def learn(self, x: dict[Any, Any], y: Any, task: Any, forecast: tuple[float, ...]) -> None: ...
    def set_delay(self, rows: int) -> None: ...

class RunningMean:
    count: float
    total: float
    recent_count: float
    recent_total: float

class Scorecard:
    loss: RunningMean
    naive_loss: RunningMean
    coverage: RunningMean
    class_counts: list[int]
    points: list[list[float]]
    def __init__(self, model: Any) -> None: ...
