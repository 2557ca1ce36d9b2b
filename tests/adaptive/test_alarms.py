"""Alarms, on made-up streams whose changes are known."""

import datetime
import pickle

import numpy as np
import pytest
from scipy.signal import lfilter

import driftcl
from driftcl.adaptive import Alarm
from driftcl.core._state import restore
from tests.helpers import state

FAMILIES = {
    "adaptive": (driftcl.AdaptiveRegressor, driftcl.AdaptiveClassifier),
    "boosted": (driftcl.BoostedRegressor, driftcl.BoostedClassifier),
}
every_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
AT = 2000


def alarms_of(family, X, y, tasks=None, **settings):
    model = family[y.dtype.kind != "f"](**settings)
    model.learn_many(X, y, task=tasks)
    return model.alarms


def steady(kind, n, width, seed=0):
    rng = np.random.default_rng(seed)
    X, slopes, noise = rng.normal(size=(n, width)), rng.normal(size=width), rng.normal(size=n)
    score, draws = 2 * X @ slopes / np.linalg.norm(slopes), rng.random(n)
    match kind:
        case "heavy noise":
            noise = rng.standard_t(2, n)
        case "heavy features":
            X = rng.standard_t(3, X.shape)
        case "skewed and curved":
            noise = np.exp(X[:, 0]) * rng.exponential(size=n) + X[:, 1] * X[:, 2]
        case "rare flags":
            X = 1.0 * (rng.random(X.shape) < np.geomspace(0.002, 0.5, width))
        case "in runs":
            X, noise = (lfilter([0.44], [1, -0.9], values, axis=0) for values in (X, noise))
        case "unlike tasks":
            tasks = rng.integers(10, size=n)
            return X, X @ slopes + 5 * tasks + noise * (1 + tasks), tasks
        case "even classes":
            return X, draws < 1 / (1 + np.exp(-score))
        case "a rare class":
            return X, draws < 1 / (1 + np.exp(8 - score))
    return X, X @ slopes + noise


STEADY = ["normal", "heavy noise", "heavy features", "skewed and curved", "rare flags", "in runs"]
STEADY += ["unlike tasks", "even classes", "a rare class"]


@every_family
@pytest.mark.slow
def test_steady_streams_raise_no_more_than_one_alarm_in_100_000_rows(family):
    assert sum(len(alarms_of(family, *steady(kind, 11_000, 6))) for kind in STEADY) <= 1


@pytest.mark.slow
@every_family
@pytest.mark.parametrize("width", [6, 200])
@pytest.mark.parametrize("kind", STEADY)
def test_a_long_steady_stream_raises_no_more_either(family, kind, width):
    assert len(alarms_of(family, *steady(kind, 100_000, width, seed=1))) <= 1


def changed(change, n=6000, width=6, seed=0):
    rng = np.random.default_rng(seed)
    X, slopes, noise = rng.normal(size=(n, width)), rng.normal(size=width), rng.normal(size=n)
    after = np.arange(n) >= AT
    match change:
        case "slope":
            noise += after * X[:, 2]
        case "huge slope":
            noise -= after * X[:, 2] * 50
        case "slope far from zero":
            X += 10
            noise += after * X[:, 2]
        case "slope among correlates":
            X = 0.6 * X + 0.8 * rng.normal(size=(n, 1))
            noise += after * X[:, 2]
        case "two slopes":
            noise += after * (1.5 * X[:, 1] - 3 * X[:, 4])
        case "level":
            noise -= 2 * after
        case "more noise":
            noise *= 1 + 2 * after
        case "mean":
            X[:, 3] += 2 * after
        case "spread":
            X[:, 3] *= 1 + 2 * after
    y = X @ slopes + noise
    if change == "gaps":
        X[after & (rng.random(n) < 0.4), 5] = np.nan
    if change == "unit":
        X[after, 5] *= 1000
    return X, y


@every_family
@pytest.mark.parametrize(
    ("change", "kind", "features", "direction"),
    [
        ("slope", "effect", (2,), 1),
        ("huge slope", "effect", (2,), -1),
        ("slope far from zero", "effect", (2,), 1),
        ("slope among correlates", "effect", (2,), 1),
        ("two slopes", "effect", (4, 1), -1),
        ("level", "level", (), -1),
        ("more noise", "noise", (), 1),
        ("mean", "distribution", (3,), 1),
        ("spread", "distribution", (3,), 0),
        ("unit", "distribution", (5,), 0),
        ("gaps", "gaps", (5,), 1),
    ],
)
def test_one_change_gives_one_alarm_that_names_it(family, change, kind, features, direction):
    (alarm,) = alarms_of(family, *changed(change))
    assert AT < alarm.row <= AT + 200
    assert alarm == Alarm(alarm.row, None, kind, features, direction)


@every_family
@pytest.mark.parametrize(("width", "delay"), [(200, 0), (6, 100)])
def test_a_slope_is_named_among_many_and_with_late_labels(family, width, delay):
    (alarm,) = alarms_of(family, *changed("slope", AT + 200, width), delay=delay)
    assert (alarm.row > AT, alarm.features) == (True, (2,))


@every_family
def test_each_of_several_changes_gets_its_alarm(family):
    X, y = steady("normal", 8000, 6)
    alarms = alarms_of(family, X, y + 2 * X[:, 0] * (np.arange(8000) // 1600 % 2))
    assert [(alarm.row // 200, alarm.direction) for alarm in alarms] == [
        (start // 200, sign) for start, sign in [(1600, 1), (3200, -1), (4800, 1), (6400, -1)]
    ]


@every_family
@pytest.mark.parametrize(("moved", "named"), [([1], 1), ([0, 1, 2, 3], None)])
@pytest.mark.parametrize("kind", ["level", "effect"])
def test_the_task_is_named_if_only_one_moved(family, moved, named, kind):
    X, y = steady("normal", 7000, 6)
    tasks = np.arange(7000) % 4
    change = (
        np.isin(tasks, moved) * (np.arange(7000) >= 3000) * (X[:, 2] if kind == "effect" else 1)
    )
    (alarm,) = alarms_of(family, X, y + 4 * tasks + 3 * change, tasks)
    assert (alarm.task, alarm.kind) == (named, kind)
    assert 3000 < alarm.row <= 3000 + 4 * 200


@every_family
@pytest.mark.parametrize("n_common", [1, 2])
def test_a_change_in_a_rare_class_is_found_within_40_of_its_rows(family, n_common):
    rng, n, at = np.random.default_rng(0), 16_000, 10_000
    X, is_rare, after = rng.normal(size=(n, 6)), rng.random(n) < 0.01, np.arange(n) >= at
    X[is_rare & ~after, 1] += 2.5
    X[is_rare & after, 2] += 2.5
    common = np.where(X[:, 0] + rng.normal(size=n) > 0, "a", "b") if n_common == 2 else "a"
    alarm, *_ = alarms_of(family, X, np.where(is_rare, "fraud", common))
    assert 0 < is_rare[at : alarm.row].sum() <= 40
    assert (alarm.kind, alarm.features[0] in (1, 2), alarm.label) == ("effect", True, "fraud")


@every_family
def test_a_category_is_named_once_and_the_calendar_is_no_news(family):
    rng, model = np.random.default_rng(0), family[0]()
    for i in range(5000):
        channel = rng.choice(
            ["web", "shop", "app"], p=[0.6, 0.3, 0.1] if i < 3000 else [0.1, 0.2, 0.7]
        )
        time = datetime.datetime(2025, 1, 1) + datetime.timedelta(hours=i)
        model.learn_one({"time": time, "user": {"channel": str(channel)}}, rng.normal())
    (alarm,) = model.alarms
    assert str(alarm) == f"By row {alarm.row:,}, the distribution of user.channel has changed."


@every_family
def test_the_flag_is_up_for_one_row_and_saving_changes_nothing(family, tmp_path):
    X, y = changed("slope", AT + 300)
    tasks, whole, model, flagged = np.arange(len(y)) % 2, family[0](), family[0](), []
    whole.learn_many(X, y, task=tasks)
    for i in range(len(y)):
        model.learn_many(X[i : i + 1], y[i : i + 1], task=tasks[i])
        if model.drift_detected or (i > AT and i % 37 == 0):
            driftcl.save(model, tmp_path / "model")
            model = driftcl.load(tmp_path / "model")
        flagged += [i + 1] * model.drift_detected
    assert flagged == [alarm.row for alarm in whole.alarms] != []
    assert state(model) == state(whole)


def test_only_the_latest_hundred_alarms_are_kept():
    n = 110 * 1500
    y = np.random.default_rng(0).normal(size=n) + 5 * (np.arange(n) // 1500 % 2)
    alarms = alarms_of(FAMILIES["adaptive"], np.ones((n, 1)), y)
    assert [alarm.row // 1500 for alarm in alarms] == list(range(10, 110))


def test_the_notes_on_dropped_tasks_are_dropped_too():
    X, y = steady("normal", 3000, 2)
    model, sizes = driftcl.AdaptiveRegressor(max_tasks=5), []
    with pytest.warns(UserWarning, match="max_tasks"):
        model.learn_many(X[:100], y[:100], task=np.arange(100))
    for part in (slice(100, 1500), slice(1500, 3000)):
        model.learn_many(X[part], y[part], task=np.arange(3000)[part])
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(
    ("alarm", "sentence"),
    [
        (Alarm(9, 0, "level", (), -1), "the level of the target has fallen in task 0"),
        (Alarm(9, None, "level", (), 1, "spam"), "the share of 'spam' in the target has risen"),
        (Alarm(9, None, "gaps", ("a\n", "b"), 1), r"the share of gaps in a\n and b has changed"),
        (
            Alarm(9, None, "effect", tuple("abcde"), 1),
            "the effect of a, b, c and 2 more on the target has changed",
        ),
    ],
)
def test_an_alarm_prints_as_one_sentence(alarm, sentence):
    assert str(alarm) == f"By row 9, {sentence}."


def test_a_stored_array_of_the_wrong_shape_is_refused():
    X, y = changed("huge slope", AT + 40)  # so that a warning window is open
    model = driftcl.AdaptiveRegressor(delay=5)
    model.learn_many(X, y, task="only")
    snapshot = model._snapshot()
    arrays = {k: v for k, v in snapshot["state"].items() if "monitor/" in k and np.ndim(v)}
    assert any("window" in key for key in arrays)
    for key, array in arrays.items():
        for axis in range(array.ndim if isinstance(array, np.ndarray) else 0):
            longer = np.append(array, array.take([0], axis), axis)
            with pytest.raises(ValueError, match=r"not valid|stored array"):
                restore(snapshot | {"state": snapshot["state"] | {key: longer}})


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3])
def test_a_new_class_gives_one_alarm(share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * AT, 3))
    y = np.where(X[:, 0] + rng.logistic(size=2 * AT) > 0, "a", "b")
    y[AT:][rng.random(AT) < share] = "n"
    (alarm,) = alarms_of(FAMILIES["adaptive"], X, y)
    assert (alarm.kind, alarm.label, alarm.direction) == ("level", "n", 1)
    assert AT < alarm.row < AT + 100 + 15 / share


def test_class_weights_raise_no_alarm():
    for seed in range(4):
        rng, model = np.random.default_rng(seed), driftcl.AdaptiveClassifier()
        y = rng.random(30_000) < 0.03
        model.learn_many((rng.normal(size=30_000) + 1.5 * y)[:, None], y, w=np.where(y, 20, 1))
        assert model.alarms == []


def test_no_feature_is_blamed_when_the_target_stops():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        y = rng.poisson(50.0, AT + 500) * (np.arange(AT + 500) < AT) * 1.0
        (alarm,) = alarms_of(FAMILIES["adaptive"], rng.normal(size=(len(y), 3)), y)
        assert (alarm.kind, alarm.direction) == ("level", -1)
