"""Join each label to the row that was predicted under the same id."""

from __future__ import annotations

import numbers
import warnings
from typing import Any
from zlib import crc32

import cython

from driftcl.core._checks import check_key, shown
from driftcl.serving._lateness import Lateness
from driftcl.serving._packed import plain
from driftcl.serving._shapes import Shapes

if cython.compiled:
    from cython.cimports.driftcl.serving._packed import Packer
    from cython.cimports.driftcl.serving._waiting import WaitingRow, WaitingRows
else:
    from driftcl.serving._packed import Packer
    from driftcl.serving._waiting import WaitingRow, WaitingRows

LONGEST_ID = 256  # characters
MOST_WARNINGS = 10
# How an id came to be done with. Its note is this, plus four times a checksum of its row.
WHOLE, JOINED, EXPIRED, ROWLESS = range(4)
COUNTS = {
    "learnt late": "rows learnt after waiting",
    "joined": "labels joined",
    "defaulted": "rows given the default label",
    "dropped": "rows that expired without a label",
    "unknown": "labels with an unknown id",
    "repeated": "repeated ids",
    "expired": "labels whose row had expired",
    "unjoined": "labels with no id",
    "unasked": "rows with neither a target nor an id",
    "refused": "rows refused when their wait ended",
}


@cython.final
@cython.cclass
class Join:
    """Passes lines to a `pupil`. A line that is refused changes nothing.

    The pupil is a model with three methods, of which two may raise TypeError or ValueError:

    - `predict(x, task)` answers, and returns a tuple of floats that is kept with the row.
    - `learn(x, y, task, forecast)` gets that tuple back.
    - `hear_delay(rows)` is told how late labels now come. `delay` is a first guess at that.

    With a `default_label`, a joined label is held until its row's wait is over. Clicks would
    otherwise be learnt long before the rows around them that had none.
    """

    waiting = cython.declare(WaitingRows, visibility="readonly")
    counts = cython.declare(dict, visibility="readonly")
    _pupil: Any
    _default_label: Any
    _lateness: Any
    _shapes: Any
    _held: dict
    _packer: Packer
    _n_predicted: cython.longlong
    _has_asked: cython.bint

    def __init__(
        self,
        pupil: Any,
        max_waiting: int,
        default_label: Any = None,
        delay: int = 0,
    ) -> None:
        self._pupil, self._default_label = pupil, default_label
        self.waiting, self.counts = WaitingRows(max_waiting), dict.fromkeys(COUNTS, 0)
        self._lateness, self._shapes = Lateness(delay), Shapes()
        self._held, self._packer, self._n_predicted = {}, Packer(), 0
        self._has_asked = False

    def expect(self, x: dict) -> None:
        """Hear what rows look like, before the first has come."""
        self._shapes.expect(x)

    def is_waiting(self, row_id: Any) -> bool:
        return _key(row_id) in self.waiting.rows

    def take(self, row_id: Any, x: dict, y: Any, task: Any) -> str:
        """Deal with a line, of which the id and `y` may be None, and say what became of it.

        A row is "learnt", "waiting", "predicted" (it has no id) or "repeated". A label is "joined",
        "unknown", "expired" or "repeated". The pupil predicts rows, and not labels.
        """
        key = _key(row_id)
        if y is None:
            return self._ask(key, x, task)
        if key is not None and key in self.waiting.rows:
            return self._join(key, x, y)
        note = self.waiting.past.get(key)
        fate = None if note is None else note & 3
        if fate == JOINED:
            return self._count("repeated")
        if fate == EXPIRED:
            return self._count("expired")
        # With no id, and no row that could want a label, a line of gaps is just that.
        is_gaps = key is None and len(x) > 0 and not self._has_asked
        if is_gaps or not self._shapes.is_label(x, task, key is not None):
            return self._learn_whole(key, x, y, task)
        if fate == WHOLE:
            return self._count("repeated")
        if key is None:
            self._count("unjoined")
            return "unknown"
        self.waiting.remember(key, ROWLESS)
        return self._count("unknown")

    @cython.cfunc
    def _ask(self, key: Any, x: dict, task: Any) -> str:
        waiting = self.waiting
        is_waiting: cython.bint = key in waiting.rows
        is_known = is_waiting or waiting.past.get(key, ROWLESS) != ROWLESS
        if is_known and self._shapes.is_label(x, task, True):  # one that has no value
            return self._count("repeated")
        forecast = self._pupil.predict(x, task)
        self._has_asked = True
        if key is None:
            self._shapes.note_row(x, task, False)
            self._count("unasked")
            return "predicted"
        packed = self._packer.pack(x, task)
        if is_waiting or (key in waiting.past and self._is_repeat(key, packed)):
            return self._count("repeated")
        self._shapes.note_row(x, task, True)
        waiting.add(key, WaitingRow(self._packer.layout, packed, self._n_predicted, forecast))
        self._n_predicted += 1
        while waiting.is_overfull():
            self._expire(next(iter(waiting.rows)))
        return "waiting"

    @cython.cfunc
    def _is_repeat(self, key: str, packed: bytes) -> cython.bint:
        """Whether a row has come before. With other values, its id has only been used again."""
        note = self.waiting.past[key]
        if note == ROWLESS:  # its label came first, and the default would contradict that
            return self._default_label is not None
        return note >> 2 == crc32(packed)

    @cython.cfunc
    def _join(self, key: Any, line: dict, y: Any) -> str:
        if key in self._held:
            return self._count("repeated")
        row: WaitingRow = self.waiting.rows[key]
        if self._default_label is None:
            try:
                self._learn(row, y)
            except (TypeError, ValueError) as error:
                raise ValueError(f"the row {shown(key)} cannot be learnt: {error}") from None
            self._close(key, row, JOINED)
        else:
            self._held[key] = plain(y)
        if line and self._shapes.is_new_label(line):
            self._shapes.note_label(line, row.layout.unpack(row.packed)[0])
        return self._count("joined")

    @cython.cfunc
    def _expire(self, key: str) -> cython.void:
        row: WaitingRow = self.waiting.rows[key]
        is_held = key in self._held
        y = self._held.pop(key) if is_held else self._default_label
        self._close(key, row, JOINED if is_held else EXPIRED)
        if y is None:
            self._count("dropped")
            return
        try:
            self._learn(row, y)
        except (TypeError, ValueError) as error:  # no fault of the line in hand
            if self.counts["refused"] < MOST_WARNINGS:
                warnings.warn(f"the row {shown(key)} was not learnt: {error}", stacklevel=1)
            self._count("refused")
        else:
            self.counts["defaulted"] += not is_held

    @cython.cfunc
    def _learn(self, row: WaitingRow, y: Any) -> cython.void:
        x, task = row.layout.unpack(row.packed)
        age = self._n_predicted - 1 - row.number
        if self._lateness.delay is None:  # the very first label must find the model told
            self._pupil.hear_delay(self._lateness.first_delay(age))
        self._pupil.learn(x, y, task, row.forecast)
        self._note_age(age)
        self._count("learnt late")

    @cython.cfunc
    def _learn_whole(self, key: Any, x: dict, y: Any, task: Any) -> str:
        forecast = self._pupil.predict(x, task)
        note = None if key is None else crc32(self._packer.pack(x, task)) << 2 | WHOLE
        if note is not None and self.waiting.past.get(key) == note:
            return self._count("repeated")
        self._pupil.learn(x, y, task, forecast)
        self._shapes.note_whole_row(x, task)
        self._n_predicted += 1
        if key is not None:
            self.waiting.remember(key, note)
        if self._lateness.delay is not None:
            self._note_age(0)
        return "learnt"

    @cython.cfunc
    def _note_age(self, age: cython.longlong) -> cython.void:
        if self._lateness.add(age, self._n_predicted):
            self._pupil.hear_delay(self._lateness.delay)

    @cython.cfunc
    def _close(self, key: str, row: WaitingRow, fate: Any) -> cython.void:
        self.waiting.remove(key)
        self.waiting.remember(key, crc32(row.packed) << 2 | fate)

    @cython.cfunc
    def _count(self, name: str) -> str:
        self.counts[name] += 1
        return name

    def get_state(self) -> dict:
        return {
            "waiting": self.waiting.get_state(),
            "held": dict(self._held),
            "lateness": self._lateness.get_state(),
            "shapes": self._shapes.get_state(),
            "counts": dict(self.counts),
            "predicted": self._n_predicted,
            "has asked": self._has_asked,
        }

    def set_state(self, state: dict) -> None:
        self.waiting.set_state(state["waiting"])
        self._lateness.set_state(state["lateness"])
        self._shapes.set_state(state["shapes"])
        self.counts.update(state["counts"])
        self._held, self._n_predicted = dict(state["held"]), state["predicted"]
        self._has_asked = state["has asked"]
        if self._lateness.delay is not None:
            self._pupil.hear_delay(self._lateness.delay)


@cython.cfunc
def _key(row_id: Any) -> Any:
    """An id as text, since a row and its label may come from systems that type it differently."""
    if row_id is None:
        return None
    if type(row_id) is not int and type(row_id) is not str:
        check_key(row_id, "the id")
        if isinstance(row_id, numbers.Number) and row_id == int(row_id):  # type: ignore[call-overload]
            row_id = int(row_id)  # type: ignore[call-overload]
    key = str(row_id)
    if len(key) > LONGEST_ID:
        raise ValueError(f"the id {shown(key)} is longer than {LONGEST_ID} characters")
    return key
