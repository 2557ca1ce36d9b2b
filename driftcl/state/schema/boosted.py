"""All the keys of a boosted learner: those of an adaptive one, and then its own."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from math import inf

from driftcl._native.models import (
    CONTEXT_NAMES,
    CORRECTION_NAMES,
    HISTORY_NAMES,
    MAX_OVERFLOW_COLUMNS,
)
from driftcl._native.trees import MISSING_BIN, N_BINS
from driftcl.state._fields import (
    Array,
    Count,
    Entry,
    Group,
    Names,
    Number,
    Part,
    Rebuild,
    Size,
    numbers,
    random_state,
)
from driftcl.state.schema.forest import RESERVOIR_FOREST, SAMPLE_FOREST, WINDOW_FOREST
from driftcl.state.schema.horizon import horizon_model
from driftcl.state.schema.ids import id_model
from driftcl.state.schema.linear import DRIFT_ENSEMBLE, PARTIAL_POOLING, combiner
from driftcl.state.schema.model import BEFORE_HORIZON

N_COLUMN_KINDS, N_STATUSES = 6, 3  # a feature's status may also be its column, after those

_COLUMNS: list[Entry] = [
    Size("most columns", "max_size"),
    Count("size", most="most columns", size="columns"),
    Size("statuses", lambda columns: N_STATUSES + columns.size),
    Size("columns or none", lambda columns: columns.size + 1),
    Array("status", ("features",), below="statuses"),
    Array("codes", ("features",), below=N_BINS),
    Array("kinds", ("columns",), below=N_COLUMN_KINDS),
    Array("features", ("columns",), below="features"),
    Array("n_levels", ("columns",), below="features"),
    Array("effects", ("columns",), below="columns or none"),
    Array("last_seen", ("columns",)),
    Number("rows"),
    Group(
        "overflow",
        "overflow",
        [
            Count("size", most=MAX_OVERFLOW_COLUMNS, size="overflow columns"),
            Size("overflow bins", lambda overflow: MISSING_BIN * overflow.size),
            Array("columns", ("overflow columns",), below="columns"),
            Array("owners", ("overflow columns",), below="columns"),
            Array("levels", ("overflow bins",), below="features"),
            Array("last_seen", ("overflow bins",)),
        ],
    ),
    Rebuild(lambda columns: columns.reopen()),
]


def _combiner(situation: str, number: int) -> Group:
    entries = combiner("corrections", "booster experts")
    return Group(situation, lambda booster: booster.combiners[number], entries)


def _forest_columns(first: Sequence[str], store: str) -> Names:
    """Those of a forest that sees some named columns before the row's own."""
    n_columns = operator.attrgetter(f"{store}.n_columns")
    return Names(
        "columns", "forest columns", lambda it: [*first, *range(n_columns(it) - len(first))]
    )


def _booster(situations: Sequence[str]) -> list[Entry]:
    return [
        Names("corrections", "corrections", CORRECTION_NAMES),
        Names("experts", "booster experts", ["stacked", "base", *CORRECTION_NAMES[:-1]]),
        *[_combiner(situation, number) for number, situation in enumerate(situations)],
        _forest_columns(CONTEXT_NAMES, "window.store"),
        Group("window", "window", WINDOW_FOREST),
        Group("short_window", "short_window", WINDOW_FOREST),
    ]


BOOSTED_MODEL: list[Entry] = [
    *BEFORE_HORIZON,
    Group(
        "boosted",
        "model",
        [
            random_state("random", "random"),
            Group("columns", "columns", _COLUMNS),
            Rebuild(lambda model: model.open_columns()),
            Size("forest columns", "columns.size"),
            Group("reservoir", "reservoir", RESERVOIR_FOREST),
            Part("recent", "recent", operator.methodcaller("new_recent_forest"), SAMPLE_FOREST),
            Group(
                "breaks",
                "breaks",
                numbers("rows linear_loss tree_loss reservoir_loss harm", least=0),
            ),
            Group("ensemble", "ensemble", DRIFT_ENSEMBLE),
            Group("pooling", "pooling", PARTIAL_POOLING),
            Names("blend_corrections", "blend corrections", ["trees", "recent trees"]),
            Names("blend_experts", "blend experts", ["stacked", "base", "trees", "recent trees"]),
            Group("blend", "blend", combiner("blend corrections", "blend experts")),
            Group("task_blend", "task_blend", combiner("blend corrections", "blend experts")),
            Group("schedule", "schedule", numbers("rows loss gain cusum urgent_rows", least=-inf)),
            Group("booster", "booster", _booster(["new", "running", "returning"])),
            Group("local_booster", "local_booster", _booster(["combiner"])),
        ],
    ),
    horizon_model([_forest_columns(HISTORY_NAMES, "store"), *SAMPLE_FOREST]),
    id_model([Size("forest columns", "store.n_columns"), *SAMPLE_FOREST]),
]
