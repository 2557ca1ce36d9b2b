"""The keys of `ProxRegressor` and `ProxClassifier`."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from driftcl._native.prox import Basis, Example, PastTask, ProxEngine, Weights
from driftcl._native.rows import Table
from driftcl.core._checks import check_count, check_range, checked_array
from driftcl.state._fields import (
    Access,
    Array,
    Count,
    Each,
    Entry,
    Flag,
    Group,
    Number,
    Optional,
    Rebuild,
    Size,
    Value,
    numbers,
    random_state,
)
from driftcl.state.schema.engine import LABELS_AND_WARNINGS, NUMERIC_FEATURES

MAX_LAMBDAS = 16


def _constants(name: str, kind: Any = tuple | None) -> Value:
    def put(owner: Any, pair: Any) -> None:
        if pair is not None:
            current, past = (check_range("a constant", value) for value in pair)
            pair = (current, past)
        setattr(owner, name, pair)

    return Value(name, Access(lambda owner: getattr(owner, name), put), kind)


_EXAMPLE: list[Entry] = [
    Count("size", least=1, most="features", size="values"),
    Flag("is_dense"),
    Size("indices", lambda example: 0 if example.is_dense else example.size),
    Array("values", ("values",)),
    Array("indices", ("indices",), below="features"),
    *numbers("squared_norm target weight"),
]

_CORRECTION: list[Entry] = [Array("values", ("features",)), *numbers("constant scale squared_norm")]
_BASIS: list[Entry] = [Array("matrix", (3, 3)), Array("gram", (3, 3))]
_WEIGHTS: list[Entry] = [
    Array("centre", ("features",)),
    Group("current", "current", _CORRECTION),
    Group("past", "past", _CORRECTION),
    Optional("basis", "basis", lambda weights: Basis(), _BASIS),
    Number("loss"),
]


def _candidates(engine: ProxEngine) -> list[Weights]:
    return engine.tuner.candidates if engine.tuner.is_running else [engine.weights]


def _put_candidates(engine: ProxEngine, candidates: list[Weights]) -> None:
    check_count("the number of candidates", len(candidates))
    engine.tuner.candidates, engine.weights = candidates, candidates[0]


def _put_best(engine: ProxEngine, best: int) -> None:
    candidates = engine.tuner.candidates
    engine.weights = candidates[check_count("its position", best, 0, len(candidates) - 1)]


def _stop_if_other_lambdas(engine: ProxEngine) -> None:
    """A clone with other `lambdas` cannot finish the tuning, and keeps the best candidate."""
    if len(engine.tuner.candidates) != len(engine.tuner.pairs):
        engine.tuner.candidates, engine.tuner.is_running = [], False


def _put_custom(detector: Any, custom: Any) -> None:
    if type(custom) is type(detector.custom):  # a clone may have been given another
        detector.custom = custom


def _put_task_ids(engine: ProxEngine, ids: list[Any]) -> None:
    for task in ids:
        engine.past_tasks.load(task, PastTask(Table(), None))


def _put_past_tasks(engine: ProxEngine, tasks: list[PastTask]) -> None:
    entries = engine.past_tasks.entries
    entries.update(zip(list(entries), tasks, strict=True))


_AVERAGE = numbers("mean count")

PROX: list[Entry] = [
    *NUMERIC_FEATURES,
    *LABELS_AND_WARNINGS,
    Count("rows"),
    Count("n_tasks"),
    Count("task_rows"),
    Value("task"),
    _constants("constants"),
    _constants("last_constants", tuple),
    Each(
        "candidates",
        Access(_candidates, _put_candidates),
        lambda engine: Weights(engine.reader.n_features),
        _WEIGHTS,
        most=MAX_LAMBDAS**2,
    ),
    Count("tuner/best", Access(lambda old: _candidates(old).index(old.weights), _put_best)),
    Group("tuner", "tuner", [Flag("is_running"), Count("rows")]),
    Rebuild(_stop_if_other_lambdas),
    Each("buffer", "buffer", lambda engine: Example(), _EXAMPLE),
    Each("replay", "replay", lambda engine: Example(), _EXAMPLE),
    random_state("random", "random"),
    Group("squared_norm", "squared_norm", _AVERAGE),
    Group("squared_gradient", "squared_gradient", _AVERAGE),
    Group("squared_error", "squared_error", _AVERAGE),
    Group(
        "detector",
        "detector",
        [
            Group("loss", "loss", _AVERAGE),
            Number("cusum"),
            Value("custom", Access(lambda old: copy.deepcopy(old.custom), _put_custom)),
        ],
    ),
    Value("past_task_ids", Access(lambda old: list(old.past_tasks.entries), _put_task_ids), list),
    Each(
        "past_tasks",
        Access(lambda old: old.past_tasks.entries.values(), _put_past_tasks),
        lambda engine: PastTask(Table(), None),
        [
            Count("size", least=1, most="features", size="weights"),
            Array("weights", ("weights",)),
            _constants("constants"),
        ],
    ),
    Value(
        "boundaries",
        Access(
            lambda old: np.array(old.boundaries, np.int64),
            lambda new, rows: new.boundaries.extend(
                checked_array(rows, (None,), np.int64).tolist()
            ),
        ),
    ),
    Rebuild(ProxEngine.rebuild),
]
