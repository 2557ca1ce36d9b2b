"""Feed predictions to a River metric, around its traps with labels and with missing answers."""

from __future__ import annotations

import collections
import copy
import math
from typing import Any

from river import base, metrics

from driftcl.core._checks import shown

LARGEST_PREDICTION = 1e150  # its square is still a float


def scorings(metric: Any, model: Any) -> list[Scoring]:
    """One for each part of a compound metric, such as `MAE() + RMSE()`, under distinct names."""
    parts = [Scoring(part, model) for part in _parts(metric)]
    if not parts:
        raise ValueError("the compound metric is empty")
    seen: collections.Counter[str] = collections.Counter()
    for part in parts:
        seen[part.name] += 1
        part.name += f" {seen[part.name]}" * (seen[part.name] > 1)
        part.gets_probabilities = any(other.needs_probabilities for other in parts)
    return parts


def _parts(metric: Any) -> list[Any]:
    if isinstance(metric, metrics.base.Metrics):
        return [part for inner in metric for part in _parts(inner)]
    return [metric]


class Scoring:
    """Makes blank copies of a metric and updates them. The caller's own metric is left alone."""

    def __init__(self, metric: Any, model: Any) -> None:
        if isinstance(metric, type) or not hasattr(metric, "works_with"):
            raise TypeError(f"expected a River metric, such as metrics.MSE(), not {shown(metric)}")
        if not metric.works_with(model):
            raise ValueError(f"the metric {type(metric).__name__} does not work with {model}")
        inner = getattr(metric, "obj", metric)  # inside utils.Rolling
        self.name = type(inner).__name__
        self.bigger_is_better = bool(metric.bigger_is_better)
        self.needs_probabilities = isinstance(model, base.Classifier) and not metric.requires_labels
        self.gets_probabilities = self.needs_probabilities  # or another metric may need them
        self.unanswered = 0
        self.diverged = 0
        self._is_numeric = isinstance(inner, metrics.base.RegressionMetric)
        self._is_log_loss = isinstance(inner, metrics.LogLoss)
        self._is_binary = isinstance(inner, metrics.base.BinaryMetric)
        self._positive = getattr(inner, "pos_val", True)
        self._labels: set[Any] = set()
        self._blank = metric.clone() if inner is metric else copy.deepcopy(metric)
        if self._is_binary:  # it will be shown False and True only
            getattr(self._blank, "obj", self._blank).pos_val = True

    def blank(self) -> Any:
        # Some metrics hold compiled parts that only `clone` can copy.
        is_wrapped = hasattr(self._blank, "obj")
        return copy.deepcopy(self._blank) if is_wrapped else self._blank.clone()

    def pair(self, y: Any, prediction: Any) -> tuple[Any, Any] | None:
        """The arguments for a metric's `update`, or None if the prediction cannot be scored."""
        if prediction is None or (self.gets_probabilities and not prediction):
            self.unanswered += 1
            return None
        if self.gets_probabilities:
            finite = math.isfinite(sum(prediction.values()))
        else:
            finite = not self._is_numeric or abs(prediction) < LARGEST_PREDICTION
        if not finite:
            self.diverged += 1
            return None
        if self.gets_probabilities and not self.needs_probabilities:
            prediction = max(prediction, key=prediction.get)
        if not self._is_binary:
            return y, prediction
        if y not in self._labels:
            self._check_label(y)
        if self._is_log_loss:
            return True, prediction.get(y, 0.0)  # the same whichever label is called positive
        if self.needs_probabilities:
            p = prediction.get(self._positive, 0.0)
            return bool(y == self._positive), {False: 1.0 - p, True: p}
        return bool(y == self._positive), bool(prediction == self._positive)

    def _check_label(self, y: Any) -> None:
        self._labels.add(y)
        if len(self._labels) > 2:
            raise ValueError(
                f"{self.name} is for two classes, but the labels include {shown(self._labels)}"
            )
        if len(self._labels) == 2 and not self._is_log_loss:
            self._check_positive(self._labels)

    def _check_positive(self, labels: Any) -> None:
        if self._positive not in labels:
            example = shown(max(labels, key=str))
            raise ValueError(
                f"{self.name} takes {shown(self._positive)} as the positive label, but the labels "
                f"are {shown(list(labels))}; name it, as in {self.name}(pos_val={example})"
            )
