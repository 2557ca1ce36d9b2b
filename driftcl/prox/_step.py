"""Lines 7 to 10 of Algorithm 1, at a cost that follows the row's non-zeros."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t
from cython.cimports.libc.math import sqrt

from driftcl.core._checks import checked_array

if cython.compiled:
    from cython.cimports.driftcl.core._losses import Loss
    from cython.cimports.driftcl.core._vectors import Indices, Table, dot, fill
    from cython.cimports.driftcl.prox._example import Example
else:
    from driftcl.core._losses import Loss
    from driftcl.core._vectors import Indices, Table, dot, fill
    from driftcl.prox._example import Example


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

    def add(self, example: Example, factor: float) -> cython.void:
        example.add_to(self.values.data, factor / self.scale)
        self.touch(example.slots, -1 if example.dense else example.size)

    def touch(self, slots: Indices, n_slots: Py_ssize_t) -> cython.void:
        if n_slots < 0 or self.n_touched + n_slots > self.touched.capacity:
            self.n_touched = -1
        elif self.n_touched >= 0:
            for i in range(n_slots):
                self.touched.data[self.n_touched + i] = slots.data[i]
            self.n_touched += n_slots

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

    def __init__(self) -> None:
        self.centre = Table(1)
        self.current = Correction()
        self.past = Correction()
        self.n_slots = 1
        self.constant = self.past_constant = 0.0
        self.score = 0.0
        self.shared = self.own = 0.0

    def grow(self, n_slots: Py_ssize_t) -> cython.void:
        self.n_slots = self.current.n_slots = self.past.n_slots = n_slots
        if n_slots > self.centre.capacity:
            self.centre.reserve(n_slots)
            self.current.values.reserve(self.centre.capacity)
            self.past.values.reserve(self.centre.capacity)
            # Past this many touches, clearing every slot is about as quick.
            self.current.touched.reserve(n_slots // 8)
            self.past.touched.reserve(n_slots // 8)

    def read(self, example: Example, correction: Correction) -> cython.void:
        """Leave θ·x in `shared`, and the product of ν or ν' with x in `own`."""
        centre = self.centre.data
        if correction.n_touched:
            example.dot_both(centre, correction.values.data)
            self.own = correction.scale * example.second
        else:  # it is zero, and need not be fetched
            example.dot_both(centre, centre)
            self.own = 0.0
        self.shared = example.first

    def step(self, now: Example, replayed: Example | None, rates: Rates) -> cython.void:
        """Learn `now`, the last to be `read`. `replayed` is None until there is a past."""
        shared, own = self.shared, self.own
        past_move = 0.0
        if replayed is not None:
            self.read(replayed, self.past)
            past_shared = self.shared
            past_own = self._correct(self.past, replayed, past_shared, self.own, rates)
            past_move = rates.move(replayed, past_shared + past_own, rates.gamma)
            own = self._correct(self.current, now, shared, own, rates)
        move = rates.move(now, shared + own, rates.gamma)
        # θ ← θ − γ(a₁∇ℓ(θ + ν'; z') + a₂∇ℓ(θ + ν; z)), with the new ν and ν'.
        self._move_centre(
            now, -(1.0 - rates.past_share) * move, replayed, -rates.past_share * past_move, rates
        )

    def _correct(
        self, correction: Correction, example: Example, shared: float, own: float, rates: Rates
    ) -> float:
        """ν ← prox(ν − η∇ℓ(θ + ν)), given θ·x and ν·x. Returns the new ν·x."""
        move = rates.move(example, shared + own, rates.eta)
        squared_norm = correction.squared_norm - move * (2.0 * own - move * example.squared_norm)
        shrink = self._shrink(correction, squared_norm, rates)
        if shrink == 0:
            correction.clear()
            return 0.0
        correction.add(example, -move)
        correction.scale *= shrink
        correction.squared_norm = squared_norm * shrink * shrink
        if correction.scale < 1e-50:
            correction.settle()
        return shrink * (own - move * example.squared_norm)

    def _shrink(self, correction: Correction, squared_norm: float, rates: Rates) -> float:
        """The factor in prox_c(v) = max(0, 1 − c/‖v‖)·v, with c = ηλ."""
        constant = self.constant if correction is self.current else self.past_constant
        threshold = rates.eta * constant * rates.lambda_unit
        if squared_norm <= threshold * threshold or squared_norm <= 0:
            return 0.0
        return 1.0 - threshold / sqrt(squared_norm)

    def _move_centre(
        self,
        now: Example,
        factor: float,
        replayed: Example | None,
        past_factor: float,
        rates: Rates,
    ) -> cython.void:
        if replayed is not None:
            replayed.add_to(self.centre.data, past_factor)
        now.add_to(self.centre.data, factor)

    def settle(self) -> cython.void:
        self.current.settle()
        self.past.settle()

    def shared_weight(self, slot: Py_ssize_t) -> float:
        return self.centre.data[slot]

    def shared_weights(self) -> Any:
        return self.centre.array[: self.n_slots, 0].copy()

    def own_weights(self) -> Any:
        """θ + ν."""
        correction = self.current.scale * self.current.values.array[: self.n_slots, 0]
        return self.centre.array[: self.n_slots, 0] + correction

    def restart(self, source: Track) -> None:
        """Begin a task with ν = ν' = 0, from its own centre or that of a track just restarted."""
        self.grow(source.n_slots)
        self.centre.array[: self.n_slots] = source.centre.array[: self.n_slots]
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
