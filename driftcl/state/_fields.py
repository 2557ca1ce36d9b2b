"""The kinds of entry in a schema, and the one walk that saves, checks and loads them.

A state is a flat dict from keys such as `linear/weights` to plain data. A schema is a list of the
entries below. Each has a key, and the attribute that holds its value: by default the key's last
part, and else a dotted path, or an `Access` for a value that is computed.

- Entries are loaded in order into a new model, so each may use the sizes that earlier ones named.
- Every type, shape and index is checked before it is stored, because the kernels check none.
- A missing key leaves the new model's value, so adding a key needs no migration.
- Under `Each`, a key has the values of all the items in one list or one flat array.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from driftcl.core._checks import check_not_nan, checked_array, shown

State = dict[str, Any]
Dimension = int | str  # a number, or the name of a size


class Access(NamedTuple):
    """How to get a value from its owner, and how to put it back."""

    get: Callable[[Any], Any]
    put: Callable[[Any, Any], object]


class Axis(NamedTuple):
    """A named size as it was saved. If its entries have since moved, where each one now is."""

    saved: int
    current: int
    positions: Any = None


class Scope(NamedTuple):
    """An object that is being saved or loaded, and the sizes that are known for it."""

    owner: Any
    axes: dict[str, Axis]

    def axis(self, dimension: Dimension) -> Axis:
        return self.axes[dimension] if isinstance(dimension, str) else Axis(dimension, dimension)

    def name_size(self, name: str, size: int) -> None:
        self.axes[name] = Axis(size, size)


class Walk(NamedTuple):
    """Where a walk over a schema stands. Under `Each` it `is_repeated`, with a scope an item."""

    state: State
    prefix: str
    scopes: list[Scope]
    is_repeated: bool = False


class Entry:
    def dump(self, walk: Walk) -> None:
        """Add its keys to the state."""

    def load(self, walk: Walk) -> None:
        """Take its keys out of the state, check their values, and store them."""


def dump(schema: Sequence[Entry], owner: Any) -> State:
    walk = Walk({}, "", [Scope(owner, {})])
    for entry in schema:
        entry.dump(walk)
    return walk.state


def load(schema: Sequence[Entry], owner: Any, state: State) -> None:
    """Fill a new `owner`. A state that breaks the schema raises `ValueError`."""
    walk = Walk(dict(state), "", [Scope(owner, {})])
    for entry in schema:
        entry.load(walk)
    if walk.state:
        raise ValueError(f"the saved state has the unknown key {shown(next(iter(walk.state)))}")


class Keyed(Entry):
    def __init__(self, key: str, attribute: str | Access | None = None) -> None:
        self.key = key
        if not isinstance(attribute, Access):
            attribute = _access(key.rpartition("/")[2] if attribute is None else attribute)
        self.get, self.put = attribute

    def load(self, walk: Walk) -> None:
        key = walk.prefix + self.key
        if key in walk.state:
            with _naming(key):
                self.store(walk.state.pop(key), walk)

    def store(self, saved: Any, walk: Walk) -> None:
        raise NotImplementedError


class Value(Keyed):
    """Any plain data of the given type. It must not share anything that the model will change."""

    def __init__(self, key: str, attribute: str | Access | None = None, kind: Any = object) -> None:
        super().__init__(key, attribute)
        self.kind = kind

    def dump(self, walk: Walk) -> None:
        values = [self.get(scope.owner) for scope in walk.scopes]
        walk.state[walk.prefix + self.key] = values if walk.is_repeated else values[0]

    def store(self, saved: Any, walk: Walk) -> None:
        for scope, value in zip(walk.scopes, saved if walk.is_repeated else [saved], strict=True):
            if not isinstance(value, self.kind):
                raise ValueError(f"{shown(value)} has the wrong type")
            self.put(scope.owner, value)


class Copied(Value):
    """A list or dict that the model changes in place, so it is copied in both directions."""

    def __init__(self, key: str, attribute: str | None = None, kind: type = list) -> None:
        super().__init__(key, attribute, kind)
        get, put = self.get, self.put
        self.get = lambda owner: kind(get(owner))
        self.put = lambda owner, value: put(owner, kind(value))


class Number(Keyed):
    """A float, within any bounds. It is never NaN, unless it `may_be_missing`."""

    kind: Any = float
    dtype: Any = np.float64

    def __init__(
        self,
        key: str,
        attribute: str | Access | None = None,
        least: float | str | None = None,
        most: float | str | None = None,
        may_be_missing: bool = False,
    ) -> None:
        super().__init__(key, attribute)
        self.least, self.most, self.may_be_missing = least, most, may_be_missing

    def dump(self, walk: Walk) -> None:
        values = [self.get(scope.owner) for scope in walk.scopes]
        saved = np.array(values, self.dtype) if walk.is_repeated else self.kind(values[0])
        walk.state[walk.prefix + self.key] = saved

    def store(self, saved: Any, walk: Walk) -> None:
        if walk.is_repeated:
            values = checked_array(saved, (len(walk.scopes),), self.dtype).tolist()
        elif isinstance(saved, (self.kind, int)):
            values = [self.kind(saved)]
        else:
            raise ValueError(f"{shown(saved)} is no {self.kind.__name__}")
        for scope, value in zip(walk.scopes, values, strict=True):
            if value != value and not self.may_be_missing:
                raise ValueError("it is NaN")
            _check_bounds(value, value, _bound(self.least, scope), _bound(self.most, scope))
            self.put(scope.owner, value)


class Flag(Number):
    kind, dtype = bool, np.bool_


class Count(Number):
    """A whole number within bounds. With `size`, it gives that name to a size."""

    kind, dtype = int, np.int64

    def __init__(
        self,
        key: str,
        attribute: str | Access | None = None,
        least: Dimension = 0,
        most: Dimension = 2**62,
        size: str | None = None,
    ) -> None:
        super().__init__(key, attribute, least, most)
        self.size = Entry() if size is None else Size(size, self.get)

    def dump(self, walk: Walk) -> None:
        super().dump(walk)
        self.size.dump(walk)

    def load(self, walk: Walk) -> None:
        super().load(walk)
        self.size.load(walk)


class Size(Entry):
    """Names a size that is not saved, because it follows from what is."""

    def __init__(self, name: str, of: str | Callable[[Any], int]) -> None:
        self.name, self.of = name, operator.attrgetter(of) if isinstance(of, str) else of

    def dump(self, walk: Walk) -> None:
        for scope in walk.scopes:
            scope.name_size(self.name, self.of(scope.owner))

    load = dump


class Length(Size):
    """Names a size after the length of the array that a later entry saves under `key`."""

    def __init__(self, key: str, name: str, of: str | Callable[[Any], int]) -> None:
        super().__init__(name, of)
        self.key = key

    def load(self, walk: Walk) -> None:
        (scope,), saved = walk.scopes, walk.state.get(walk.prefix + self.key)
        shape = saved.shape if isinstance(saved, np.ndarray) else ()
        scope.name_size(self.name, shape[0] if shape else self.of(scope.owner))


class Together(Entry):
    """Keys that only make sense together. Its `Access` has a value for each, and checks them."""

    def __init__(self, keys: Sequence[str], access: Access) -> None:
        self.keys, (self.get, self.put) = keys, access

    def dump(self, walk: Walk) -> None:
        (scope,) = walk.scopes
        for key, value in zip(self.keys, self.get(scope.owner), strict=True):
            walk.state[walk.prefix + key] = value

    def load(self, walk: Walk) -> None:
        (scope,), keys = walk.scopes, [walk.prefix + key for key in self.keys]
        if set(keys) <= walk.state.keys():
            with _naming(keys[0]):
                self.put(scope.owner, [walk.state.pop(key) for key in keys])


class Names(Entry):
    """Names a size whose entries are matched by name, such as trackers or a struct's fields.

    So they may be reordered, and a new one keeps its first value. An index into them is renumbered.
    """

    def __init__(
        self, key: str, size: str, names: Sequence[Hashable] | Callable[[Any], Sequence[Hashable]]
    ) -> None:
        self.key, self.size, self.names = key, size, names

    def _of(self, scope: Scope) -> list[Hashable]:
        return list(self.names(scope.owner) if callable(self.names) else self.names)

    def dump(self, walk: Walk) -> None:
        (scope,) = walk.scopes
        names = walk.state[walk.prefix + self.key] = self._of(scope)
        scope.name_size(self.size, len(names))

    def load(self, walk: Walk) -> None:
        (scope,) = walk.scopes
        key, names = walk.prefix + self.key, self._of(scope)
        saved = walk.state.pop(key, names)
        scope.name_size(self.size, len(names))
        if saved != names:
            if len(set(saved)) < len(saved) or not set(saved) <= set(names):
                raise ValueError(f"the saved {key} has unknown or repeated names: {shown(saved)}")
            positions = np.array(list(map(names.index, saved)), np.intp)
            scope.axes[self.size] = Axis(len(saved), len(names), positions)


class Array(Keyed):
    """An array with a shape in named sizes, whose values may have bounds.

    Its attribute is a NumPy array or a `Buffer`. A buffer's rows are the first axis, and its
    columns all the others. An array of indices names the size that they are `below`. No value
    is NaN, unless it `may_be_missing`.
    """

    def __init__(
        self,
        key: str,
        shape: tuple[Dimension, ...],
        attribute: str | Access | None = None,
        dtype: Any = None,
        least: float | None = None,
        most: float | str | None = None,
        below: Dimension | None = None,
        may_be_missing: bool = False,
    ) -> None:
        super().__init__(key, attribute)
        self.may_be_missing = may_be_missing
        self.shape, self.dtype = shape, dtype or (np.float64 if below is None else np.int64)
        self.least, self.most, self.below = least, most, below

    def dump(self, walk: Walk) -> None:
        arrays = []
        for scope in walk.scopes:
            shape = [scope.axis(dimension).current for dimension in self.shape]
            arrays.append(_cells(self.get(scope.owner), shape))
        if walk.is_repeated:
            empty = np.zeros(0, self.dtype)
            saved = np.concatenate([empty, *arrays], axis=None).astype(self.dtype, copy=False)
        else:
            saved = np.array(arrays[0], self.dtype).reshape(shape)
        walk.state[walk.prefix + self.key] = saved

    def load(self, walk: Walk) -> None:
        # Without its key a buffer must still fit the sizes that were loaded, and has zeros.
        for scope in walk.scopes if walk.prefix + self.key not in walk.state else ():
            _fit(self.get(scope.owner), [scope.axis(size).current for size in self.shape])
        super().load(walk)

    def store(self, saved: Any, walk: Walk) -> None:
        all_axes = [list(map(scope.axis, self.shape)) for scope in walk.scopes]
        shapes = [tuple([axis.saved for axis in axes]) for axes in all_axes]
        whole = (sum(map(math.prod, shapes)),) if walk.is_repeated else shapes[0]
        flat, start = checked_array(saved, whole, self.dtype).reshape(-1), 0
        if not self.may_be_missing:
            check_not_nan(flat)
        for scope, axes, shape in zip(walk.scopes, all_axes, shapes, strict=True):
            values = flat[start : start + math.prod(shape)].reshape(shape)
            self._store_one(self._checked(values, scope), axes, scope.owner)
            start += values.size

    def _checked(self, values: Any, scope: Scope) -> Any:
        if values.size and self.below is not None:
            axis = scope.axis(self.below)
            _check_bounds(values.min(), values.max(), 0, axis.saved - 1)
            return values if axis.positions is None else axis.positions[values]
        if values.size and (self.least is not None or self.most is not None):
            _check_bounds(values.min(), values.max(), self.least, _bound(self.most, scope))
        return values

    def _store_one(self, values: Any, axes: list[Axis], owner: Any) -> None:
        held, shape = self.get(owner), [axis.current for axis in axes]
        is_buffer = _fit(held, shape)
        if any(axis.positions is not None for axis in axes):
            places = [np.arange(a.saved) if a.positions is None else a.positions for a in axes]
            merged = np.array(_cells(held, shape)).reshape(shape)
            merged[np.ix_(*places)], values = values, merged
        if is_buffer:
            cells = _cells(held, shape)
            cells[...] = values.reshape(cells.shape)
        else:
            self.put(owner, values.copy())


class Delayed(Array):
    """A `DelayedTable`, and its older copies if labels have been late."""

    def __init__(
        self, key: str, shape: tuple[Dimension, ...], attribute: str | None = None, **bounds: Any
    ) -> None:
        super().__init__(key, shape, attribute, **bounds)
        self.copies = Optional(
            f"{key}/copies",
            Access(self._if_copied, lambda owner, table: None),
            self._with_copies,
            [Array("newer", shape), Array("older", shape), Array("stamps", shape[:1])],
        )

    def _with_copies(self, owner: Any) -> Any:
        table = self.get(owner)
        table.allocate_copies()
        return table

    def _if_copied(self, owner: Any) -> Any:
        return None if self.get(owner).stamps is None else self._with_copies(owner)

    def dump(self, walk: Walk) -> None:
        super().dump(walk)
        self.copies.dump(walk)

    def load(self, walk: Walk) -> None:
        super().load(walk)
        self.copies.load(walk)


class Group(Keyed):
    """Entries of one part, under its key. The attribute "" is the owner itself.

    A part that is None, as the intervals of a classifier are, is neither saved nor loaded.
    """

    def __init__(
        self, key: str, attribute: str | Callable[[Any], Any], entries: Sequence[Entry]
    ) -> None:
        self.key, self.entries = key, entries
        self.get = _access(attribute).get if isinstance(attribute, str) else attribute

    def _inside(self, walk: Walk) -> Walk:
        parts = [Scope(self.get(scope.owner), scope.axes) for scope in walk.scopes]
        scopes = [part for part in parts if part.owner is not None]
        prefix = f"{walk.prefix}{self.key}/" if self.key else walk.prefix
        return Walk(walk.state, prefix, scopes, walk.is_repeated)

    def dump(self, walk: Walk) -> None:
        inside = self._inside(walk)
        for entry in self.entries if inside.scopes else ():
            entry.dump(inside)

    def load(self, walk: Walk) -> None:
        inside = self._inside(walk)
        for entry in self.entries if inside.scopes else ():
            entry.load(inside)
        if not inside.scopes and self.key:
            _discard(inside)


class Part(Group):
    """A group that a model makes, with `new`, only once it needs it. It is not for `Each`."""

    def __init__(
        self, key: str, attribute: str, new: Callable[[Any], Any], entries: Sequence[Entry]
    ) -> None:
        super().__init__(key, attribute, entries)
        self.new, self.put = new, _access(attribute).put

    def load(self, walk: Walk) -> None:
        (scope,) = walk.scopes
        if any(key.startswith(f"{walk.prefix}{self.key}/") for key in walk.state):
            self.put(scope.owner, self.new(scope.owner))
            super().load(walk)


class Each(Keyed):
    """Entries of each item of a list. `key/count` has its length, and is left out if that is 0.

    `new` makes an empty item for an owner. Items are filled, and then put back as a list.
    """

    def __init__(
        self,
        key: str,
        attribute: str | Access,
        new: Callable[[Any], Any],
        entries: Sequence[Entry],
        most: Dimension = 2**62,
    ) -> None:
        super().__init__(key, attribute)
        self.new, self.entries, self.most = new, entries, most

    def _inside(self, walk: Walk, lists: list[list[Any]]) -> Walk:
        pairs = zip(walk.scopes, lists, strict=True)
        scopes = [Scope(item, dict(scope.axes)) for scope, items in pairs for item in items]
        return Walk(walk.state, f"{walk.prefix}{self.key}/", scopes, is_repeated=True)

    def dump(self, walk: Walk) -> None:
        lists = [list(self.get(scope.owner)) for scope in walk.scopes]
        inside = self._inside(walk, lists)
        if inside.scopes:
            walk.state[inside.prefix + "count"] = np.array(list(map(len, lists)), np.int64)
            for entry in self.entries:
                entry.dump(inside)

    def load(self, walk: Walk) -> None:
        prefix = f"{walk.prefix}{self.key}/"
        if prefix + "count" not in walk.state:
            return
        counts = checked_array(walk.state.pop(prefix + "count"), (len(walk.scopes),), np.int64)
        # Each item has a value under some key, so a small file cannot ask for a huge list.
        longest = max([_length(v) for k, v in walk.state.items() if k.startswith(prefix)] + [1])
        lists = []
        for scope, count in zip(walk.scopes, counts.tolist(), strict=True):
            longest -= count
            if longest < 0 or not 0 <= count <= scope.axis(self.most).current:
                raise ValueError(f"the saved {prefix}count is not valid: {count}")
            lists.append([self.new(scope.owner) for _ in range(count)])
        inside = self._inside(walk, lists)
        for entry in self.entries:
            entry.load(inside)
        with _naming(prefix + "count"):
            for scope, items in zip(walk.scopes, lists, strict=True):
                self.put(scope.owner, items)


class Optional(Each):
    """Entries of a part that some owners have, and that is None in the others."""

    def __init__(
        self, key: str, attribute: str | Access, new: Callable[[Any], Any], entries: Sequence[Entry]
    ) -> None:
        get, put = _access(attribute) if isinstance(attribute, str) else attribute
        as_list = Access(
            lambda owner: [] if (part := get(owner)) is None else [part],
            lambda owner, parts: put(owner, parts[0] if parts else None),
        )
        super().__init__(key, as_list, new, entries, most=1)


@dataclasses.dataclass
class Check(Entry):
    """A condition on what has been loaded so far, which no bound on one key can express."""

    holds: Callable[[Any], Any]
    problem: str

    def load(self, walk: Walk) -> None:
        if not all(self.holds(scope.owner) for scope in walk.scopes):
            raise ValueError(f"the saved state is not valid: {self.problem}")


@dataclasses.dataclass
class Rebuild(Entry):
    """Works out what is not saved, such as an index, from what has been loaded so far."""

    rebuild: Callable[[Any], object]

    def load(self, walk: Walk) -> None:
        for scope in walk.scopes:
            self.rebuild(scope.owner)


def numbers(names: str, **bounds: Any) -> list[Number]:
    """A `Number` for each of these attributes, which are separated by spaces."""
    return [Number(name, **bounds) for name in names.split()]


def random_state(key: str, attribute: str) -> Count:
    """The state of a `Random`, whose 64 bits are saved as they are, and need no bounds."""
    return Count(key, f"{attribute}.state", most=2**64 - 1)


@contextlib.contextmanager
def _naming(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"the saved {key} is not valid: {error}") from error


def _access(path: str) -> Access:
    parent, _, name = path.rpartition(".")
    get_parent = operator.attrgetter(parent) if parent else lambda owner: owner
    get = operator.attrgetter(path) if path else get_parent
    return Access(get, lambda owner, value: setattr(get_parent(owner), name, value))


def _fit(held: Any, shape: list[int]) -> bool:
    """Grow a `Buffer` to this shape. False for anything else."""
    if is_buffer := hasattr(held, "widen"):
        held.widen(math.prod(shape[1:]))
        held.reserve(shape[0])
    return is_buffer


def _cells(held: Any, shape: list[int]) -> Any:
    return held.array[: shape[0], : math.prod(shape[1:])] if hasattr(held, "widen") else held


def _bound(bound: float | str | None, scope: Scope) -> float | None:
    return scope.axes[bound].current if isinstance(bound, str) else bound


def _check_bounds(low: float, high: float, least: float | None, most: float | None) -> None:
    if least is not None and not low >= least:
        raise ValueError(f"{low} is not at least {least}")
    if most is not None and not high <= most:
        raise ValueError(f"{high} is not at most {most}")


def _length(value: Any) -> int:
    return value.size if isinstance(value, np.ndarray) else operator.length_hint(value)


def _discard(walk: Walk) -> None:
    for key in [key for key in walk.state if key.startswith(walk.prefix)]:
        del walk.state[key]
