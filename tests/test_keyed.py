import datetime
import pickle
import zoneinfo
from fractions import Fraction

import numpy as np
import pytest
from river import base, compose, linear_model, preprocessing

import driftcl
from driftcl import checkpoint
from driftcl.keyed import KeyedLearner
from tests.helpers import drifting_rows
from tests.helpers import state as state_of
from tests.serving.resent import DELAY, resent_rows, rmse

ROWS = [
    {"shop": "pq"[t % 2], "t": t, **x, "y": None if t % 17 == 9 else y}
    for t, (x, y, _) in enumerate(drifting_rows(driftcl.AdaptiveRegressor(), 160, 2))
]
WHOLE = drifting_rows(driftcl.AdaptiveRegressor(), 120, 2)
# Each row, and at the same moment the label of the fifth before it.
LATE_ROWS = [
    row
    for n, (x, _, _) in enumerate(WHOLE)
    for row in [{"t": n, "n": n, **x}] + [{"t": n, "n": n - 5, "y": WHOLE[n - 5][1]}] * (n >= 5)
]


def with_labels_five_rows_late(model):
    """The model after `LATE_ROWS`, and each row's prediction and 80% interval."""
    found = {}
    for n, (x, _, _) in enumerate(WHOLE):
        interval = model.predict_interval_one(x, 0.8)
        found[n] = (model.predict_one(x), interval.lower, interval.upper)
        if n >= 5:
            model.learn_one(*WHOLE[n - 5][:2])
    return model, found


def in_one_process(rows):
    models, found = {}, {}
    for row in rows:
        model = models.setdefault(row["shop"], driftcl.AdaptiveRegressor())
        x = {"x0": row["x0"], "x1": row["x1"]}
        found[row["t"]] = model.predict_one(x)
        if row["y"] is not None:
            model.learn_one(x, row["y"])
    return found


def learner():
    return KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", ["x0", "x1"])


def test_unsorted_batches_give_the_predictions_of_one_process():
    rows, state, found = ROWS[::2], None, {}
    for batch in (rows[:25][::-1], [], rows[25:][::-1]):
        state, answers = learner().advance(state, batch)
        found |= {row["t"]: answer.value for row, answer in zip(batch, answers, strict=True)}
    assert found == in_one_process(rows)


def test_late_bad_and_unlabelled_rows_are_marked():
    state, _ = learner().advance(None, ROWS[5:8])
    batch = [ROWS[0], ROWS[8], ROWS[9], ROWS[10] | {"x0": float("inf")}, ROWS[11] | {"t": None}]
    statuses = [answer.status for answer in learner().advance(state, batch)[1]]
    assert statuses[:3] == ["late", "learnt", "predicted"]
    assert statuses[3:] == [
        "refused: feature 'x0' must be finite, not inf",
        "refused: 't' is missing",
    ]


def test_ties_do_not_depend_on_the_order_of_arrival():
    rows = [row | {"t": 0} for row in ROWS[:20]]
    assert learner().advance(None, rows)[0] == learner().advance(None, rows[::-1])[0]


class Recorder(base.Regressor):
    """Answers with the number of rows that it has learnt."""

    n_rows = 0

    def learn_one(self, x, y):
        self.n_rows += 1

    def predict_one(self, x):
        return self.n_rows


@pytest.mark.parametrize("id", [None, "n"])
def test_the_target_has_no_say_in_the_order(id):
    keyed = KeyedLearner(Recorder(), "t", "y", ["x"], allow_pickle=True, id=id)
    rng, places = np.random.default_rng(0), []
    for _ in range(2):
        rows = [{"y": rng.normal(), "t": n // 20, "x": n % 3, "n": n} for n in range(60)]
        places.append([answer.value for answer in keyed.advance(None, rows)[1]])
    assert places[0] == places[1]
    assert sorted(places[0][20:40]) == list(range(20, 40))


@pytest.mark.parametrize("arrange", [list, sorted], ids=["as flipped", "sorted by label"])
@pytest.mark.parametrize("spare", [{}, {"revenue": 5}], ids=["alone", "with a telltale column"])
def test_tied_coin_flips_cannot_be_predicted(arrange, spare):
    flips = arrange(np.random.default_rng(0).integers(0, 2, 500).astype(bool).tolist())
    rows = [{"t": 0, "y": y} | {name: k * y for name, k in spare.items()} for y in flips]
    _, answers = KeyedLearner(driftcl.AdaptiveClassifier(), "t", "y", []).advance(None, rows)
    assert 200 < sum(answer.value == y for answer, y in zip(answers, flips, strict=True)) < 300


def test_the_hour_that_repeats_is_ordered_by_the_instant():
    berlin = zoneinfo.ZoneInfo("Europe/Berlin")
    times = [
        datetime.datetime(2024, 10, 27, 2, minute, fold=fold, tzinfo=berlin)
        for fold, minute in [(1, 10), (0, 50), (1, 20), (0, 55)]
    ]
    keyed = KeyedLearner(Recorder(), "t", "y", [], allow_pickle=True)
    state, answers = keyed.advance(None, [{"t": time, "y": 1} for time in times[:2]])
    assert [answer.value for answer in answers] == [1, 0]
    _, answers = keyed.advance(state, [{"t": time, "y": 1} for time in times[2:]])
    assert [answer.status for answer in answers] == ["learnt", "late"]


def test_a_binary_classifier_has_no_answer_before_its_first_label():
    rows = [{"t": t, "x": 1.0, "y": "spam"} for t in range(2)]
    _, answers = KeyedLearner(driftcl.ProxClassifier(), "t", "y", ["x"]).advance(None, rows)
    assert answers == [(None, "learnt"), ("spam", "learnt")]


@pytest.mark.parametrize("kind", [driftcl.AdaptiveRegressor, driftcl.BoostedRegressor])
def test_late_labels_are_joined_across_batches_and_the_model_is_told(kind):
    keyed, state, found = (
        KeyedLearner(kind(), "t", "y", ["x0", "x1"], id="n", interval=0.8),
        None,
        {},
    )
    for batch in (LATE_ROWS[:3], LATE_ROWS[3:101][::-1], LATE_ROWS[101:]):
        state, answers = keyed.advance(state, batch)
        for row, answer in zip(batch, pickle.loads(pickle.dumps(answers)), strict=True):
            if "y" in row:
                assert (*answer, answer.interval) == (None, "joined", None)
            else:
                assert answer.status == "waiting"
                found[row["n"]] = (answer.value, answer.interval.lower, answer.interval.upper)
    model, expected = with_labels_five_rows_late(kind(delay=5))
    assert found == expected
    model.delay = "auto"  # the state keeps its setting
    assert state_of(checkpoint._unpack(state, False, "")[0]) == state_of(model)


@pytest.mark.parametrize("is_scaled", [False, True])
def test_rows_sent_again_with_their_labels_do_as_well_as_when_told(is_scaled):
    lines, targets = resent_rows()
    rows, errors = [line | {"t": t} for t, line in enumerate(lines)], []
    for delay in ("auto", DELAY):
        model, state, found = driftcl.AdaptiveRegressor(delay=delay), None, []
        model = preprocessing.StandardScaler() | model if is_scaled else model
        keyed = KeyedLearner(model, "t", "y", ["a", "b"], allow_pickle=is_scaled)
        for start in range(0, len(rows), 500):
            state, answers = keyed.advance(state, rows[start : start + 500])
            found += [answer.value for answer in answers]
        errors.append(rmse(found, targets))
    assert errors[0] < 1.05 * errors[1] < 1


@pytest.mark.parametrize(("given", "expected"), [("auto", 40), (7, 7)])
def test_a_key_keeps_its_delay_unless_a_number_is_given(given, expected):
    state = None
    for delay, rows in [(40, ROWS[:5]), (given, ROWS[5:9])]:
        keyed = KeyedLearner(driftcl.AdaptiveRegressor(delay=delay), "t", "y", ["x0", "x1"])
        state, _ = keyed.advance(state, rows)
    assert checkpoint._unpack(state, False, "")[0].delay == expected


def test_a_delay_that_was_given_stands():
    keyed = KeyedLearner(driftcl.AdaptiveRegressor(delay=40), "t", "y", ["x0", "x1"], id="n")
    assert checkpoint._unpack(keyed.advance(None, LATE_ROWS)[0], False, "")[0].delay == 40


def test_a_river_pipeline_takes_clicks_with_a_default_label():
    def pipeline():
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()

    options = {"id": "n", "max_waiting": 2, "default_label": False, "probabilities": True}
    keyed = KeyedLearner(pipeline(), "t", "y", ["x"], allow_pickle=True, **options)
    rows = [{"t": n, "n": n, "x": float(n)} for n in range(5)]
    clicks = [{"t": 1, "n": 1, "y": True}, {"t": 3, "n": 0, "y": True}, {"t": 3, "n": 9, "y": True}]
    _, answers = keyed.advance(None, rows + clicks)
    assert [answer.status for answer in answers[5:]] == ["joined", "expired", "unknown"]
    model = pipeline()
    model.learn_one({"x": 0.0}, False)
    model.learn_one({"x": 1.0}, True)
    assert answers[4].probabilities == model.predict_proba_one({"x": 4.0})


def test_waiting_rows_outlast_a_batch_without_ids():
    with_ids = KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", ["x0", "x1"], id="n")
    state, _ = with_ids.advance(None, LATE_ROWS[:1])
    state, _ = learner().advance(state, ROWS[:1])
    assert with_ids.advance(state, [{"t": 9, "n": 0, "y": 1.0}])[1] == [(None, "joined")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": "x0"}, "the id 'x0' cannot also be a feature"),
        ({"order": "y"}, "cannot also be the order"),
        ({"default_label": 0}, "it needs id"),
        ({"id": "n", "default_label": "no"}, "must be a number"),
        ({"max_waiting": 0}, "max_waiting must be at least 1"),
        ({"interval": 90}, "use 0.9"),
        ({"interval": 0.9, "model": driftcl.ProxRegressor()}, "adaptive or boosted regressor"),
        ({"probabilities": True}, "needs a classifier"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(arguments, message):
    usual = {"model": driftcl.AdaptiveRegressor(), "order": "t", "target": "y", "features": ["x0"]}
    with pytest.raises((TypeError, ValueError), match=message):
        KeyedLearner(**usual | arguments)


def test_an_order_need_only_be_comparable_and_one_feature_needs_no_list():
    rows = [{"t": [2024, 3 - i], "price": float(i), "y": float(i)} for i in range(3)]
    answers = KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", "price").advance(None, rows)[1]
    model = driftcl.AdaptiveRegressor()
    for i in (2, 1, 0):
        assert answers[i] == (model.predict_one({"price": float(i)}), "learnt")
        model.learn_one({"price": float(i)}, float(i))


def test_a_row_that_could_not_be_saved_costs_only_itself():
    learner = KeyedLearner(driftcl.AdaptiveClassifier(), "t", "y", ["x"], task="k")
    good = {"t": datetime.timedelta(1), "x": 1.0, "y": "a", "k": "a"}
    rows = [good, good | {"k": Fraction(1, 2)}, good | {"y": Fraction(1, 2)}]
    state, answers = learner.advance(None, rows)
    assert [answer.status[:7] for answer in answers] == ["learnt", "refused", "refused"]
    assert "Fraction" in answers[1].status
    assert learner.advance(state, [good | {"t": datetime.timedelta(0)}])[1][0].status == "late"


def test_orders_that_cannot_be_compared_are_named():
    learner = KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", ["x"])
    first, second = ({"t": t, "x": 1.0, "y": 1.0} for t in (1, "2"))
    for state, rows in [(None, [first, second]), (learner.advance(None, [first])[0], [second])]:
        with pytest.raises(TypeError, match="the values of 't' cannot be put in order"):
            learner.advance(state, rows)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_pipeline_gives_intervals(is_nested):
    def pipeline():
        inner = preprocessing.StandardScaler() | driftcl.AdaptiveRegressor(delay=0)
        return compose.Pipeline(compose.Discard("x1"), inner) if is_nested else inner

    rows = [{"t": t, **x, "y": y} for t, (x, y, _) in enumerate(WHOLE)]
    learner = KeyedLearner(pipeline(), "t", "y", ["x0", "x1"], interval=0.9, allow_pickle=True)
    state, _ = learner.advance(None, rows[:60])
    *_, last = learner.advance(state, rows[60:])[1]
    model = pipeline()
    for x, y, _ in WHOLE[:-1]:
        model.learn_one(x, y)
    assert last.value == pytest.approx(model.predict_one(WHOLE[-1][0]))
    assert last.interval.lower < last.value < last.interval.upper
