"""The step with an `l2` penalty, still at a cost that follows the row's non-zeros.

The penalty replaces one of θ, ν and ν' by a mix of the three, alike in every slot. So the track
stores three other vectors, and a 3 × 3 `basis` that turns them into (θ, ν, ν'): a mix then changes
the basis alone. The norms that the proximal step needs come from `gram`, the inner products of
(θ, ν, ν'). Slot 0 takes no part in either, because the intercept is not penalised.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, p_double

if cython.compiled:
    from cython.cimports.driftcl.core._pointers import at
    from cython.cimports.driftcl.core._vectors import Table, dot
    from cython.cimports.driftcl.prox._example import Example
    from cython.cimports.driftcl.prox._step import Correction, Rates, Track
else:
    from driftcl.core._pointers import at
    from driftcl.core._vectors import Table, dot
    from driftcl.prox._example import Example
    from driftcl.prox._step import Correction, Rates, Track

# Mixing makes the basis ever nearer singular. Past this growth of rounding errors, or below this
# determinant, it is multiplied into the stored vectors, which visits every slot.
MAX_ERROR_GROWTH = cython.declare(cython.double, 1e5)
LEAST_DETERMINANT = cython.declare(cython.double, 1e-100)


@cython.final
@cython.cclass
class DecayingTrack(Track):
    """Vectors are numbered 0 for θ, 1 for ν and 2 for ν'. The corrections' scales stay at 1."""

    basis: Table
    gram: Table
    products: Table  # of θ, ν and ν' with the row last multiplied, without the intercept
    direction: Table  # how the stored vectors move when one of θ, ν and ν' does

    def __init__(self) -> None:
        Track.__init__(self)
        self.basis, self.gram = Table(3, 3), Table(3, 3)
        self.products, self.direction = Table(3), Table(3)
        self._reset_basis()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _stored(self, k: Py_ssize_t) -> p_double:
        if k == 0:
            return self.centre.data
        return self.current.values.data if k == 1 else self.past.values.data

    @cython.cfunc
    @cython.exceptval(check=False)
    def _reset_basis(self) -> cython.void:
        for cell in range(9):
            self.basis.data[cell] = cell % 4 == 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _multiply(self, example: Example) -> cython.void:
        centre, current, past = self._stored(0), self._stored(1), self._stored(2)
        first = example.values.data[0]
        example.dot_both(centre, current)
        a, b = example.first - centre[0] * first, example.second - current[0] * first
        c = 0.0
        if self.past.n_touched:
            example.dot_both(past, past)
            c = example.first - past[0] * first
        basis = self.basis.data
        for k in range(3):
            self.products.data[k] = basis[3 * k] * a + basis[3 * k + 1] * b + basis[3 * k + 2] * c

    @cython.cfunc
    @cython.exceptval(check=False)
    def read(self, example: Example, correction: Correction) -> cython.void:
        self._multiply(example)
        k: Py_ssize_t = 1 if correction is self.current else 2
        first = example.values.data[0]
        self.shared = float(self.products.data[0] + self.centre.data[0] * first)
        self.own = float(self.products.data[k] + correction.values.data[0] * first)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _correct(
        self, correction: Correction, example: Example, shared: float, own: float, rates: Rates
    ) -> float:
        k: Py_ssize_t = 1 if correction is self.current else 2
        move = rates.move(example, shared + own, rates.eta)
        decay = min(rates.eta * rates.l2, 1.0)
        kept = 1.0 - decay
        # ν·x and ‖ν‖² as they would be after ν ← ν − decay·(θ + ν).
        gram, intercept = self.gram.data, correction.values.data[0]
        own -= decay * (shared + own - (self.centre.data[0] + intercept) * example.values.data[0])
        squared_norm = kept * (kept * gram[4 * k] - 2.0 * decay * gram[k]) + decay * decay * gram[0]
        squared_norm += intercept * intercept - move * (2.0 * own - move * example.squared_norm)
        shrink = self._shrink(correction, squared_norm, rates)
        if shrink == 0:
            self._clear(k)
            return 0.0
        self._mix(k, -decay * shrink, kept * shrink * (k == 1), kept * shrink * (k == 2))
        correction.values.data[0] *= shrink
        self._add(k, example, -move * shrink)
        return shrink * (own - move * example.squared_norm)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _move_centre(
        self,
        now: Example,
        factor: float,
        replayed: Example | None,
        past_factor: float,
        rates: Rates,
    ) -> cython.void:
        decay = min(rates.gamma * rates.l2, 1.0)
        self._mix(0, 1.0 - decay, -decay * (1.0 - rates.past_share), -decay * rates.past_share)
        if replayed is not None:
            self._add(0, replayed, past_factor)
        self._add(0, now, factor)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _mix(self, k: Py_ssize_t, a: float, b: float, c: float) -> cython.void:
        """Vector k ← aθ + bν + cν'."""
        basis, gram = self.basis.data, self.gram.data
        for j in range(3):
            basis[3 * k + j] = a * basis[j] + b * basis[3 + j] + c * basis[6 + j]
            gram[3 * k + j] = a * gram[j] + b * gram[3 + j] + c * gram[6 + j]
        for j in range(3):
            gram[3 * j + k] = a * gram[3 * j] + b * gram[3 * j + 1] + c * gram[3 * j + 2]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, k: Py_ssize_t, example: Example, factor: float) -> cython.void:
        """Vector k ← itself + factor·x."""
        if not self._invert(k):
            self.settle()
            self._invert(k)
        self._multiply(example)
        gram, first = self.gram.data, example.values.data[0]
        for j in range(3):
            gram[3 * k + j] += factor * self.products.data[j]
            gram[3 * j + k] += factor * self.products.data[j]
        gram[4 * k] += factor * factor * (example.squared_norm - first * first)
        for j in range(3):
            stored = self._stored(j)
            intercept = stored[0] + (factor * first if j == k else 0.0)
            if self.direction.data[j] or j == k:
                example.add_to(stored, factor * self.direction.data[j])
                if j:
                    self._correction(j).touch(example.slots, -1 if example.dense else example.size)
            stored[0] = intercept

    @cython.cfunc
    def _correction(self, k: Py_ssize_t) -> Correction:
        return self.current if k == 1 else self.past

    @cython.cfunc
    @cython.exceptval(check=False)
    def _invert(self, k: Py_ssize_t) -> cython.bint:
        """Put column k of the basis's inverse in `direction`, if that can be done accurately."""
        basis, direction = self.basis.data, self.direction.data
        upper, lower = at(basis, 3 * ((k + 1) % 3)), at(basis, 3 * ((k + 2) % 3))
        determinant = error = 0.0
        for j in range(3):
            plus = upper[(j + 1) % 3] * lower[(j + 2) % 3]
            minus = upper[(j + 2) % 3] * lower[(j + 1) % 3]
            direction[j] = plus - minus
            determinant += basis[3 * k + j] * direction[j]
            column = abs(basis[j]) + abs(basis[3 + j]) + abs(basis[6 + j])
            error += column * (abs(plus) + abs(minus))
        if not _is_accurate(determinant, error):
            return False
        for j in range(3):
            direction[j] /= determinant
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _clear(self, k: Py_ssize_t) -> cython.void:
        """Correction k ← 0. What its stored vector gave the other two passes to theirs."""
        basis, j = self.basis.data, 3 - k
        plus, minus = basis[0] * basis[4 * j], basis[j] * basis[3 * j]
        if not _is_accurate(plus - minus, abs(plus) + abs(minus)):
            self.settle()
            plus, minus = 1.0, 0.0
        cleared, other = self._correction(k), self._correction(j)
        if cleared.n_touched:
            to_centre = (basis[k] * basis[4 * j] - basis[j] * basis[3 * j + k]) / (plus - minus)
            to_other = (basis[0] * basis[3 * j + k] - basis[k] * basis[3 * j]) / (plus - minus)
            values, centre, others = cleared.values.data, self.centre.data, other.values.data
            values[0] = 0.0
            for i in range(self.n_slots if cleared.n_touched < 0 else cleared.n_touched):
                slot: Py_ssize_t = i if cleared.n_touched < 0 else cleared.touched.data[i]
                centre[slot] += to_centre * values[slot]
                others[slot] += to_other * values[slot]
                values[slot] = 0.0
            if to_other:
                other.touch(cleared.touched, cleared.n_touched)
            cleared.n_touched = 0
        for i in range(3):
            basis[3 * k + i] = basis[3 * i + k] = i == k
            self.gram.data[3 * k + i] = self.gram.data[3 * i + k] = 0.0

    @cython.cfunc
    @cython.exceptval(check=False)
    def settle(self) -> cython.void:
        """Multiply the basis in, and shed the rounding errors of `gram`."""
        centre, current, past = self._stored(0), self._stored(1), self._stored(2)
        basis = self.basis.data
        a0, a1, a2, b0, b1, b2 = basis[0], basis[1], basis[2], basis[3], basis[4], basis[5]
        c0, c1, c2 = basis[6], basis[7], basis[8]
        for slot in range(1, self.n_slots):
            u, v, w = centre[slot], current[slot], past[slot]
            centre[slot] = a0 * u + a1 * v + a2 * w
            current[slot] = b0 * u + b1 * v + b2 * w
            past[slot] = c0 * u + c1 * v + c2 * w
        if b0 or b2 or self.current.n_touched:
            self.current.n_touched = -1
        if c0 or c1 or self.past.n_touched:
            self.past.n_touched = -1
        self._reset_basis()
        for k in range(3):
            for j in range(k + 1):
                product = dot(at(self._stored(k), 1), at(self._stored(j), 1), self.n_slots - 1)
                self.gram.data[3 * k + j] = self.gram.data[3 * j + k] = product

    @cython.cfunc
    @cython.exceptval(check=False)
    def shared_weight(self, slot: Py_ssize_t) -> float:
        total = 0.0
        for j in range(3):
            total += (self.basis.data[j] if slot else j == 0) * self._stored(j)[slot]
        return float(total)

    def shared_weights(self) -> Any:
        return self._sum_of(1)

    def own_weights(self) -> Any:
        return self._sum_of(2)

    def _sum_of(self, n_vectors: int) -> Any:
        tables = (self.centre, self.current.values, self.past.values)
        stored = np.array([table.array[: self.n_slots, 0] for table in tables])
        weights = (self.basis.array[:n_vectors].sum(axis=0)[:, None] * stored).sum(axis=0)
        weights[0] = stored[:n_vectors, 0].sum()
        return weights

    def restart(self, source: DecayingTrack) -> None:
        if source is self:
            self.settle()
        centre_norm = source.gram.data[0]
        Track.restart(self, source)
        self._reset_basis()
        self.gram.array[:] = 0.0
        self.gram.data[0] = centre_norm

    def resume(self, weights: Table, size: Py_ssize_t) -> None:
        Track.resume(self, weights, size)
        self.settle()

    def get_state(self) -> dict:
        return Track.get_state(self) | {"basis": self.basis.dump(3), "gram": self.gram.dump(3)}

    def set_state(self, state: dict, n_slots: Py_ssize_t) -> None:
        Track.set_state(self, state, n_slots)
        if "basis" in state:
            self.basis.load(state["basis"], 3)
            self.gram.load(state["gram"], 3)
        else:  # format 1 holds θ, ν and ν' themselves
            self.current.settle()
            self.past.settle()
            self.settle()


def undecayed(state: dict) -> dict:
    """Any track's state as a plain `Track` reads it, for a clone that drops `l2`."""
    if "basis" not in state:
        return state
    track = DecayingTrack()
    track.set_state(state, len(state["centre"]))
    track.settle()
    track.current.settle()
    track.past.settle()
    return track.get_state()


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_accurate(determinant: float, error: float) -> cython.bint:
    return abs(determinant) > LEAST_DETERMINANT and error < MAX_ERROR_GROWTH * abs(determinant)
