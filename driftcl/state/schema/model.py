"""All the keys of an adaptive learner. The order is that in which they are loaded."""

from __future__ import annotations

from driftcl.state._fields import Check, Entry, Group, Number, Rebuild, Size, numbers
from driftcl.state.schema import inputs, linear
from driftcl.state.schema.engine import LABELS_AND_WARNINGS
from driftcl.state.schema.monitor import MONITOR
from driftcl.state.schema.tasks import TASKS

MODEL: list[Entry] = [
    *inputs.RAW_FEATURES,
    *LABELS_AND_WARNINGS,
    Rebuild(lambda engine: engine.reset()),
    Size("outputs", "linear.loss.n_outputs"),
    Size("scores", lambda engine: engine.linear.loss.n_outputs + 1),
    *inputs.FIRST_ROWS,
    Number("least_target"),
    Group("delay", lambda it: it.delay_estimator if it.is_auto else None, inputs.DELAY_ESTIMATOR),
    Group(
        "clock",
        "linear.clock",
        numbers("rows lag last_epoch rows_in_epoch first_growth last_growth"),
    ),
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
            Group("ensemble", "ensemble", linear.DRIFT_ENSEMBLE),
            Group("anchors", "anchors", linear.TASK_ANCHORS),
            Group("pooling", "pooling", linear.PARTIAL_POOLING),
            Group("local", "local", linear.LOCAL_MODEL),
        ],
    ),
    Group("monitor", "monitor", MONITOR),
    *TASKS,
]
