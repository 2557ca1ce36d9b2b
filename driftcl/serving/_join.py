"""Join each label to the row that was predicted under the same id."""

from __future__ import annotations

import numbers
import warnings
import zlib
from collections.abc import Hashable
from typing import Any, Protocol

from driftcl.core._checks import check_key, shown
from driftcl.serving._lateness import Lateness
from driftcl.serving._packed import Layouts, plain
from driftcl.serving._shapes import TRIFLES, Shapes
from driftcl.serving._waiting import WaitingRow, WaitingRows

LONGEST_ID = 256  # characters
MOST_WARNINGS = 10
# How an id came to be done with. Its note is this, plus four times a checksum of its row.
WHOLE, JOINED, EXPIRED, ROWLESS = range(4)
COUNTS = {
    "joined": "labels joined",
    "defaulted": "rows given the default label",
    "dropped": "rows that expired without a label",
    "unknown": "labels with an unknown id",
    "repeated": "repeated ids",
    "expired": "labels whose row had expired",
    "no id": "rows that could not wait, having no id",
    "refused": "rows refused when their wait ended",
}


class Pupil(Protocol):
    """A model, as the join uses it. Either of the first two may raise TypeError or ValueError."""

    def predict(self, x: dict[Any, Any], task: Hashable) -> tuple[float, ...]:
        """Answer, and return the numbers that `learn` will want back."""

    def learn(self, x: dict[Any, Any], y: Any, task: Hashable, forecast: tuple[float, ...]) -> None:
        """Learn a row that has been predicted."""

    def hear_delay(self, rows: int) -> None:
        """Labels now come about this late."""


class Join:
    """Passes lines to a pupil. A line that is refused changes nothing.

    With a `default_label`, a joined label is held until its row's wait is over. Clicks would
    otherwise be learnt long before the rows around them that had none.
    """

    def __init__(self, pupil: Pupil, max_waiting: int, default_label: Any = None) -> None:
        self.pupil, self.default_label = pupil, default_label
        self.waiting = WaitingRows(max_waiting)
        self.lateness, self.shapes = Lateness(), Shapes()
        self.counts = dict.fromkeys(COUNTS, 0)
        self._held: dict[str, Any] = {}
        self._layouts = Layouts()
        self._n_predicted = 0

    def expect_features(self) -> None:
        """Hear that the model has features, from rows that did not pass this way."""
        self.shapes.fullest = max(self.shapes.fullest, TRIFLES)

    def take(self, row_id: Any, x: dict[Any, Any], y: Any, task: Hashable) -> str:
        """Deal with a line, of which the id and `y` may be None, and say what became of it.

        A row is "learnt", "waiting", "predicted" (it has no id) or "repeated". A label is "joined",
        "unknown", "expired" or "repeated". The pupil predicts rows, and not labels.
        """
        key = row_id if type(row_id) is str and len(row_id) <= LONGEST_ID else _key(row_id)
        if y is None:
            return self._ask(key, x, task)
        if key in self.waiting.rows:
            return self._join(key, x, y)
        note = self.waiting.past.get(key)
        fate = None if note is None else note & 3
        if fate == JOINED:
            return self._count("repeated")
        if fate == EXPIRED:
            return self._count("expired")
        if not self.shapes.is_label(x):
            return self._learn_whole(key, x, y, task)
        if fate == WHOLE:
            return self._count("repeated")
        if key is not None:
            self.waiting.remember(key, ROWLESS)
        return self._count("unknown")

    def _ask(self, key: Any, x: dict[Any, Any], task: Hashable) -> str:
        forecast = self.pupil.predict(x, task)
        if key is None:
            self._count("no id")
            return "predicted"
        layout, waiting = self._layouts.of(x), self.waiting
        packed = layout.pack(x, task)
        if key in waiting.rows or (key in waiting.past and self._is_repeat(key, packed)):
            return self._count("repeated")
        self.shapes.note_row(x)
        is_overfull = waiting.add(key, WaitingRow(layout, packed, self._n_predicted, forecast))
        self._n_predicted += 1
        while is_overfull:
            self._expire(next(iter(waiting.rows)))
            is_overfull = waiting.is_overfull()
        return "waiting"

    def _is_repeat(self, key: str, packed: bytes) -> bool:
        """Whether a row has come before. With other values, its id has only been used again."""
        note = self.waiting.past[key]
        if note == ROWLESS:  # its label came first, and the default would contradict that
            return self.default_label is not None
        return note >> 2 == zlib.crc32(packed)

    def _join(self, key: str, line: dict[Any, Any], y: Any) -> str:
        if key in self._held:
            return self._count("repeated")
        row = self.waiting.rows[key]
        if line:
            self.shapes.note_label(line, row.layout.unpack(row.packed)[0])
        if self.default_label is None:
            self._learn(row, y)
            self._close(key, row, JOINED)
        else:
            self._held[key] = plain(y)
        return self._count("joined")

    def _expire(self, key: str) -> None:
        row, is_held = self.waiting.rows[key], key in self._held
        y = self._held.pop(key) if is_held else self.default_label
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

    def _learn(self, row: WaitingRow, y: Any) -> None:
        x, task = row.layout.unpack(row.packed)
        age = self._n_predicted - 1 - row.number
        if self.lateness.delay is None:  # the very first label must find the model told
            self.pupil.hear_delay(age)
        self.pupil.learn(x, y, task, row.forecast)
        self._note_age(age)

    def _learn_whole(self, key: Any, x: dict[Any, Any], y: Any, task: Hashable) -> str:
        forecast = self.pupil.predict(x, task)
        packed = b"" if key is None else self._layouts.of(x).pack(x, task)
        note = zlib.crc32(packed) << 2 | WHOLE
        if self.waiting.past.get(key) == note:
            return self._count("repeated")
        self.pupil.learn(x, y, task, forecast)
        self.shapes.note_row(x)
        self._n_predicted += 1
        if key is not None:
            self.waiting.remember(key, note)
        if self.lateness.delay is not None:
            self._note_age(0)
        return "learnt"

    def _note_age(self, age: int) -> None:
        if self.lateness.add(age, self._n_predicted):
            self.pupil.hear_delay(self.lateness.delay or 0)

    def _close(self, key: str, row: WaitingRow, fate: int) -> None:
        self.waiting.remove(key)
        self.waiting.remember(key, zlib.crc32(row.packed) << 2 | fate)

    def _count(self, name: str) -> str:
        self.counts[name] += 1
        return name

    def get_state(self) -> dict[str, Any]:
        return {
            "waiting": self.waiting.get_state(),
            "held": dict(self._held),
            "lateness": self.lateness.get_state(),
            "shapes": self.shapes.get_state(),
            "counts": dict(self.counts),
            "predicted": self._n_predicted,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.waiting.set_state(state["waiting"])
        self.lateness.set_state(state["lateness"])
        self.shapes.set_state(state["shapes"])
        self.counts |= state["counts"]
        self._held, self._n_predicted = state["held"], state["predicted"]


def _key(row_id: Any) -> str | None:
    """An id as text, since a row and its label may come from systems that type it differently."""
    if row_id is None:
        return None
    if type(row_id) is not int:
        check_key(row_id, "the id")
        if isinstance(row_id, numbers.Real) and row_id == int(row_id):  # type: ignore[call-overload]
            row_id = int(row_id)  # type: ignore[call-overload]
    if len(key := str(row_id)) > LONGEST_ID:
        raise ValueError(f"the id {shown(key)} is longer than {LONGEST_ID} characters")
    return key
