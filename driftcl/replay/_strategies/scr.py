"""Supervised contrastive replay."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from driftcl.core._arrays import log_softmax, unit
from driftcl.core._checks import check_count, check_positive
from driftcl.memory._policy import Item
from driftcl.replay._augment import Noise
from driftcl.replay._criteria import weighted
from driftcl.replay._networks import Layers
from driftcl.replay._strategies.base import Strategy
from driftcl.state import _fields
from driftcl.state.schema.replay import LAYERS

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


def objective(embeddings: Any, y: Any, shares: Any, temperature: float) -> tuple[float, Any]:
    """The supervised contrastive loss (Khosla et al. 2020). Each label must occur twice or more."""
    z, is_self = unit(embeddings), np.eye(len(y), dtype=bool)
    log_q = log_softmax(np.where(is_self, -np.inf, z @ z.T / temperature))
    positives = (y[:, None] == y) & ~is_self
    wanted = positives / positives.sum(axis=1, keepdims=True)
    loss, d_similarity = weighted(
        -(wanted * np.where(positives, log_q, 0)).sum(axis=1), np.exp(log_q) - wanted, shares
    )
    d_z = (d_similarity + d_similarity.T) @ z / temperature
    lengths = np.maximum(np.linalg.norm(embeddings, axis=1, keepdims=True), 1e-6)
    return loss, (d_z - z * (z * d_z).sum(axis=1, keepdims=True)) / lengths


class SCR(Strategy):
    """Pull two views of each class's rows together, and predict by the nearest class mean.

    It needs no task ids. The second view comes from the learner's `augment`. Without one, a tenth
    of the values are set to zero, which stands in for the authors' image augmentations.

    Parameters
    ----------
    temperature
        Divides the cosines.
    replay_size
        The rows replayed in each step. The loss needs many.
    projection
        The width of the head that is used in training only.

    References
    ----------
    Mai, Li, Kim and Sanner (2021), Supervised Contrastive Replay.
    """

    needs_classes = True
    uses_class_means = True

    def __init__(
        self, temperature: float = 0.07, replay_size: int = 100, projection: int = 128
    ) -> None:
        self.temperature = check_positive("temperature", temperature)
        self.replay_size = check_count("replay_size", replay_size)
        self.projection = check_count("projection", projection)
        self._head: Layers | None = None

    def train(self, trainer: Trainer, new: list[Item]) -> None:
        old = trainer.replay(new, self.replay_size)
        if not old:
            return
        rows = new + old
        first = trainer.inputs(rows)
        second = (trainer.augment or Noise())(first.copy(), trainer.random)
        views = [*first, *second] if isinstance(first, list) else np.concatenate([first, second])
        done = trainer.network.forward(views, trainer.random)
        if self._head is None:
            self._head = Layers([done.features.shape[1]], trainer.network.dtype)
            self._head.grow(done.features[0], self.projection, trainer.random)
        projected = self._head.forward(done.features)
        y, shares = trainer.targets(rows * 2), trainer.shares(rows * 2)
        loss, d_embeddings = objective(projected.outputs, y, shares, self.temperature)
        d_features = self._head.deltas(projected, d_embeddings)[0] @ self._head.weights[0].T
        self._head.descend(projected, d_embeddings, 0.0, trainer.size_for(loss))
        trainer.descend(done, loss, np.zeros_like(done.outputs), d_features)

    def get_state(self) -> Any:
        return None if self._head is None else _fields.dump(LAYERS, self._head)

    def set_state(self, trainer: Trainer, state: Any) -> None:
        if state is not None:
            self._head = Layers([len(state["weights"][0])], trainer.network.dtype)
            _fields.load(LAYERS, self._head, state)
