"""Which stored rows are replayed beside a new batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from driftcl.core._checks import check_count
from driftcl.core._state import Part
from driftcl.memory._policy import Item, grouped, sample
from driftcl.memory._shapley import shapley_values

if TYPE_CHECKING:
    from driftcl.replay._trainer import Trainer


class Retrieval(Part):
    def _draw(
        self, trainer: Trainer, stored: Sequence[Item], new: Sequence[Item], size: int
    ) -> list[Item]:
        raise NotImplementedError


class Uniform(Retrieval):
    """Draw uniformly, without replacement."""

    def _draw(
        self, trainer: Trainer, stored: Sequence[Item], new: Sequence[Item], size: int
    ) -> list[Item]:
        return sample(stored, size, trainer.random)


class MIR(Retrieval):
    """Replay the rows whose loss would rise most if the new batch were learnt alone.

    Parameters
    ----------
    candidates
        The stored rows that are drawn and ranked. By default, five for each that is replayed.

    References
    ----------
    Aljundi et al. (2019), Online Continual Learning with Maximally Interfered Retrieval.
    """

    def __init__(self, candidates: int | None = None) -> None:
        self.candidates = None if candidates is None else check_count("candidates", candidates)

    def _draw(
        self, trainer: Trainer, stored: Sequence[Item], new: Sequence[Item], size: int
    ) -> list[Item]:
        candidates = sample(stored, self.candidates or 5 * size, trainer.random)
        if len(candidates) <= size:
            return candidates
        inputs, y = trainer.inputs(candidates), trainer.targets(candidates)
        before, after = (
            trainer.criterion(network.infer(inputs).outputs, y)[0]
            for network in (trainer.network, trainer.after_trial_step(new))
        )
        return _highest(candidates, after - before, size)


class ASER(Retrieval):
    """Replay rows that represent the memory well and lie near new rows of other classes.

    It draws uniformly until the long-term store is full. `memory.ASERUpdate` is the method's
    other half.

    Parameters
    ----------
    k
        The neighbours in the classifier whose Shapley values are taken.
    per_class
        The candidates from each class, and as many evaluation rows. It is raised if that would
        give fewer than two candidates for each replayed row.
    use_mean
        Average the values over evaluation rows (ASV-μ), or else take the extremes (ASV).

    References
    ----------
    Shim et al. (2021), Online Class-Incremental Continual Learning with Adversarial Shapley Value.
    """

    def __init__(self, k: int = 3, per_class: int = 9, use_mean: bool = True) -> None:
        self.k = check_count("k", k)
        self.per_class = check_count("per_class", per_class)
        self.use_mean = use_mean

    def _draw(
        self, trainer: Trainer, stored: Sequence[Item], new: Sequence[Item], size: int
    ) -> list[Item]:
        classes, stores = grouped(stored), trainer.stores
        # Herding leaves a remainder of the store unused.
        if len(stores.long) + trainer.network.n_outputs < stores.long_capacity or not classes:
            return sample(stored, size, trainer.random)
        per_class = max(self.per_class, -(-2 * size // len(classes)))
        drawn = [sample(rows, 2 * per_class, trainer.random) for rows in classes.values()]
        candidates = [item for rows in drawn for item in rows[::2]]
        evaluated = [item for rows in drawn for item in rows[1::2]]
        if len(candidates) <= size or not evaluated:
            return sample(stored, size, trainer.random)
        values = shapley_values(candidates, [*evaluated, *new], self.k, trainer)
        on_memory, on_new = values[: len(evaluated)], values[len(evaluated) :]
        if self.use_mean:
            return _highest(candidates, on_memory.mean(axis=0) - on_new.mean(axis=0), size)
        return _highest(candidates, on_memory.max(axis=0) - on_new.min(axis=0), size)


def _highest(items: Sequence[Item], scores: Any, size: int) -> list[Item]:
    return [items[i] for i in np.argsort(-scores, kind="stable")[:size]]
