"""driftcl's learners as scikit-learn estimators. Needs the `sklearn` extra."""

from __future__ import annotations

import inspect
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
from driftcl.core._row_order import content_order, find_time_column, times_of

__all__ = ["Classifier", "Regressor"]


def _dated(X: Any, times: Any) -> Any:
    """With the time as a number too, so that trees can split on it."""
    if isinstance(X, np.ndarray):
        return X
    frame = nw.from_native(X)
    return frame.with_columns(
        nw.new_series("(time)", times, backend=frame.implementation)
    ).to_native()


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
        order = content_order(X, y, weights, getattr(model, "seed", 0))
        self._time, self._past = find_time_column(X, getattr(model, "time_column", None)), None
        if self._time is not None:
            times = times_of(X, self._time)
            self._past = model.clone({"time_column": None} if hasattr(model, "time_column") else {})
            self._past.learn_many(_safe_indexing(_dated(X, times), order), y[order], weights[order])
            order = order[np.argsort(np.nan_to_num(times[order], nan=-np.inf), kind="stable")]
            self._end = np.nanmax(times)
        model.learn_many(_safe_indexing(X, order), y[order], weights[order])
        self.model_ = model
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        is_first = not hasattr(self, "model_")
        model = self._new_model() if is_first else self.model_
        model.learn_many(*self._examples(X, y, sample_weight, is_first))
        self.model_, self._past = model, None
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

    def _answers(self, method: str, X: Any) -> Any:
        check_is_fitted(self, "model_")
        X = self._features(X, False)
        if self._past is None:
            return np.asarray(getattr(self.model_, method)(X), float)
        times = times_of(X, self._time)
        ahead, past = np.flatnonzero(times > self._end), np.flatnonzero(~(times > self._end))
        parts = [(self.model_, X, ahead), (self._past, _dated(X, times), past)]
        found = [getattr(it, method)(_safe_indexing(rows, at)) for it, rows, at in parts if len(at)]
        return np.concatenate(found or [[]], dtype=float)[np.append(ahead, past).argsort()]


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
        The trained learner, for its intervals and explanations, or to save and serve.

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
        """Learn these rows as the next ones of a stream, in their order."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """An array with a prediction for each row."""
        return self._answers("predict_many", X)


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
        found = self._answers("predict_proba_many", X)
        places = {label: i for i, label in enumerate(self.classes_.tolist())}
        probabilities = np.zeros((len(found), len(places)))
        for label, column in zip(self.model_.classes, found.T, strict=True):
            if label in places:
                probabilities[:, places[label]] = column
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
