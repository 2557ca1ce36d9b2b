"""Let corrections earn their place in an answer.

A stack finds the best weights for the long run. A mixture over the stack, the bare base and single
corrections turns to whichever has been best of late, while the stack is still learning of a break.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.mixing._balance import Balance
from driftcl.adaptive.mixing._mixture import Mixture
from driftcl.adaptive.mixing._noise import Noise
from driftcl.adaptive.mixing._stack import Candidates, Stack
from driftcl.core._vectors import Table

STACK_DRIFT = 1e-6
# The mixture's experts. The first is the stack.
BASE = cython.declare(Py_ssize_t, 1)
FIRST_SOLOIST = cython.declare(Py_ssize_t, 2)


class Blended(Candidates):
    def __init__(self, blend: Blend, n_outputs: Py_ssize_t) -> None:
        Candidates.__init__(self, blend.stack.size, n_outputs)
        self.experts, self.margins = Table(blend.mixture.size, n_outputs), Table(n_outputs)


class Blend:
    """The first `n_soloists` corrections may also take over at their full size."""

    def __init__(self, first_weights: Any, prior: float, n_soloists: Py_ssize_t) -> None:
        self.stack = Stack(first_weights, prior, STACK_DRIFT)
        self.mixture = Mixture(FIRST_SOLOIST + n_soloists, 0.5)
        self._noise, self._balance = Noise(), Balance()  # of a quantity

    def combine(self, blended: Blended, epoch: float) -> cython.void:
        n, experts, corrections = blended.n_outputs, blended.experts.data, blended.corrections.data
        self.stack.combine(blended, epoch, experts)
        for o in range(n):
            base = experts[BASE * n + o] = blended.base.data[o]
            for k in range(FIRST_SOLOIST, self.mixture.size):
                experts[k * n + o] = base + corrections[(k - FIRST_SOLOIST) * n + o]
        self.mixture.combine(blended.experts, epoch, blended.margins.data)
        blended.margins.data[0] += self._balance.shift

    def compare(self, base: Table, rival: Table, epoch: float, blended: Blended) -> cython.void:
        """Combine two whole answers. The one correction is the step from the base to its rival."""
        for o in range(blended.n_outputs):
            blended.base.data[o] = base.data[o]
            blended.corrections.data[o] = rival.data[o] - base.data[o]
        self.combine(blended, epoch)

    def learn(self, issued: Blended, truth: Truth, lag: float) -> cython.void:
        if truth.family.is_quantity:
            error = truth.target - issued.margins.data[0]
            truth.variance = self._noise.update(error, truth.credence)
            self._balance.learn(error + truth.arrears, truth.weight, self._noise.pace())
        self.stack.learn(issued, truth, lag)
        self.mixture.learn(issued.experts, truth, lag)

    def get_state(self) -> list:
        parts = self.stack, self._noise, self._balance
        return [self.mixture.weights.get_state(1), *[part.get_state() for part in parts]]

    def set_state(self, state: Any) -> None:
        self.mixture.weights.set_state(state[0], 1)
        _, stack, noise, balance = state
        self.stack.set_state(stack)
        self._noise.set_state(noise)
        self._balance.set_state(balance)
