from collections.abc import Hashable
from typing import Any

import numpy.typing as npt

from driftcl.core._batch import Batch
from driftcl.core._notices import Notices
from driftcl.inputs._zones import TimeZones

class Buffer:
    array: npt.NDArray[Any]
    capacity: int
    width: int
    def __init__(self, rows: int, width: int, dtype: npt.DTypeLike) -> None: ...
    def reserve(self, rows: int) -> int: ...
    def widen(self, width: int) -> int: ...
    @property
    def flat(self) -> npt.NDArray[Any]: ...

class Table(Buffer):
    def __init__(self, rows: int = 1, width: int = 1) -> None: ...

class Indices(Buffer):
    def __init__(self, rows: int = 1, width: int = 1) -> None: ...

class Random:
    state: int
    def __init__(self, seed: int | None) -> None: ...
    def below(self, bound: int) -> int: ...

class ReadWriteLock:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

class Row:
    indices: Indices
    values: Table
    size: int
    unknown: list[Any]
    categorical: frozenset[tuple[Any, ...]]
    def reserve(self, size: int) -> int: ...

class Reader:
    max_features: int
    n_features: int
    keeps_zeros: bool
    takes_strings: bool
    names: list[Any]
    notices: Notices
    def __init__(self, max_features: int, notices: Notices, keeps_zeros: bool) -> None: ...
    def read(self, x: Any, row: Row) -> int: ...
    def check_types(self, row: Row, first_values: dict[Any, Any]) -> None: ...
    def add_unknown(self, row: Row) -> int: ...
    def add_number(self, key: Hashable) -> int: ...
    def bind(self, columns: list[Any], row: Row) -> bool: ...
    def dense(self, row: Row, bound: float, single: bool = False) -> npt.NDArray[Any]: ...
    def type_of(self, key: Hashable) -> Any: ...
    def known_keys(self) -> list[Hashable]: ...
    def n_used(self) -> int: ...

class Workspace:
    row: Row
    scores: Table

class Engine:
    lock: ReadWriteLock
    reader: Reader
    labels: Any  # `Labels`, or None for regression
    notices: Notices
    predicts_in_parallel: bool
    def __init__(self, reader: Reader, labels: Any, predicts_in_parallel: bool = False) -> None: ...
    def new_workspace(self) -> Workspace: ...
    def update(self, workspace: Workspace, target: float, weight: float, task: Any) -> int: ...
    def score(self, workspace: Workspace, task: Any) -> int: ...
    def learn_one(self, x: Any, y: Any, w: Any, task: Any, /) -> None: ...
    def predict_one(self, x: Any, task: Any, /) -> Any: ...
    def predict_proba_one(self, x: Any, task: Any, /) -> dict[Any, float]: ...
    def learn_many(self, batch: Batch, y: Any, w: Any, task: Any, report: Any = None) -> Any: ...
    def check_one(self, x: Any, y: Any, task: Any, /) -> None: ...
    def check_many(self, batch: Batch, y: Any, task: Any) -> None: ...
    def predict_many(self, batch: Batch, task: Any) -> tuple[npt.NDArray[Any], list[Any]]: ...

class BatchReader:
    size: int
    def __init__(self, batch: Batch, reader: Reader, row: Row) -> None: ...

FILTER_BUCKETS: int
FILTER_WAYS: int

class LevelFilter:
    fingerprints: Buffer
    next_way: int
    def toggle(self, feature: str, level: str) -> bool: ...

class RawColumn:
    path: tuple[Any, ...]
    type: Any
    name: Any
    members: dict[Any, Any]
    is_declared: bool
    def __init__(self, path: tuple[Any, ...], column_type: Any) -> None: ...

class UnknownValue:
    path: tuple[Any, ...]
    type: Any
    level: Any
    value: Any

class FeatureIndex(Reader):
    kinds: list[Any]
    columns: list[Any]  # each a `RawColumn` or None
    levels: list[Any]
    level_filter: LevelFilter | None
    n_always_sparse: int
    def __init__(self, max_features: int, notices: Notices) -> None: ...
    def find_column(self, path: tuple[Any, ...]) -> RawColumn | None: ...
    def add(self, kind: Any, path: tuple[Any, ...], level: Any) -> int: ...
    def add_sentinel(self, index: int, value: float) -> Any: ...
    def add_vacant(self) -> None: ...
    def is_always_sparse(self, index: int) -> bool: ...
    def evict(self, indices: list[int]) -> None: ...

class RawReader(FeatureIndex):
    time_column: Hashable
    averages_new_levels: bool
    zones: TimeZones

class DelayClock:
    rows: float
    lag: float
    last_epoch: float
    rows_in_epoch: float
    first_growth: float
    last_growth: float
    epoch: float
    def tick(self, delay: float) -> None: ...
    def tick_in_batch(self, delay: float, is_first: bool) -> None: ...
    def note_scale_growth(self) -> None: ...

class DelayedTable(Table):
    newer: Table | None
    older: Table | None
    stamps: Table | None
    def allocate_copies(self) -> int: ...
    def snapshot(self, epoch: float, n_rows: int) -> int: ...
    def shrink(self, row: int, factor: float, pivot: float) -> None: ...

class FeatureVector:
    indices: Indices
    values: Table
    observed: Table
    size: int
    n_dense: int
    has_missing: bool
    def reserve(self, size: int) -> int: ...

class Moments:
    table: Table
    size: int
    def resize(self, size: int) -> int: ...
    def restart(self, position: int, mean: float, variance: float) -> int: ...
    def update(self, x: FeatureVector) -> int: ...

class WeightedTarget:
    value: float
    weight: float
    absolute_weight: float
    unfiltered_weight: float
    robust_weight: float
    deferred_error: float
    design_effect: float
    variance: float
    process_noise_scale: float
    def __init__(self, value: float = 0.0, weight: float = 1.0, variance: float = 1.0) -> None: ...

class UpdateDirection:
    steps: Table
    leverage: float
    rate: float
    sparse_leverage: float
    sparse_shift: float
