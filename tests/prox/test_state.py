"""Saved states that are whole as files, but would send a kernel out of bounds."""

import contextlib

import numpy as np
import pytest

from driftcl import SHARED, ProxRegressor
from driftcl.core._state import restore
from tests.helpers import train

N_FEATURES = 300


def sparse_rows(tasks):
    random = np.random.default_rng(0)
    return [(dict.fromkeys(random.choice(N_FEATURES, 9).tolist(), 1.0), 1.0, k) for k in tasks]


@pytest.fixture(params=[0.0, 0.1], ids=["plain", "l2"])
def snapshot(request):
    """Of a model whose tuner is running, and that has stored tasks."""
    model = ProxRegressor(buffer_size=5, l2=request.param)
    return train(model, sparse_rows("a" * 40 + "b" * 60 + "c" * 5))._snapshot()


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("features/names", lambda names: names[:-1]),
        ("candidates/count", lambda count: count - 1),
        ("candidates/centre", lambda values: values[:-1]),
        ("tuner/best", lambda best: 16),
        ("buffer/indices", lambda indices: indices + N_FEATURES),
        ("replay/indices", lambda indices: indices - 1),
        ("replay/is_dense", lambda flags: ~flags),
        ("buffer/size", lambda sizes: 0 * sizes),
        ("past_tasks/size", lambda sizes: sizes + N_FEATURES),
        ("past_task_ids", lambda ids: ids[:1]),
        ("last_constants", lambda pair: None),
        ("rows", lambda rows: -1),
    ],
)
def test_a_wrong_size_or_index_is_refused(snapshot, key, change):
    snapshot["state"][key] = change(snapshot["state"][key])
    with pytest.raises(ValueError, match="is not valid"):
        restore(snapshot)


def test_without_any_one_key_a_state_is_refused_or_usable(snapshot):
    whole, models = snapshot["state"], []
    for left_out in whole:
        state = {key: value for key, value in whole.items() if key != left_out}
        with contextlib.suppress(ValueError):
            models.append(restore(snapshot | {"state": state}))
    assert len(models) > len(whole) / 2
    for model in models:
        rows = sparse_rows("cccaaddd")
        train(model, rows)
        assert all(type(model.predict_one(rows[0][0], k)) is float for k in (None, "b", SHARED))
