"""A failure here is a crash, a hang or, under `tools/sanitize.sh`, a cell read out of bounds."""

import contextlib
import faulthandler
import os
import warnings

import pytest

import driftcl
from driftcl import checkpoint
from driftcl.keyed import KeyedLearner
from tests import fuzz

N_SEEDS = int(os.environ.get("DRIFTCL_FUZZ_SEEDS", 150))
pytestmark = [pytest.mark.slow, pytest.mark.fuzz]


@contextlib.contextmanager
def damaged(whole, seed, folder):
    snapshot, place = fuzz.damage(whole, seed)
    (folder / "last.txt").write_text(f"seed {seed} changed {place}\n")  # outlives a crash
    faulthandler.dump_traceback_later(300, exit=True, file=2)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield snapshot
    finally:
        faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("name", fuzz.SNAPSHOTS)
def test_a_damaged_model_is_refused_or_safe_to_use(name, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    whole, path, n_refused = fuzz.SNAPSHOTS[name](), tmp_path / "model.driftcl", 0
    fuzz.write_as_documented(path, whole)
    assert fuzz.use(driftcl.load(path), path) == []
    for seed in range(N_SEEDS):
        with damaged(whole, seed, tmp_path) as snapshot:
            fuzz.write_as_documented(path, snapshot)
            try:
                fuzz.use(driftcl.load(path), path)
            except driftcl.CheckpointError:
                n_refused += 1
    assert 0 < n_refused < N_SEEDS


def test_damaged_waiting_rows_are_refused_or_safe_to_join(tmp_path):
    learner = KeyedLearner(driftcl.AdaptiveRegressor(), "t", "y", ["a", "b", "c"], id="n")
    rows = [{"t": n, "n": n, "a": n / 7, "b": "pq"[n % 2], "c": n % 3 or None} for n in range(9)]
    labels = [{"t": 9 + n, "n": n, "y": 1.0} for n in range(9)]
    model, extra = checkpoint._unpack(learner.advance(None, rows + labels[:3])[0], False, "it")
    n_whole = 0
    for seed in range(4 * N_SEEDS):
        whole = {"state": extra, "params": 0}
        with damaged(whole, seed, tmp_path) as snapshot, contextlib.suppress(Exception):
            state = b"".join(checkpoint._pack(model, snapshot["state"], False))
            answers = learner.advance(state, labels[3:] + rows)[1]
            n_whole += all(answer.status == "joined" for answer in answers[:6])
    assert 0 < n_whole < 4 * N_SEEDS
