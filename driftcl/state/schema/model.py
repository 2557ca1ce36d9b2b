"""All the keys of an adaptive learner. The order is that in which they are loaded."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl._native.models import RepeatDetector
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Entry,
    Flag,
    Group,
    Names,
    Number,
    Part,
    Rebuild,
    Size,
    Value,
    numbers,
)
from driftcl.state.schema import inputs, linear
from driftcl.state.schema.engine import LABELS_AND_WARNINGS
from driftcl.state.schema.horizon import TIME_COLUMN, horizon_model
from driftcl.state.schema.ids import id_model
from driftcl.state.schema.monitor import MONITOR
from driftcl.state.schema.tasks import TASKS


def _knots(monotone: Any) -> list[Any]:
    return [it.knots.flat[: it.n_knots].copy() for it in monotone.constraints]


def _put_knots(monotone: Any, saved: list[Any]) -> None:
    for constraint, knots in zip(monotone.constraints, map(np.asarray, saved), strict=True):
        if knots.ndim != 1 or not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise ValueError("the knots of a constraint are out of order")
        constraint.knots.flat[: len(knots)], constraint.n_knots = knots, len(knots)


BEFORE_HORIZON: list[Entry] = [
    *inputs.RAW_FEATURES,
    *LABELS_AND_WARNINGS,
    Rebuild(lambda engine: engine.reset()),
    Size("outputs", "linear.loss.n_outputs"),
    Size("scores", lambda engine: engine.linear.loss.n_outputs + 1),
    *inputs.FIRST_ROWS,
    *numbers("least_target low_target high_target"),
    Group("delay", lambda it: it.delay_estimator if it.is_auto else None, inputs.DELAY_ESTIMATOR),
    Flag("is_late"),
    Number("delay_limit", least=0),
    Part("repeats", "repeats", lambda engine: RepeatDetector(), inputs.REPEAT_DETECTOR),
    Group("time_column", "times.finder", TIME_COLUMN),
    Group("clock", "linear.clock", inputs.CLOCK),
    Group("inputs", "linear.preprocessor", inputs.PREPROCESSOR),
    Check(
        lambda engine: engine.linear.preprocessor.n_dense <= engine.params.max_dense + 1,
        "there are more dense features than max_dense",
    ),
    Rebuild(lambda engine: engine.resize()),
    Group(
        "linear",
        "linear",
        [
            Group("weight_normalizer", "weight_normalizer", inputs.WEIGHT_NORMALIZER),
            Group("outlier_filter", "outlier_filter", inputs.OUTLIER_FILTER),
            *linear.LEAST_SQUARES,
            Array("level_rates", ("features", 4), "rates.table"),
            Number("error_variance", "rates.error_variance"),
            Group("ensemble", "ensemble", linear.DRIFT_ENSEMBLE),
            Group("anchors", "anchors", linear.TASK_ANCHORS),
            Group("pooling", "pooling", linear.PARTIAL_POOLING),
            Group("local", "local", linear.LOCAL_MODEL),
        ],
    ),
    Group("monitor", "monitor", MONITOR),
    Group(
        "floor",
        "floor",
        [
            Array("counts", ("scores",), least=0),
            *numbers("factor misses exposure rows all_rows", least=0),
        ],
    ),
    Group(
        "offset_blend",
        "offset_blend",
        [
            Names("corrections", "offset corrections", ["to model"]),
            Names("experts", "offset experts", ["stacked", "offset", "model"]),
            *(
                Group(key, key, linear.combiner("offset corrections", "offset experts"))
                for key in ("present", "shared")
            ),
        ],
    ),
    Group("monotone", "monotone", [Value("knots", Access(_knots, _put_knots), list)]),
    *TASKS,
]

MODEL: list[Entry] = [*BEFORE_HORIZON, horizon_model(), id_model()]
