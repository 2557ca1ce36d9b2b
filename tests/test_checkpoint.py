import contextlib
import datetime
import decimal
import errno
import json
import os
import pickle
import struct
import zoneinfo
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import drift, preprocessing
from river.optim import losses

import driftcl
from driftcl import CheckpointError, load, save
from driftcl.core._state import FORMAT, restore
from tests.fixtures.write import probe, rows_for
from tests.fuzz import places, write_as_documented
from tests.helpers import LEARNERS, drifting_rows, state, train

FIXTURES = Path(__file__).parent / "fixtures"
every_learner = pytest.mark.parametrize("name", LEARNERS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.driftcl"


@pytest.fixture
def model():
    model = driftcl.AdaptiveRegressor()
    return train(model, drifting_rows(model, 60))


@every_learner
@pytest.mark.slow
def test_stopping_after_every_row_equals_never_stopping(name, path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    steady, stopped, allowed = LEARNERS[name](), LEARNERS[name](), "rehearsal" in name
    for row in rows_for(steady):
        save(train(stopped, [row]), path, allow_pickle=allowed)
        stopped = load(path, allow_pickle=allowed)
        train(steady, [row])
    assert state(stopped) == state(steady)
    assert probe(stopped) == probe(steady)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("format-*/*.driftcl")), ids=lambda p: p.stem)
def test_files_of_every_format_still_open_and_go_on(file):
    expected = json.loads(file.with_name("expected.json").read_text())[file.stem]
    for model in (load(file), pickle.loads(file.with_suffix(".pickle").read_bytes())):
        assert probe(model) == pytest.approx(expected["saved"], rel=1e-4, abs=1e-6)
        train(model, rows_for(model)[-12:])
        # These have had other trackers, and go on with today's: see test_released_*.py.
        has_changed = file.stem.startswith(("adaptive", "boosted", "rehearsal"))
        if not has_changed or file.parent.name == f"format-{FORMAT}":
            assert probe(model) == pytest.approx(expected["continued"], rel=1e-3, abs=1e-4)
        elif file.parent.name != "format-1":
            spread = np.std([y for _, y, _ in rows_for(model)])
            assert probe(model) == pytest.approx(expected["continued"], abs=spread / 20)


def test_every_learner_has_a_fixture():
    saved = {type(load(file)) for file in FIXTURES.glob(f"format-{FORMAT}/*.driftcl")}
    assert saved == {type(make()) for make in LEARNERS.values()}


def test_ids_labels_and_names_keep_their_types(path):
    keys = ["a", "\udcff", 2**70, 2.5, True, ("a", (1, None)), b"x", decimal.Decimal("7.10")]
    keys += [np.int8(9), np.float32(0.1), np.str_("s"), np.datetime64("2019-01-01")]
    keys += [datetime.date(2020, 1, 2), datetime.datetime(2021, 1, 2, 3), datetime.time(4)]
    keys += [datetime.datetime(2022, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))]
    keys += [pd.Timestamp("2023-01-01 00:00:00.000000001")]
    save(train(driftcl.AdaptiveClassifier(), [({key: 1.0}, key, key) for key in keys]), path)
    loaded = load(path)
    for found in (loaded.tasks, loaded.classes, list(loaded.coefficients(label="a"))):
        assert list(map(repr, found)) == list(map(repr, keys))


def test_rivers_losses_are_plain_data(path):
    save(driftcl.ProxRegressor(losses.Quantile(0.9)), path)
    assert load(path).loss.alpha == 0.9


class Custom(driftcl.ProxRegressor):
    pass


@pytest.mark.parametrize(
    "foreign",
    [
        preprocessing.StandardScaler() | driftcl.ProxRegressor(),
        driftcl.ProxRegressor(drift_detector=drift.ADWIN()),
        Custom(),
    ],
    ids=["pipeline", "detector", "subclass"],
)
def test_foreign_parts_need_permission_on_both_sides(foreign, path, monkeypatch):
    train(foreign, drifting_rows(foreign, 50))
    with pytest.raises(CheckpointError, match="allow_pickle=True"):
        save(foreign, path)
    assert not list(path.parent.iterdir())
    save(foreign, path, allow_pickle=True)
    assert load(path, allow_pickle=True).predict_one({"x0": 1}) == foreign.predict_one({"x0": 1})
    monkeypatch.setattr(pickle, "loads", lambda data: pytest.fail("it unpickled"))
    with pytest.raises(CheckpointError, match="allow_pickle=True"):
        load(path)


def test_a_thousand_corruptions_are_refused(model, path):
    save(model, path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for trial in range(1000):
        data, at = bytearray(whole), int(random.integers(len(whole) if trial % 3 else 64))
        if trial % 4 == 0:
            data[at] ^= 1 << int(random.integers(8))
        elif trial % 4 == 1:
            del data[at:]
        elif trial % 4 == 2:
            data[at:at] = random.bytes(int(random.integers(1, 9)))
        else:
            del data[at : at + 8]
        path.write_bytes(data)
        with pytest.raises(CheckpointError, match=r"cut short|damaged|not a driftcl|newer"):
            load(path)


def test_newer_and_oversized_files_say_so(model, path):
    save(model, path)
    with pytest.raises(CheckpointError, match="too large"):
        load(path, max_bytes=100)
    path.write_bytes(path.read_bytes()[:8] + struct.pack("<I", 99) + path.read_bytes()[12:])
    with pytest.raises(CheckpointError, match=r"format 99.*upgrade"):
        load(path)
    with pytest.raises(ValueError, match=r"format 99.*upgrade"):
        restore(model._snapshot() | {"format": 99})


@pytest.mark.slow
@pytest.mark.fuzz
@pytest.mark.parametrize(
    "name", [name for name in LEARNERS if name.startswith(("prox", "adaptive"))]
)
def test_wrong_arrays_under_a_good_checksum_never_reach_a_kernel(name, path):
    model = LEARNERS[name]()
    snapshot = train(model, rows_for(model))._snapshot()
    write_as_documented(path, snapshot)
    assert state(load(path)) == state(model)
    arrays = [
        (tree, key) for tree, key in places(snapshot["state"]) if isinstance(tree[key], np.ndarray)
    ]
    for tree, key in arrays[:: len(arrays) // 40 + 1]:
        array = tree[key]
        wrong = [
            np.zeros((5000, *array.shape[1:]), array.dtype),
            np.zeros(array.shape, np.float32),
            array[None],
        ]
        if array.dtype == np.int64 and array.size:
            wrong.append(array + 2**62)
        for replacement in wrong if key != "boundaries" else ():
            tree[key] = replacement
            write_as_documented(path, snapshot)
            with pytest.raises(CheckpointError, match="cannot be loaded"):
                load(path)
        tree[key] = array


@pytest.mark.slow
@pytest.mark.fuzz
@pytest.mark.parametrize("make", [driftcl.BoostedRegressor, driftcl.ProxRegressor])
def test_a_nan_is_refused_wherever_no_value_can_be_missing(make):
    model = make()
    model.learn_many(np.arange(120.0).reshape(60, 2), np.arange(60.0) % 7, task=[1, 2] * 30)
    snapshot, accepted = model._snapshot(), []
    for key, value in snapshot["state"].items():
        if type(value) is float or (
            isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size
        ):
            with contextlib.suppress(ValueError):
                restore(snapshot | {"state": snapshot["state"] | {key: value + np.nan}})
                accepted.append(key)
    assert all(key.endswith("store/values") for key in accepted), accepted


def test_a_file_cannot_name_an_arbitrary_class(model, path):
    write_as_documented(path, model._snapshot() | {"class": "os.system"})
    with pytest.raises(CheckpointError, match="unknown class"):
        load(path)


def test_a_full_disk_leaves_the_last_checkpoint_whole(model, path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(model, path)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        save(driftcl.AdaptiveRegressor(), path)
    assert state(load(path)) == state(model)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")
def test_saving_keeps_a_link_and_the_files_mode(model, path):
    save(driftcl.AdaptiveRegressor(), path)
    path.chmod(0o600)
    path.with_name("link").symlink_to(path)
    save(model, path.with_name("link"))
    assert (state(load(path)), path.stat().st_mode & 0o777) == (state(model), 0o600)
