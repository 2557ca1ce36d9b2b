import fractions

import pytest

from driftcl import AdaptiveRegressor


def test_a_row_that_grows_while_it_is_read_is_refused():
    class Meddler(fractions.Fraction):
        def __float__(self):
            row.update(dict.fromkeys(range(100), 1.0))
            return 1.0

    model = AdaptiveRegressor()
    model.learn_one(dict.fromkeys(["a", *range(100)], 1.0), 1.0)
    row = {"a": Meddler()}
    with pytest.raises(RuntimeError, match="changed size"):
        model.predict_one(row)
