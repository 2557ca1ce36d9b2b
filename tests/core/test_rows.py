import fractions
import pickle

import numpy as np
import pytest

from driftcl import AdaptiveRegressor, ProxRegressor


@pytest.mark.parametrize("make", [AdaptiveRegressor, ProxRegressor])
def test_a_row_that_grows_while_it_is_read_is_refused(make):
    class Meddler(fractions.Fraction):
        def __float__(self):
            row.update(dict.fromkeys(range(100), 1.0))
            return 1.0

    model = make()
    model.learn_one(dict.fromkeys(["a", *range(100)], 1.0), 1.0)
    row = {"a": Meddler()}
    with pytest.raises(RuntimeError, match="changed size"):
        model.predict_one(row)


@pytest.mark.parametrize(
    "name",
    [
        lambda j: f"word {j}",  # a new string each time, as a parser makes them
        lambda j: j // 3 - 9 + j % 3 * (2**61 - 1),  # three integers to a hash, and -1 is one
        lambda j: [j, str(j - 1), j + 0.5, (j, "a")][j % 4],
    ],
    ids=["text", "equal hashes", "mixed"],
)
def test_each_of_very_many_names_keeps_its_own_weight(name):
    model, random = ProxRegressor(fit_intercept=False), np.random.default_rng(0)
    for i in range(600):
        x = {"always": 1.0} | {name(j): 1.0 for j in random.choice(9000, 30).tolist()}
        if i % 20 == 0:
            model = pickle.loads(pickle.dumps(model)) if i == 400 else model
            weights = model.coefficients()
            assert model.predict_one(x) == pytest.approx(sum(weights.get(key, 0) for key in x))
        model.learn_one(x, random.normal())
    assert len(model.coefficients()) > 7000
