"""Cut any labelled data into class-incremental or domain-incremental tasks."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from river.datasets import base

from driftcl.core._checks import check_count, shown
from driftcl.streams._base import ArrayRows, Pair, Task, TaskSequence, fixed_seed


def class_incremental(
    train: Any,
    test: Any = None,
    classes_per_task: int = 2,
    *,
    order: Sequence[Hashable] | None = None,
    seed: int | None = None,
) -> TaskSequence:
    """Give each task a few classes of its own. Tasks are named 0, 1, 2, …

    The data is read once for each task, and is not copied unless it can be read only once.

    Parameters
    ----------
    train
        (x, y) pairs, or a pair of arrays (X, y).
    test
        Held-out rows, in either form.
    classes_per_task
        The last task may have fewer.
    order
        The labels to use, in order. By default all of them, sorted.
    seed
        If given, shuffles the order of the classes.

    Examples
    --------
    >>> from driftcl import streams
    >>> rows = [({"x": i}, i % 4) for i in range(8)]
    >>> [y for _, y in streams.class_incremental(rows)]
    [0, 1, 0, 1, 2, 3, 2, 3]
    """
    check_count("classes_per_task", classes_per_task)
    train, test = _reusable(train), _reusable(test)
    found = dict.fromkeys(train[1].tolist() if _is_arrays(train) else (y for _, y in train))
    labels = _sorted(found) if order is None else list(order)
    if len(set(labels)) < len(labels) or not set(labels) <= set(found):
        raise ValueError(f"order must list labels of the data, each once, not {shown(labels)}")
    if seed is not None:
        labels = [labels[i] for i in np.random.default_rng(seed).permutation(len(labels))]
    tasks: list[Task] = []
    for start in range(0, len(labels), classes_per_task):
        group = frozenset(labels[start : start + classes_per_task])
        tasks.append(Task(len(tasks), _of_classes(train, group), _of_classes(test, group)))
    stream = TaskSequence(tasks)
    stream.task, stream.n_classes = base.MULTI_CLF, len(labels)
    return stream


def domain_incremental(
    train: Any,
    test: Any = None,
    n_tasks: int = 5,
    *,
    by: Hashable | Callable[[Any], Hashable] = None,
    transforms: Sequence[Callable[[Any], Any]] | None = None,
    seed: int | None = 0,
) -> TaskSequence:
    """Keep the classes and change the inputs from task to task.

    With `by`, each domain that the data already has becomes a task. Otherwise the rows are dealt
    out in turn, and each task transforms its own: by default the first leaves them alone and the
    others swap the features' names by a fixed random permutation.

    Parameters
    ----------
    train
        (x, y) pairs, or a pair of arrays (X, y).
    test
        Held-out rows, in either form.
    n_tasks
        The number of permutations, when neither `by` nor `transforms` is given.
    by
        The feature that holds a row's domain, or a function from x to its domain.
    transforms
        One function from x to a new x for each task.
    seed
        Seeds the permutations.

    Examples
    --------
    >>> from driftcl import streams
    >>> rows = [({"site": site, "x": 1.0}, True) for site in "abab"]
    >>> [task.name for task in streams.domain_incremental(rows, by="site").tasks]
    ['a', 'b']
    """
    train, test = _as_pairs(_reusable(train)), _as_pairs(_reusable(test))
    if by is not None and transforms is not None:
        raise ValueError("give either by or transforms, not both")
    selections: dict[Hashable, Callable[[Iterable[Pair]], Iterator[Pair]]]
    if by is not None:
        domain = by if callable(by) else functools.partial(_feature, by)
        names = dict.fromkeys(domain(x) for x, _ in train)
        selections = {name: functools.partial(_in_domain, domain, name) for name in names}
    else:
        if transforms is None:
            transforms = _permutations(train, check_count("n_tasks", n_tasks), fixed_seed(seed))
        selections = {
            turn: functools.partial(_dealt, turn, len(transforms), transform)
            for turn, transform in enumerate(transforms)
        }
    return TaskSequence(
        Task(name, Selection(select, train), None if test is None else Selection(select, test))
        for name, select in selections.items()
    )


@dataclasses.dataclass(frozen=True)
class Selection:
    select: Callable[[Iterable[Pair]], Iterator[Pair]]
    rows: Iterable[Pair]

    def __iter__(self) -> Iterator[Pair]:
        return self.select(self.rows)


def _is_arrays(data: Any) -> bool:
    return isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], np.ndarray)


def _reusable(data: Any) -> Any:
    if _is_arrays(data):
        X, y = data[0], np.asarray(data[1])
        if X.ndim != 2 or y.shape != (len(X),):
            raise ValueError(f"expected X of shape (n, p) and y of (n,), not {X.shape}, {y.shape}")
        return X, y
    return list(data) if isinstance(data, Iterator) else data


def _as_pairs(data: Any) -> Any:
    return _array_rows(data, np.arange(len(data[1]))) if _is_arrays(data) else data


def _array_rows(data: tuple[Any, Any], chosen: Any) -> ArrayRows:
    blocks = np.array_split(chosen, len(chosen) // 1024 + 1)
    return ArrayRows(len(chosen), lambda: ((data[0][rows], data[1][rows]) for rows in blocks))


def _sorted(labels: Iterable[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=repr)


def _of_classes(data: Any, group: frozenset[Hashable]) -> Any:
    if data is None:
        return None
    if _is_arrays(data):
        return _array_rows(data, np.flatnonzero([y in group for y in data[1].tolist()]))
    return Selection(lambda rows: ((x, y) for x, y in rows if y in group), data)


def _feature(name: Hashable, x: Any) -> Any:
    if name not in x:
        raise ValueError(f"a row has no feature {shown(name)}: {shown(x)}")
    return x[name]


def _in_domain(domain: Callable[[Any], Any], name: Any, rows: Iterable[Pair]) -> Iterator[Pair]:
    return ((x, y) for x, y in rows if domain(x) == name)


def _dealt(
    turn: int, n_tasks: int, transform: Callable[[Any], Any], rows: Iterable[Pair]
) -> Iterator[Pair]:
    return ((transform(x), y) for i, (x, y) in enumerate(rows) if i % n_tasks == turn)


def _permutations(rows: Iterable[Pair], n_tasks: int, seed: int) -> list[Callable[[Any], Any]]:
    names = _sorted({name for x, _ in rows for name in x})
    random = np.random.default_rng(seed)
    swaps = [
        dict(zip(names, (names[i] for i in random.permutation(len(names))), strict=True))
        for _ in range(n_tasks - 1)
    ]
    return [functools.partial(_renamed, swap) for swap in [{}, *swaps]]


def _renamed(swap: dict[Any, Any], x: Any) -> dict[Any, Any]:
    return {swap.get(name, name): value for name, value in x.items()}
