"""River's interface on top of an engine, with a lock so that threads can share a model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from river import base

from driftcl.core._batch import Batch
from driftcl.core._progress import progress_bar
from driftcl.core._settings import describe_as_built, overruled, recording
from driftcl.core._sizes import array_bytes
from driftcl.core._state import FORMAT, Part, rebuilt, restore
from driftcl.state import _fields

Row = Mapping[Any, Any]


class Limit(NamedTuple):
    """How much of a limit a model uses, and what happens `beyond` it."""

    name: str
    used: float
    limit: int
    beyond: str


class Learner(Part):
    """What every driftcl learner does alike."""

    _schema: Sequence[_fields.Entry]  # the keys of its engine's saved state
    _family: str  # the module in `state.migrations` that opens its earlier formats
    _built_with: Mapping[str, Any] = {}
    _beyond_max_features = "new ones are ignored"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__init__ is not object.__init__:
            cls.__init__ = recording(cls.__init__)  # type: ignore[method-assign]

    def _start(self, engine: Any) -> None:
        self._engine = engine
        self._lock = engine.lock

    def learn_one(self, x: Row, y: Any, w: float = 1.0, task: Hashable = None) -> None:
        """Learn one row. A row that is refused leaves the model as it was.

        Parameters
        ----------
        x
            Feature names and their values. `None` and NaN are missing values.
        y
            The target or label.
        w
            The row's weight. A row of weight zero is checked and not learnt.
        task
            The id of the task that the row belongs to, if it is known.
        """
        self._engine.learn_one(x, y, w, task)

    def learn_many(
        self, X: Any, y: Any, w: Any = 1.0, task: Any = None, *, progress: bool = False
    ) -> None:
        """Do as a loop over `learn_one`, except that one bad row refuses the whole batch.

        The adaptive and boosted learners take a table that is sorted series by series, or newest
        first, in order of its time.

        Parameters
        ----------
        X
            A pandas, Polars or Arrow frame, a list of rows, or a NumPy or SciPy matrix, whose
            features are named 0, 1, 2, …
        y
            One target or label for each row.
        w
            One weight, or one for each row.
        task
            One id, or a list, array or series with one for each row. A tuple is one id.
        progress
            Show a bar on standard error, once the work has taken a second.
        """
        batch = Batch(X)
        with progress_bar("Learning", batch.size, progress) as report:
            self._learn_batch(batch, y, w, task, report)

    def _learn_batch(self, batch: Batch, y: Any, w: Any, task: Any, report: Any) -> Any:
        return self._engine.learn_many(batch, y, w, task, report)

    def n_rows_learnt(self) -> int:
        """The number of rows learnt so far. Those of weight zero do not count."""
        with self._lock:
            return int(self._engine.rows)

    def limits(self) -> list[Limit]:
        """How near the model is to each of the limits on its memory."""
        with self._lock:
            reader, labels = self._engine.reader, self._engine.labels
            used, limit = reader.n_used(), reader.max_features
            found = [Limit("features and levels", used, limit, self._beyond_max_features)]
            found += self._task_limits()
            if labels is not None:
                found.append(Limit("classes", len(labels.index), labels.limit, "rows are refused"))
            return found

    def _task_limits(self) -> list[Limit]:
        return []

    @property
    def _raw_memory_usage(self) -> int:
        """What River's evaluators show. River itself counts an array's cells twice."""
        return super()._raw_memory_usage - array_bytes(self)

    def _snapshot(self) -> dict[str, Any]:
        description = describe_as_built(self)
        with self._lock:
            state = _fields.dump(self._schema, self._engine)
        return {"format": FORMAT, **description, "state": state}

    def __reduce__(self) -> tuple[Any, ...]:
        snapshot = self._snapshot()
        # Attributes that a user or a subclass added.
        known = {"_engine", "_lock", "_built_with", *snapshot["params"]}
        added = {name: value for name, value in vars(self).items() if name not in known}
        return restore, (snapshot,), added or None

    def _get_params(self) -> dict[str, Any]:
        return _clonable(super()._get_params())

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """An untrained model with the same settings; `include_attributes` keeps the training."""
        if not include_attributes:
            return super().clone(_clonable(new_params or {}))
        as_built = {name: rebuilt(first) for name, first in overruled(self).items()}
        clone = super().clone(_clonable(as_built | (new_params or {})))
        _fields.load(clone._schema, clone._engine, self._snapshot()["state"])
        return clone


def _clonable(params: dict[str, Any]) -> dict[str, Any]:
    """River cannot clone a model that has an empty tuple among these."""
    return {name: [] if type(it) is tuple and not it else it for name, it in params.items()}


class Regressor(Learner, base.MiniBatchRegressor):
    def predict_one(self, x: Row, task: Hashable = None) -> float:
        """Predict for the present (`task=None`), for one task, or across all (`task=SHARED`)."""
        return self._engine.predict_one(x, task)

    def predict_many(self, X: Any, task: Any = None) -> Any:
        """Predict each row: a series for a frame, and an array otherwise."""
        batch = Batch(X)
        scores, _ = self._engine.predict_many(batch, task)
        return batch.series_like(scores[:, 0])


class Classifier(Learner, base.MiniBatchClassifier):
    @property
    def classes(self) -> list[Any]:
        """The labels, sorted if they can be. This is the order of `predict_proba_many`."""
        with self._lock:
            labels = self._engine.labels
            return [labels.names[output] for output in labels.order]

    def _classes_by_output(self) -> list[Any]:
        """An order in which a new class never moves an old one."""
        with self._lock:
            return list(self._engine.labels.names)

    def predict_proba_one(self, x: Row, task: Hashable = None) -> dict[Any, float]:  # type: ignore[override]
        """Each label's probability: now (`task=None`), in one task, or across all (`SHARED`)."""
        return self._engine.predict_proba_one(x, task)

    def predict_one(self, x: Row, task: Hashable = None) -> Any:  # type: ignore[override]
        """The likeliest label, or `None` while the model has no labels."""
        return self._engine.predict_one(x, task)

    def predict_proba_many(self, X: Any, task: Any = None) -> Any:
        """A column for each of `classes`: a frame for a frame, and an array otherwise."""
        batch = Batch(X)
        return batch.frame_like(*self._engine.predict_many(batch, task))

    def predict_many(self, X: Any, task: Any = None) -> Any:
        """The likeliest label of each row: a series for a frame, and an array otherwise."""
        batch = Batch(X)
        scores, classes = self._engine.predict_many(batch, task)
        labels = [classes[i] for i in scores.argmax(axis=1)] if classes else [None] * batch.size
        return batch.series_like(labels, classes)
