import decimal
import math

import numpy as np
import pytest
from river import checks, preprocessing

import driftcl


def test_river_checks_pass():
    checks.check_estimator(driftcl.DropNonFinite())


@pytest.mark.parametrize(
    "bad", [None, math.nan, -math.inf, np.float32("nan"), decimal.Decimal("inf")]
)
def test_it_protects_a_scaler(bad):
    model = driftcl.DropNonFinite() | preprocessing.StandardScaler() | driftcl.ProxRegressor()
    for i in range(500):
        model.learn_one({"x": bad if i == 9 else i % 7}, i % 7)
    assert model.predict_one({"x": 5}) == pytest.approx(5, abs=0.1)
