"""driftcl's learners as scikit-learn estimators. Needs the `sklearn` extra."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import _safe_indexing, check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "driftcl.sklearn needs scikit-learn: install driftcl's 'sklearn' extra"
    ) from error

from driftcl.boosted import BoostedClassifier, BoostedRegressor
from driftcl.core import _learner
from driftcl.core._checks import shown
from driftcl.core._row_order import content_order, date_columns, find_time_column, times_of

__all__ = ["Classifier", "Regressor"]


class _Interpolator:
    """Answers for the times within a table, from its rows shuffled, with its dates as numbers."""

    def __init__(self, model: Any, X: Any, time_column: Hashable) -> None:
        self.model = model.clone({"time_column": None} if hasattr(model, "time_column") else {})
        self._time_column, self._dates = time_column, date_columns(X)
        self._end = np.nanmax(times_of(X, time_column))

    def covers(self, X: Any) -> Any:
        return ~(times_of(X, self._time_column) > self._end)

    def rows(self, X: Any, places: Any) -> Any:
        X = _safe_indexing(X, places)
        if not self._dates:
            return X
        frame = nw.from_native(X)
        numbers = [
            nw.new_series(f"({name} as a number)", times_of(X, name), backend=frame.implementation)
            for name in self._dates
        ]
        return frame.with_columns(numbers).to_native()

    def learn(self, X: Any, y: Any, weights: Any, order: Any) -> None:
        if len(places := order[self.covers(X)[order]]):
            self.model.learn_many(self.rows(X, places), y[places], weights[places])


class _Estimator(BaseEstimator):
    _default: Any
    _kind: Any

    def __init__(self, model: Any = None) -> None:
        self.model = model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also the model's own, such as `model__max_rows`."""
        is_deep = deep and isinstance(self.model, _learner.Learner)
        names = inspect.signature(type(self.model)).parameters if is_deep else ()
        return {"model": self.model} | {f"model__{it}": getattr(self.model, it) for it in names}

    def set_params(self, **params: Any) -> Self:
        """A parameter such as `model__max_rows` replaces the model by one with that setting."""
        inner = {name[7:]: params.pop(name) for name in list(params) if name[:7] == "model__"}
        super().set_params(**params)
        if inner:
            self.model = self._new_model().clone(inner)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _new_model(self) -> Any:
        if self.model is not None and not isinstance(self.model, self._kind):
            kind = self._kind.__name__.lower()
            raise TypeError(f"model must be a {kind} of driftcl, not {shown(self.model)}")
        return self._default() if self.model is None else self.model.clone()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn a table afresh. The order of its rows does not matter.

        If it has a column of dates, `model_` learns the rows in order of that, and forecasts later
        ones. A second model learns them shuffled, and answers for times up to the last.
        """
        model, (X, y, weights) = self._new_model(), self._examples(X, y, sample_weight, True)
        try:
            self._learn_table(model, X, y, weights)
        except (TypeError, ValueError):
            self._new_model().learn_many(X, y, weights)  # its error has the row's own number
            raise
        self.model_ = model
        return self

    def _learn_table(self, model: Any, X: Any, y: Any, weights: Any) -> None:
        order, self._past = content_order(X, y, weights, getattr(model, "seed", 0)), None
        time_column = getattr(model, "time_column", None)
        time_column = find_time_column(X) if time_column is None else time_column
        if time_column is not None:
            # A constraint on the time would not hold from one model to the other.
            if time_column not in (getattr(model, "monotone", None) or ()):
                self._past = _Interpolator(model, X, time_column)
                self._past.learn(X, y, weights, order)
            times = np.nan_to_num(times_of(X, time_column)[order], nan=-np.inf)
            order = order[np.argsort(times, kind="stable")]
        model.learn_many(_safe_indexing(X, order), y[order], weights[order])

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        is_first = not hasattr(self, "model_")
        model, past = (self._new_model(), None) if is_first else (self.model_, self._past)
        X, y, weights = self._examples(X, y, sample_weight, is_first)
        model.learn_many(X, y, weights)
        if past is not None:
            past.learn(X, y, weights, np.arange(len(y)))
        self.model_, self._past = model, past
        return self

    def _examples(self, X: Any, y: Any, sample_weight: Any, is_first: bool) -> tuple[Any, Any, Any]:
        if y is None:
            raise ValueError("this estimator requires y to be passed, but the target y is None")
        X, y = self._features(X, is_first), column_or_1d(y, warn=True)
        y = self._targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = np.asarray(sample_weight, float)
            weights = np.full(len(y), weights) if weights.ndim == 0 else weights
        if weights.shape != y.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, and y {y.shape}")
        if not weights.any():
            raise ValueError("sample_weight must contain at least one non-zero weight")
        check_consistent_length(X, y)
        return X, y, weights

    def _targets(self, y: Any) -> Any:
        return y.astype(float)

    def _features(self, X: Any, is_first: bool) -> Any:
        """As a frame, if the first came as one, and else as a matrix."""
        is_frame = nw.dependencies.is_into_dataframe(X)
        if not is_frame:
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan")
        validate_data(self, X, reset=is_first, skip_check_array=True)
        if is_first:
            self._empty = nw.from_native(X).head(0).to_native() if is_frame else None
        if self._empty is None:
            return nw.from_native(X).to_numpy() if is_frame else X
        if is_frame:
            return X
        frame, cells = nw.from_native(self._empty), X.toarray() if scipy.sparse.issparse(X) else X
        columns = dict(zip(frame.columns, cells.T.tolist(), strict=True))
        return nw.from_dict(columns, backend=frame.implementation).to_native()

    def _parts(self, X: Any) -> list[tuple[Any, Any, Any]]:
        """Each model that answers, with its rows and their places."""
        check_is_fitted(self, "model_")
        X = self._features(X, False)
        if self._past is None or not (is_past := self._past.covers(X)).any():
            return [(self.model_, X, slice(None))]
        past, ahead = np.flatnonzero(is_past), np.flatnonzero(~is_past)
        parts = [(self._past.model, self._past.rows(X, past), past)]
        return parts + ([(self.model_, _safe_indexing(X, ahead), ahead)] if len(ahead) else [])

    def _answers(self, answer: Callable[[Any, Any], Any], X: Any) -> Any:
        parts = self._parts(X)
        found = np.concatenate([answer(model, rows) for model, rows, _ in parts], dtype=float)
        return found if len(parts) == 1 else found[np.append(parts[0][2], parts[1][2]).argsort()]


class Regressor(RegressorMixin, _Estimator):
    """A driftcl regressor for scikit-learn's pipelines, searches and cross-validation.

    It takes frames with strings, gaps and dates as they are.

    Parameters
    ----------
    model
        The learner, of which `fit` trains a clone. The default is `BoostedRegressor()`.

    Attributes
    ----------
    model_
        The trained learner, for its intervals and explanations, or to save and serve. After a
        `fit` on dated rows, it is the one that answers for later times.

    Examples
    --------
    >>> import pandas as pd
    >>> from driftcl.sklearn import Regressor
    >>> X = pd.DataFrame({"sky": ["sun", "rain", None] * 100})
    >>> Regressor().fit(X, [30, 10, 20] * 100).predict(X[:3]).round()
    array([30., 10., 20.])
    """

    _default, _kind = BoostedRegressor, _learner.Regressor

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn these rows as the next ones of a stream, as `learn_many` does."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """An array with a prediction for each row."""
        return self._answers(lambda model, rows: model.predict_many(rows), X)


class Classifier(ClassifierMixin, _Estimator):
    """The same as `Regressor`, for classes. The default model is `BoostedClassifier()`.

    Attributes
    ----------
    classes_
        The labels, sorted. This is the order of `predict_proba`.
    """

    _default, _kind = BoostedClassifier, _learner.Classifier

    def _targets(self, y: Any) -> Any:
        check_classification_targets(y)
        return y

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """See `Regressor.fit`."""
        super().fit(X, y, sample_weight)
        self.classes_ = unique_labels(column_or_1d(y))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows as the next ones of a stream. New classes may come at any time."""
        self._partial_fit(X, y, sample_weight)
        known = [it for it in (getattr(self, "classes_", None), classes) if it is not None]
        self.classes_ = unique_labels(column_or_1d(y), *known)
        return self

    def predict_proba(self, X: Any) -> Any:
        """An array with a row for each row, and a column for each of `classes_`."""
        return self._answers(self._probabilities, X)

    def _probabilities(self, model: Any, X: Any) -> Any:
        found = np.asarray(model.predict_proba_many(X), float)
        places = {label: i for i, label in enumerate(self.classes_.tolist())}
        probabilities = np.zeros((len(found), len(places)))
        for label, column in zip(model.classes, found.T, strict=True):
            if label in places:
                probabilities[:, places[label]] = column
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
