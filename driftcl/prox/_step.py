"""Lines 7 to 10 of Algorithm 1, at a cost that follows the row's non-zeros."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import sqrt

from driftcl.core._checks import check_count, checked_array

if cython.compiled:
    from cython.cimports.driftcl.core._losses import Loss
    from cython.cimports.driftcl.core._rows import Reader
    from cython.cimports.driftcl.core._vectors import Indices, Table, add_scaled, dot, fill
else:
    from driftcl.core._losses import Loss
    from driftcl.core._rows import Reader
    from driftcl.core._vectors import Indices, Table, add_scaled, dot, fill


class Example:
    """A row with its target: laid out by slot if it is `dense`, and else as its non-zeros."""

    def __init__(self, size: Py_ssize_t = 0) -> None:
        self.values = Table(size)
        self.slots = Indices(size)
        self.size = size
        self.dense = False
        self.squared_norm = 0.0
        self.target = 0.0
        self.weight = 0.0

    def take(self, reader: Reader, intercept: float) -> cython.void:
        """Copy the row just read. A missing value counts as zero."""
        if 2 * reader.size + 2 > self.values.capacity or reader.size >= self.slots.capacity:
            self.values.reserve(2 * reader.size + 2)
            self.slots.reserve(reader.size + 1)
        slots, source, values = reader.slots.data, reader.values.data, self.values.data
        count: Py_ssize_t = 1
        size = reader.size
        for i in range(size):
            count += abs(source[i]) > 0
        self.dense = 2 * count >= reader.n_slots
        if self.dense:
            self.size = reader.n_slots
            if count < self.size:
                fill(values, 0.0, self.size)
            for i in range(size):
                if abs(source[i]) > 0:
                    values[slots[i]] = source[i]
        else:
            self.size = 1
            self.slots.data[0] = 0
            for i in range(reader.size):
                if abs(source[i]) > 0:
                    self.slots.data[self.size] = slots[i]
                    values[self.size] = source[i]
                    self.size += 1
        values[0] = intercept

    def copy(self) -> Example:
        twin: Example = Example(self.size)
        for i in range(self.size):
            twin.values.data[i] = self.values.data[i]
            twin.slots.data[i] = 0 if self.dense else self.slots.data[i]
        twin.dense, twin.squared_norm = self.dense, self.squared_norm
        twin.target, twin.weight = self.target, self.weight
        return twin

    def dot(self, weights: p_double) -> float:
        if self.dense:
            return dot(weights, self.values.data, self.size)
        total = 0.0
        for i in range(self.size):
            total += weights[self.slots.data[i]] * self.values.data[i]
        return float(total)

    def add_to(self, weights: p_double, factor: float) -> cython.void:
        if self.dense:
            add_scaled(weights, self.values.data, factor, self.size)
        else:
            for i in range(self.size):
                weights[self.slots.data[i]] += factor * self.values.data[i]

    def terms(self) -> list:
        """Its non-zeros, as (slot, value)."""
        values = self.values.array[: self.size, 0].tolist()
        slots = range(self.size) if self.dense else self.slots.dump(self.size).tolist()
        return [(slot, value) for slot, value in zip(slots, values, strict=True) if value]

    def get_state(self) -> list:
        slots = None if self.dense else self.slots.dump(self.size)
        return [slots, self.values.dump(self.size), self.squared_norm, self.target, self.weight]


def load_example(state: Any, n_slots: Py_ssize_t) -> Example:
    slots, values, squared_norm, target, weight = state
    example: Example = Example(check_count("a stored row's length", len(values), 1, n_slots))
    example.values.load(values, example.size)
    example.dense = slots is None
    if not example.dense:
        example.slots.load(slots, example.size, n_slots)
    example.squared_norm, example.target, example.weight = squared_norm, target, weight
    return example


class Correction:
    """ν = scale × values, so that shrinking it is one multiplication.

    `touched` lists the slots that may be non-zero; `n_touched` is −1 when any may be.
    """

    def __init__(self) -> None:
        self.values = Table(1)
        self.touched = Indices(1)
        self.n_touched = 0
        self.n_slots = 1
        self.scale = 1.0
        self.squared_norm = 0.0

    def dot(self, example: Example) -> float:
        return self.scale * example.dot(self.values.data) if self.n_touched else 0.0

    def add(self, example: Example, factor: float) -> cython.void:
        example.add_to(self.values.data, factor / self.scale)
        if example.dense or self.n_touched + example.size > self.touched.capacity:
            self.n_touched = -1
        elif self.n_touched >= 0:
            for i in range(example.size):
                self.touched.data[self.n_touched + i] = example.slots.data[i]
            self.n_touched += example.size

    def clear(self) -> cython.void:
        if self.n_touched < 0:
            fill(self.values.data, 0.0, self.n_slots)
        for i in range(self.n_touched):
            self.values.data[self.touched.data[i]] = 0.0
        self.n_touched = 0
        self.scale = 1.0
        self.squared_norm = 0.0

    def settle(self) -> cython.void:
        """Fold the scale into the values, and shed the running norm's rounding errors."""
        values = self.values.data
        for slot in range(self.n_slots):
            values[slot] *= self.scale
        self.scale = 1.0
        self.squared_norm = dot(values, values, self.n_slots)

    def get_state(self) -> list:
        return [self.values.dump(self.n_slots), float(self.scale), float(self.squared_norm)]

    def set_state(self, state: Any) -> None:
        values, self.scale, self.squared_norm = state
        self.values.load(values, self.n_slots)
        self.n_touched = -1


class Rates:
    """The numbers that all tracks share for one row."""

    def __init__(self, loss: Loss, l2: float) -> None:
        self.loss = loss
        self.l2 = l2
        self.eta = 0.0  # η
        self.gamma = 0.0  # γ
        self.past_share = 0.0  # a₁
        self.lambda_unit = 0.0  # λ divided by its constant

    def move(self, example: Example, margin: float, rate: float) -> float:
        """The multiple of x that a gradient step subtracts, capped so that it cannot overshoot."""
        if example.squared_norm == 0:
            return 0.0
        move = rate * example.weight * self.loss.slope(example.target, margin)
        room = self.loss.room(example.target, margin)
        if abs(move) * example.squared_norm <= room:
            return move
        return (room if move > 0 else -room) / example.squared_norm


class Track:
    """One (θ, ν, ν') under one pair of constants for (λ, λ'). The tuner races several."""

    def __init__(self, constant: float, past_constant: float) -> None:
        self.centre = Table(1)
        self.current = Correction()
        self.past = Correction()
        self.n_slots = 1
        self.constant = constant
        self.past_constant = past_constant
        self.score = 0.0

    def grow(self, n_slots: Py_ssize_t) -> cython.void:
        self.n_slots = self.current.n_slots = self.past.n_slots = n_slots
        if n_slots > self.centre.capacity:
            self.centre.reserve(n_slots)
            self.current.values.reserve(self.centre.capacity)
            self.past.values.reserve(self.centre.capacity)
            # Past this many touches, clearing every slot is about as quick.
            self.current.touched.reserve(n_slots // 8)
            self.past.touched.reserve(n_slots // 8)

    def _correct(
        self, correction: Correction, example: Example, shared: float, constant: float, rates: Rates
    ) -> float:
        """ν ← prox(ν − η∇ℓ(θ + ν)), given θ·x as `shared`. Returns the new ν·x."""
        own = correction.dot(example)
        move = rates.move(example, shared + own, rates.eta)
        if rates.l2:
            decay = min(rates.eta * rates.l2, 1.0)
            values, centre = correction.values.data, self.centre.data
            values[0] *= correction.scale  # the intercept is not penalised
            for slot in range(1, self.n_slots):
                values[slot] = (1.0 - decay) * correction.scale * values[slot] - decay * centre[
                    slot
                ]
            correction.scale, correction.n_touched = 1.0, -1
            correction.squared_norm = dot(values, values, self.n_slots)
            own = correction.dot(example)
        # ‖ν − move·x‖², and then prox_c(v) = max(0, 1 − c/‖v‖)·v with c = ηλ.
        squared_norm = correction.squared_norm - move * (2.0 * own - move * example.squared_norm)
        threshold = rates.eta * constant * rates.lambda_unit
        if squared_norm <= threshold * threshold:
            correction.clear()
            return 0.0
        shrink = 1.0 - threshold / sqrt(squared_norm)
        correction.add(example, -move)
        correction.scale *= shrink
        correction.squared_norm = squared_norm * shrink * shrink
        if correction.scale < 1e-50:
            correction.settle()
        return shrink * (own - move * example.squared_norm)

    def step(
        self, now: Example, shared: float, own: float, replayed: Example | None, rates: Rates
    ) -> cython.void:
        """Learn `now`, given θ·x and ν·x. `replayed` is None while there is no past."""
        centre = self.centre.data
        past_move = 0.0
        if replayed is not None:
            past_shared = replayed.dot(centre)
            past_own = self._correct(self.past, replayed, past_shared, self.past_constant, rates)
            past_move = rates.move(replayed, past_shared + past_own, rates.gamma)
            own = self._correct(self.current, now, shared, self.constant, rates)
        move = rates.move(now, shared + own, rates.gamma)
        # θ ← θ − γ(a₁∇ℓ(θ + ν'; z') + a₂∇ℓ(θ + ν; z)), with the new ν and ν'.
        if rates.l2:
            decay = min(rates.gamma * rates.l2, 1.0)
            past_scale = rates.past_share * self.past.scale
            scale = (1.0 - rates.past_share) * self.current.scale
            past, current = self.past.values.data, self.current.values.data
            for slot in range(1, self.n_slots):
                centre[slot] -= decay * (
                    centre[slot] + past_scale * past[slot] + scale * current[slot]
                )
        if replayed is not None:
            replayed.add_to(centre, -rates.past_share * past_move)
        now.add_to(centre, -(1.0 - rates.past_share) * move)

    def shared_weights(self) -> Any:
        return self.centre.array[: self.n_slots, 0].copy()

    def own_weights(self) -> Any:
        """θ + ν."""
        correction = self.current.scale * self.current.values.array[: self.n_slots, 0]
        return self.centre.array[: self.n_slots, 0] + correction

    def restart(self, source: Track) -> None:
        """Begin a task from another track's centre, with ν = ν' = 0."""
        self.grow(source.n_slots)
        for slot in range(self.n_slots):
            self.centre.data[slot] = source.centre.data[slot]
        self.current.clear()
        self.past.clear()
        self.score = 0.0

    def resume(self, weights: Table, size: Py_ssize_t) -> None:
        """Set ν so that θ + ν is a task's stored weights. Features newer than those keep θ."""
        for slot in range(size):
            self.current.values.data[slot] = weights.data[slot] - self.centre.data[slot]
        self.current.n_touched = -1
        self.current.settle()

    def get_state(self) -> dict:
        return {
            "centre": self.centre.dump(self.n_slots),
            "current": self.current.get_state(),
            "past": self.past.get_state(),
            "constants": [self.constant, self.past_constant],
            "score": float(self.score),
        }

    def set_state(self, state: dict, n_slots: Py_ssize_t) -> None:
        checked_array(state["centre"], (n_slots, 1))
        self.grow(n_slots)
        self.centre.load(state["centre"], n_slots)
        self.current.set_state(state["current"])
        self.past.set_state(state["past"])
        self.constant, self.past_constant = state["constants"]
        self.score = state["score"]
