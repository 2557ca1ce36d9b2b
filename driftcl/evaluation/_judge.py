"""Train one model and keep its scores."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from driftcl.core._protocol import takes, takes_task
from driftcl.core._tasks import SHARED
from driftcl.evaluation._report import ScoreRow, Scores
from driftcl.evaluation._scoring import Scoring
from driftcl.streams._base import Pair

HeldOut = tuple[Hashable, Iterable[Pair]]


class Judge:
    def __init__(self, model: Any, metric: Any, use_task_ids: bool, task_aware: bool) -> None:
        if isinstance(model, type) or not hasattr(model, "predict_one"):
            raise TypeError(f"expected a River regressor, classifier or pipeline, not {model!r}")
        self.model = model
        self.scoring = Scoring(metric, model)
        needs_probabilities = self.scoring.needs_probabilities
        self.predict = model.predict_proba_one if needs_probabilities else model.predict_one
        self.takes_task = takes_task(model)
        self.gets_ids = self.takes_task and use_task_ids
        self.used_task_ids = False
        self.curve: list[tuple[int, float]] = []
        self.shared = Sheet(self, aware=False)
        self.aware = Sheet(self, aware=True) if task_aware else None
        self.sheets = [sheet for sheet in (self.shared, self.aware) if sheet]
        self._takes_weight = takes(model, "w")
        self._overall = Tally(self.scoring)
        self._window = Tally(self.scoring)

    def test_then_train(
        self, x: Any, y: Any, task: Hashable, keywords: Mapping[str, Any], is_scored: bool
    ) -> None:
        """`test` and `train` in one call, which is quicker where labels come at once."""
        given = dict(keywords)
        weight = given.pop("w", None)
        if self.gets_ids and task is not None:
            given["task"] = task
            self.used_task_ids = True
        if is_scored and (pair := self.scoring.pair(y, self.predict(x, **given))):
            self._overall.update(pair)
            self._window.update(pair)
        if weight is not None and self._takes_weight:
            given["w"] = weight
        self.model.learn_one(x, y, **given)

    def test(
        self, x: Any, y: Any, task: Hashable, keywords: Mapping[str, Any], is_scored: bool
    ) -> Pair | None:
        """Predict a row whose label is late. `train` takes the result when the label comes."""
        # Even a row in the warm-up is predicted, since a model may measure the delay from that.
        prediction = self.predict(x, **self._keywords(task, keywords))
        pair = self.scoring.pair(y, prediction) if is_scored else None
        if pair:
            self._window.update(pair)  # now, so that the curve lines up with the tasks
        return pair

    def train(
        self, x: Any, y: Any, task: Hashable, keywords: Mapping[str, Any], pair: Pair | None
    ) -> None:
        if pair:
            self._overall.update(pair)  # in the labels' order, as River's rolling metrics see them
        given = self._keywords(task, keywords)
        if self._takes_weight and keywords.get("w") is not None:
            given["w"] = keywords["w"]
        self.model.learn_one(x, y, **given)

    def _keywords(self, task: Hashable, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """What a prediction is given besides the features."""
        given = dict(keywords)
        given.pop("w", None)
        if self.gets_ids and task is not None:
            given["task"] = task
            self.used_task_ids = True
        return given

    @property
    def prequential(self) -> float | None:
        return self._overall.get()

    def close_window(self, rows: int) -> None:
        if (score := self._window.get()) is not None:
            self.curve.append((rows, score))
            self._window = Tally(self.scoring)

    def notes(self) -> list[str]:
        counts = (
            (self.scoring.unanswered, "the model gave no answer"),
            (self.scoring.diverged, "the model diverged"),
        )
        return [
            f"The scores leave out {count:,} prediction{'s' * (count > 1)} where {cause}."
            for count, cause in counts
            if count
        ]


class Tally:
    """A metric that answers None until it has something to say."""

    def __init__(self, scoring: Scoring) -> None:
        self._metric = scoring.blank()
        self._is_empty = True

    def update(self, pair: tuple[Any, Any]) -> None:
        self._metric.update(*pair)
        self._is_empty = False

    def get(self) -> float | None:
        score = math.nan if self._is_empty else float(self._metric.get())
        return score if math.isfinite(score) else None


class Sheet:
    """One model's held-out scores, with the task either told (`aware`) or not."""

    def __init__(self, judge: Judge, aware: bool) -> None:
        self._judge = judge
        self._aware = aware
        self.diagonal: list[float | None] = []
        self.rows: list[ScoreRow] = []

    def score(self, task: Hashable, rows: Iterable[Pair]) -> float | None:
        judge, keywords = self._judge, {}
        if judge.takes_task:
            keywords["task"] = task if self._aware and judge.gets_ids else SHARED
        tally = Tally(judge.scoring)
        for x, y in rows:
            if pair := judge.scoring.pair(y, judge.predict(x, **keywords)):
                tally.update(pair)
        return tally.get()

    def add_row(self, tests: Sequence[HeldOut], in_order: bool) -> None:
        """Score all tasks so far. If they came in order, the last one has just been scored."""
        fresh = tests[:-1] if in_order else tests
        scores = [self.score(task, rows) for task, rows in fresh]
        self.rows.append((*scores, *self.diagonal[len(fresh) :]))

    def scores(self, in_order: bool, with_matrix: bool) -> Scores:
        return Scores(
            bigger_is_better=self._judge.scoring.bigger_is_better,
            final=self.rows[-1],
            diagonal=tuple(self.diagonal) if in_order else (),
            matrix=tuple(self.rows) if in_order and with_matrix else None,
        )
