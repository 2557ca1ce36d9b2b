"""`ReplayClassifier` and `ReplayRegressor`: their settings, and which of them go together."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

import numpy as np
from river.optim import losses

from driftcl.core import _checks as checks
from driftcl.core._labels import BinaryLabels, Labels
from driftcl.core._learner import Classifier, Regressor
from driftcl.core._losses import binary_loss, regression_loss
from driftcl.memory import GSS, DualMemory
from driftcl.replay._buffered import BufferedLearner
from driftcl.replay._networks import MLP, Network
from driftcl.replay._retrieval import ASER, MIR, Retrieval, Uniform
from driftcl.replay._strategies.agem import AGEM
from driftcl.replay._strategies.base import Strategy
from driftcl.replay._strategies.er import ER
from driftcl.replay._strategies.scr import SCR
from driftcl.replay._trainer import Trainer
from driftcl.state.schema.replay import REPLAY

DEFAULT_LONG_TERM = 500


class ReplayLearner(BufferedLearner):
    _schema = REPLAY
    _default_lr: float

    def __init__(
        self,
        network: Network | None = None,
        strategy: Strategy | None = None,
        retrieval: Retrieval | None = None,
        memory: DualMemory | None = None,
        batch_size: int = 10,
        epochs: int = 1,
        lr: float | None = None,
        l2: float = 0.0,
        seed: int | None = 0,
        loss: Any = None,
        *,
        augment: Callable[[Any, np.random.Generator], Any] | None = None,
        max_step: float | None = 10.0,
        max_features: int = 2**14,
        max_tasks: int = 10_000,
        max_classes: int = 1000,
    ) -> None:
        self.network = network
        self.strategy = strategy
        self.retrieval = retrieval
        self.memory = memory
        self.batch_size = checks.check_count("batch_size", batch_size)
        self.epochs = epochs
        self.lr = None if lr is None else checks.check_positive("lr", lr)
        self.l2 = checks.check_range("l2", l2)
        self.seed = seed
        self.loss = loss
        self.augment = augment
        self.max_step = None if max_step is None else checks.check_positive("max_step", max_step)
        self.max_features = checks.check_count("max_features", max_features)
        self.max_tasks = checks.check_count("max_tasks", max_tasks)
        self.max_classes = checks.check_count("max_classes", max_classes, least=2)
        checks.check_seed(seed)
        if augment is not None and not callable(augment):
            raise TypeError(f"augment must be a function, not {checks.shown(augment)}")
        default_memory = DualMemory(DEFAULT_LONG_TERM + batch_size, batch_size)
        parts = types.SimpleNamespace(
            network=_part("network", network, Network, MLP()),
            strategy=_part("strategy", strategy, Strategy, ER()),
            retrieval=_part("retrieval", retrieval, Retrieval, Uniform()),
            memory=_part("memory", memory, DualMemory, default_memory),
        )
        one_output_loss, labels = self._loss_and_labels()
        _check_combination(parts, batch_size, labels is not None, one_output_loss is None)
        self._start(Trainer(self, parts, one_output_loss, labels))

    def _loss_and_labels(self) -> tuple[Any, Labels | None]:
        raise NotImplementedError


def _part(name: str, part: Any, kind: type, default: Any) -> Any:
    if part is not None and not isinstance(part, kind):
        example = type(default).__name__
        raise TypeError(f"{name} must be an object such as {example}(), not {checks.shown(part)}")
    return default if part is None else part


def _check_combination(parts: Any, batch_size: int, has_classes: bool, is_softmax: bool) -> None:
    strategy, retrieval, policy = parts.strategy, parts.retrieval, parts.memory.policy
    short_term, long_term = parts.memory.sizes
    replayed = getattr(strategy, "replay_size", None) or min(batch_size, short_term)
    refusals = {
        f"{strategy} needs an output for each class: use ReplayClassifier with its default loss": (
            strategy.needs_classes and not is_softmax
        ),
        f"{strategy} predicts from learnt features, and {parts.network} has none: use an MLP": (
            strategy.uses_class_means and not parts.network._learns_features
        ),
        f"{strategy} replays stored rows, but short_term takes the whole budget": (
            strategy.replays and not long_term
        ),
        f"{strategy} replays nothing, so the retrieval {retrieval} would never be used": (
            not strategy.replays and not isinstance(retrieval, Uniform)
        ),
        f"the retrieval {retrieval} compares classes, which a regressor does not have": (
            isinstance(retrieval, ASER) and not has_classes
        ),
        f"the policy {policy} works class by class, and a regressor has no classes": (
            policy is not None and policy._needs_classes and not has_classes
        ),
        "MIR and GSS score rows by the output layer's loss, and SCR never trains that layer": (
            isinstance(strategy, SCR) and (isinstance(retrieval, MIR) or isinstance(policy, GSS))
        ),
        f"MIR needs more candidates than the {replayed} rows that are replayed, or it is Uniform": (
            isinstance(retrieval, MIR) and (retrieval.candidates or np.inf) <= replayed
        ),
        "AdamW would turn A-GEM's step away from its projection: use optimizer='sgd'": (
            isinstance(strategy, AGEM) and getattr(parts.network, "optimizer", "sgd") != "sgd"
        ),
    }
    for reason, applies in refusals.items():
        if applies:
            raise ValueError(reason)


class ReplayClassifier(ReplayLearner, Classifier):
    """A network that learns from a short-term store of new rows and replays old ones.

    Rows are learnt when the short-term store is full, or on `flush()`. Features should be numbers
    of about unit scale; a missing or absent one counts as zero. Told a known task, the model
    answers among that task's classes.

    Parameters
    ----------
    network
        `MLP()` by default, or `Linear()` or a `TorchNetwork`.
    strategy
        `ER()` by default, or `FineTune`, `ERACE`, `DERpp`, `ICaRL`, `SCR`, `AGEM` or `EWC`.
    retrieval
        `Uniform()` by default, or `MIR` or `ASER`.
    memory
        A `memory.DualMemory`. By default, one batch and a reservoir of 500 rows.
    batch_size
        The new rows in each step.
    epochs
        The passes over the short-term store, K.
    lr
        The learning rate of SGD: by default 0.05, and 0.01 in the regressor.
    l2
        Adds `l2 * ‖weights‖² / 2` to the loss.
    seed
        Seeds the weights, the memory and the replay.
    loss
        Cross-entropy by default. River's `Hinge` or `Log` makes a binary classifier.
    augment
        A function `(batch, generator) -> batch` that is applied to new and replayed rows before
        each step, such as `Noise()`. The batch is an array, or a list of texts.
    max_step
        A step is cut to this length, so that an outlier cannot overflow the weights. `None` lifts
        the limit.
    max_features
        Features that arrive after this many are ignored, with one warning.
    max_tasks
        Past this many tasks, the classes of the one learnt longest ago are forgotten.
    max_classes
        A row that would bring one class more than this is refused.

    Examples
    --------
    >>> from driftcl import memory, replay
    >>> model = replay.ReplayClassifier(
    ...     network=replay.MLP(hidden=32),
    ...     strategy=replay.DERpp(),
    ...     memory=memory.DualMemory(budget=110, short_term=10),
    ... )
    >>> for pair in ("ab", "cd"):
    ...     for i in range(1000):
    ...         model.learn_one({pair[i % 2]: 1.0}, pair[i % 2])
    >>> [model.predict_one({name: 1.0}) for name in "abcd"]
    ['a', 'b', 'c', 'd']

    References
    ----------
    Zhang, Pfahringer, Frank and Bifet, Rethinking Memory in Continual Learning, Algorithm 1.
    """

    _default_lr = 0.05

    def _loss_and_labels(self) -> tuple[Any, Labels | None]:
        if self._multiclass:
            if self.loss is not None and self.loss.class_weight:
                raise ValueError("CrossEntropy's class_weight is not supported: pass w= instead")
            return None, Labels(self.max_classes)
        return binary_loss(self.loss), BinaryLabels()

    @property
    def _multiclass(self) -> bool:
        return self.loss is None or type(self.loss) is losses.CrossEntropy


class ReplayRegressor(ReplayLearner, Regressor):
    """The regression form of `ReplayClassifier`, whose other parameters it shares.

    It takes the strategies `FineTune`, `ER`, `DERpp`, `AGEM` and `EWC`. A step is never so long
    that it would overshoot the batch.

    Parameters
    ----------
    loss
        River's `Squared` (the default), `Huber`, `Absolute` or `Quantile` loss.

    Examples
    --------
    >>> from driftcl import replay
    >>> model = replay.ReplayRegressor(network=replay.Linear(), lr=0.05)
    >>> for i in range(1000):
    ...     model.learn_one({"x": i % 5 - 2}, 3 * (i % 5 - 2) + 1)
    >>> round(model.predict_one({"x": 1}), 1)
    4.0

    References
    ----------
    See `ReplayClassifier`.
    """

    _default_lr = 0.01

    def _loss_and_labels(self) -> tuple[Any, Labels | None]:
        return regression_loss(self.loss), None
