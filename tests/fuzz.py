"""Damage a saved model under a good checksum, and use whatever `load` accepts."""

import copy
import datetime
import functools
import hashlib
import json
import struct
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from river import base

import driftcl
from driftcl.core._state import FORMAT, restore
from driftcl.state._codec import Encoder
from tests.helpers import answer

FIXTURES = Path(__file__).parent / "fixtures"
WHOLE_NUMBERS = [-(2**40), -2, -1, 0, 1, 2, 3, 255, 70_000, 2**31 - 1, 2**31, 2**62, 2**63 - 1]
FLOATS = [np.nan, np.inf, -np.inf, -1e300, -1e9, -1.0, 0.0, 1e-320, 0.5, 300.0, 1e9, 1e300]
STRANGERS = [None, True, 1, 0.5, "a", [], {}, (), np.zeros(0), np.zeros((1, 1))]


def write_as_documented(path, snapshot):
    encoder = Encoder(allow_pickle=False)
    header = json.dumps({"model": {"learner": encoder.encode(snapshot)}, "extra": None}).encode()
    data = b"".join(encoder.blocks)
    body = b"\x89DRIFTCL" + struct.pack("<IQQ", FORMAT, len(header), len(data)) + header + data
    path.write_bytes(body + hashlib.sha256(body).digest())


def places(tree):
    """Every (container, key) in a tree of lists and dicts."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


def rows_for(model, start, stop):
    """Rows of every kind of value that the model takes, whose tasks return and concepts flip."""
    random = np.random.default_rng(start)
    for i in range(start, stop):
        x = {f"x{j}": value for j, value in enumerate(random.normal(size=4).tolist())}
        y = x["x0"] * x["x1"] + x["x2"] * (-3) ** (i // 300 % 2)
        x |= {f"rare{i % 150}": 1.0, "x3": None if i % 7 == 0 else x["x3"]}
        if "delay" in model._get_params():
            x["at"] = datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=i)
            x |= {"store": f"s{i * i % 301}", "tags": ["a", "b", "c"][: i % 4]}
        if isinstance(model, base.Classifier):
            y = int(y > 0) + int(y > 2 and model._multiclass)
        yield x, y, "abca"[i // 90 % 4]


def _trained(model, n_rows):
    for x, y, task in rows_for(model, 0, n_rows):
        model.predict_one(x, task=task)
        model.learn_one(x, y, task=task)
    model.predict_one(next(rows_for(model, n_rows, n_rows + 1))[0])  # its label is yet to come
    return model._snapshot()


def _as_saved(path):
    with mock.patch("driftcl.state._codec.restore", wraps=restore) as spy:
        driftcl.load(path)
    return spy.call_args.args[0]


SNAPSHOTS = {
    "prox": lambda: _trained(driftcl.ProxRegressor(buffer_size=8), 400),
    "prox with l2": lambda: _trained(driftcl.ProxClassifier(buffer_size=8, l2=0.01), 400),
    "young adaptive": lambda: _trained(driftcl.AdaptiveRegressor(delay="auto"), 9),
    "adaptive regressor": lambda: _trained(driftcl.AdaptiveRegressor(delay=20), 1500),
    "adaptive classifier": lambda: _trained(driftcl.AdaptiveClassifier(delay="auto"), 1500),
    "boosted regressor": lambda: _trained(driftcl.BoostedRegressor(delay=20, max_rows=500), 1500),
    "boosted classifier": lambda: _trained(driftcl.BoostedClassifier(max_rows=500), 1500),
    "lda": lambda: _trained(driftcl.StreamingLDA(), 50),
    **{
        name: functools.partial(_as_saved, FIXTURES / f"{name}.driftcl")
        for name in (
            "format-1/prox-classifier",
            "format-1/rich/concepts-regressor",
            "format-1/rich/returning-classifier",
            "format-1/rich/young-regressor",
            "format-2/adaptive-late-classifier",
            "format-2/boosted-late-regressor",
        )
    },
}


def _pick(random, choices):
    return choices[random.integers(len(choices))]


def _damaged_array(array, random):
    if array.size and array.dtype.kind in "iuf" and random.random() < 0.8:
        values = FLOATS if array.dtype.kind == "f" else [*WHOLE_NUMBERS, int(array.max()) + 1]
        cell = tuple(random.integers(array.shape))
        cells = _pick(random, [cell, cell, (..., cell[-1]), ...])  # one, a column, or all
        with np.errstate(all="ignore"):
            array[cells] = np.array(_pick(random, values)).astype(array.dtype)
        return array
    doubled = np.concatenate([array, array], axis=random.integers(array.ndim))
    return _pick(random, [array[:0], array[:-1], array[..., :-1], array[::-1], array.T, doubled])


def _damaged(value, random):
    if random.random() < 0.1:
        return _pick(random, STRANGERS)
    if isinstance(value, np.ndarray):
        return _damaged_array(value, random)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return _pick(random, _pick(random, [WHOLE_NUMBERS, [value - 1, value + 1, 2 * value]]))
    if isinstance(value, float):
        return _pick(random, FLOATS)
    if isinstance(value, list | tuple):
        return _pick(random, [value[:0], value[1:], value[:-1], value[::-1], value + value[-1:]])
    return _pick(random, STRANGERS)


def damage(snapshot, seed):
    """A copy with one value changed, and the path to that value."""
    random, snapshot = np.random.default_rng(seed), copy.deepcopy(snapshot)
    # A walk from the root reaches a lone count as often as a list of a thousand names.
    tree, path = snapshot, ["params" if random.random() < 0.03 else "state"]
    while isinstance(branch := tree[path[-1]], dict | list) and branch:
        if isinstance(branch, list) and random.random() < 0.2:
            break
        keys = list(branch) if isinstance(branch, dict) else range(len(branch))
        sizes = np.sqrt([1 + _n_places(branch[key]) for key in keys])
        tree = branch
        path.append(keys[random.choice(len(keys), p=sizes / sizes.sum())])
    tree[path[-1]] = _damaged(tree[path[-1]], random)
    return snapshot, path


def _n_places(value):
    return sum(1 for _ in places(value)) if isinstance(value, dict | list) else 0


def use(model, path):
    """Call all that reads or writes the kernels' tables. Return the errors that it raises."""
    calls = []
    for x, y, task in rows_for(model, 1500, 1640):
        calls.append(functools.partial(answer, model, x, task))
        calls.append(functools.partial(model.learn_one, x, y, task=task))
    for asked in (None, driftcl.SHARED, "a", "new"):
        for name in ("predict_one", "predict_interval_one", "debug_one"):
            if hasattr(model, name):
                call = functools.partial(getattr(model, name), x, task=asked)
                calls = [call, *calls, call]
    save = functools.partial(driftcl.save, model, path)
    errors = []
    with warnings.catch_warnings(action="ignore"):
        for call in [save, *calls, save]:
            try:
                call()
            except Exception as error:
                errors.append(error)
    return errors
