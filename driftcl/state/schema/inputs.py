"""The keys for raw rows: the features, their statistics, the first rows, and the measured delay."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl._native.models import (
    AGE_BINS,
    NOTE_FIELDS,
    NOTE_TIERS,
    NOTES_PER_TIER,
    REPEAT_CELLS,
    SecondPredictions,
)
from driftcl._native.rows import FILTER_BUCKETS, FILTER_WAYS, LevelFilter
from driftcl.core._checks import check_count, checked_array
from driftcl.inputs import _calendar
from driftcl.inputs._features import MAX_DEPTH, FeatureKind
from driftcl.inputs._warm_up import WARM_UP_ROWS, FirstRow
from driftcl.state._fields import (
    Access,
    Array,
    Check,
    Count,
    Each,
    Entry,
    Flag,
    Group,
    Length,
    Names,
    Number,
    Optional,
    Part,
    Rebuild,
    Size,
    Together,
    Value,
    numbers,
)


def _features(engine: Any) -> list[Any]:
    """A feature's key is its path, as a list, or its name. A sentinel's is its number's index."""
    reader = engine.reader
    declared: dict[Any, int] = {}
    keys, kinds = reader.names[1:], np.array(reader.kinds[1:], np.uint8)
    for index, column in enumerate(reader.columns[1:], 1):
        if column is not None and len(column.path) > 1:
            keys[index - 1] = list(column.path)
        if column is not None and column.is_declared:
            declared.setdefault(column, index)
    for number, _, flag in engine.linear.preprocessor.sentinels.found:
        if flag:
            keys[flag - 1] = number
    return [keys, kinds, reader.levels[1:], list(declared.values())]


def _add_features(engine: Any, saved: list[Any]) -> None:
    (keys, kinds, levels, declared), reader = saved, engine.reader
    kinds = map(FeatureKind, checked_array(kinds, (None,), np.uint8).tolist())
    for index, (key, kind, level) in enumerate(zip(keys, kinds, levels, strict=True), 1):
        path = tuple(key) if isinstance(key, list) else (key,)
        check_count("the length of a path", len(path), 1, MAX_DEPTH)
        if kind is FeatureKind.CALENDAR:
            check_count("a calendar level", level, 0, len(_calendar.LEVELS) - 1)
        if kind is FeatureKind.VACANT:
            reader.add_vacant()
        elif kind is not FeatureKind.SENTINEL:
            reader.add(kind, path, level)
        elif (
            reader.add_sentinel(check_count("a sentinel's number", key, 1, index - 1), level)
            != index
        ):
            raise ValueError("a sentinel is repeated, or there are too many features")
    for index in declared:
        if reader.kinds[check_count("a feature", index, 1, len(keys))] is not FeatureKind.LEVEL:
            raise ValueError("a feature is declared a category, and is not one")
        reader.columns[index].is_declared = True


def _zones(engine: Any) -> dict[Any, list[Any]]:
    return {column: list(zones) for column, zones in engine.reader.zones.by_column.items()}


def _put_zones(engine: Any, saved: dict[Any, list[Any]]) -> None:
    for column, zones in saved.items():
        if not (zones and all(type(zone) is str or abs(zone) < 86_400 for zone in zones)):
            raise ValueError("a time zone is neither a name nor an offset")
        engine.reader.zones.by_column[column] = list(zones)


RAW_FEATURES: list[Entry] = [
    Together(
        ["features/keys", "features/kinds", "features/levels", "features/declared"],
        Access(_features, _add_features),
    ),
    Size("features", "reader.n_features"),
    Flag("features/wants_room", "reader.wants_room"),
    Number("features/next_eviction"),
    Flag("features/averages_new_levels", "reader.averages_new_levels"),
    Value("features/zones", Access(_zones, _put_zones), dict),
    Optional(
        "features/seen_once",
        "reader.level_filter",
        lambda engine: LevelFilter(),
        [
            Array("fingerprints", (FILTER_BUCKETS, FILTER_WAYS), dtype=np.uint32),
            Count("next_way", most=FILTER_WAYS - 1),
        ],
    ),
]


def _keep_first_rows(engine: Any, rows: list[FirstRow]) -> None:
    if engine.first_rows is None:
        raise ValueError("the model is warm")
    n_classes = None if engine.labels is None else len(engine.labels.names)
    if n_classes is not None and any(row.target not in range(n_classes) for row in rows):
        raise ValueError("a row has a label that the model does not know")
    engine.first_rows = rows


def _set_length(row: FirstRow, n: int) -> None:
    row.indices, row.values = np.zeros(n, np.int64), np.zeros(n)


FIRST_ROWS: list[Entry] = [
    Flag(
        "is_warm",
        Access(
            lambda engine: engine.first_rows is None,
            lambda engine, is_warm: setattr(engine, "first_rows", None if is_warm else []),
        ),
    ),
    Each(
        "first_rows",
        Access(lambda engine: engine.first_rows or [], _keep_first_rows),
        lambda engine: FirstRow(),
        [
            Count(
                "size", Access(lambda row: len(row.indices), _set_length), 0, "features", "values"
            ),
            Array("indices", ("values",), below="features"),
            Array("values", ("values",), may_be_missing=True),
            *numbers("target weight"),
            Number("time", may_be_missing=True),
            Value("task"),
        ],
        most=WARM_UP_ROWS - 1,
    ),
]


def _index_dense(preprocessor: Any, dense: Any) -> None:
    if not (len(dense) and dense[0] == 0 and len(set(dense.tolist())) == len(dense)):
        raise ValueError("a feature is repeated, or the intercept is not first")
    for feature in dense[1:].tolist():
        preprocessor.add_dense(feature)


def _add_sentinels(sentinels: Any, found: list[Any]) -> None:
    for feature, value, flag in found:
        sentinels.add(feature, value, flag)


PREPROCESSOR: list[Entry] = [
    Group(
        "statistics",
        "statistics",
        [
            Names("fields", "statistics", lambda statistics: statistics.fields),
            Array("table", ("features", "statistics")),
            *numbers("rows first_square"),
            Rebuild(lambda statistics: statistics.list_never_zero()),
        ],
    ),
    Length("dense", "dense", "n_dense"),
    Array(
        "dense",
        ("dense",),
        Access(lambda p: p.dense.flat[: p.n_dense], _index_dense),
        below="features",
    ),
    Array("scales", ("dense",)),
    Names("moment_fields", "moments", ["counts", "recent_means", "means", "variances"]),
    Array("moments", ("moments", "dense"), "moments.table"),
    Group(
        "sentinels",
        "sentinels",
        [
            Value("found", Access(lambda old: list(map(list, old.found)), _add_sentinels), list),
            Value(
                "candidates",
                Access(
                    lambda old: [[*key, count] for key, count in old.candidates.items()],
                    lambda new, saved: new.candidates.update({(f, v): int(n) for f, v, n in saved}),
                ),
                list,
            ),
        ],
    ),
]


def _waiting_notes(estimator: Any) -> Any:
    notes = np.zeros((0, len(NOTE_FIELDS))) if estimator.notes is None else estimator.notes.array
    return notes[notes[:, NOTE_FIELDS.index("waiting")] > 0]


def _file_notes(estimator: Any, notes: Any) -> None:
    for note in notes:
        place = estimator.place(note[NOTE_FIELDS.index("key")])
        estimator.notes.array[place] = note


_SECOND_PREDICTIONS: list[Entry] = [
    *numbers("evidence age", least=0),
    Array("notes", (NOTE_TIERS * NOTES_PER_TIER, 2), least=0),
]


_COUNTS: dict[str, Any] = {"least": 0, "most": 2.0**62}

CLOCK: Sequence[Entry] = numbers("rows lag last_epoch rows_in_epoch first_growth last_growth")


def running_median(n_bins: int) -> list[Entry]:
    return [Array("bins", (n_bins, 2), least=0, most=1e300), Number("count", **_COUNTS)]


REPEAT_DETECTOR: list[Entry] = [
    Array("hashes", (REPEAT_CELLS,)),
    *numbers("run distinct chance"),
    Flag("is_repeating"),
]

DELAY_ESTIMATOR: list[Entry] = [
    *numbers("delay clock backlog prompt_run late_run unrecognised unpredicted", **_COUNTS),
    *numbers("passed_over first_key last_key last_time repeated_calls learnt_key", **_COUNTS),
    *numbers("n_asked run_length batch_size", **_COUNTS),
    Part("second", "second", lambda estimator: SecondPredictions(), _SECOND_PREDICTIONS),
    Flag("is_known"),
    Flag("asks_once"),
    Array("projections", (2, 2)),
    Group("ages", "ages", running_median(AGE_BINS)),
    Length("notes", "notes", lambda estimator: len(_waiting_notes(estimator))),
    Array("notes", ("notes", len(NOTE_FIELDS)), Access(_waiting_notes, _file_notes), **_COUNTS),
]

WEIGHT_NORMALIZER: list[Entry] = [
    *numbers("unit mean rows design_effect"),
    Check(lambda normalizer: 0 < normalizer.unit < np.inf, "the unit of weight is not above zero"),
]

OUTLIER_FILTER: list[Number] = numbers(
    "rows largest typical last_error last_row previous_error previous_row"
)
