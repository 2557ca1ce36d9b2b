"""Wire the forests to the linear model. A row passes one way, as it does there.

centre + lasting forest = shared → present, pooled → blend with the linear answer → revision

The trackers exist twice, on the centre alone and on the shared answer, so that where trees do not
help the linear answer is there to fall back on. A task that answers alone has nothing to gain from
those, and goes straight to a revision of its own kind, in the unit of the task's error.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.adaptive._model import Forecast, Model
from driftcl.adaptive._present import Present, PresentForecast
from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.tasks._pooled import Pooled, PooledForecast
from driftcl.adaptive.tasks._task import Task
from driftcl.boosted._blend import Blend, Blended
from driftcl.boosted._columns import Columns
from driftcl.boosted._habits import LASTING
from driftcl.boosted._lasting import Lasting
from driftcl.boosted._revision import Revised, Revision
from driftcl.boosted.trees._ring import Votes
from driftcl.boosted.trees._tree import Point
from driftcl.core._checks import check_count
from driftcl.core._vectors import Random, Table

if not cython.compiled:
    from driftcl.adaptive.tasks._visits import RUNNING
    from driftcl.boosted._context import add_draft, add_own, begin

DRAFT_WEIGHT, DRAFT_PRIOR = 0.5, 0.2
N_SITUATIONS = 3  # of a task. A stream without ids is like one that is running.
LATE = cython.declare(cython.double, 16.0)  # rows
# In units of a task's own error. A larger error counts as this one.
FREAK = cython.declare(cython.double, 10.0)


class Outlook:
    """What each stage above the linear model made of one row.

    `trees` are the `votes` as far as they are trusted. If the task answers alone, `own` takes the
    place of `revised`, and `unit` is not zero. `margins` is the answer.
    """

    def __init__(self, model: BoostedModel) -> None:
        n = model.family.n_outputs
        self.votes, self.trees = Votes(LASTING.n_trees, n), Table(n)
        self.shared, self.base = Table(n), Table(n)
        self.present = PresentForecast(model.upper_present, n)
        self.pooled = PooledForecast(model.upper_pooled, n)
        self.draft = Blended(model.drafts[0], n)
        self.revised = Revised(model.revision, model.point.size, n)
        self.own = Revised(model.revision, model.point.size, n)
        self.unit, self.margins = 0.0, Table(n)


class BoostedModel(Model):
    """`drafts` has a blend for the present and one for tasks. Classes have no `own_revision`."""

    def __init__(self, reader: Any, notices: Any, limits: Any, has_classes: bool) -> None:
        self._reader = reader
        Model.__init__(self, reader, notices, limits, has_classes)

    def build_upper(self, limits: Any) -> Any:
        weights, moments, max_rows = self.centre.weights, self.designer.moments, limits.max_rows
        n_classes = 0 if self.family.is_quantity else 2
        random = self._random = Random(limits.seed)
        self.lasting = Lasting(weights, max_rows, n_classes, random)
        gains = self.lasting.forest.merits.gains
        self.columns = Columns(self._reader, self.designer, weights, gains, limits.max_columns)
        self.upper_present = Present(weights, moments, limits.max_concepts)
        self.upper_pooled = Pooled(moments)
        self.drafts = [Blend([DRAFT_WEIGHT], DRAFT_PRIOR, 1) for _ in range(2)]
        self.revision = Revision(max_rows, n_classes, N_SITUATIONS, random)
        self.own_revision: Any = None if n_classes else Revision(max_rows, 0, 1, random)
        # Scratch, for the row in hand.
        self.point, self._own_truth = Point(limits.max_columns), Truth(self.family)
        self._make_records()
        self._n_looks = self._n_answers = -1
        self._was_for_task = False
        return self.upper_pooled.bank

    def start(self, level: float, weight_unit: float) -> None:
        Model.start(self, level, weight_unit)
        if self.family.is_quantity:
            self.upper_present.start(level)

    def resize(self, n_slots: Py_ssize_t, n_classes: Py_ssize_t) -> cython.void:
        Model.resize(self, n_slots, n_classes)
        self.upper_present.resize(n_slots, self.family.n_outputs)
        self.columns.resize(n_slots)

    def widen(self, n_outputs: Py_ssize_t) -> None:
        self.upper_pooled.resize(n_outputs)
        Model.widen(self, n_outputs)
        self.lasting.widen(n_outputs + 1)
        self.revision.widen(n_outputs + 1)
        for blend in self.drafts:
            blend.stack.resize(n_outputs)
        self._make_records()

    def _make_records(self) -> None:
        self.outlook, self._aged_outlook = Outlook(self), Outlook(self)
        self._present_draft = Blended(self.drafts[0], self.family.n_outputs)

    def loosen(self, slot: Py_ssize_t) -> cython.void:
        Model.loosen(self, slot)
        # The new slope would run wild on the old values. The trees can still tell them apart.
        self.lasting.designs.overwrite(slot, self.designer.features.usual(slot))

    def shrink(
        self, task: Task | None, slot: Py_ssize_t, factor: float, pivot: float
    ) -> cython.void:
        Model.shrink(self, task, slot, factor, pivot)
        self.upper_present.shrink(slot, factor, pivot)

    def margins(self, task: Task | None, is_shared: cython.bint) -> Table:
        Model.margins(self, task, is_shared)
        if self._n_looks != self.n_stream_forecasts:
            self.columns.read(self.design, self.point)
            self.lasting.forest.ring.ask(self.point, 0.0, self.outlook.votes)
            self._look(self.latest, 0.0, self.outlook)
            self._n_looks = self.n_stream_forecasts
        if is_shared:
            return self.outlook.shared
        if self._n_answers != self.n_forecasts or self._was_for_task != (task is not None):
            self._answer(task, self.latest, 0.0, self.outlook)
            self._n_answers, self._was_for_task = self.n_forecasts, task is not None
        return self.outlook.margins

    def margins_given(self, task: Task | None, is_shared: cython.bint, totals: Any) -> Table:
        """As `margins`, but with these totals for the lasting, recent and quick forests' votes."""
        outlook, self._n_looks, self._n_answers = self.outlook, -1, -1
        Model.margins(self, task, is_shared)
        outlook.votes.total.array[:, 0] = totals[0]
        for revised in (outlook.revised, outlook.own):
            revised.recent.total.array[:, 0], revised.quick.total.array[:, 0] = totals[1], totals[2]
        self._look(self.latest, 0.0, outlook)
        if is_shared:
            return outlook.shared
        self._draft(task, self.latest, 0.0, outlook)
        self._revise(self.latest, 0.0, outlook)
        return outlook.margins

    def _look(self, linear: Forecast, epoch: float, outlook: Outlook) -> cython.void:
        """Fill what does not depend on the task, from the lasting forest's votes."""
        trees, shared = outlook.trees, outlook.shared
        self.lasting.trust.apply(outlook.votes.total, trees)
        self.lasting.tails.correct(self.design, self.centre.weights, trees)
        for o in range(self.family.n_outputs):
            shared.data[o] = linear.centre.data[o] + trees.data[o]
        self.upper_present.forecast(self.design, shared, trees, epoch, outlook.present)

    def _answer(
        self, task: Task | None, linear: Forecast, epoch: float, outlook: Outlook
    ) -> cython.void:
        self._draft(task, linear, epoch, outlook)
        if task is not None and outlook.unit:
            begin(outlook.own.point, self.point, self.columns.size, task.number)
            add_own(outlook.own.point, linear.alone, outlook.unit)
            self.own_revision.ask(outlook.own, epoch)
        else:
            self._ask_about_draft(task, epoch, outlook)
        self._revise(linear, epoch, outlook)

    def _draft(
        self, task: Task | None, linear: Forecast, epoch: float, outlook: Outlook
    ) -> cython.void:
        n, draft, revised = self.family.n_outputs, outlook.draft, outlook.revised
        lower, upper = linear.present.margins, outlook.present.margins
        revised.situation, outlook.unit = RUNNING, 0.0
        revised.is_late = outlook.own.is_late = self.timeline.lag > LATE
        if task is not None:
            revised.situation = linear.standing.situation
            for o in range(n):
                outlook.base.data[o] = linear.standing.base.data[o] + outlook.trees.data[o]
            self.upper_pooled.forecast(
                task.upper,
                self.design,
                self.rows.data,
                outlook.base,
                revised.situation,
                upper,
                epoch,
                outlook.pooled,
            )
            lower, upper = linear.pooled.margins, outlook.pooled.margins
            if linear.alone is not None and linear.alone.wins:
                outlook.unit = max(linear.alone.error, 1e-100)
        cython.cast(Blend, self.drafts[task is not None]).compare(lower, upper, epoch, draft)
        for o in range(n):
            revised.draft.data[o] = draft.margins.data[o]
            # A task's own long run is already in its pooled answer.
            retreat = outlook.shared.data[o] - draft.margins.data[o]
            revised.retreat.data[o] = retreat if task is None else 0.0

    def _ask_about_draft(self, task: Task | None, epoch: float, outlook: Outlook) -> cython.void:
        point = outlook.revised.point
        begin(point, self.point, self.columns.size, 0.0 if task is None else task.number)
        add_draft(point, outlook.draft, outlook.present)
        self.revision.ask(outlook.revised, epoch)

    def _revise(self, linear: Forecast, epoch: float, outlook: Outlook) -> cython.void:
        if outlook.unit:
            self.own_revision.combine(outlook.own, epoch)
            correction = outlook.unit * outlook.own.margins.data[0]
            outlook.margins.data[0] = linear.alone.answer.data[0] + correction
        else:
            self.revision.combine(outlook.revised, epoch)
            for o in range(self.family.n_outputs):
                outlook.margins.data[o] = outlook.revised.margins.data[o]

    def rival(self) -> float:
        return (self._aged_outlook if self.epoch else self.outlook).revised.margins.data[0]

    def learn(
        self, target: float, weight: float, name: Any, task: Task | None, delay: float
    ) -> cython.void:
        self.prepare(name, task, delay)
        task, design, truth, lag = self.task, self.design, self.truth, self.timeline.lag
        latest = issued = self.outlook
        if self.epoch:
            issued = self._aged_outlook
            self.lasting.forest.ring.ask(self.point, self.epoch, issued.votes)
            self._look(self.issued, self.epoch, issued)
            self._answer(task, self.issued, self.epoch, issued)
        if issued.unit:  # it must go on beating the answer that it would otherwise get
            self._ask_about_draft(task, self.epoch, issued)
            self.revision.combine(issued.revised, self.epoch)
        self.teach(target, weight)
        self.upper_present.weigh(issued.present, truth, lag)
        self.upper_present.track(design, latest.present, truth, self.direction)
        if task is not None:
            self.upper_pooled.weigh(issued.pooled, truth, lag)
            self.upper_pooled.track(
                task.upper, design, self.rows.data, latest.pooled, truth, self.direction
            )
            # The present may be asked for, though every row has an id.
            blend, draft = cython.cast(Blend, self.drafts[0]), self._present_draft
            blend.compare(self.issued.present.margins, issued.present.margins, self.epoch, draft)
            blend.learn(draft, truth, lag)
        if issued.unit:
            self.own_revision.learn(issued.own, self._in_own_unit(issued.unit), lag)
        else:
            cython.cast(Blend, self.drafts[task is not None]).learn(issued.draft, truth, lag)
            self.revision.learn(issued.revised, truth, lag)
        # The answer for no task is not made for a row that has one. Its trackers' stands in.
        present = issued.margins if task is None else issued.present.margins
        self.review(issued.margins, present, latest.shared)
        if self.columns.observe(design):
            self._open_columns()
            self.columns.read(design, self.point)
        # In wide rows the centre can fit a row that it has seen, which would hide its error.
        kept = None if self.designer.is_wide() else design
        self.lasting.learn(self.point, kept, latest.votes, self.latest.centre, truth, self.columns)

    def _in_own_unit(self, unit: float) -> Truth:
        """The error of a task that answers alone. The stream's idea of a freak does not apply."""
        shared, own = self.truth, self._own_truth
        own.target = (shared.target - self.issued.alone.answer.data[0]) / unit
        own.target = min(max(own.target, -FREAK), FREAK)
        own.weight = shared.unguarded_weight
        own.absolute_weight = shared.absolute_weight * (own.weight / max(shared.weight, 1e-300))
        return own

    def _open_columns(self) -> None:
        revisions = [r for r in (self.revision, self.own_revision) if r is not None]
        for column, is_category, past in self.columns.opened:
            for owner in (self.lasting.forest, *revisions):
                owner.open(column, is_category, past)
        for column, level in self.columns.vacated:
            for owner in (self.lasting.forest.store, *revisions):
                owner.forget(column, level)
        self.columns.opened.clear()
        self.columns.vacated.clear()

    def get_state(self) -> dict:
        return {
            **Model.get_state(self),
            "random": self._random.state,
            "columns": self.columns.get_state(self.n_slots),
            "lasting": self.lasting.get_state(),
            "upper_present": self.upper_present.get_state(),
            "upper_pooled": self.upper_pooled.get_state(),
            "drafts": [blend.get_state() for blend in self.drafts],
            "revision": self.revision.get_state(),
            "own_revision": None if self.own_revision is None else self.own_revision.get_state(),
        }

    def set_state(self, state: dict) -> None:
        Model.set_state(self, state)
        self._random.state = check_count("the random state", state["random"], 0, 2**64 - 1)
        self.columns.set_state(state["columns"], self.n_slots)
        self._open_columns()
        self.lasting.set_state(state["lasting"], self.n_slots)
        self.upper_present.set_state(state["upper_present"], self.designer.n_block)
        self.upper_pooled.set_state(state["upper_pooled"], self.designer.n_block)
        for blend, saved in zip(self.drafts, state["drafts"], strict=True):
            blend.set_state(saved)
        self.revision.set_state(state["revision"])
        if self.own_revision is not None:
            self.own_revision.set_state(state["own_revision"])
