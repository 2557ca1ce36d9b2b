"""What holds now and what holds throughout, learnt without looking at task ids."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t

if cython.compiled:
    from cython.cimports.driftcl.adaptive._concepts import Concepts
    from cython.cimports.driftcl.adaptive._experts import Mixture, Stack
    from cython.cimports.driftcl.adaptive._geometry import Geometry
    from cython.cimports.driftcl.adaptive._outcome import Outcome
    from cython.cimports.driftcl.adaptive._steps import Steps
    from cython.cimports.driftcl.core._pointers import at
    from cython.cimports.driftcl.core._vectors import Table, add_rows, dot, fill
else:
    from driftcl.adaptive._concepts import Concepts
    from driftcl.adaptive._experts import Mixture, Stack
    from driftcl.adaptive._geometry import Geometry
    from driftcl.adaptive._outcome import Outcome
    from driftcl.adaptive._steps import Steps
    from driftcl.core._pointers import at
    from driftcl.core._vectors import Table, add_rows, dot, fill

NEVER = float("inf")
# Each correction's windows in rows: (level, slopes, focus).
WINDOWS = (
    (10, 60, NEVER),  # first, because it is the one that shows which coefficients vary
    (NEVER, NEVER, NEVER),  # the echo, which is set and not learnt
    (0.3, 30, NEVER),
    (1, 2, NEVER),
    (1, 300, NEVER),
    (2, 15, NEVER),
    (4, 100, NEVER),
    (10, 2000, NEVER),
    (200, 3000, NEVER),
    (4, 300, 10),
    (30, 1000, 50),
    (2, 30, NEVER),
    (15, 150, NEVER),
)
ECHO = cython.declare(Py_ssize_t, 2)
# From this column on, corrections stay put when the centre moves. They are the ones to trust
# while a jump or a trend in y throws the centre about. The last also follows a trend in the level.
FIRST_FREE = cython.declare(Py_ssize_t, len(WINDOWS) - 1)
TRENDING = cython.declare(Py_ssize_t, len(WINDOWS))
TREND_RATE = cython.declare(cython.double, 1.0 / 60.0)
# The mixture's experts: the stack, the pool of concepts, and then the centre with each correction.
STACK = cython.declare(Py_ssize_t, 0)
POOL = cython.declare(Py_ssize_t, 1)
COLUMNS = cython.declare(Py_ssize_t, 2)


class Tracker:
    """Each feature has a row of `weights`. For each output its columns are the centre θ, the
    corrections ν, and whole weight vectors for past concepts.

    The answer for the present is linear in them, with the factors in `blend`.
    """

    def __init__(self, geometry: Geometry, outcome: Outcome, max_concepts: Py_ssize_t) -> None:
        self.geometry = geometry
        self.outcome = outcome
        self.first_concept = 1 + len(WINDOWS)
        self.n_columns = (self.first_concept + max_concepts + 7) // 8 * 8
        self.weights = Table(1, self.n_columns)
        self.margins, self.blend = Table(self.n_columns), Table(self.n_columns)
        self.centre_residuals, self.trends = Table(1), Table(1)
        self.present = Table(1)  # each output's margin for the present
        self.steps = Steps(self.n_columns)
        rates = (self.steps.level_rates, self.steps.slope_rates, self.steps.focus_rates)
        for table, windows in zip(rates, np.transpose(WINDOWS), strict=True):
            table.array[1 : self.first_concept, 0] = 1.0 / windows
        self.residuals = Table(self.n_columns)
        self.stack = Stack([1.0 / len(WINDOWS)] * len(WINDOWS))
        self.mixture = Mixture(COLUMNS + self.first_concept, 0.5)
        self.concepts = Concepts(max_concepts)
        self._set_blend()

    def resize(self) -> cython.void:
        n_outputs = self.outcome.n_outputs
        self.weights.widen(n_outputs * self.n_columns)
        self.weights.reserve(self.geometry.features.n_slots)
        self.margins.reserve(self.weights.width)
        self.residuals.reserve(self.weights.width)
        self.centre_residuals.reserve(n_outputs)
        self.present.reserve(n_outputs)
        self.trends.reserve(n_outputs)
        self.steps.resize(n_outputs, self.geometry.n_block)

    def start_at(self, level: float) -> cython.void:
        self.weights.data[0] = self.weights.data[self.first_concept] = level

    def forecast(self) -> cython.void:
        """Set `margins` to each column's product with u, and `present` to their blend."""
        geometry, margins = self.geometry, self.margins.data
        weights, width = self.weights.data, self.weights.width
        fill(margins, 0.0, width)
        add_rows(margins, weights, width, geometry.slots.data, geometry.values.data, geometry.size)
        for o in range(self.outcome.n_outputs):
            row = at(self.margins.data, o * self.n_columns)
            self.present.data[o] = dot(row, self.blend.data, self.n_columns)

    def aim(self, weight: float) -> cython.void:
        """Judge the centre on the row just forecast, and aim the geometry accordingly."""
        for o in range(self.outcome.n_outputs):
            self.outcome.margins.data[o] = self.margins.data[o * self.n_columns]
        self.outcome.judge()
        for o in range(self.outcome.n_outputs):
            self.centre_residuals.data[o] = weight * self.outcome.residuals.data[o]
        curvature = max(self.outcome.curvature, self.outcome.information)
        self.geometry.aim(weight * self.outcome.information, weight * curvature)

    def learn(self, weight: float, relative_weight: float) -> cython.void:
        outcome, concepts, likelihoods = self.outcome, self.concepts, self.mixture.likelihoods.data
        steps, first_concept, n_values = (
            self.steps,
            self.first_concept,
            cython.cast(float, self.geometry.size),
        )
        n = first_concept + concepts.mixture.size
        for o in range(outcome.n_outputs):
            margins, whole = (
                at(self.margins.data, o * self.n_columns),
                at(self.residuals.data, o * self.n_columns),
            )
            centre = margins[0]
            for k in range(n):
                whole[k] = margins[k]
            for k in range(1, first_concept):
                whole[k] += centre
        outcome.judge_columns(self.residuals.data, n, self.n_columns)
        for k in range(first_concept):
            likelihoods[COLUMNS + k] = outcome.likelihoods.data[k]
        for k in range(first_concept, n):
            concepts.mixture.likelihoods.data[k - first_concept] = outcome.likelihoods.data[k]
            steps.slope_rates.data[k] = 0.0
        likelihoods[STACK] = self._learn_stack(relative_weight)
        likelihoods[POOL] = concepts.learn(likelihoods[STACK], relative_weight)
        steps.slope_rates.data[first_concept + concepts.leader] = concepts.rate(n_values)
        steps.begin(self.geometry, weight)
        steps.plan(outcome, self.residuals.data, n)
        for o in range(outcome.n_outputs):
            margins = at(self.margins.data, o * self.n_columns)
            change = outcome.echo(o, margins[0]) - margins[ECHO]
            steps.level.data[o * self.n_columns + ECHO] = min(relative_weight, 1.0) * change
        self.mixture.learn(relative_weight)
        self._move()
        place = concepts.place_to_seed(n_values, self.geometry.features.n_slots)
        if place >= 0:
            self._seed(self.first_concept + place)
        self._set_blend()

    def _learn_stack(self, weight: float) -> float:
        for o in range(self.outcome.n_outputs):
            corrections = at(self.margins.data, o * self.n_columns + 1)
            stacked = dot(corrections, self.stack.weights.data, self.stack.size)
            self.outcome.margins.data[o] = self.margins.data[o * self.n_columns] + stacked
        self.outcome.judge()
        self.stack.learn(self.outcome, at(self.margins.data, 1), self.n_columns, weight)
        return self.outcome.likelihood

    def _move(self) -> cython.void:
        geometry, steps, residuals = self.geometry, self.steps, self.centre_residuals.data
        for o in range(self.outcome.n_outputs):
            steps.centre.data[o * self.n_columns] = residuals[o]
            for column in range(FIRST_FREE, self.first_concept):
                steps.centre.data[o * self.n_columns + column] = -residuals[o]
        steps.credit(at(self.weights.data, 1), geometry.slots.data, geometry, residuals)
        steps.take(self.weights.data, geometry.slots.data, geometry, 0, geometry.size)
        for o in range(self.outcome.n_outputs):
            cell = o * self.n_columns + TRENDING
            self.trends.data[o] += TREND_RATE * self.steps.level.data[cell]
            self.weights.data[cell] += self.trends.data[o]

    def shrink(self, slot: Py_ssize_t, factor: float) -> cython.void:
        """Pull a feature's weights towards the centre's, because its values have grown."""
        weights, pivot = self.weights.row(slot), self.geometry.features.pivot(slot)
        for cell in range(self.weights.width):
            column = cell % self.n_columns
            if column:
                towards = 0.0 if column < self.first_concept else weights[cell - column]
                step = (1.0 - factor) * (towards - weights[cell])
                weights[cell] += step
                self.weights.data[cell] -= pivot * step

    def _seed(self, column: Py_ssize_t) -> cython.void:
        """Make a concept of the stack's weights: θ + ν rather than ν, since θ moves on."""
        weights, stacked = self.weights.data, self.stack.weights.data
        for row in range(self.geometry.features.n_slots * self.outcome.n_outputs):
            start = row * self.n_columns
            total = weights[start]
            for k in range(self.stack.size):
                total += stacked[k] * weights[start + 1 + k]
            weights[start + column] = total

    def _set_blend(self) -> cython.void:
        blend, trust = self.blend.data, self.mixture.weights.data
        blend[0] = 1.0 - trust[POOL]
        for k in range(self.stack.size):
            blend[1 + k] = trust[STACK] * self.stack.weights.data[k] + trust[COLUMNS + 1 + k]
        for k in range(self.concepts.mixture.size):
            blend[self.first_concept + k] = trust[POOL] * self.concepts.mixture.weights.data[k]

    def centre_and_present(self) -> Any:
        """Both as arrays of [slot, output]."""
        n_slots = self.geometry.features.n_slots
        weights = self.weights.array[:n_slots].reshape(n_slots, -1, self.n_columns)
        return weights[:, :, 0].copy(), weights @ self.blend.array[:, 0]

    def get_state(self) -> dict:
        return {
            "weights": self.weights.dump(self.geometry.features.n_slots),
            "relevance": self.steps.get_state(self.geometry.n_block),
            "trends": self.trends.dump(self.outcome.n_outputs),
            "stack": self.stack.get_state(),
            "mixture": self.mixture.get_state(),
            "concepts": self.concepts.get_state(),
        }

    def set_state(self, state: dict) -> None:
        self.weights.load(state["weights"], self.geometry.features.n_slots)
        self.steps.set_state(state["relevance"], self.geometry.n_block)
        self.trends.load(state["trends"], self.outcome.n_outputs)
        self.stack.set_state(state["stack"])
        self.mixture.weights.load(state["mixture"], self.mixture.size)
        self.concepts.set_state(state["concepts"])
        self._set_blend()
