# What Python code uses by name. The schemas in state/ reach the stages' fields by their paths.

from collections.abc import Hashable, Sequence
from typing import Any

import numpy.typing as npt

from driftcl._native.monitor import ModelMonitor
from driftcl._native.rows import (
    DelayClock,
    DelayedTable,
    Engine,
    FeatureVector,
    Indices,
    Moments,
    RawReader,
    Table,
    Workspace,
)
from driftcl._native.trees import ReservoirForest
from driftcl.core._tasks import TaskTable

AGE_BINS: int
FIRST_GROUP: tuple[float, ...]
GROUPS_PER_COLUMN: int
MAX_ID_COLUMNS: int
MAX_HISTORY_COLUMNS: int
ID_CORRECTION_NAMES: list[str]
ID_RECORD_FIELDS: list[str]
KEY_GROUP_FIELDS: list[str]
AGE_BUCKETS: int
GAP_BINS: int
MAX_HISTORY_CELLS: int
MAX_HISTORY_ENTRIES: int
MAX_REFERENCE: int
MIN_HISTORY_ENTRIES: int
N_STACKERS: int
NOTE_TIERS: int
NOTES_PER_TIER: int
REPEAT_CELLS: int
MAX_OVERFLOW_COLUMNS: int
MAX_TASK_CELLS: int
BLEND_FIELDS: list[str]
CONTEXT_NAMES: list[str]
CORRECTION_NAMES: list[str]
HISTORY_NAMES: list[str]
LOCAL_SCORE_FIELDS: list[str]
NAIVE_NAMES: list[str]
NOTE_FIELDS: list[str]
VISIT_FIELDS: list[str]

class FeatureStatistics:
    def means_and_variances(self) -> npt.NDArray[Any]: ...

class Preprocessor:
    statistics: FeatureStatistics
    moments: Moments
    dense: Indices
    n_dense: int

class Covariance:
    size: int
    columns: Table
    diagonal: Table

class StoredExample:
    def __init__(self, room: int = 1) -> None: ...

class ClassReplay:
    def is_sorted(self) -> bool: ...

class LeastSquares:
    weights: DelayedTable
    covariance: Covariance
    replay: ClassReplay  # None for regression
    total_information: float

class TaskRegistry:
    table: TaskTable
    n_cells: int

class Model: ...

class LinearModel(Model):
    clock: DelayClock
    preprocessor: Preprocessor
    least_squares: LeastSquares
    tasks: TaskRegistry
    n_features: int
    n_dense: int

class TreeColumns:
    size: int
    features: Indices

class BoostedModel(Model):
    linear: LinearModel
    columns: TreeColumns
    reservoir: ReservoirForest

class SecondPredictions: ...
class RepeatDetector: ...

class LabelHistory:
    def __init__(self, n_outputs: int) -> None: ...

class TimeReader:
    @property
    def name(self) -> Hashable: ...

class IdModel:
    def effects_in(self, out: Any) -> dict[int, npt.NDArray[Any]]: ...
    def steps_in(self, out: Any) -> tuple[float, float, float]: ...

class ModelWorkspace(Workspace):
    x: FeatureVector
    ids: Any

class ModelEngine(Engine):
    reader: RawReader
    model: Model
    linear: LinearModel
    ids: IdModel
    monitor: ModelMonitor
    times: TimeReader
    roles: Any
    is_auto: bool
    def resize(self) -> int: ...
    def __init__(self, reader: RawReader, labels: Any, params: Any) -> None: ...
    @property
    def rows(self) -> float: ...
    def _check_names(self, batch: Any) -> None: ...
    def set_delay(self, delay: float | str) -> None: ...
    def delay(self) -> float: ...
    def knows_delay(self) -> bool: ...
    def has_floor(self) -> bool: ...
    def quantiles(
        self, rows: Any, task_id: Any, probabilities: tuple[float, ...], is_batch: bool
    ) -> Any: ...
    def inspect(self, x: Any, task_id: Hashable) -> ModelWorkspace: ...
    def raw_prediction(self, workspace: ModelWorkspace, task_id: Hashable) -> npt.NDArray[Any]: ...
    def final_prediction(
        self, workspace: ModelWorkspace, task_id: Hashable
    ) -> npt.NDArray[Any]: ...
    def probe(
        self,
        workspace: ModelWorkspace,
        task_id: Hashable,
        features: Sequence[int],
        values: Sequence[float],
    ) -> npt.NDArray[Any]: ...
