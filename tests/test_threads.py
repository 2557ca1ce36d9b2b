"""Many threads may predict while one learns, and predicting changes nothing."""

import concurrent.futures
import os
import signal
import threading
import time

import numpy as np
import pytest

import driftcl
from tests.helpers import learnt_state, state

KINDS = [
    driftcl.AdaptiveRegressor,
    driftcl.AdaptiveClassifier,
    driftcl.BoostedRegressor,
    driftcl.BoostedClassifier,
]


def stream(kind, n):
    """New features, tasks and classes keep coming, so the model's tables keep moving."""
    rng, rows = np.random.default_rng(0), []
    for i, (u, v) in enumerate(rng.normal(size=(n, 2)).tolist()):
        y = int(u * v > 0) + i // 150 if "Classifier" in kind.__name__ else u * v + u
        rows.append(({"u": u, "v": v, f"w{i // 10}": 1.0, "c": f"c{i % 90}"}, y, i // 40))
    return rows


def scores(model, X, task):
    predict = getattr(model, "predict_proba_many", model.predict_many)
    return predict(X, task=task).tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_each_batch_is_predicted_by_a_model_between_two_rows(kind):
    rows = stream(kind, 500)
    X, tasks = [x for x, _, _ in rows[::5]], [None, driftcl.SHARED, 0, 3] * 25
    alone, shared, done = kind(delay=7), kind(delay=7), threading.Event()
    possible = {scores(alone, X, tasks)}
    for x, y, task in rows:
        alone.learn_one(x, y, task=task)
        possible.add(scores(alone, X, tasks))

    def predict():
        seen = set()
        while not done.is_set():
            seen.add(scores(shared, X, tasks))
        return seen

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(predict) for _ in range(3)]
        try:
            for x, y, task in rows:
                shared.learn_one(x, y, task=task)
                shared.predict_many(X[:2])  # which lets go of the GIL
        finally:
            done.set()
    seen = set().union(*[reader.result() for reader in readers])
    assert len(seen) > 3
    assert seen <= possible
    assert state(shared) == state(alone)


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_of_several_blocks_equals_the_loop(kind):
    model, rng = kind(), np.random.default_rng(0)
    X = rng.normal(size=(9000, 3))
    model.learn_many(X[:500], X[:500, 0] * X[:500, 1] > 0, task=np.arange(500) % 3)
    tasks = [None, driftcl.SHARED, 1, "new"] * (len(X) // 4)
    expected = [model.predict_one(dict(enumerate(x)), k) for x, k in zip(X, tasks, strict=True)]
    assert list(model.predict_many(X, task=tasks)) == expected


@pytest.mark.parametrize("kind", KINDS[::2])
def test_threads_get_the_intervals_that_one_would(kind):
    model, rows = kind(), stream(kind, 300)
    for x, y, task in rows:
        model.learn_one(x, y, task=task)
    X, before = [x for x, _, _ in rows], learnt_state(model)

    def intervals(task):
        return model.predict_interval_many(X, task=task).tobytes()

    tasks = [None, driftcl.SHARED, 2, "new"] * 4
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(intervals, tasks)) == list(map(intervals, tasks))
    assert learnt_state(model) == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_child_that_is_forked_while_a_thread_learns_can_predict_and_learn():
    model, X = driftcl.AdaptiveRegressor(), np.random.default_rng(0).normal(size=(2000, 3))
    model.learn_many(X, X[:, 0])
    is_learning = threading.Event()

    def hold_the_lock():
        with model._lock:
            is_learning.set()
            time.sleep(0.2)

    (thread := threading.Thread(target=hold_the_lock)).start()
    is_learning.wait()
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)  # it ends a child that hangs
        model.learn_one({0: 1.0}, 1.0)
        os._exit(abs(model.predict_one({0: 1.0}) - 1) > 0.1)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
    model.learn_one({0: 1.0}, 1.0)
