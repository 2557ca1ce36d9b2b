"""Dates, tags, nested mappings, declared categories, and levels that never come again."""

import collections
import datetime
import enum
import itertools
import math
import os
import pickle
import subprocess
import sys
import types
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import driftcl
from driftcl import AdaptiveRegressor
from driftcl._native.rows import Row
from driftcl.inputs._features import display_names
from driftcl.state import _fields
from driftcl.state._codec import Decoder, Encoder
from driftcl.state.migrations import _inputs_2
from driftcl.state.schema.inputs import RAW_FEATURES
from tests.helpers import plain, state, train

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MONDAY = datetime.datetime(2024, 1, 1, 8, 30)
CALENDAR = ["t.hour=08", "t.weekday=Mon", "t.month=Jan", "t.week_hour=Mon 08", "t.day=01"]


def reader(*rows, limit=2**18):
    """An engine, of which only the reader has seen these rows."""
    made = AdaptiveRegressor(max_features=limit)._engine
    for x in rows:
        read_row(made, x, is_learning=True)
    return made


def read_row(r, x, is_learning=False):
    r.reader.read(x, row := Row())
    if is_learning:
        r.reader.add_unknown(row)
    return row


def read(r, x, is_learning=False):
    """The row by name, with None for a missing value."""
    row = read_row(r, x, is_learning)
    indices, values = row.indices.flat[: row.size].tolist(), row.values.flat[: row.size].tolist()
    assert len(set(indices)) == len(indices)
    known = display_names(r.reader)
    return {known[i]: None if math.isnan(v) else v for i, v in zip(indices, values, strict=True)}


def learn(r, x):
    return read(r, x, is_learning=True)


def names(r):
    return list(display_names(r.reader).values())


def saved(r):
    return _fields.dump(RAW_FEATURES, r)


def reloaded(r):
    encoder, copy = Encoder(allow_pickle=False), reader(limit=r.reader.max_features)
    tree = encoder.encode(saved(r))
    decoded = Decoder(memoryview(b"".join(encoder.blocks)), False).decode(tree)
    _fields.load(RAW_FEATURES, copy, decoded)
    return copy


@pytest.mark.parametrize(
    "moment",
    [
        MONDAY,
        MONDAY.replace(tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo")),
        pd.Timestamp(MONDAY),
        pd.Timestamp(MONDAY, tz="America/Lima"),
        *(np.datetime64(MONDAY, unit) for unit in ("h", "m", "15m", "s", "ms", "us", "ns")),
        np.datetime64("1962-01-01T08:59:59.999999999"),
        np.datetime64("12024-01-01T08"),
    ],
    ids=repr,
)
def test_a_moment_is_its_calendar_on_the_clock_as_written(moment):
    assert learn(reader(), {"t": moment}) == dict.fromkeys(CALENDAR, 1.0)


@pytest.mark.parametrize(
    "day",
    [datetime.date(2024, 2, 1), *map(np.datetime64, ["2024-02-01", "2024-02", "12024-02"])],
    ids=repr,
)
def test_a_date_is_its_midnight(day):
    expected = ["t.hour=00", "t.weekday=Thu", "t.month=Feb", "t.week_hour=Thu 00", "t.day=01"]
    assert list(learn(reader(), {"t": day})) == expected


def test_a_time_gives_only_the_hour():
    assert learn(reader(), {"t": datetime.time(23, 59)}) == {"t.hour=23": 1.0}


def test_years_of_hours_take_242_features_of_which_199_are_hours_of_the_week_or_days():
    r = reader(*({"t": MONDAY + datetime.timedelta(hours=i)} for i in range(20_000)))
    week_hours = {name for i, name in enumerate(names(r), 1) if r.reader.is_always_sparse(i)}
    assert (len(names(r)), len(week_hours)) == (242, 168 + 31)
    assert all(name.startswith(("t.week_hour=", "t.day=")) for name in week_hours)


@pytest.mark.parametrize("gap", [None, math.nan, pd.NaT, pd.NA, np.datetime64("NaT", "s")])
def test_a_missing_moment_has_a_flag(gap):
    assert learn(reader({"t": MONDAY}), {"t": gap}) == {"t.missing=True": 1.0}
    assert reader({"t": gap}).reader.type_of("t") is None


@pytest.mark.parametrize(
    "duration",
    [
        datetime.timedelta(minutes=90),
        pd.Timedelta(minutes=90),
        *(np.timedelta64(90, "m").astype(f"m8[{unit}]") for unit in ("m", "s", "ns", "ps", "30m")),
    ],
    ids=repr,
)
def test_a_duration_is_seconds(duration):
    r = reader()
    assert learn(r, {"d": duration}) == read(r, {"d": duration}) == {"d": 5400.0}


@pytest.mark.parametrize("kind", [list, tuple, set, frozenset, np.array])
def test_tags_are_a_flag_each(kind):
    r = reader()
    assert learn(r, {"tags": kind([])}) == {}
    assert learn(r, {"tags": kind(["b", "a", "b"])}) == {"tags=a": 1.0, "tags=b": 1.0}
    assert list(learn(r, {"tags": kind(["7", "b", "a"])})) == ["tags=a", "tags=b", "tags=7"]
    assert (read(r, {"tags": kind([])}), read(r, {"tags": "a"})) == ({}, {"tags=a": 1.0})
    assert not saved(r)["features/declared"]


def test_more_tags_than_the_row_has_keys():
    tags = [f"w{i}" for i in range(200)]
    x = {"tags": tags, **dict.fromkeys(range(40), 2.0)}
    expected = {f"tags={tag}": 1.0 for tag in tags} | dict.fromkeys(range(40), 2.0)
    assert read(reloaded(reader(x)), x) == expected


def test_a_mapping_is_a_feature_for_each_path():
    x = {"u": {"age": 3, "home": types.MappingProxyType({"city": "Rome", "tags": ["a"]})}}
    r = reader()
    assert learn(r, x) == {"u.age": 3.0, "u.home.city=Rome": 1.0, "u.home.tags=a": 1.0}
    gaps = {"u.age": None, "u.home.city=None": 1.0, "u.home.tags=None": 1.0}
    assert learn(r, {"u": None}) == gaps
    assert read(r, {"u": {"age": None}}) == {"u.age": None}
    assert read(r, {"u": {}}) == {}
    assert list(learn(r, {"u": {"t": MONDAY}})) == [f"u.{name}" for name in CALENDAR]


def test_depth_is_limited():
    x = 1.0
    for _ in range(8):
        x = {"k": x}
    assert learn(reader(), x) == {"k.k.k.k.k.k.k.k": 1.0}
    cycle = {}
    cycle["left"] = cycle["right"] = cycle
    for value in (x, cycle):
        with pytest.raises(ValueError, match="'deep' is nested more than 8"):
            reader({"deep": value})


GOOD = {"n": 1.0, "c": "red", "t": MONDAY, "u": {"age": 3, "city": "Rome"}}
REFUSED = [
    ({"new": [1, 2]}, r"'new'.*\[1, 2\]"),
    ({"c": ["a", 2]}, r"'c'.*\['a', 2\]"),
    ({"new": np.array([["a"]])}, r"'new'.*array"),
    ({"new": b"bytes"}, r"'new'.*b'bytes'"),
    ({"n": MONDAY}, r"'n'.*datetime"),
    ({"n": ["a"]}, r"'n'.*\['a'\]"),
    ({"n": {"a": 1}}, r"'n'.*\{'a': 1\}"),
    ({"t": 5}, r"'t' is 5.*dates"),
    ({"c": MONDAY}, r"'c'.*strings"),
    ({"u": 5}, r"'u' is 5.*mappings"),
    ({"u": {"age": "old"}}, r"'u.age'.*'old'"),
    ({"u": {"new": math.inf}}, r"'u.new'.*inf"),
    ({"u": {math.nan: 1}}, r"name.*nan"),
]


@pytest.mark.parametrize(("change", "message"), REFUSED)
def test_a_refusal_names_the_feature_and_changes_nothing(change, message):
    model = train(AdaptiveRegressor(), [(GOOD, 1.0, None)])
    before, fresh = state(model), GOOD | {"other": ["x"]}
    with pytest.raises((TypeError, ValueError), match=message):
        model.learn_one(fresh | change, 1.0)
    with pytest.raises((TypeError, ValueError), match=f"row 1.*{message}"):
        model.learn_many([fresh, fresh | change], [1.0, 1.0])
    assert state(model) == before


KINDS = [(1.0, 0), ("a", ["a"], []), (MONDAY,), ({"k": 1}, {})]


@pytest.mark.parametrize("wrap", [lambda v: {"f": v}, lambda v: {"u": {"f": v}}])
def test_a_batch_that_changes_a_new_features_kind_is_refused_whole(wrap):
    model = AdaptiveRegressor()
    for firsts, seconds in itertools.permutations(KINDS, 2):
        for second in seconds:
            with pytest.raises(TypeError, match=r"row 1.*f' mixes"):
                model.learn_many([wrap(firsts[0]), wrap(second)], [1, 2])
    assert state(model) == state(AdaptiveRegressor())


def raw_rows(n):
    random = np.random.default_rng(0)
    return [
        {
            "t": None if i % 11 == 5 else MONDAY + datetime.timedelta(hours=7 * i),
            "day": datetime.date(2024, 1, 1) + datetime.timedelta(days=i),
            "wait": datetime.timedelta(seconds=i % 13),
            "tags": None if i % 17 == 9 else random.choice(list("abcd"), i % 3).tolist(),
            "user": None if i % 7 == 3 else {"age": 20 + i % 9, "city": "xyz"[i % 3]},
            "id": f"u{i % 300}",
        }
        for i in range(n)
    ]


@pytest.mark.parametrize(
    "frame",
    [
        list,
        pd.DataFrame,
        pl.DataFrame,
        pa.Table.from_pylist,
        lambda rows: pa.Table.from_pylist(rows).to_pandas(),
        lambda rows: pa.Table.from_pylist(rows).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_frames_of_raw_values_equal_the_loop(frame):
    rows, ys = raw_rows(400), [i % 5 for i in range(400)]
    one, many = (
        train(AdaptiveRegressor(), zip(rows, ys, [None] * 400, strict=True)),
        AdaptiveRegressor(),
    )
    many.learn_many(frame(rows), ys)
    assert state(many) == state(one)
    assert np.array(many.predict_many(frame(rows))).tolist() == list(map(one.predict_one, rows))
    assert state(many) == state(one)


def test_zoned_columns_keep_their_clock():
    zoned = pd.DataFrame({"t": [pd.Timestamp(MONDAY, tz="Asia/Tokyo")]})
    for frame in (zoned, pl.from_pandas(zoned), pa.table(zoned)):
        model = AdaptiveRegressor()
        model.learn_many(frame, [1])
        assert list(model.coefficients()) == CALENDAR


def test_saving_and_key_order_do_not_matter(tmp_path):
    rows = [(x, i % 5, None) for i, x in enumerate(raw_rows(700))]
    driftcl.save(train(AdaptiveRegressor(), rows[:290]), tmp_path / "model")
    whole = train(AdaptiveRegressor(), rows)
    assert state(train(driftcl.load(tmp_path / "model"), rows[290:])) == state(whole)
    backwards = train(
        AdaptiveRegressor(), [(dict(reversed(x.items())), *r) for x, *r in rows]
    )._engine
    assert plain(saved(backwards)) == plain(saved(whole._engine))


def test_results_do_not_depend_on_the_hash_seed():
    script = (
        "import driftcl, hashlib, pickle; m = driftcl.AdaptiveRegressor()\n"
        "for i in range(400): m.learn_one({'t': {f'w{i * k % 997}' for k in range(6)}}, i % 3)\n"
        "print(hashlib.sha256(pickle.dumps(m)).hexdigest())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


CODES = [1, 2, 3] * 20
DECLARED = {
    "pandas": pd.DataFrame({"c": pd.Categorical(CODES)}),
    "ordered floats": pd.DataFrame({"c": pd.Categorical(map(float, CODES), ordered=True)}),
    "arrow": pa.table({"c": pa.array(CODES).dictionary_encode()}),
    "polars": pl.DataFrame({"c": pl.Series(list(map(str, CODES)), dtype=pl.Categorical)}),
    "enum": pl.DataFrame({"c": pl.Series(list(map(str, CODES)), dtype=pl.Enum(list("123")))}),
}
DECLARED["arrow in pandas"] = DECLARED["arrow"].to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("frame", DECLARED.values(), ids=DECLARED)
def test_a_declared_category_is_believed(frame):
    model = AdaptiveRegressor()
    model.learn_many(frame, [0, 9, 0] * 20)
    model = pickle.loads(pickle.dumps(model))
    predictions = np.array(model.predict_many(frame))[:3].tolist()
    assert predictions == pytest.approx([0, 9, 0], abs=0.5)
    assert model.predict_many(pd.DataFrame({"c": [1, 2, 3]})).tolist() == predictions
    assert {model.predict_one({"c": two}) for two in (2, 2.0, np.int8(2), "2")} == {predictions[1]}
    model.learn_one({"c": 4}, 1)
    assert list(model.coefficients()) == ["c=1", "c=2", "c=3", "c=4"]
    with pytest.raises(ValueError, match=r"'c'.*inf"):
        model.learn_one({"c": math.inf}, 1)


def test_declared_levels_may_be_intervals_large_ids_or_fields():
    model, bins, ids = AdaptiveRegressor(), pd.cut([1, 7], [0, 5, 10]), [2**53, 2**53 + 1]
    model.learn_many(pd.DataFrame({"bin": bins, "id": pd.Categorical(ids)}), [1, 2])
    model.learn_many(pd.DataFrame({"id": [2**53 + 3]}), [1])
    field = pa.StructArray.from_arrays([pa.array([7]).dictionary_encode()], ["shop"])
    model.learn_many(pa.table({"u": field}), [1])
    assert set(model.coefficients()) == {
        *("bin=(0, 5]", "bin=(5, 10]", "u.shop=7"),
        *(f"id={2**53 + i}" for i in (0, 1, 3)),
    }


def test_a_declaration_lasts_only_if_it_is_learnt():
    model = train(AdaptiveRegressor(), [({"c": "red"}, 1, None)])
    model.predict_many(DECLARED["pandas"])
    with pytest.raises(TypeError, match="strings"):
        model.predict_one({"c": 2})
    model.learn_many(DECLARED["pandas"], CODES)
    assert model.predict_one({"c": 2}) == model.predict_many(DECLARED["pandas"])[1]


@pytest.mark.parametrize("make", [AdaptiveRegressor, driftcl.ProxRegressor])
def test_a_known_number_stays_one_in_a_declared_column(make):
    declared, numeric = (train(make(), [({"c": 1}, 1, None)]) for _ in range(2))
    declared.learn_many(DECLARED["pandas"], CODES)
    numeric.learn_many(pd.DataFrame({"c": CODES}), CODES)
    assert state(declared) == state(numeric)


def test_ids_take_no_lasting_room():
    r = reader(*({"id": f"u{i}"} for i in range(256)))
    assert r.reader.level_filter is None
    for i in range(256, 150_000):
        read_row(r, {"id": f"u{i}"}, is_learning=True)
    assert len(names(r)) == 256
    assert len(pickle.dumps(saved(r))) < 300_000
    assert learn(r, {"id": "again"}) == {}
    assert learn(reloaded(r), {"id": "again"}) == {"id=again": 1.0}


def test_past_half_of_the_features_every_level_must_be_seen_twice():
    r = reader(*({"c": level} for level in "abcdefgh"), limit=10)
    assert learn(r, {"c": "h", "new": "z", "n": 2}) == {"c=h": 1.0, "n": 2.0}
    assert names(r) == ["c=a", "c=b", "c=c", "c=d", "c=e", "c=h", "n"]


def test_levels_that_come_round_rarely_get_in():
    r, rows = reader(), [{"c": f"v{i}"} for i in range(50_000)]
    for x in rows * 4:
        read_row(r, x, is_learning=True)
    assert len(names(r)) > 49_900


def test_a_long_string_is_kept_short_and_apart():
    first, second = "x" * 5000 + "a\ud800", "x" * 5000 + "b"
    r = reloaded(reader({"s": first}, {"s": second}, {"s": [first]}))
    assert [len(name) for name in names(r)] == [99, 99]
    assert list(read(r, {"s": second})) == names(r)[1:]


def test_the_first_releases_state_keeps_its_features_and_long_levels():
    r, long = reader(), "y" * 300
    old = {"names": ["c", (4, "r"), "c"], "levels": ["a", None, long]}
    _fields.load(RAW_FEATURES, r, _inputs_2.features(old))
    for copy in (r, reloaded(r)):
        assert learn(copy, {"c": long, (4, "r"): 2}) == {f"c={long}": 1.0, (4, "r"): 2.0}
        assert read_row(copy, {"c": long, (4, "r"): 2}).indices.flat[:2].tolist() == [3, 2]


def test_an_enum_of_strings_is_its_value():
    colour = enum.Enum("Colour", {"RED": "red"}, type=str)
    assert names(reader({"c": colour.RED}, {"c": colour.RED}, {"c": np.str_("red")})) == ["c=red"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"a=b": 1, "a": "b"}], ["a=b", "'a=b'"]),
        ([{"a=b": 1}, {"a": "b"}], ["a=b", "'a'='b'"]),
        ([{"user.age": 1}, {"user": {"age": 2}}], ["user.age", "'user'.'age'"]),
        (
            [{"t.hour": "xx"}, {"t.hour=08": 1}, {"t": datetime.time(8)}],
            ["t.hour=xx", "t.hour=08", "'t'.'hour'='08'"],
        ),
        ([{1: "a", "1": "a"}], ["1=a", "'1'='a'"]),
        ([{"'a=b'": 1, "a": "b"}, {"a=b": 1}], ["'a=b'", "a=b", "'a=b' (2)"]),
    ],
)
def test_every_feature_has_its_own_name(rows, expected):
    r = reader(*rows)
    assert names(r) == names(reloaded(r)) == expected


def test_a_flag_for_a_sentinel():
    r = reader({"b": 1.0, "u": {"v": 2.0}}, limit=4)
    codes = [(1, -999.0), (2, 0.5), (1, -999.0)]
    assert [r.reader.add_sentinel(*code) for code in codes] == [3, 4, 3]
    for flag, code in enumerate(codes[:2], 3):
        r.linear.preprocessor.sentinels.add(*code, flag)
    for copy in (r, reloaded(r)):
        assert (copy.reader.add_sentinel(2, 0.5), copy.reader.add_sentinel(1, 7.0)) == (4, 0)
        assert names(copy) == ["b", "u.v", "b=-999", "u.v=0.5"]
        assert read(copy, {"b": -999.0, "u": None}) == {"b": -999.0, "u.v": None}


def test_kinds():
    r = reader(collections.OrderedDict(GOOD))
    assert list(map(r.reader.type_of, "nctuz")) == [float, str, datetime.datetime, dict, None]


def test_an_arrow_scalar_is_read_as_its_value():
    x = {"time": datetime.datetime(2024, 3, 1, 8), "price": 2.5, "shop": {"city": "Oslo"}}
    plain, wrapped = AdaptiveRegressor(), AdaptiveRegressor()
    for y in range(3):
        plain.learn_one(x, y)
        wrapped.learn_one({name: pa.scalar(value) for name, value in x.items()}, y)
    assert state(wrapped) == state(plain)
