import collections
from collections.abc import Hashable
from typing import Any, Literal

from driftcl._native.rows import Engine, Indices, Random, Reader, Table
from driftcl.core._labels import Labels
from driftcl.core._tasks import TaskTable

class MarginLoss:
    def __init__(
        self,
        name: Literal["squared", "huber", "pinball", "log", "hinge"],
        threshold: float = 0.0,
        positive: float = 1.0,
        negative: float = 1.0,
    ) -> None: ...
    def values_and_gradients(
        self, ys: list[float], margins: list[float]
    ) -> tuple[list[float], list[float]]: ...

class Example:
    values: Table
    indices: Indices
    size: int
    is_dense: bool
    squared_norm: float
    target: float
    weight: float

class Correction:
    values: Table
    constant: float
    scale: float
    squared_norm: float

class Basis:
    matrix: Table
    gram: Table

class Weights:
    centre: Table
    current: Correction
    past: Correction
    size: int
    basis: Basis | None
    loss: float
    def __init__(self, size: int = 1) -> None: ...
    def to_table(self, with_correction: bool) -> Table: ...

class Tuner:
    pairs: list[tuple[float, float]]
    candidates: list[Weights]
    rows: int
    is_running: bool

class MovingAverage:
    mean: float
    count: float

class ChangeDetector:
    loss: MovingAverage
    cusum: float
    custom: Any
    def __init__(self, custom: Any, is_binary: bool) -> None: ...

class PastTask:
    weights: Table
    size: int
    constants: tuple[float, float] | None
    def __init__(self, weights: Table, constants: tuple[float, float] | None) -> None: ...

class ProxEngine(Engine):
    weights: Weights
    tuner: Tuner
    detector: ChangeDetector
    squared_norm: MovingAverage
    squared_gradient: MovingAverage
    squared_error: MovingAverage
    random: Random
    buffer: list[Example]
    replay: list[Example]
    rows: int
    n_tasks: int
    task_rows: int
    task: Hashable
    constants: tuple[float, float] | None
    last_constants: tuple[float, float]
    past_tasks: TaskTable
    boundaries: collections.deque[int]
    def __init__(
        self,
        settings: Any,
        steps: list[float],
        reader: Reader,
        labels: Labels | None,
        loss: MarginLoss,
        detector: ChangeDetector,
    ) -> None: ...
    def rebuild(self) -> int: ...
    def is_current(self, task: Hashable) -> bool: ...
