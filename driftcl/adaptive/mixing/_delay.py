"""Measure how late labels come, from the order of the calls."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import log2

from driftcl.core._rows import Reader
from driftcl.core._vectors import Table

# Notes are kept on shelves. Each gets half as many rows as the one before, and so keeps them twice
# as long: a fixed table thus catches some of the rows, at any delay up to tens of millions.
N_SHELVES = cython.declare(Py_ssize_t, 18)
SHELF_SIZE = cython.declare(Py_ssize_t, 128)
PRIME = cython.declare(cython.ulonglong, 4294967291)
SCATTER = cython.declare(cython.ulonglong, 2654435761)
KEY = cython.declare(Py_ssize_t, 0)
WAITING = cython.declare(Py_ssize_t, 1)  # how many rows with this key await a label
FIRST = cython.declare(Py_ssize_t, 2)  # when the first of them was predicted, and the last
LAST = cython.declare(Py_ssize_t, 3)
N_BINS = cython.declare(Py_ssize_t, 64)  # of ages, two for each doubling
ENOUGH_SAMPLES = cython.declare(cython.double, 24.0)
MOST_SAMPLES = cython.declare(cython.double, 2048.0)  # then the counts are halved, to follow change
# This many labels in a row, each for a new row just predicted, show that no backlog is waiting.
SURELY_PROMPT = cython.declare(cython.double, 16.0)


class DelayMeter:
    """`delay` is the median number of rows learnt between a row's prediction and its label.

    It starts as the *backlog*, the number of predictions before the first label. From then on rows
    are known by a hash of their values and their task's number. Where that tells nothing (rows are
    all equal, or a scaler in front keeps changing them) the backlog stands.
    """

    def __init__(self) -> None:
        self.delay = self._clock = self._backlog = self._n_samples = self._streak = 0.0
        self.is_measured = self.is_steady = self._has_label = False
        # The latest prediction is filed only if it must wait.
        self._last_key = self._last_time = self._learnt_key = 0.0
        self._notes: Any = None
        self._ages = Table(N_BINS, 2)  # each bin's count and sum

    def key(self, reader: Reader, n_known: Py_ssize_t) -> float:
        """A hash of the row's features below slot `n_known`, in any order. Zero if it has none."""
        mask: cython.ulonglong = 0xFFFFFFFFFFFFFFFF  # Python's integers do not wrap
        odd: cython.ulonglong = 0x9E3779B97F4A7C15
        total: cython.ulonglong = 0
        mixed: cython.ulonglong
        if cython.compiled:
            bits = cython.cast(cython.p_ulonglong, reader.values.data)
        else:
            bits = reader.values.data[: reader.size].view(np.uint64).tolist()
        for i in range(reader.size):
            slot = reader.slots.data[i]
            if slot < n_known and abs(reader.values.data[i]) > 0:
                mixed = (
                    (bits[i] ^ (bits[i] >> 32)) + cython.cast(cython.ulonglong, slot) * odd
                ) & mask
                mixed = ((mixed ^ (mixed >> 29)) * odd) & mask
                total = (total + (mixed ^ (mixed >> 32))) & mask
        return cython.cast(cython.double, total >> 12)  # few enough bits to be exact as a float

    def predicted(self, key: float, task: float) -> cython.void:
        if not self._has_label:
            self._backlog += 1.0
        elif key + task != self._last_key or self._last_time != self._clock:  # else asked twice
            self._file_last()
            self._last_key, self._last_time = key + task, self._clock

    def learnt(self, key: float, task: float) -> cython.void:
        if self._backlog and not self._has_label:
            self._has_label = True
            self.delay = self._backlog - 1.0 if self._backlog > 2 else 0.0  # two may be one row
        last = self._last_key
        is_prompt: cython.bint = last != 0 and (last == key + task or last == key)
        if self._backlog > 0:
            # These labels are the backlog's, and must not claim the notes of later, equal rows.
            self._streak = self._streak + (last != self._learnt_key) if is_prompt else 0.0
            self._learnt_key, self._backlog = last, self._backlog - 1.0
            if self._streak >= SURELY_PROMPT:
                self.delay = self._backlog = 0.0
        elif is_prompt and self.delay == 0:
            self._last_key = 0.0
            self._sample(0.0)
        else:
            self._file_last()
            age = self._claim(key + task)
            if age < 0 and task:  # it may have been predicted before its task was known
                age = self._claim(key)
            if age >= 0:
                self._sample(age)
        self._clock += 1.0

    def _place(self, key: float) -> p_double:
        bits: cython.ulonglong = cython.cast(cython.ulonglong, key)
        bits = (bits % PRIME) * SCATTER >> 8  # tasks with equal rows have keys in sequence
        place: Py_ssize_t = bits % SHELF_SIZE
        bits //= SHELF_SIZE
        while bits & 1 and place < (N_SHELVES - 1) * SHELF_SIZE:
            bits >>= 1
            place += SHELF_SIZE
        return self._notes.row(place)

    def _file_last(self) -> cython.void:
        if self._last_key == 0:
            return
        if self._notes is None:
            self._notes = Table(N_SHELVES * SHELF_SIZE, 4)
        note = self._place(self._last_key)
        if note[KEY] != self._last_key or note[WAITING] == 0:
            note[KEY], note[WAITING], note[FIRST] = self._last_key, 0.0, self._last_time
        note[WAITING] += 1.0
        note[LAST], self._last_key = self._last_time, 0.0

    def _claim(self, key: float) -> float:
        """The age of a waiting row with this key, or −1.

        Of equal rows it could be any, since some may never get a label. The age is then the one
        nearest to the delay so far.
        """
        if self._notes is None:
            return -1.0
        note = self._place(key)
        if note[KEY] != key or note[WAITING] < 1:
            return -1.0
        age = min(max(self.delay, self._clock - note[LAST]), self._clock - note[FIRST])
        note[WAITING] -= 1.0
        note[FIRST] += (note[LAST] - note[FIRST]) / max(note[WAITING], 1.0)  # as if evenly spaced
        return age

    def _sample(self, age: float) -> cython.void:
        ages = self._ages.data
        index = min(cython.cast(Py_ssize_t, 2.0 * log2(1.0 + age)), N_BINS - 1) if age > 0 else 0
        ages[2 * index] += 1.0
        ages[2 * index + 1] += age
        self._n_samples += 1.0
        if self._n_samples >= MOST_SAMPLES:
            self._n_samples *= 0.5
            for cell in range(2 * N_BINS):
                ages[cell] *= 0.5
        if self._n_samples >= ENOUGH_SAMPLES and (age or self.delay or not self.is_measured):
            self.is_measured, below = True, 0.0
            for index in range(N_BINS):
                below += ages[2 * index]
                if 2.0 * below >= self._n_samples and ages[2 * index] > 0:
                    self.delay = ages[2 * index + 1] / ages[2 * index]
                    # In a batch each label is older than the last, and the median still grows.
                    self.is_steady = age <= 1.2 * self.delay
                    return

    def get_state(self) -> dict:
        notes = np.zeros((0, 4)) if self._notes is None else self._notes.array
        counts = (self.delay, self._clock, self._backlog, self._n_samples, self._streak)
        return {
            "counts": list(map(float, counts)),
            "flags": [bool(self.is_measured), bool(self._has_label), self._notes is not None],
            "last": [self._last_key, self._last_time, self._learnt_key],
            "notes": notes[notes[:, WAITING] > 0],
            "ages": self._ages.dump(N_BINS),
        }

    def set_state(self, state: dict) -> None:
        counts = state["counts"]
        self.delay, self._clock, self._backlog, self._n_samples, self._streak = counts
        self.is_measured, self._has_label, has_notes = state["flags"]
        self._last_key, self._last_time, self._learnt_key = state["last"]
        self._ages.load(state["ages"], N_BINS)
        notes = Table(1, 4)
        notes.load(state["notes"], len(state["notes"]))
        numbers = np.concatenate(
            [notes.array.ravel(), self._ages.array.ravel(), counts, state["last"]]
        )
        if not ((numbers >= 0) & (numbers < 2.0**62)).all():
            raise ValueError("a stored note on the delay is out of range")
        if has_notes:
            self._notes = Table(N_SHELVES * SHELF_SIZE, 4)
            for index in range(len(state["notes"])):
                saved = notes.row(index)
                note = self._place(saved[KEY])
                for field in range(4):
                    note[field] = saved[field]
