"""`ReadWriteLock`, through an engine whose predictions and updates run what the test gives them."""

import concurrent.futures
import threading
import types

import pytest

from driftcl._native import rows
from driftcl._native.rows import Engine, Reader
from driftcl.core._batch import Batch
from driftcl.core._notices import Notices

TIMEOUT = 60  # seconds after which a thread is taken to be deadlocked
CURRENT = threading.local()


class Calling(Engine):
    """Calls each row's task id while it holds the lock."""

    def __init__(self, predicts_in_parallel=True):
        super().__init__(Reader(10, Notices(), True), None, predicts_in_parallel)

    def update(self, workspace, target, weight, task):
        task()
        return 0

    def score(self, workspace, task):
        task()
        workspace.scores.array[0] = workspace.row.values.array[0]
        return 0

    def read(self, action, x=0.0):
        return self.predict_one({"x": x}, action)

    def write(self, action):
        self.learn_one({"x": 1.0}, 0.0, 1.0, action)


@pytest.fixture(autouse=True)
def note_waiting(monkeypatch):
    """A thread makes a lock to sleep on only once it has been counted as waiting."""

    def new_lock():
        CURRENT.future.has_stopped.set()
        return threading.Lock()

    monkeypatch.setattr(rows, "threading", types.SimpleNamespace(Lock=new_lock))


def start(function, *arguments):
    """Run it in a daemon thread, so that a deadlock fails the test and does not hang the suite."""
    future = concurrent.futures.Future()
    future.has_stopped = threading.Event()
    future.add_done_callback(lambda _: future.has_stopped.set())

    def run():
        CURRENT.future = future
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def hold(method):
    """Take the lock in another thread, and return a function that releases it."""
    entered, may_leave = threading.Event(), threading.Event()
    future = start(method, lambda: (entered.set(), may_leave.wait(TIMEOUT)))
    assert entered.wait(TIMEOUT)
    return lambda: (may_leave.set(), future.result(TIMEOUT))


def is_waiting(future):
    return future.has_stopped.wait(TIMEOUT) and not future.done()


def nothing():
    pass


def test_many_readers_hold_it_at_once_and_each_has_its_own_row():
    engine, all_inside = Calling(), threading.Barrier(20, timeout=TIMEOUT)
    engine.write(nothing)
    futures = [start(engine.read, all_inside.wait, float(i)) for i in range(20)]
    assert [future.result(TIMEOUT) for future in futures] == list(range(20))


@pytest.mark.parametrize(
    ("first", "second", "predicts_in_parallel"),
    [
        ("read", "write", True),
        ("write", "read", True),
        ("write", "write", True),
        ("read", "read", False),
    ],
)
def test_the_second_waits_for_the_first(first, second, predicts_in_parallel):
    engine = Calling(predicts_in_parallel)
    release = hold(getattr(engine, first))
    future = start(getattr(engine, second), nothing)
    assert is_waiting(future)
    release()
    future.result(TIMEOUT)


def test_a_waiting_writer_goes_before_new_readers():
    engine, order = Calling(), []
    release = hold(engine.read)
    writer = start(engine.write, lambda: order.append("write"))
    assert is_waiting(writer)
    reader = start(engine.read, lambda: order.append("read"))
    assert is_waiting(reader)
    release()
    writer.result(TIMEOUT), reader.result(TIMEOUT)
    assert order == ["write", "read"]


@pytest.mark.parametrize("outer", ["read", "write"])
@pytest.mark.parametrize("inner", ["read", "write"])
def test_a_thread_may_enter_again_while_a_writer_waits(outer, inner):
    engine, order, others = Calling(), [], []

    def enter_again():
        others.append(start(engine.write, lambda: order.append("other")))
        assert is_waiting(others[0])
        getattr(engine, inner)(lambda: order.append("inner"))
        assert is_waiting(others[0])

    start(getattr(engine, outer), enter_again).result(TIMEOUT)
    others[0].result(TIMEOUT)
    assert order == ["inner", "other"]


@pytest.mark.parametrize("method", ["read", "write"])
def test_an_error_releases_it(method):
    engine, done = Calling(), []
    with pytest.raises(ZeroDivisionError):
        getattr(engine, method)(lambda: 1 / 0)
    start(engine.write, lambda: done.append(True)).result(TIMEOUT)
    assert done


def test_a_long_batch_lets_readers_in_and_keeps_writers_out():
    engine, order, others = Calling(), [], []

    def learn_row():
        if len(order) == 1:
            others.append(start(engine.write, lambda: order.append("other")))
            others.append(start(engine.read, lambda: order.append("read")))
            assert all(map(is_waiting, others))
        order.append("row")

    start(engine.learn_many, Batch([{}] * 200), [0.0] * 200, 1.0, learn_row).result(TIMEOUT)
    for future in others:
        future.result(TIMEOUT)
    assert order == ["row"] * 65 + ["read"] + ["row"] * 135 + ["other"]


def test_no_update_is_lost_and_no_reader_sees_half_of_one():
    engine, pair, seen, yielding = Calling(), [0, 0], set(), threading.Event()

    def increment():
        first = pair[0]
        pair[0] = first + 1
        yielding.wait(1e-5)
        pair[1] = first + 1

    def look():
        first = pair[0]
        yielding.wait(1e-5)
        seen.add(pair[1] - first)

    def repeat(method, action):
        for _ in range(200):
            method(action)

    jobs = [(engine.write, increment), (engine.read, look)] * 3
    for future in [start(repeat, *job) for job in jobs]:
        future.result(TIMEOUT)
    assert (pair, seen) == ([600, 600], {0})
