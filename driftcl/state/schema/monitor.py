"""The keys of the intervals, the drift detectors and the alarms."""

from __future__ import annotations

import dataclasses
import types
from typing import Any, get_args

import numpy as np

from driftcl._native.monitor import (
    AGE_KNOTS,
    N_BUCKETS,
    N_COVARIATES,
    SHARED_SAMPLE,
    WARNING_ROWS,
    WarningWindow,
    history_fields,
)
from driftcl.core._checks import check_choice, check_count
from driftcl.monitor._alarm import Alarm, Kind
from driftcl.monitor._log import MAX_ALARMS
from driftcl.monitor._quantiles import PROBABILITIES
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Count,
    Delayed,
    Dimension,
    Each,
    Entry,
    Group,
    Names,
    Number,
    Optional,
    Size,
    Value,
    numbers,
    random_state,
)

_HISTORY_FIELDS = history_fields()
_HISTORY_SIZES = [_HISTORY_FIELDS.index(name) for name in ("rows", "slow", "medium", "fast")]


def error_history(attribute: str) -> list[Entry]:
    table = Delayed("history", (1, "history"), attribute)

    def is_valid(owner: Any) -> bool:
        copies = [table.get(owner), table.get(owner).newer, table.get(owner).older]
        return all(copy is None or (copy.flat[_HISTORY_SIZES] >= 0).all() for copy in copies)

    return [table, Check(is_valid, "a history of errors has a negative count or size")]


_ERROR_MODEL: list[Entry] = [
    Delayed("scale", (2, "scale weights"), "scale.weights"),
    Group(
        "tracker",
        "tracker",
        [
            Delayed("quantiles", (1, len(PROBABILITIES))),
            Check(lambda it: (np.diff(it.quantiles.flat) >= 0).all(), "quantiles are out of order"),
            Array("below", (len(PROBABILITIES),)),
            Array("integrals", (len(PROBABILITIES),)),
            Number("rows", least=0),
            Number("pending", least=0, most=16),
        ],
    ),
    *error_history("history"),
]

_INTERVALS: list[Entry] = [
    Names("history_fields", "history", _HISTORY_FIELDS),
    Group("present", "present", _ERROR_MODEL),
    Group("tasks", "tasks", _ERROR_MODEL),
    Group("ahead", "ahead.model", _ERROR_MODEL),
    Array("ahead/knots", (AGE_KNOTS, 2), "ahead.knots", least=0),
    Array("sample", (SHARED_SAMPLE,)),
    Count("rows"),
    random_state("random", "random"),
    *numbers("least least_positive n_positive new_task_rows"),
]


def _cusums(key: str, groups: Dimension, size: Dimension) -> Group:
    def is_valid(cusums: Any) -> bool:
        fields = cusums.fields
        counts = [
            fields.index(name) for name in "age variance blocks new_variance new_blocks".split()
        ]
        return (cusums.tests.flat.reshape(-1, len(fields))[:, counts] >= 0).all()

    entries = [
        Array("sums", (groups, size)),
        Array("squares", (groups, size)),
        Array("tests", (groups, size, "test fields")),
        Check(is_valid, "a drift test has a negative count or variance"),
    ]
    return Group(key, key.replace("/", "."), entries)


def _width_of(table: str) -> Access:
    return Access(lambda it: getattr(it, table).width, lambda it, n: getattr(it, table).widen(n))


# A task's detector may have fewer outputs and features than the stream's, and a window fewer still.
_DETECTOR: list[Entry] = [
    Array("weights", ("tested outputs", "tested features")),
    _cusums("effects", "tested outputs", "tested features"),
    _cusums("noise", 1, 1),
    *numbers(
        "rows age pending generation evidence unit mean_size mean_square", least=0, most=1e308
    ),
    Optional(
        "window",
        "window",
        lambda detector: WarningWindow(),
        [
            Count("rows"),
            Number("evidence"),
            Size("window rows", lambda window: min(window.rows, WARNING_ROWS)),
            Count("size", _width_of("values"), 1, "tested features", "window features"),
            Count("n_outputs", _width_of("residuals"), 1, "tested outputs", "window outputs"),
            Array("values", ("window rows", "window features")),
            Array("residuals", ("window rows", "window outputs")),
        ],
    ),
]

TASK_DETECTOR: list[Entry] = [
    Count(
        "n_outputs",
        Access(lambda old: old.n_outputs, lambda new, n: new.resize(n, new.size)),
        least=1,
        most="tested outputs",
        size="tested outputs",
    ),
    Count(
        "size",
        Access(lambda old: old.size, lambda new, n: new.resize(new.n_outputs, n)),
        least=1,
        most="tested features",
        size="tested features",
    ),
    *_DETECTOR,
]

_DRIFT: list[Entry] = [
    Size("tested outputs", "stream.n_outputs"),
    Size("tested classes", lambda drift: drift.n_outputs + 1),
    Names("test_fields", "test fields", lambda drift: drift.stream.effects.fields),
    *numbers("target_mean target_deviation nonlinear_size"),
    Group("stream", "stream", _DETECTOR),
    Group(
        "features",
        "features",
        [
            _cusums("tests", 3, "tested features"),
            Array("surges", ("tested features",)),
            Number("evidence"),
        ],
    ),
    Group(
        "new_classes",
        "new_classes",
        [
            *[Array(key, ("tested classes",)) for key in ("counts", "weights", "absences")],
            Number("evidence"),
            Count("newest", most="outputs"),
        ],
    ),
    Group(
        "rare_classes",
        "rare_classes",
        [_cusums("tests", "tested classes", "tested features"), Number("evidence")],
    ),
    Group(
        "compensation",
        "compensation",
        [
            Array("slopes", ("tested features",)),
            Array("robust_moves", ("tested features",)),
            Number("level_excess"),
        ],
    ),
]


def _blank_alarm(log: Any) -> Any:
    return types.SimpleNamespace(**vars(Alarm(0, None, "level", (), 0)))


def _keep_alarms(log: Any, saved: list[Any]) -> None:
    for alarm in saved:
        check_choice("an alarm's kind", alarm.kind, get_args(Kind))
        if alarm.label is not None:
            check_count("an alarm's class", alarm.label, 0)
    log.alarms = [
        dataclasses.replace(Alarm(**vars(it)), features=tuple(it.features)) for it in saved
    ]


MONITOR: list[Entry] = [
    Count(
        "size",
        Access(lambda old: old.standardizer.size, lambda new, n: new.resize(n, 1)),
        least=1,
        most="dense",
        size="tested features",
    ),
    Count(
        "n_outputs",
        Access(
            lambda old: old.drift.n_outputs, lambda new, n: new.resize(new.standardizer.size, n)
        ),
        least=1,
        most="outputs",
    ),
    Count("next_size", least=1, most="dense"),
    Number("next_row"),
    Array("centres", ("tested features",), "standardizer.centres"),
    Array("factors", ("tested features",), "standardizer.factors", least=5e-324),
    Size("scale weights", lambda monitor: N_COVARIATES + N_BUCKETS + monitor.standardizer.size),
    Group("intervals", "intervals", _INTERVALS),
    Group("drift", "drift", _DRIFT),
    Group(
        "",
        "log",
        [
            Each(
                "alarms",
                Access(lambda log: log.alarms, _keep_alarms),
                _blank_alarm,
                [
                    Count("row"),
                    *map(Value, ["task", "kind", "features", "label"]),
                    Count("direction", least=-1, most=1),
                ],
                most=MAX_ALARMS,
            )
        ],
    ),
]
