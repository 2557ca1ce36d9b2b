# What Python code uses by name. The schemas in state/ reach the other fields by their paths.

from typing import Any

import numpy.typing as npt

from driftcl._native.rows import Table
from driftcl.monitor._log import AlarmLog

AGE_KNOTS: int
N_BUCKETS: int
N_COVARIATES: int
SHARED_SAMPLE: int
WARNING_ROWS: int

def history_fields() -> list[str]: ...
def new_history() -> Table: ...

class Cusums:
    def evidence(self) -> npt.NDArray[Any]: ...
    def restart(self, min_evidence: float, is_recurring: bool) -> None: ...

class WarningWindow:
    values: Table
    residuals: Table
    rows: int

class ResidualDetector:
    n_outputs: int
    weights: Table
    effects: Cusums
    noise: Cusums
    window: WarningWindow | None
    rows: float
    age: float
    generation: float
    evidence: float
    unit: float
    def close(self, surges: Table, nonlinear_size: float) -> None: ...
    def restart(self, is_recurring: bool) -> None: ...
    def drop_evidence(self) -> None: ...

class FeatureDetector:
    tests: Cusums
    surges: Table
    evidence: float

class NewClassDetector:
    absences: Table
    evidence: float
    newest: int

class RareClassDetector:
    tests: Cusums
    evidence: float

class DriftMonitor:
    stream: ResidualDetector
    features: FeatureDetector
    new_classes: NewClassDetector | None
    rare_classes: RareClassDetector | None
    threshold: float
    nonlinear_size: float

class ModelMonitor:
    log: AlarmLog
