"""The centre θ: recursive least squares over all rows, or its Newton form for classes."""

from __future__ import annotations

import math
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.centre._covariance import Covariance
from driftcl.adaptive.centre._replay import KeptRow, Replay
from driftcl.adaptive.centre._shares import Shares
from driftcl.adaptive.families._family import Family, Truth, Verdict
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._designer import Designer
from driftcl.adaptive.inputs._features import TailEntry
from driftcl.core._vectors import Table

if not cython.compiled:
    from driftcl.core._gather import move_rows, sum_rows
    from driftcl.core._hints import status

# A weight's prior variance for each squared unit of its feature's spread: in noise variances for a
# quantity, and in squared scores for classes.
QUANTITY_PRIOR, CLASS_PRIOR = 1.0, 0.25
# The intercept's is this many times that. Among many words it is the commonest of all, and as
# little to be trusted.
INTERCEPT_PRIOR, WIDE_INTERCEPT_PRIOR = 10.0, 0.04
# In a row with more values than this, they share out this much prior variance. Classes in a narrow
# stream get more, since correlated features may separate them only with large weights.
PRIOR_BUDGET = cython.declare(cython.double, 20.0)
CLASS_BUDGET = cython.declare(cython.double, 96.0)
# A feature in one row of n needs n times the step to keep up. Past this it would starve the others.
SPARSE_BOOST = 6.0
LARGEST_EFFECT = cython.declare(cython.double, 5.0)  # on a score, of a value that widens a scale
# With three classes or more, the covariance takes this share of a row's information: the row tells
# about two or three classes, but one covariance makes it bind them all.
SHARE_KEPT = cython.declare(cython.double, 0.5)
# of a tail variance after a row, since zero means that it is not yet set
LEAST_LEFT = cython.declare(cython.double, 1e-6)


class Centre:
    """The block's weights share a full covariance. The tail's have a variance each."""

    def __init__(self, designer: Designer, has_classes: cython.bint) -> None:
        self._designer, self._features = designer, designer.features
        self._prior = CLASS_PRIOR if has_classes else QUANTITY_PRIOR
        self.weights, self._tail_variances = Aged(1), Table(1)
        self.covariance = Covariance()
        intercept_prior = WIDE_INTERCEPT_PRIOR if designer.is_wide() else INTERCEPT_PRIOR
        self.covariance.append(self._prior * intercept_prior, 0.0)
        self.weight = self.information = 0.0  # of all rows so far
        self._shares = Shares()
        self._replay: Any = Replay() if has_classes else None
        self._old_design, self._old_margins, self._old_direction = Design(), Table(1), Direction()
        self._verdict, self._entry = Verdict(1), TailEntry()
        self._gain, self._offsets = Table(1), Table(1)  # scratch, for each entry of u

    def resize(self, n_slots: Py_ssize_t, n_outputs: Py_ssize_t) -> cython.void:
        self.weights.reserve(n_slots)
        self._tail_variances.reserve(n_slots)
        if n_outputs > self.weights.width:
            self.weights.widen(n_outputs)
            self._verdict = Verdict(n_outputs)
            self._shares.resize(n_outputs)
            self._replay.resize(n_outputs + 1)
            self._old_margins = Table(n_outputs)
            self._start_new_class(n_outputs + 1)

    def _start_new_class(self, n_classes: Py_ssize_t) -> None:
        """A class that took n rows to come has a chance of about 1 / n.

        From the mean score, a rare class would take hundreds of its own rows to get down there.
        In a wide stream the intercept hardly moves, so it could not take back a wrong guess.
        """
        if self._designer.is_wide():
            return
        drop = math.log(max(self._features.rows / n_classes, 1.0))
        self.weights.array[0] += drop / n_classes  # scores sum to zero
        self.weights.array[0, n_classes - 2] -= drop

    def _prior_for(self, design: Design) -> float:
        n_values: float = 0.0
        for i in range(1, design.size):
            n_values += design.values.data[i] != 0
        budget = PRIOR_BUDGET if self._replay is None or self._designer.is_wide() else CLASS_BUDGET
        return self._prior * budget / max(n_values, budget)

    def admit(self, design: Design) -> cython.void:
        """Give the features that have just joined the block a place in the covariance."""
        for position in range(self.covariance.size, design.n_block):
            slot = design.slots.data[position]
            variance = self._tail_variances.data[slot] or self._prior_for(design)
            if self._designer.is_wide():
                variance *= self._features.rarity(slot)
            spread, pivot = self._features.spread(slot), self._features.pivot(slot)
            if pivot == 0 and self._features.gap(slot) < 2:
                # A flag that has mostly been on must not rewrite the past when it first goes off.
                pivot = self._features.usual(slot)
            self.covariance.append(variance / spread, pivot)

    def loosen(self, design: Design, slot: Py_ssize_t) -> cython.void:
        """Be as unsure of a feature's weight as of a new one's."""
        position, prior = self._designer.positions.data[slot], self._prior_for(design)
        if position:
            spread, pivot = self._features.spread(slot), self._features.pivot(slot)
            self.covariance.loosen(position, prior / spread, pivot)
        else:
            self._tail_variances.data[slot] = prior

    def tighten(self, design: Design, slot: Py_ssize_t, factor: float) -> cython.void:
        """Keep a prior in step with its feature's scale, which has grown by 1 / `factor`.

        Rows that are safely classified carry no information, so the prior may be all that holds a
        weight. One that was set on the first rows' narrow range would let a wider row wreck it.
        """
        position, n_block = self._designer.positions.data[slot], design.n_block
        if self._replay is None or not position:
            return
        # The extra precision enters as a measurement that the weight is zero.
        growth = self._designer.spreads.data[position] * (1.0 - factor * factor)
        noise, unit, width = self._prior_for(design) / growth, Table(n_block), self.weights.width
        unit.data[position] = 1.0
        doubt, step = self.covariance.project(unit.data), Table(width)
        if not doubt > 0:
            return
        self.covariance.observe(noise)
        # Nor may the growth alone saturate the scores, which would leave no curvature to learn by.
        offset = design.values.data[position] - self._designer.moments.means[position]
        effect = abs(offset * self.weights.array[slot]).max()
        kept = min(noise / (noise + doubt), max(factor, LARGEST_EFFECT / (effect + 1e-300)))
        for o in range(width):
            step.data[o] = (kept - 1.0) * self.weights.row(slot)[o] / doubt
        slots, gain = design.slots.data, self.covariance.gain.data
        move_rows(step.data, width, self.weights.data, width, slots, gain, n_block)

    def is_sorted(self) -> bool:
        """Whether the rows so far have had their classes in one long run each."""
        return self._replay is not None and self._replay.is_sorted()

    def impurity(self) -> float:
        """The chance that two rows have different classes. It is 1 for a quantity."""
        return 1.0 if self._replay is None else self._replay.impurity()

    def forecast(self, design: Design, epoch: float, margins: Table) -> status:
        slots, width = design.slots.data, self.weights.width
        weights = self.weights.as_of(epoch, slots, design.size) if epoch else self.weights.data
        sum_rows(margins.data, width, weights, width, slots, design.values.data, design.size)

    def learn(self, design: Design, margins: Table, truth: Truth, direction: Direction) -> status:
        """Learn the row that gave these margins, and set the direction for the trackers."""
        weight = truth.absolute_weight
        self._reserve(design, direction)
        self._step(design, margins, truth.family, truth.target + truth.arrears, weight, direction)
        if self._replay is not None:
            self._replay.offer(design, cython.cast(Py_ssize_t, truth.target), weight)
            for index in range(self._replay.n_rehearsals()):
                self._rehearse(self._replay.draw(index), truth.family)

    def _reserve(self, design: Design, direction: Direction) -> status:
        if design.size > self._gain.capacity or design.size > direction.steps.capacity:
            self._gain.reserve(design.size)
            self._offsets.reserve(self._gain.capacity)
            direction.steps.reserve(design.size)

    def _rehearse(self, row: KeptRow | None, family: Family) -> cython.void:
        if row is not None:
            design, margins, direction = self._old_design, self._old_margins, self._old_direction
            self._designer.arrange_again(row.slots, row.values, row.size, design)
            self._reserve(design, direction)
            self.forecast(design, 0.0, margins)
            self._step(design, margins, family, row.label, self._replay.weight_of(row), direction)

    def _step(
        self,
        design: Design,
        margins: Table,
        family: Family,
        target: float,
        weight: float,
        direction: Direction,
    ) -> cython.void:
        verdict, width = self._verdict, self.weights.width
        family.judge(margins.data, target, verdict)
        # A row that is learnt many times tells no more than it did the first time.
        kept = weight if width == 1 else weight * SHARE_KEPT / self._replay.passes()
        information = kept * verdict.information
        doubt = self._aim(design, information, direction)
        self.weight += kept
        direction.rate = self.weight / self.information
        step, slots, curvature = verdict.residuals.data, design.slots.data, verdict.curvature
        if width > 1:
            self._shares.count(verdict, weight)
            curvature *= self._shares.scale(step)
        # An implicit step: it allows for the residual's fall along the way.
        size = weight / (1.0 + max(weight * curvature, information) * doubt)
        for o in range(width):
            step[o] *= size
        move_rows(step, width, self.weights.data, width, slots, self._gain.data, design.size)

    def _aim(self, design: Design, information: float, direction: Direction) -> float:
        """Take in a row with this much information. Set the gain Pu, and return uᵀPu."""
        gain, steps, covariance = self._gain.data, direction.steps.data, self.covariance
        self.information += information
        in_tail = self._aim_tail(design, direction)
        in_block = covariance.project(design.values.data)
        covariance.observe(1.0 / information + in_tail)
        kept = 1.0 / (1.0 + information * (in_block + in_tail))
        # d = H·P·u with P already updated, where H is the information so far.
        stretch = self.information * kept
        direction.leverage = stretch * in_block + direction.tail_leverage
        in_covariance = covariance.gain.data
        gain[0] += in_covariance[0]
        steps[0] = direction.tail_shift + stretch * in_covariance[0]
        for i in range(1, design.n_block):
            gain[i], steps[i] = in_covariance[i], stretch * in_covariance[i]
        for i in range(design.n_block, design.size):
            explained = information * kept * gain[i] * self._offsets.data[i]
            self._tail_variances.data[design.slots.data[i]] *= max(1.0 - explained, LEAST_LEFT)
        return in_block + in_tail

    def _aim_tail(self, design: Design, direction: Direction) -> float:
        """Set the tail's gains and steps, and return its part of uᵀPu."""
        entry, gain, steps = self._entry, self._gain.data, direction.steps.data
        variances, doubt, prior = self._tail_variances.data, 0.0, 0.0
        leverage, shift, gains_shift = 0.0, 0.0, 0.0
        for i in range(design.n_block, design.size):
            slot = design.slots.data[i]
            if variances[slot] == 0:
                prior = variances[slot] = prior or self._prior_for(design)
        for i in range(design.n_block, design.size):  # apart, so that those loads overlap
            slot = design.slots.data[i]
            self._features.describe(slot, design.values.data[i], entry)
            self._offsets.data[i], standard = entry.offset, entry.offset / entry.spread
            gain[i] = variances[slot] * entry.rarity * standard
            steps[i] = standard * min(entry.gap, SPARSE_BOOST)
            # The intercept makes up for the step at the pivot.
            shift -= entry.pivot * steps[i]
            gains_shift -= entry.pivot * gain[i]
            leverage += entry.offset * steps[i]
            doubt += entry.offset * gain[i]
        gain[0], direction.tail_shift, direction.tail_leverage = gains_shift, shift, leverage
        return doubt

    def get_state(self) -> dict:
        n_slots = self._features.n_slots
        return {
            "weights": self.weights.get_state(n_slots),
            "covariance": self.covariance.get_state(),
            "tail_variances": self._tail_variances.dump(n_slots),
            "totals": [float(self.weight), float(self.information)],
            "shares": self._shares.get_state(),
            "replay": None if self._replay is None else self._replay.get_state(),
        }

    def set_state(self, state: dict) -> None:
        n_slots = self._features.n_slots
        self.weights.set_state(state["weights"], n_slots)
        self.covariance.set_state(state["covariance"], self._designer.n_block)
        self._tail_variances.load(state["tail_variances"], n_slots)
        self.weight, self.information = state["totals"]
        self._shares.set_state(state["shares"])
        if self._replay is not None:
            self._replay.set_state(state["replay"], n_slots)
