"""The scores that `evaluate` shows. They are River's, but for three that it gets wrong here."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
from river import metrics
from river.datasets.base import BINARY_CLF, REG

from driftcl.core._checks import shown
from driftcl.diagnose._table import InputTable
from driftcl.streams._lines import InputError

MIN_PROBABILITY = 1e-6


class LogLoss(metrics.CrossEntropy):
    """For any number of classes. River's charges nothing for a class of probability zero."""

    def _eval(self, y_true: Any, y_pred: Any) -> float:
        return -math.log(max(y_pred.get(y_true, 0.0), MIN_PROBABILITY))


class RankingMetric(metrics.base.BinaryMetric):
    """Keeps every probability, since River's few thresholds lie above those of a rare class."""

    def __init__(self) -> None:
        super().__init__()
        self._probabilities: list[float] = []
        self._hits: list[bool] = []

    @property
    def requires_labels(self) -> bool:
        return False

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        self._probabilities.append(y_pred[True])
        self._hits.append(y_true)

    def get(self) -> float:
        if all(self._hits) or not any(self._hits):
            return math.nan
        ranks = np.unique(np.negative(self._probabilities), return_inverse=True)[1]
        hits = np.bincount(ranks, self._hits)
        return float(self._score(hits, np.bincount(ranks) - hits))

    def _score(self, hits: Any, misses: Any) -> float:
        """From the rows of each class at each distinct probability, the highest first."""
        raise NotImplementedError


class ROCAUC(RankingMetric):
    def _score(self, hits: Any, misses: Any) -> float:
        return misses @ (hits.cumsum() - hits / 2) / hits.sum() / misses.sum()


class AveragePrecision(RankingMetric):
    def _score(self, hits: Any, misses: Any) -> float:
        return hits @ (hits.cumsum() / (hits + misses).cumsum()) / hits.sum()


def _rivers(names: str) -> list[Any]:
    return [getattr(metrics, name) for name in names.split()]


FOR_REGRESSION = _rivers("RMSE MAE MSE R2 MAPE SMAPE")
FOR_CLASSES = [
    LogLoss,
    *_rivers("Accuracy BalancedAccuracy CohenKappa GeometricMean"),
    *_rivers("MacroF1 MicroF1 WeightedF1 MacroPrecision MacroRecall"),
]
FOR_TWO_CLASSES = [AveragePrecision, ROCAUC, *_rivers("F1 Precision Recall MCC Jaccard")]
OTHER_NAMES = {"auc": "rocauc", "prauc": "averageprecision", "crossentropy": "logloss"}


def chosen_metrics(table: InputTable, name: str | None) -> tuple[Any, str]:
    """The compound metric, and the name of the part by which the models are ranked."""
    ranking: Any
    if table.kind == REG:
        allowed, parts, ranking = FOR_REGRESSION, _rivers("RMSE MAE"), metrics.RMSE
    else:
        allowed = FOR_CLASSES + FOR_TWO_CLASSES * (table.kind == BINARY_CLF)
        rare = AveragePrecision if table.kind == BINARY_CLF else metrics.BalancedAccuracy
        parts, ranking = [metrics.Accuracy, LogLoss, *[rare] * table.is_imbalanced], LogLoss
    if name is not None:
        by_name = {part.__name__.lower(): part for part in allowed}
        key = re.sub(r"[-_ ]", "", name.lower())
        if (key := OTHER_NAMES.get(key, key)) not in by_name:
            job = "a regression" if table.kind == REG else f"{len(table.labels)} classes"
            names = ", ".join(part.__name__ for part in allowed)
            raise InputError(f"--metric: {shown(name)} is not one of those for {job}: {names}")
        ranking = by_name[key]
        parts = list(dict.fromkeys([ranking, *parts]))
    return metrics.base.Metrics([part() for part in parts]), ranking.__name__
