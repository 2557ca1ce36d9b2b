"""`ProxRegressor` and `ProxClassifier`: their settings, and what users can read from them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from river import base

from driftcl._native import rows
from driftcl._native.prox import ChangeDetector, MarginLoss, ProxEngine
from driftcl.core import _checks as checks
from driftcl.core._labels import BinaryLabels, Labels
from driftcl.core._learner import Classifier, Learner, Limit, Regressor, Row
from driftcl.core._losses import binary_loss, regression_loss
from driftcl.core._notices import Notices
from driftcl.core._tasks import SHARED, check_task
from driftcl.core._text import explanation
from driftcl.state.schema.prox import MAX_LAMBDAS, PROX


class ProxLearner(Learner):
    _schema, _family = PROX, "prox"
    # The default η and γ, times the mean of ‖x‖², and the default `decay_rows` for each feature.
    _default_steps: tuple[float, float, float]

    def __init__(
        self,
        loss: Any = None,
        lr: float | None = None,
        shared_lr: float | None = None,
        decay_rows: float | None = None,
        lambdas: Sequence[float] = (0.01, 0.1, 1.0, 1e5),
        buffer_size: int = 300,
        tuning_window: int = 50,
        tune_on: str = "current",
        l2: float = 0.0,
        fit_intercept: bool = True,
        drift_detector: Any = None,
        seed: int | None = 0,
        *,
        tuning_balance: float = 0.5,
        task_size: int | None = None,
        past_weight: float | None = None,
        max_features: int = 2**20,
        max_tasks: int = 10_000,
    ) -> None:
        self.loss = loss
        self.lr = lr
        self.shared_lr = shared_lr
        self.decay_rows = decay_rows
        self.lambdas = tuple(checks.check_range("each of lambdas", value) for value in lambdas)
        self.buffer_size = checks.check_count("buffer_size", buffer_size)
        self.tuning_window = checks.check_count("tuning_window", tuning_window, least=0)
        self.tune_on = tune_on
        self.l2 = checks.check_range("l2", l2)
        self.fit_intercept = bool(fit_intercept)
        self.drift_detector = drift_detector
        self.seed = seed
        self.tuning_balance = checks.check_range("tuning_balance", tuning_balance, 0, 1)
        self.task_size = task_size
        self.past_weight = past_weight
        self.max_features = checks.check_count("max_features", max_features)
        self.max_tasks = checks.check_count("max_tasks", max_tasks)
        self._check_settings()
        self._start(self._build_engine())

    def _check_settings(self) -> None:
        for name in ("lr", "shared_lr", "decay_rows", "task_size"):
            if getattr(self, name) is not None:
                checks.check_positive(name, getattr(self, name))
        if self.past_weight is not None:
            checks.check_range("past_weight", self.past_weight, 0, 1)
        checks.check_count("the number of lambdas", len(self.lambdas), 1, MAX_LAMBDAS)
        checks.check_choice("tune_on", self.tune_on, ("current", "shared"))
        checks.check_seed(self.seed)
        detectors = base.DriftDetector | base.BinaryDriftDetector | None
        if not isinstance(self.drift_detector, detectors):
            raise TypeError(
                "drift_detector must be a River drift detector, such as river.drift.ADWIN(), "
                f"not {checks.shown(self.drift_detector)}"
            )

    def _build_engine(self) -> ProxEngine:
        custom = None if self.drift_detector is None else self.drift_detector.clone()
        detector = ChangeDetector(custom, isinstance(custom, base.BinaryDriftDetector))
        reader = rows.Reader(self.max_features, Notices(), keeps_zeros=False)
        loss, labels = self._loss_and_labels()
        given = (self.lr, self.shared_lr, self.decay_rows)
        steps = [a or b for a, b in zip(given, self._default_steps, strict=True)]
        return ProxEngine(self, steps, reader, labels, loss, detector)

    def _loss_and_labels(self) -> tuple[MarginLoss, Labels | None]:
        raise NotImplementedError

    def _task_limits(self) -> list[Limit]:
        return [Limit("tasks", len(self.tasks), self.max_tasks, "the stalest are dropped")]

    def _weights(self, task: Hashable) -> Any:
        """The weights that a prediction for `task` uses, the intercept first."""
        engine = self._engine
        is_current = task is None or engine.is_current(task)
        weights = engine.weights.to_table(is_current).flat
        if not is_current and (past := engine.past_tasks.get(task)):
            weights[: past.size] = past.weights.flat[: past.size]
        return weights

    @property
    def tasks(self) -> list[Hashable]:
        """The task ids that the model remembers, the one learnt last at the end."""
        with self._lock:
            current = [] if self._engine.task is None else [self._engine.task]
            return [*self._engine.past_tasks.entries, *current]

    @property
    def boundaries(self) -> list[int]:
        """The number of rows learnt before each change of task, whether given or detected.

        The latest `max_tasks` are kept.
        """
        with self._lock:
            return list(self._engine.boundaries)

    def coefficients(self, task: Hashable = None) -> dict[Hashable, float]:
        """The weights that `predict_one(x, task)` uses: θ for `SHARED`, and else θ + ν."""
        check_task(task, learning=False)
        with self._lock:
            weights = self._weights(task).tolist()
            return dict(zip(self._engine.reader.names[1:], weights[1:], strict=True))

    def intercept(self, task: Hashable = None) -> float:
        """The intercept that goes with `coefficients(task)`."""
        check_task(task, learning=False)
        with self._lock:
            return float(self._weights(task)[0])

    def chosen_lambdas(self, task: Hashable = None) -> tuple[float, float] | None:
        """The constants that the tuner chose for (λ, λ_past) in a task, by default the current one.

        `None` if it has chosen none: in the first task, or while the window is still open.
        """
        with self._lock:
            if task is None or self._engine.is_current(task):
                return self._engine.constants
            return self._engine.past_tasks.known(task).constants

    def debug_one(self, x: Row, task: Hashable = None) -> str:
        """A table of what each feature adds to the prediction (for a classifier, to the margin)."""
        check_task(task, learning=False)
        with self._lock:
            reader, row = self._engine.reader, rows.Row()
            reader.read(x, row)
            names = ["Intercept", *reader.names[1:]]
            values = [float(self.fit_intercept), *reader.dense(row, checks.LARGEST).tolist()]
            terms = zip(names, values, self._weights(SHARED), self._weights(task), strict=True)
            return explanation([term for term in terms if term[1]])


class ProxRegressor(ProxLearner, Regressor):
    """Linear regression with a shared centre θ and a proximal correction ν for each task.

    Each row moves ν, a second correction for a replayed row, and then θ. A penalty λ‖ν‖ ties the
    corrections to the centre, and a tuner picks λ afresh for each task. Features should be
    numbers on similar scales; a missing or absent one counts as zero.

    Parameters
    ----------
    loss
        River's `Squared` (the default), `Huber`, `Absolute` or `Quantile` loss.
    lr
        The step η of the corrections. By default it follows the size of the rows.
    shared_lr
        The first step γ of the centre. By default it follows the size of the rows.
    decay_rows
        After N rows in all, γ is `shared_lr / (1 + N / decay_rows)`. By default, 40 for each
        feature (12 in the classifier), and at least 600.
    lambdas
        Up to 16 constants for λ and λ_past. The tuner tries every pair.
    buffer_size
        The rows kept for replay.
    tuning_window
        The rows at the start of a task on which the pairs compete. Zero turns the tuner off.
    tune_on
        What the tuner scores on a new row: `"current"` (θ + ν) or `"shared"` (θ, as published).
    l2
        Adds `l2 * ‖w‖² / 2` to the loss. The intercept is not penalised.
    fit_intercept
        Whether to learn an intercept.
    drift_detector
        A River detector that opens a new task on rows without an id. It is fed the loss, or, if
        it is binary, whether the loss is above its mean. By default, a built-in CUSUM test.
    seed
        Seeds the buffer and the replay.
    tuning_balance
        The share of the tuner's score that comes from the replayed row.
    task_size
        The paper's n. By default, the mean length of the earlier tasks.
    past_weight
        The paper's a₁, the replayed row's share of the centre's step. By default m / (n + m).
    max_features
        Features that arrive after this many are ignored, with one warning.
    max_tasks
        Past this many stored tasks, or 256 MB of their weights, the one learnt longest ago is
        dropped, with one warning.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.ProxRegressor()
    >>> for task, slope in [("summer", 2.0), ("winter", -2.0)]:
    ...     for i in range(1000):
    ...         x = (i % 21 - 10) / 6
    ...         model.learn_one({"x": x}, slope * x, task=task)
    >>> round(model.predict_one({"x": 1.0}))
    -2
    >>> round(model.predict_one({"x": 1.0}, task="summer"))
    2
    >>> model.boundaries
    [1000]

    References
    ----------
    Online Continual Learning under Real Concept Drift: A Statistical Perspective (anonymous
    manuscript), Algorithms 1 to 3.
    """

    _default_steps = (0.125, 0.25, 40.0)

    def _loss_and_labels(self) -> tuple[MarginLoss, Labels | None]:
        return regression_loss(self.loss), None


class ProxClassifier(ProxLearner, Classifier):
    """The binary form of `ProxRegressor`, whose other parameters it shares.

    Any two labels will do. The margin points to `True` or 1 if that is a label, and else to the
    label that arrived second. Probabilities are the margin's sigmoid.

    Parameters
    ----------
    loss
        River's `Log` (the default) or `Hinge` loss.

    Examples
    --------
    >>> import driftcl
    >>> model = driftcl.ProxClassifier()
    >>> for i in range(200):
    ...     x = i % 10 - 4.5
    ...     model.learn_one({"x": x}, "yes" if x > 0 else "no")
    >>> model.predict_one({"x": 3.0})
    'yes'

    References
    ----------
    Online Continual Learning under Real Concept Drift: A Statistical Perspective (anonymous
    manuscript), Example 5.2.
    """

    _default_steps = (1.0, 4.0, 12.0)

    def _loss_and_labels(self) -> tuple[MarginLoss, Labels | None]:
        return binary_loss(self.loss), BinaryLabels()
