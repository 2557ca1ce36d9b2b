"""One thing under two spellings is one thing: for labels, levels, tasks, times and columns."""

import datetime
import pickle
import uuid
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftcl
from driftcl import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    BoostedClassifier,
    BoostedRegressor,
    DriftclWarning,
    ProxClassifier,
    ProxRegressor,
    StreamingLDA,
    replay,
    streams,
)
from driftcl.core._identity import key_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CLASSIFIERS = [AdaptiveClassifier, BoostedClassifier, ProxClassifier, StreamingLDA]
CLASSIFIERS += [replay.ReplayClassifier]
NEW_YORK, TOKYO = zoneinfo.ZoneInfo("America/New_York"), zoneinfo.ZoneInfo("Asia/Tokyo")
DAY, ID = datetime.date(2024, 1, 31), uuid.UUID(int=10**30)
SAME = [
    [1, 1.0, "1", " 1.0", np.int64(1), np.float32(1)],
    [True, "true", "TRUE", np.True_],
    [-2.5, "-2.5"],
    ["Paris", "paris", "Paris ", " PARIS", "pARIS", np.str_("paris")],
    ["New York", "new  york"],
    ["Genève", "Gene\u0300ve", "GENÈVE"],
    ["no", "NO", "No"],
    ["Store 12", "store 12"],
    [DAY, "2024-01-31", pd.Timestamp(DAY), np.datetime64(DAY), pd.Period(DAY, "D")],
    [pd.Period("2024-01", "M"), "2024-01"],
    [ID, str(ID)],
    [pd.Interval(0, 10), pd.Interval(0.0, 10.0), "(0, 10]", "(0.0, 10.0]"],
    [("a", 1), ("a ", "1")],
]
DIFFERENT = [(7, "007"), ("1.1", "1.10"), ("a", "A"), ("Mb", "MB"), ("7fKabc", "7FkABC")]
DIFFERENT += [("(0, 10]", "[0, 10)"), (2**64, 2**64 + 1), ("None", None), ("1e3", 1000)]


@pytest.mark.parametrize("spellings", SAME, ids=lambda spellings: repr(spellings[0]))
def test_spellings_have_one_key(spellings):
    assert len(set(map(key_of, spellings))) == 1


@pytest.mark.parametrize(("first", "second"), DIFFERENT)
def test_other_values_have_two(first, second):
    assert key_of(first) != key_of(second)


@pytest.mark.parametrize("make", [AdaptiveRegressor, ProxRegressor, replay.ReplayRegressor])
@pytest.mark.parametrize("spellings", SAME, ids=lambda spellings: repr(spellings[0]))
def test_a_task_is_one_in_any_spelling_and_is_saved(make, spellings, tmp_path):
    plain, mixed = make(), make()
    for i in range(90):
        task, y = ("other", 0.0) if i // 15 % 2 else (spellings[i % len(spellings)], 5.0)
        plain.learn_one({"x": 1.0}, y, task=task if y == 0 else spellings[0])
        mixed.learn_one({"x": 1.0}, y, task=task)
    driftcl.save(mixed, tmp_path / "model")
    found = {driftcl.load(tmp_path / "model").predict_one({"x": 1.0}, task=t) for t in spellings}
    assert found == {plain.predict_one({"x": 1.0}, task=spellings[0])}


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("labels", [[1, 0, "1", "0"], ["yes", "no", "YES", "NO "]])
def test_a_label_comes_back_as_it_first_came_and_classes_are_sorted(make, labels):
    model, X = make(), pd.DataFrame({"x": [1.0, -1.0] * 200})
    model.learn_many(X, labels * 100)
    found = model.predict_proba_many(X)
    assert model.classes == list(found) == list(model.predict_proba_one({"x": 1})) == labels[1::-1]
    assert found.to_numpy()[0, 1] > 0.7 > 0.3 > found.to_numpy()[1, 1]


def test_short_codes_stay_apart_and_the_warning_shows_both():
    def learn(*rows):
        model = AdaptiveClassifier()
        with pytest.warns(DriftclWarning, match="'Mb' and 'MB'") as caught:  # noqa: PT031
            for unit, y, task in rows:
                model.learn_one({"unit": unit}, y, task=task)
        return model, pickle.loads(pickle.dumps(caught[0].message))

    model, warning = learn(("Mb", 0, None), ("MB", 0, None))
    assert list(model.coefficients()) == ["unit=Mb", "unit=MB"]
    assert (warning.feature, warning.remedy) == ("unit", "if they are one, spell them alike")
    assert learn(("a", "Mb", None), ("a", "MB", None))[0].classes == ["MB", "Mb"]
    assert learn(("a", 0, "Mb"), ("a", 0, "MB"))[0].tasks == ["Mb", "MB"]


def test_two_keys_of_one_row_are_never_one():
    model = AdaptiveRegressor()
    model.learn_one({"rate": 1.0}, 1)
    model.learn_one({"Rate": 1.0, "rate": 2.0}, 1)
    model.learn_one({"RATE ": 1.0}, 1)
    assert list(model.coefficients()) == ["rate", "Rate"]


def shop_table():
    random = np.random.default_rng(0)
    towns = random.choice(["Paris", "New York", "Genève", None], 150)
    table = {"price": random.normal(size=150).tolist(), "town": towns.tolist()}
    table["time"] = list(pd.date_range("2024-03-08", periods=150, freq="h", tz=NEW_YORK))
    y = np.array(table["price"]) + 3 * (towns == "Paris") + random.normal(size=150)
    return table, y.tolist(), random.integers(3, size=150).tolist()


CONTAINERS = [pd.DataFrame, pl.DataFrame, pa.table, lambda t: pd.DataFrame(t).to_dict("records")]
CONTAINERS += [lambda t: pd.DataFrame(t).astype(dict.fromkeys(list(t)[1:2], "category"))]
WORDS = [str.upper, str.lower, str.swapcase, " {} ".format]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.sampled_from(CONTAINERS),
    st.sampled_from(WORDS),
    st.sampled_from(WORDS),
    st.sampled_from([str, float, np.int32, "{}.0".format]),
    st.sampled_from([NEW_YORK, datetime.UTC]),
    st.sampled_from([AdaptiveRegressor, BoostedRegressor]),
)
def test_any_spelling_or_container_gives_the_same_model(container, word, name, task, zone, make):
    (table, y, tasks), plain, mixed = shop_table(), make(delay=0), make(delay=0)
    plain.learn_many(pd.DataFrame(table), y, task=tasks)
    mixed.learn_many(pd.DataFrame(table)[:50], y[:50], task=tasks[:50])
    other = {
        name("price"): table["price"][50:],
        name("town"): [town and word(town) for town in table["town"][50:]],
        name("time"): [time.to_pydatetime().astimezone(zone) for time in table["time"][50:]],
    }
    other_tasks = list(map(task, tasks[50:]))
    mixed.learn_many(container(other), pd.DataFrame({"y": y[50:]}), task=other_tasks)
    expected = plain.predict_many(pd.DataFrame(table)[50:], task=tasks[50:])
    found = mixed.predict_many(container(other), task=other_tasks)
    assert np.array(found) == pytest.approx(expected.to_numpy(), rel=1e-9)


def rush_hours(*zones):
    """The target is 100 at 08:00 in each row's own zone."""
    model = AdaptiveRegressor()
    for i in range(1500):
        day = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=i // len(zones))
        model.learn_one({"t": day.replace(tzinfo=zones[i % len(zones)])}, 100.0 * (day.hour == 8))
    return pickle.loads(pickle.dumps(model))


def at_eight(model, own, asked):
    time = datetime.datetime(2024, 1, 10, 8, tzinfo=own).astimezone(asked)
    return model.predict_one({"t": time}, task=driftcl.SHARED)


def offset(hours):
    return datetime.timezone(datetime.timedelta(hours=hours))


@pytest.mark.parametrize("own", [NEW_YORK, datetime.UTC, offset(1)])
def test_an_instant_has_one_answer_in_any_zone(own):
    zones = [own, datetime.UTC, TOKYO, offset(-7)]
    (found,) = {at_eight(rush_hours(own), own, zone) for zone in zones}
    assert found == pytest.approx(100, abs=5)


def test_local_times_and_summer_time_keep_their_clock():
    model = rush_hours(NEW_YORK, TOKYO)
    assert [at_eight(model, z, z) for z in (NEW_YORK, TOKYO)] == pytest.approx([100] * 2, abs=5)
    assert at_eight(rush_hours(offset(1)), offset(2), offset(2)) == pytest.approx(100, abs=5)


def hours_of(zone, start="2024-01-01", n=1000):
    times = pd.date_range(start, periods=n, freq="h", tz=zone)
    return [{"t": time} for time in times.to_pydatetime()], 100.0 * (times.hour == 8)


def test_a_new_tasks_zone_is_local_and_a_late_one_is_in_doubt():
    model = AdaptiveRegressor()
    for zone in (NEW_YORK, TOKYO):
        model.learn_many(*hours_of(zone), task=str(zone))
    for zone in (NEW_YORK, TOKYO, offset(2)):
        assert at_eight(model, zone, zone) == pytest.approx(100, abs=5)
    with pytest.warns(driftcl.DriftclWarning, match="new time zone"):
        rush_hours(NEW_YORK).learn_many(*hours_of(TOKYO, "2025-01-01", 1))


def test_british_winter_time_is_not_taken_for_utc():
    model, (rows, y) = AdaptiveRegressor(), hours_of("Europe/London", "2024-09-01", 1800)
    rows = [{"t": datetime.datetime.fromisoformat(x["t"].isoformat())} for x in rows]
    model.learn_many(rows, y)
    assert at_eight(model, offset(0), offset(0)) == pytest.approx(100, abs=5)


@pytest.mark.parametrize("codes", [("AAA", "Aaa"), ("Mbps", "MBps"), ("AaBb", "AABB")])
def test_short_codes_stay_apart(codes):
    model = AdaptiveClassifier()
    with pytest.warns(driftcl.DriftclWarning, match="differ only in case"):
        model.learn_many([{}] * 2, codes)
    assert len(model.classes) == 2


def test_a_phrase_with_a_code_in_it_and_a_uuid_ignore_case():
    model, key = AdaptiveClassifier(), uuid.UUID(int=0x1A2B3C4D5E6F7A8B9C0D1E2F3A4B5C6D)
    model.learn_many([{}] * 4, ["5th Avenue", "5TH AVENUE", "3BR flat", "3br flat"], task=key)
    assert model.classes == ["3BR flat", "5th Avenue"]
    assert model.has_task(str(key).upper())


def test_bands_periods_and_maps():
    model, ages = AdaptiveRegressor(), [5, 15] * 30
    frames = [pd.DataFrame({"age": pd.cut(ages, edges)}) for edges in ([0, 10, 20], [0.0, 10, 20])]
    for frame in (*frames, frames[1].to_dict("records")):
        model.learn_many(frame, ages)
    assert list(model.coefficients()) == ["age=(0, 10]", "age=(10, 20]"]
    model.learn_one({"month": pd.Period("2024-03", "M")}, 1.0)
    assert "month.month=Mar" in model.coefficients()
    table = pa.table({"m": pa.array([[("a", 1.5)], None], pa.map_(pa.string(), pa.float64()))})
    (model := AdaptiveRegressor()).learn_many(table, np.ones((2, 1)))
    assert "m.a" in model.coefficients()


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_labels_of_two_types_are_text_in_a_typed_column(frame):
    model, X = AdaptiveClassifier(), frame({"x": [1.0, -1.0] * 50})
    model.learn_many(X, [1, "3+"] * 50)
    assert np.array(model.predict_many(X))[:2].tolist() == ["1", "3+"]


@pytest.mark.parametrize("ordered", [False, True])
def test_from_frame_reads_declared_levels_as_learn_many_does(ordered):
    frame = pd.DataFrame({"size": pd.Categorical([1, 2, 3] * 20, ordered=ordered), "y": 1.0})
    frame["y"] += frame["size"] == 2
    one, many = AdaptiveRegressor(), AdaptiveRegressor()
    for x, y in streams.from_frame(frame, "y"):
        one.learn_one(x, y)
    many.learn_many(frame[["size"]], frame.y)
    assert one.coefficients() == many.coefficients()
    assert one.predict_one({"size": 2}) == many.predict_one({"size": 2})


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_a_batch_with_no_known_feature_is_refused(make):
    model, X = make(), pd.DataFrame({"hour": [6.0, 20.0] * 30, "wind": 1.0})
    model.learn_many(X, [0, 1] * 30)
    with pytest.raises(ValueError, match="it got 0, 1, and knows 'hour', 'wind'"):
        model.predict_proba_many(X.to_numpy())
    assert len(model.predict_many(X[:0].to_numpy())) == 0


@pytest.mark.parametrize("make", [AdaptiveClassifier, BoostedClassifier, BoostedRegressor])
def test_one_such_row_gets_the_base_rate_and_a_warning(make, rng):
    model, hours = make(), rng.uniform(0, 24, 2000)
    model.learn_many(pd.DataFrame({"hour": hours}), late := hours + rng.normal(0, 3, 2000) > 19)
    with pytest.warns(DriftclWarning, match="it got 'huor', and knows 'hour'"):
        found = getattr(model, "predict_proba_one", model.predict_one)({"huor": 9})
    if make is BoostedRegressor:
        assert found == pytest.approx(late.mean(), abs=0.08)
    else:
        assert found[True] == pytest.approx(late.mean())
    with pytest.raises(ValueError, match="no feature is known"):
        model.predict_many([{"huor": 9}])


def test_sparse_rows_may_well_have_no_known_feature():
    model = AdaptiveRegressor()
    model.learn_many([{f"w{i % 40}": 1} for i in range(200)], np.ones(200))
    assert model.predict_many([{"new": 1}]) == model.predict_one({"new": 1}) == pytest.approx(1)
