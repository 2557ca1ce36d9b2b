"""Weigh whole forecasts by Bayes' rule, which switches quickly after a break."""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, p_double
from cython.cimports.libc.math import pow

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Truth
from driftcl.core._checks import check_count
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._hints import status

SWITCH_RATE = cython.declare(cython.double, 3e-3)  # the chance that the best expert changes
# With labels N rows late, a row counts as 1 / (1 + N) to this power. A mixture bets on who is best
# now, so lateness hits it harder than it does a stack.
TEMPERING = 0.75


class Mixture:
    """Fixed share (Herbster and Warmuth 1998). `experts` has a row of margins for each.

    Of the mass that moves, the first expert gets `share_of_first`, and the rest is spread evenly.
    """

    def __init__(self, capacity: Py_ssize_t, share_of_first: float) -> None:
        self.size, self._share_of_first = capacity, share_of_first
        self.weights, self._likelihoods = Aged(1, capacity), Table(capacity)
        self.weights.data[0] = 1.0

    def combine(self, experts: Table, epoch: float, margins: p_double) -> status:
        weights = self.weights.first_as_of(epoch, 1) if epoch else self.weights.data
        n_outputs = experts.width
        for o in range(n_outputs):
            # About the first expert, so that a large offset costs no digits.
            first, total = experts.data[o], 0.0
            for k in range(1, self.size):
                total += weights[k] * (experts.data[k * n_outputs + o] - first)
            margins[o] = first + total

    def learn(self, experts: Table, truth: Truth, lag: float) -> float:
        """Learn from experts as issued `lag` rows ago. Return the mixture's likelihood."""
        temper = pow(1.0 + lag, -TEMPERING) if lag else 1.0
        weights, likelihoods, n = self.weights.data, self._likelihoods.data, self.size
        # The mass moves before the update and not after it, so that answers use the plain
        # posterior. Even a sliver of weight on a wild expert would spoil a mean.
        moving, power = SWITCH_RATE * temper * truth.pace, temper * truth.weight
        each, likelihood = moving * (1.0 - self._share_of_first) / n, 0.0
        truth.family.likelihoods(experts.data, n, truth, likelihoods)
        weights[0] += moving * self._share_of_first / (1.0 - moving)
        if power == 1:
            for k in range(n):
                weights[k] = ((1.0 - moving) * weights[k] + each) * likelihoods[k]
                likelihood += weights[k]
            total = likelihood
        else:
            best, total = 0.0, 0.0
            for k in range(n):
                best = max(best, likelihoods[k])
            for k in range(n):
                prior = (1.0 - moving) * weights[k] + each
                likelihood += prior * likelihoods[k]
                weights[k] = prior * pow(likelihoods[k] / best, power)
                total += weights[k]
        total = 1.0 / total
        for k in range(n):
            weights[k] *= total
        return likelihood

    def leader(self) -> Py_ssize_t:
        best: Py_ssize_t = 0
        for k in range(1, self.size):
            if self.weights.data[k] > self.weights.data[best]:
                best = k
        return best

    def get_state(self) -> list:
        return [self.size, self.weights.get_state(1)]

    def set_state(self, state: Any) -> None:
        self.size = check_count("a mixture's size", state[0], 1, self.weights.width)
        self.weights.set_state(state[1], 1)
