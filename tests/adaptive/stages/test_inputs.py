import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def guard(src):
    guard = src.Guard()
    guard.prime(1.0)
    return guard


def test_a_suspect_counts_as_an_error_at_the_limit_and_the_third_makes_up(src, guard):
    limit = src.guard.REACH
    for error in (100 * limit, 200 * limit):
        assert guard.credence(5 + error, 5) * error**2 == pytest.approx(limit**2)
        assert guard.arrears == 0
    guard = src.restored(guard, src.Guard())
    assert (guard.credence(150 * limit, 0), guard.arrears) == (1, 300 * limit)
    assert (guard.credence(300 * limit, 0), guard.arrears) == (1, 0)


def test_unlike_suspects_do_not_vouch_for_each_other(src, guard):
    assert all(guard.credence(100 * (2 * src.guard.ALIKE) ** k, 0) < 1 for k in range(3))


def test_absurd_targets_are_believed_only_in_a_run(src, guard):
    absurd = 1e3 * src.guard.ABSURD
    for _ in range(5):
        assert guard.credence(absurd, 0) < 1e-6
        assert all(guard.credence(1, 0) == 1 for _ in range(3 * int(src.guard.YOUNG)))
    assert [guard.credence(absurd, 0) == 1 for _ in range(3)] == [False, False, True]


def test_codes_must_recur_and_lie_apart(src):
    inputs, n = src.inputs(), src.codes.SIGHTINGS
    inputs.learn({"a": 1.0})
    codes = inputs.designer.codes
    assert [codes.consider(1, -999.0, 10) for _ in range(n)] == [False] * (n - 1) + [True]
    assert not any(codes.consider(1, -998.0, 10) for _ in range(n))
    assert (inputs.reader.name(codes.flag(1, -999.0)), codes.flag(1, -998.0)) == ("a=-999", -1)
    for value in np.repeat(1000.0 * np.arange(1, 2 * src.codes.MAX_CODES), n):
        codes.consider(1, float(value), 10)
    assert len(codes.flags[1]) == src.codes.MAX_CODES
    src.restored(codes, src.Codes(inputs.reader, inputs.notices), inputs.reader.n_slots)


def test_suspected_codes_are_bounded(src):
    codes = src.inputs().designer.codes
    assert not any(codes.consider(1, 1e3 + k, 1) for k in range(2 * src.codes.MAX_SUSPECTS))
    assert len(codes.get_state()["suspects"]) == src.codes.MAX_SUSPECTS


@pytest.mark.parametrize("cycle", [[1], [7], [1, 9], [1, 1, 1, 50]])
def test_weights_add_up_to_kishs_effective_sample_size(src, cycle):
    weighting, weights = src.Weighting(), np.resize(cycle, 8000).astype(float)
    worth = np.array([weighting.relative(weighting.scaled(weight)) for weight in weights])
    kish = weights.mean() ** 2 / (weights**2).mean()
    assert worth[4000:].mean() == pytest.approx(kish, rel=0.02)
    assert src.restored(weighting, src.Weighting()).relative(3.0) == weighting.relative(3.0)


def test_weights_are_bounded_multiples_of_the_unit(src):
    weighting, most = src.Weighting(), src.weighting.RANGE
    weighting.unit = 4.0
    assert [weighting.scaled(weight) for weight in (1e-300, 2, 1e300)] == [1 / most, 0.5, most]


def test_moments_skip_gaps(src, rng):
    moments, rows, given = src.Moments(), rng.normal(1e6, 2, (200, 2)), rng.random((200, 2)) < 0.7
    for row, mask in zip(rows, given, strict=True):
        design = src.row(row)
        design.given.data[1:3] = mask
        moments.follow(design)
    moments = src.restored(moments, src.Moments(), 3)
    assert_allclose(moments.means[1:3], rows.mean(0, where=given), rtol=1e-12)
    assert_allclose(moments.usual[1:3], rows.mean(0, where=given), rtol=1e-12)
    assert_allclose(moments.variances[1:3], rows.var(0, where=given))


def test_only_the_usual_value_forgets(src):
    moments, n = src.Moments(), int(src.moments.USUAL_WINDOW)
    for design in [src.row([0.0])] * n + [src.row([1.0])] * n:
        moments.follow(design)
    assert_allclose([moments.means[1], moments.variances[1]], [0.5, 0.25])
    assert moments.usual[1] == pytest.approx(1 - (1 - 1 / n) ** n)


def features_of(src, values):
    features = src.Features()
    features.grow(2)
    for value in values:
        features.rows += 1
        if features.observe(1, value) == src.features.OUTSIDE:
            features.observe_outlier(1, value, True)
    return features


def test_features_count_absences_as_zeros_and_skip_gaps(src, rng):
    values = rng.uniform(2, 3, 300) * (rng.random(300) < 0.3)
    values[0], values[5::10] = 2.5, np.nan
    features = features_of(src, values)
    means, variances = features.moments()
    assert_allclose([features.usual(1), means[1]], np.nanmean(values))
    assert variances[1] == pytest.approx(np.nanvar(values))
    assert features.pivot(1) == 0
    assert features.spread(1) == pytest.approx(np.mean(values[values > 0] ** 2))


def test_the_fence_is_one_range_out_and_yields_to_a_third_outlier(src):
    features = features_of(src, [-1.0, 3.0, 1.0, 2.0] * 128)
    assert_allclose([features.fenced(1, v) for v in (-1e9, 6, 1e9)], [-5, 6, 7], atol=0.01)
    assert features.observe(1, 1e9) == src.features.OUTSIDE
    changes = [features.observe_outlier(1, 1e9, False) for _ in range(3)]
    assert_allclose(changes, [src.features.FREAK, src.features.FREAK, 0.5], atol=0.01)
    assert features.span(1) == pytest.approx(8, abs=0.01)


def test_a_reading_is_always_there_and_far_from_zero(src, rng):
    far = rng.uniform(1000, 1010, 100)
    assert not features_of(src, far - 1005).is_reading(1)
    assert not features_of(src, far * (np.arange(100) % 2)).is_reading(1)
    features, blank = features_of(src, far), features_of(src, [])
    assert src.restored(features, blank).is_reading(1)
    assert blank.fenced(1, 0.0) > 980
    assert_allclose([blank.pivot(1), blank.spread(1)], [far.mean(), far.var()])


def test_the_fence_follows_a_change_to_a_finer_unit(src, rng):
    values = np.r_[rng.uniform(-1e6, 1e6, 300), rng.uniform(-1, 1, 3 * src.features.LULL)]
    assert features_of(src, values).fenced(1, 1e6) == pytest.approx(3, abs=0.1)


@pytest.fixture
def inputs(src):
    inputs = src.inputs(max_dense=2)
    for time, a in enumerate([-1.0, 3.0, 0.5, 1.5, 1.0] * 60):
        inputs.learn({"a": a, "kelvin": 300.0 + time % 3, "tail": time % 2})
    return inputs


def test_the_block_keeps_its_places_and_the_tail_omits_zeros(inputs):
    design = inputs.arrange({"tail": 1, "kelvin": 301.5, "a": 0, "unknown": 4})
    assert list(inputs.named(design).items()) == [("a", 0), ("kelvin", 301.5), ("tail", 1)]
    assert (design.n_block, design.values.data[0]) == (3, 1)
    assert inputs.arrange({"tail": 0, "kelvin": 301.5}).size == 3
    assert design.equals(inputs.arrange({"kelvin": 301.5, "tail": 1}))
    assert not design.equals(inputs.arrange({"kelvin": 301.0, "tail": 1}))


def test_gaps_take_the_usual_value_and_a_tasks_own_comes_first(src, inputs):
    design = inputs.arrange({"a": None, "tail": None})
    assert inputs.named(design) == pytest.approx({"a": 1, "kelvin": 301, "tail": 0.5}, abs=0.02)
    assert design.given.data[1:3].tolist() == [0, 0]
    own = src.Moments()
    own.follow(src.row([2.5, 302.0]))
    assert inputs.named(inputs.arrange({"a": None}, own)) == {"a": 2.5, "kelvin": 302}


def test_a_freak_is_fenced_and_doubted_until_it_proves_a_code(src, inputs):
    x = {"a": -999.0, "kelvin": 301.0}
    for _ in range(src.codes.SIGHTINGS - 1):
        assert inputs.named(inputs.learn(x))["a"] == pytest.approx(-5, abs=0.05)
        assert inputs.credence == pytest.approx((4 / 998) ** 2, rel=0.01)
    expected = pytest.approx({"a": 1, "kelvin": 301, "a=-999": 1}, abs=0.1)
    assert inputs.named(inputs.learn(x)) == expected
    assert inputs.credence == 1
    twin = src.inputs(max_dense=2)
    src.restored(inputs.reader, twin.reader)
    src.restored(inputs.designer, twin.designer)
    assert twin.named(twin.arrange(x)) == expected


def test_a_clocks_growth_is_reported_in_full(src):
    inputs, factors = src.inputs(), []
    for time in range(1, 1001):
        inputs.learn({"clock": float(time)})
        factors += [factor for _, factor in inputs.designer.rescalings if time > 50]
        inputs.designer.rescalings.clear()
    assert 1 / src.designer.GROWN < (np.prod(factors) * 1000 / 50) ** 2 < src.designer.GROWN


def test_the_short_path_for_usual_values_changes_no_record(src, rng):
    n, slots, left, n_short = 600, [0, 1, 2, 3], [0] * 4, 0
    columns = [rng.standard_t(2, n), rng.integers(2, size=n), rng.normal(50, size=n), np.arange(n)]
    rows = np.transpose(columns) * rng.choice([1, 0, np.nan, 1e-60], (n, 4), p=[0.97] + [0.01] * 3)
    short, plain = src.Features(), src.Features()
    for features in (short, plain):
        features.grow(4)
        for row in rows:
            features.rows += 1
            rest = left[: short.observe_usual(slots, row, 4, left)] if features is short else slots
            n_short += 4 - len(rest)
            for slot in rest:
                if features.observe(slot, row[slot]) == src.features.OUTSIDE:
                    features.observe_outlier(slot, row[slot], False)
    np.testing.assert_equal(short.get_state(), plain.get_state())
    assert n_short > 2 * n
