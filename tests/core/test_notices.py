"""A warning is attributed to the user's line, however deep in driftcl it arises."""

import numpy as np
import pandas as pd
import pytest

import driftcl


def changed_model():
    model = driftcl.AdaptiveRegressor()
    model.max_dense = 3
    return model


CALLS = {
    "learn_one": lambda: driftcl.BoostedRegressor().learn_one({"x": "1"}, 1.0),
    "learn_many": lambda: driftcl.BoostedRegressor().learn_many([{"x": "1"}], [1.0]),
    "classes": lambda: driftcl.AdaptiveClassifier().learn_many([{}] * 2, ["AAA", "Aaa"]),
    "sorted": lambda: driftcl.AdaptiveRegressor().learn_many([{}] * 200, np.arange(200)),
    "clone": lambda: changed_model().clone(include_attributes=True),
    "from_frame": lambda: driftcl.streams.from_frame(pd.DataFrame({"y": [1, None]}), "y"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_warning_names_the_line_of_the_call(name):
    with pytest.warns(driftcl.DriftclWarning) as caught:
        CALLS[name]()
    line = CALLS[name].__code__.co_firstlineno
    assert {(warning.filename, warning.lineno) for warning in caught} == {(__file__, line)}
