"""One model for each key, as a function from (state, rows) to (state, predictions).

It knows no engine. `driftcl.spark` calls it, and so can any other store of keyed state.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from driftcl import checkpoint
from driftcl.core._checks import is_missing
from driftcl.core._protocol import takes_task

__all__ = ["KeyedLearner", "Prediction"]


class Prediction(NamedTuple):
    """The answer for one row.

    Attributes
    ----------
    value
        The prediction, made before the row was learnt. `None` if there is none.
    status
        `"learnt"`, `"late"` (learnt out of order), `"predicted"` (it has no target), or
        `"refused: "` and the reason.
    """

    value: Any
    status: str


@dataclasses.dataclass(frozen=True)
class KeyedLearner:
    """Test-then-train on one key's rows, a batch at a time.

    Each batch is sorted by `order`, and ties by the rows' values. A row that comes *late*, with an
    order below that of a row learnt in an earlier batch, is still predicted and learnt, and is
    marked so. A bad row is marked and skipped.

    Parameters
    ----------
    model
        Each key starts from a copy of it.
    order
        The column to sort by.
    target
        The column to predict.
    features
        The columns to learn from.
    task
        The column of task ids, if there is one.
    allow_pickle
        As for `driftcl.save`.

    Examples
    --------
    >>> import driftcl
    >>> from driftcl.keyed import KeyedLearner
    >>> learner = KeyedLearner(driftcl.AdaptiveRegressor(), order="t", target="y", features=["x"])
    >>> state, _ = learner.advance(None, [{"t": 1, "x": 0.5, "y": 3.0}])
    >>> learner.advance(state, [{"t": 2, "x": 0.5, "y": None}])[1]
    [Prediction(value=3.0, status='predicted')]
    """

    model: Any
    order: str
    target: str
    features: Sequence[str]
    task: str | None = None
    allow_pickle: bool = False

    def __post_init__(self) -> None:
        if self.target in self.features:
            raise ValueError(f"the target {self.target!r} cannot also be a feature")
        if self.task is not None and not takes_task(self.model):
            raise ValueError(f"{self.model} takes no task ids, so leave out task={self.task!r}")
        checkpoint._pack(self.model, None, self.allow_pickle)  # fail now, not on some worker

    def advance(
        self, state: bytes | None, rows: Iterable[Mapping[str, Any]]
    ) -> tuple[bytes, list[Prediction]]:
        """Learn a batch. Return the new state, and the predictions in the rows' own order.

        The state is `None` for a new key, and else a checkpoint that `driftcl.load` can read.
        """
        if state is None:
            model, latest = copy.deepcopy(self.model), None
        else:
            model, latest = checkpoint._unpack(bytes(state), self.allow_pickle, "a key's state")
        batch = list(rows)
        answers = [Prediction(None, f"refused: {self.order!r} is missing")] * len(batch)
        ordered = [i for i, row in enumerate(batch) if not is_missing(row.get(self.order))]
        for i in sorted(ordered, key=lambda i: self._rank(batch[i])):
            answers[i] = self._test_then_train(model, batch[i])
            if answers[i].status == "learnt":
                if latest is not None and batch[i][self.order] < latest:
                    answers[i] = Prediction(answers[i].value, "late")
                else:
                    latest = batch[i][self.order]
        return b"".join(checkpoint._pack(model, latest, self.allow_pickle)), answers

    def _rank(self, row: Mapping[str, Any]) -> tuple[Any, _Values]:
        return row[self.order], _Values(row)

    def _test_then_train(self, model: Any, row: Mapping[str, Any]) -> Prediction:
        x = {name: row[name] for name in self.features if name in row}
        y, keywords = row.get(self.target), {}
        if self.task is not None and not is_missing(row.get(self.task)):
            keywords["task"] = row[self.task]
        try:
            value = model.predict_one(x, **keywords)
            if is_missing(y):
                return Prediction(value, "predicted")
            model.learn_one(x, y, **keywords)
        except (TypeError, ValueError) as error:
            return Prediction(None, f"refused: {error}")
        return Prediction(value, "learnt")


@dataclasses.dataclass(eq=False)
class _Values:
    """Breaks a tie the same way in whatever order the rows came, and costs nothing without one."""

    row: Mapping[str, Any]

    def __lt__(self, other: _Values) -> bool:
        return repr(list(self.row.values())) < repr(list(other.row.values()))
