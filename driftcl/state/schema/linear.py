"""The keys of the linear model's stages. The boosted model has some of those stages too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl._native.models import StoredExample
from driftcl.state._fields import (
    Access,
    Array,
    Count,
    Delayed,
    Dimension,
    Each,
    Entry,
    Group,
    Names,
    Number,
    Rebuild,
    Size,
    numbers,
    random_state,
)


def _grow_covariance(linear: Any) -> None:
    while linear.least_squares.covariance.size < linear.n_dense:
        linear.least_squares.covariance.append(0.0, 0.0)


def _factor(covariance: Any) -> Any:
    """The cells of U above its diagonal, column by column."""
    return covariance.columns.array[np.tril_indices(covariance.size, -1)]


def _set_factor(covariance: Any, cells: Any) -> None:
    covariance.columns.array[np.tril_indices(covariance.size, -1)] = cells


def _file_examples(replay: Any, examples: list[Any]) -> None:
    for example in examples:
        replay.examples[example.label].append(example)


def _total_counts(replay: Any) -> None:
    counts = replay.counts.flat
    replay.rows, replay.pairs = counts.sum(), counts @ counts


CLASS_REPLAY: list[Entry] = [
    Array("counts", ("scores",), least=0, most=2.0**53),
    Array("first_rows", ("scores",), least=0),
    Rebuild(_total_counts),
    Count("last_label", least=-1),
    Number("repeats"),
    random_state("random", "random"),
    Each(
        "examples",
        Access(lambda replay: [row for rows in replay.examples for row in rows], _file_examples),
        lambda replay: StoredExample(),
        [
            Count("label", most="outputs"),
            Number("weight", least=5e-324),
            Count("size", most="features", size="entries"),
            Array("indices", ("entries",), below="features"),
            Array("values", ("entries",)),
        ],
    ),
]

LEAST_SQUARES: list[Entry] = [
    Rebuild(_grow_covariance),
    Group(
        "least_squares",
        "least_squares",
        [
            Delayed("weights", ("features", "outputs")),
            Size("dense pairs", lambda fit: fit.covariance.size * (fit.covariance.size - 1) // 2),
            Group(
                "covariance",
                "covariance",
                [
                    Array("factor", ("dense pairs",), Access(_factor, _set_factor)),
                    Array("diagonal", ("dense",)),
                ],
            ),
            Array("run_precisions", ("features",)),
            Array("sparse_variances", ("features",)),
            Array("level_priors", ("features",), "priors.variances", least=0),
            Group("noise", "priors", numbers("squares information rows recent", least=0)),
            Array("class_information", ("scores",)),
            *numbers("total_weight total_information"),
            Group("replay", "replay", CLASS_REPLAY),
        ],
    ),
]

NOISE: list[Entry] = [
    *numbers("rows recent long_run mean_absolute spikiness block_sum block_rows block_size"),
    Count("n_blocks", most=7, size="blocks"),
    Array("blocks", ("blocks",)),
]


def stacker(key: str, corrections: Dimension) -> Group:
    weights = Delayed("weights", (1, corrections))
    return Group(key, key, [weights, Array("covariance", (corrections, corrections))])


def combiner(corrections: str, experts: str) -> list[Entry]:
    return [
        stacker("stacker", corrections),
        Delayed("mixture", (1, experts), "mixture.weights"),
        Group("noise", "noise", NOISE),
        Group("bias", "bias", numbers("shift total_error rows")),
    ]


def tracker_names(size: str) -> list[Entry]:
    """Names the sizes `size` and `sloped {size}`."""
    return [
        Names("trackers", size, lambda stage: stage.bank.names),
        Names(
            "sloped_trackers",
            f"sloped {size}",
            lambda stage: stage.bank.names[: stage.bank.n_sloped],
        ),
    ]


def tracker_state(trackers: str, features: str) -> Sequence[Entry]:
    return [
        Delayed("slopes", (features, "outputs", f"sloped {trackers}")),
        Delayed("levels", ("outputs", 2, trackers)),
        Number("rows"),
    ]


DRIFT_ENSEMBLE: list[Entry] = [
    *tracker_names("trackers"),
    Group("state", "state", tracker_state("trackers", "features")),
    Names("experts", "experts", lambda ensemble: ensemble.expert_names),
    Group("combiner", "combiner", combiner("trackers", "experts")),
    Group("spare", "spare", combiner("trackers", "experts")),
    Group(
        "concepts",
        "pool",
        [
            Size("concepts", "capacity"),
            Count("size", "mixture.size", 1, "concepts"),
            Delayed("weights", ("features", "outputs", "concepts")),
            Delayed("mixture", (1, "concepts"), "mixture.weights"),
            Array("rows_led", ("concepts",)),
            Array("last_led", ("concepts",)),
            *numbers("evidence rows last_added"),
        ],
    ),
]

PARTIAL_POOLING: list[Entry] = [
    *tracker_names("task trackers"),
    Names("corrections", "task corrections", lambda pooling: [*pooling.bank.names, "present"]),
    *[stacker(situation, "task corrections") for situation in ("new", "running", "returning")],
    Array("relevance", ("dense",), "bank.relevance.relevance"),
    Group("noise", "noise", NOISE),
    Number("rows"),
]

LOCAL_MODEL: list[Entry] = [
    *tracker_names("local trackers"),
    Names("corrections", "local corrections", lambda local: local.bank.names[1:]),
    stacker("stacker", "local corrections"),
    Number("stream_noise", least=0),
]

TASK_ANCHORS: list[Entry] = [Delayed("running", (1,)), *numbers("task_variance rows")]
