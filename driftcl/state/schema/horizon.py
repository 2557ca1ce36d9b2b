"""The keys for rows that have a time: its column, the label histories, and the forecaster."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl._native.models import (
    AGE_BUCKETS,
    BLEND_FIELDS,
    GAP_BINS,
    MAX_HISTORY_ENTRIES,
    MAX_REFERENCE,
    MIN_HISTORY_ENTRIES,
    N_STACKERS,
    NAIVE_NAMES,
    StoredExample,
)
from driftcl.inputs._time_column import MAX_CANDIDATES, Candidate
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Count,
    Delayed,
    Each,
    Entry,
    Flag,
    Group,
    Names,
    Number,
    Optional,
    Part,
    Rebuild,
    Size,
    Value,
    numbers,
    random_state,
)
from driftcl.state.schema.inputs import CLOCK, running_median
from driftcl.state.schema.linear import stacker

_NAME: list[Entry] = [Value("name"), Rebuild(lambda it: hash(it.name))]  # it is looked up

TIME_COLUMN: list[Entry] = [
    *_NAME,
    Flag("is_settled"),
    Count("rows"),
    Each(
        "candidates",
        "candidates",
        lambda finder: Candidate(),
        [
            *_NAME,
            *numbers("direction last mean in_task overall unmoved"),
            Value(
                "by_task",
                Access(
                    lambda it: list(map(list, it.by_task.items())),
                    lambda it, pairs: it.by_task.update({key: float(t) for key, t in pairs}),
                ),
                list,
            ),
        ],
        most=MAX_CANDIDATES,
    ),
]


def _is_in_order(history: Any) -> bool:
    times = history.entries.array[: history.size + 1, 0]
    return times[0] == -np.inf and np.isfinite(times[1:]).all() and (np.diff(times) > 0).all()


LABEL_HISTORY: list[Entry] = [
    Count("size", most=MAX_HISTORY_ENTRIES),
    Size("history rows", lambda history: history.size + 1),
    Size("history fields", "entries.width"),
    Array("entries", ("history rows", "history fields")),
    Check(_is_in_order, "a history of labels is out of order"),
    *numbers("thinned_until offset", least=-np.inf),
    Flag("is_backfilled"),
    Optional(
        "reference",
        "reference",
        lambda history: StoredExample(),
        [
            Count("size", most=MAX_REFERENCE, size="entries"),
            Array("indices", ("entries",), below="features"),
            Array("values", ("entries",)),
        ],
    ),
]


def _forecast_stacker(number: int) -> Group:
    entries = [
        stacker("stacker", "naive"),
        Array("losses", ("naive",)),
        Array("prior_mean", ("naive",)),
        *numbers("rows variance leader_variance", least=0),
    ]
    return Group(f"stackers/{number}", lambda it: it.stackers[number], entries)


def horizon_model(forest: Sequence[Entry] = ()) -> Part:
    """A boosted model gives the entries of its `forest`."""
    forecaster = [
        Group("gaps", "seasons.gaps", running_median(GAP_BINS)),
        Array("season_steps", (3,), "seasons.steps", least=0),
        Group("search", "seasons", numbers("n_times next_search", least=0)),
        Rebuild(lambda it: it.seasons.refresh()),
        Names("naive_forecasts", "naive", NAIVE_NAMES),
        *map(_forecast_stacker, range(N_STACKERS)),
        stacker("tree_weight", 1),
        Group("forest", "forest", forest),
    ]
    entries = [
        Group("stream", "stream", LABEL_HISTORY),
        Group("clock", "clock", CLOCK),
        Delayed("last_time", (1,)),
        Delayed("scale", (1,)),
        Array("rows", (2,)),
        Number("issued_age", least=0),
        random_state("random", "random"),
        Count("capacity", least=MIN_HISTORY_ENTRIES, most=MAX_HISTORY_ENTRIES),
        Names("blend_fields", "blend fields", BLEND_FIELDS),
        Array("prompt_blend", (AGE_BUCKETS, "blend fields"), "prompt_blend.sums"),
        Array("late_blend", (AGE_BUCKETS, "blend fields"), "late_blend.sums"),
        Number("rows_per_time", "late_blend.rows_per_time", least=0),
        Group("forecaster", "forecaster", forecaster),
    ]
    return Part("horizon", "horizon", operator.methodcaller("new_horizon_model"), entries)
