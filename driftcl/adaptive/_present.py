"""What holds now: trackers of the base's error, a pool of concepts, and how far to trust each."""

from __future__ import annotations

import cython
from cython import Py_ssize_t

from driftcl.adaptive._aged import Aged
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._design import Design, Direction
from driftcl.adaptive.inputs._moments import Moments
from driftcl.adaptive.mixing._balance import Balance
from driftcl.adaptive.mixing._mixture import Mixture
from driftcl.adaptive.mixing._noise import Noise
from driftcl.adaptive.mixing._stack import Candidates, Stack
from driftcl.adaptive.trackers._averages import RecentError, RecentTarget
from driftcl.adaptive.trackers._bank import Bank
from driftcl.adaptive.trackers._pool import Pool
from driftcl.adaptive.trackers._slopes import Slopes, Trend
from driftcl.core._vectors import Indices, Table

if not cython.compiled:
    from driftcl.core._hints import status
    from driftcl.core._pointers import at

TRACKERS = {
    "after a break": Slopes(level=30, slopes=60),
    "under a moving level": Slopes(level=0.1, slopes=150),
    "of the moment": Slopes(level=2, slopes=4),
    "of the last rows": Slopes(level=0.3, slopes=10),
    "trend": Trend(level=4, slopes=30, trend=60),
    "slow drift": Slopes(level=100, slopes=1000),
    "last target": RecentTarget(1),
    "last 10 targets": RecentTarget(10),
    "last 100 targets": RecentTarget(100),
    "last error": RecentError(1),
    "last 4 errors": RecentError(4),
    "last 30 errors": RecentError(30),
}
# These may also take over alone, while the stack is still learning that the world has changed. The
# first is the pool's rival, and seeds its concepts.
SOLOISTS = ("after a break", "of the moment", "trend", "last target")
# A tracker's weight is likely within ±1, and may wander by 0.1 in 10,000 rows.
STACK_PRIOR, STACK_DRIFT = 0.2, 1e-6
STACKS_SHARE = 0.5  # of the mixture's switches: between breaks the stack is the best expert
# The mixture's experts. The first is the stack.
POOL = cython.declare(Py_ssize_t, 1)
BASE = cython.declare(Py_ssize_t, 2)
FIRST_SOLOIST = cython.declare(Py_ssize_t, 3)


class PresentForecast(Candidates):
    """The trackers' corrections, the concepts' and the experts' margins, and the answer's."""

    def __init__(self, present: Present, n_outputs: Py_ssize_t) -> None:
        Candidates.__init__(self, present.bank.size, n_outputs)
        self.concepts = Table(present.pool.capacity, n_outputs)
        self.experts, self.margins = Table(present.mixture.size, n_outputs), Table(n_outputs)


class Present:
    """It never sees a task id. `centre` is the linear centre's weights, for seeding concepts."""

    def __init__(self, centre: Aged, moments: Moments, max_concepts: Py_ssize_t) -> None:
        self._centre, self._n_slots = centre, 1
        self.bank, self.pool = Bank(list(TRACKERS.values()), moments), Pool(max_concepts)
        self.memory = self.bank.new_memory()
        self.stack = Stack([0.0] * len(TRACKERS), STACK_PRIOR, STACK_DRIFT)
        self.mixture = Mixture(FIRST_SOLOIST + len(SOLOISTS), STACKS_SHARE)
        self.balance, self.noise = Balance(), Noise()  # of a quantity
        self._soloists = Indices(len(SOLOISTS))
        self._soloists.array[:] = [list(TRACKERS).index(name) for name in SOLOISTS]

    def resize(self, n_slots: Py_ssize_t, n_outputs: Py_ssize_t) -> cython.void:
        self._n_slots = n_slots
        self.memory.slopes.reserve(n_slots)
        self.pool.resize(n_slots, n_outputs)
        if n_outputs > self.bank.n_outputs:
            self.bank.resize(n_outputs)
            self.bank.widen(self.memory)
            self.stack.resize(n_outputs)

    def start(self, level: float) -> None:
        self.bank.start(self.memory, level)
        self.pool.weights.data[0] = level

    def forecast(
        self,
        design: Design,
        base: Table,
        offset: Table | None,
        epoch: float,
        forecast: PresentForecast,
    ) -> status:
        """`offset` is the part of `base` that is not the linear centre's, which concepts lack."""
        n_outputs, experts = forecast.n_outputs, forecast.experts
        for o in range(n_outputs):
            forecast.base.data[o] = experts.data[BASE * n_outputs + o] = base.data[o]
        self.bank.forecast(self.memory, design, design.slots.data, epoch, forecast)
        self.stack.combine(forecast, epoch, experts.data)
        of_pool = at(experts.data, POOL * n_outputs)
        self.pool.forecast(design, offset, epoch, forecast.concepts, of_pool)
        for k in range(FIRST_SOLOIST, self.mixture.size):
            first = self._soloists.data[k - FIRST_SOLOIST] * n_outputs
            for o in range(n_outputs):
                experts.data[k * n_outputs + o] = (
                    base.data[o] + forecast.corrections.data[first + o]
                )
        self.mixture.combine(experts, epoch, forecast.margins.data)
        forecast.margins.data[0] += self.balance.shift

    def weigh(self, issued: PresentForecast, truth: Truth, lag: float) -> status:
        """Learn whom to trust, from a forecast as it was issued `lag` rows ago.

        For a quantity, this sets the truth's variance and pace.
        """
        if truth.family.is_quantity:
            error = truth.target - issued.margins.data[0]
            truth.variance = self.noise.update(error, truth.credence)
            truth.pace = self.noise.pace() / truth.unevenness
        self.stack.learn(issued, truth, lag)
        self.mixture.learn(issued.experts, truth, lag)

    def track(
        self, design: Design, latest: PresentForecast, truth: Truth, direction: Direction
    ) -> status:
        """Let the candidates learn, from the forecast of their latest weights."""
        if truth.family.is_quantity:  # these sum to what was issued; forecasts made again need not
            error = truth.target - latest.margins.data[0]
            self.balance.learn(error + truth.arrears, truth.weight, self.noise.pace())
        self.bank.learn(self.memory, design, design.slots.data, latest, truth, direction)
        soloist = at(latest.experts.data, FIRST_SOLOIST * latest.n_outputs)
        rival = truth.family.likelihood(soloist, truth)
        if self.pool.learn(design, latest.concepts, truth, direction, rival, self._n_slots):
            tracker, n_slots = self._soloists.data[0], self._n_slots
            slopes = self.memory.slopes.array[:n_slots, tracker :: self.bank.n_sloped]
            weights = self._centre.array[:n_slots] + slopes
            weights[0] += self.memory.states.array[2 * tracker]
            self.pool.seed(weights, design.size)

    def shrink(self, slot: Py_ssize_t, factor: float, pivot: float) -> cython.void:
        self.memory.slopes.shrink(slot, factor, pivot)
        self.pool.shrink(slot, factor, pivot, self._centre)

    def get_state(self) -> dict:
        return {
            "trackers": self.memory.get_state(self._n_slots),
            "focus": self.bank.focus.get_state(),
            "pool": self.pool.get_state(self._n_slots),
            "stack": self.stack.get_state(),
            "balance": self.balance.get_state(),
            "noise": self.noise.get_state(),
            "mixture": self.mixture.weights.get_state(1),
        }

    def set_state(self, state: dict, n_block: Py_ssize_t) -> None:
        self.memory.set_state(state["trackers"], self._n_slots)
        self.bank.focus.set_state(state["focus"], n_block)
        self.pool.set_state(state["pool"], self._n_slots)
        self.balance.set_state(state["balance"])
        self.noise.set_state(state["noise"])
        self.stack.set_state(state["stack"])
        self.mixture.weights.set_state(state["mixture"], 1)
