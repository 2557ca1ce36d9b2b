"""The (ε, δ)-related tasks of Examples 5.1 and A.1, with several kinds of drift between them."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from river.datasets import base

from driftcl.core._checks import check_choice, check_count, check_range
from driftcl.streams._base import ArrayRows, Task, TaskSequence, fixed_seed

BLOCK = 256
# Each use of random numbers has a generator of its own, so that none disturbs another.
COEFFICIENTS, ORDER, TRAIN, TEST = range(4)


class RelatedTasks(TaskSequence):
    _kind: str
    _active_features: int  # how many coefficients of the centre are 2; the rest are 0

    def __init__(
        self,
        n_tasks: int = 20,
        task_size: int | Sequence[int] = 2500,
        n_features: int = 50,
        epsilon: float = 0.1,
        delta: float = 0.5,
        seed: int | None = 0,
        *,
        noise_variance: float = 0.25,
        test_size: int = 1000,
        noisy_test: bool = True,
        drift: str = "abrupt",
        drift_width: int = 100,
        n_concepts: int | None = None,
        interleave: bool = False,
    ) -> None:
        self.n_tasks = check_count("n_tasks", n_tasks)
        self.task_size = task_size
        self.epsilon = check_range("epsilon", epsilon, 0, 1)
        self.delta = check_range("delta", delta)
        self.noise_variance = check_range("noise_variance", noise_variance)
        self.test_size = check_count("test_size", test_size)
        self.noisy_test = noisy_test
        check_choice("drift", drift, ("abrupt", "gradual", "incremental", "recurring"))
        self.drift = drift
        self.drift_width = check_count("drift_width", drift_width)
        self.seed = fixed_seed(seed)
        if interleave and drift in ("gradual", "incremental"):
            raise ValueError(f"{drift} drift leads from one task to the next; it cannot interleave")
        if n_concepts is not None and drift != "recurring":
            raise ValueError("n_concepts needs drift='recurring'")
        if n_concepts is None:
            n_concepts = min(n_tasks, max(2, n_tasks // 4)) if drift == "recurring" else n_tasks
        self.n_concepts = check_count("n_concepts", n_concepts, 1, n_tasks)
        self.centre = np.zeros(check_count("n_features", n_features))
        self.centre[: self._active_features] = 2.0
        self.coefficients = self._draw_coefficients()
        self._concepts = self._draw_order()
        tasks = [self._task(position, size) for position, size in enumerate(self._sizes())]
        super().__init__(tasks, interleave, self.seed)
        self.task, self.n_features = self._kind, n_features

    def _random(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def _sizes(self) -> list[int]:
        if np.ndim(self.task_size) == 0:
            return [check_count("task_size", self.task_size)] * self.n_tasks
        sizes = [check_count("each task_size", size) for size in np.ravel(self.task_size)]
        if len(sizes) != self.n_tasks:
            raise ValueError(f"task_size lists {len(sizes)} sizes, but n_tasks is {self.n_tasks}")
        return sizes

    def _draw_coefficients(self) -> Any:
        random = self._random(COEFFICIENTS)
        directions = random.normal(size=(self.n_concepts, len(self.centre)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        coefficients = self.centre + self.delta * directions
        n_outliers = math.ceil(round(self.epsilon * self.n_concepts, 9))  # 0.1 * 30 is above 3
        outliers = random.choice(self.n_concepts, n_outliers, replace=False)
        coefficients[outliers] = 2.0 * directions[outliers]
        return coefficients

    def _draw_order(self) -> list[int]:
        """Each concept once, and then rounds in random order, with none twice running."""
        random, order = self._random(ORDER), list(range(self.n_concepts))
        while len(order) < self.n_tasks:
            shuffled = random.permutation(self.n_concepts).tolist()
            order += shuffled[::-1] if shuffled[0] == order[-1] else shuffled
        return order[: self.n_tasks]

    def _task(self, position: int, size: int) -> Task:
        concept = self._concepts[position]
        previous = self._concepts[max(position - 1, 0)]
        train = functools.partial(self._blocks, (TRAIN, position), size, previous, concept)
        test = functools.partial(self._blocks, (TEST, concept), self.test_size, concept, concept)
        return Task(concept, ArrayRows(size, train), ArrayRows(self.test_size, test))

    def _blocks(
        self, purpose: tuple[int, int], size: int, previous: int, concept: int
    ) -> Iterator[tuple[Any, Any]]:
        features, noises, coins = self._random(*purpose).spawn(3)
        noise = math.sqrt(self.noise_variance) if purpose[0] == TRAIN or self.noisy_test else 0.0
        for start in range(0, size, BLOCK):
            rows = np.arange(start, min(start + BLOCK, size))
            X = features.normal(size=(len(rows), len(self.centre)))
            signal = X @ self.coefficients[concept]
            if self.drift in ("gradual", "incremental") and start < self.drift_width:
                new_share = np.minimum((rows + 1) / self.drift_width, 1.0)
                if self.drift == "gradual":
                    new_share = 1.0 * (coins.random(len(rows)) < new_share)
                signal = new_share * signal + (1 - new_share) * (X @ self.coefficients[previous])
            y = signal + noise * noises.normal(size=len(rows))
            yield X, (y if self._kind == base.REG else y > 0)


class RelatedRegressionTasks(RelatedTasks):
    """Linear regression tasks whose coefficients lie around a common centre.

    Features are standard normal and are named 0, 1, 2, … The centre is (2, 0, …, 0). Each task's
    coefficients lie at the distance δ from it, except for ⌈εT⌉ outliers, which lie anywhere at
    the distance 2 from the origin. Tasks are named 0, 1, 2, …

    Parameters
    ----------
    n_tasks
        The number of tasks, T.
    task_size
        The rows in each task, or a list with one size for each.
    n_features
        The number of features.
    epsilon
        The share of outlying tasks, ε.
    delta
        The distance of the other tasks from the centre, δ.
    seed
        Fixes the coefficients and the rows.
    noise_variance
        The variance of the Gaussian noise that is added to xᵀω.
    test_size
        The held-out rows of each task.
    noisy_test
        Whether the held-out rows have noise too.
    drift
        How a task follows the one before. `"abrupt"`: at once. `"gradual"`: a rising share of its
        first `drift_width` rows come from the new concept. `"incremental"`: the coefficients move
        in a line over those rows. `"recurring"`: abruptly, among `n_concepts` that return under
        their old names.
    drift_width
        The rows that a gradual or incremental drift takes.
    n_concepts
        The distinct concepts of a recurring drift. By default a quarter of T, and at least two.
    interleave
        Mix all the tasks' rows at random.

    Attributes
    ----------
    centre
        The common centre.
    coefficients
        The true coefficients, a row for each task name.
    tasks
        The `Task`s. Their `train.arrays()` and `test.arrays()` give (X, y) for `learn_many`.

    Examples
    --------
    >>> from driftcl import streams
    >>> stream = streams.RelatedRegressionTasks(n_tasks=3, task_size=2, n_features=4)
    >>> [keywords["task"] for _, _, keywords in stream.with_tasks()]
    [0, 0, 1, 1, 2, 2]
    >>> stream.coefficients.shape
    (3, 4)
    """

    _kind = base.REG
    _active_features = 1


class RelatedClassificationTasks(RelatedTasks):
    """The probit form of `RelatedRegressionTasks`, with the same parameters.

    The label is `xᵀω + noise > 0`, and the first five coefficients of the centre are 2. The
    defaults are those of the paper's Table 1, which is scored with `noisy_test=False`.

    Examples
    --------
    >>> from driftcl import streams
    >>> stream = streams.RelatedClassificationTasks(n_features=5)
    >>> {y for _, y in stream.take(50)} == {False, True}
    True
    """

    _kind = base.BINARY_CLF
    _active_features = 5

    def __init__(
        self,
        n_tasks: int = 20,
        task_size: int | Sequence[int] = 2000,
        n_features: int = 1500,
        epsilon: float = 0.1,
        delta: float = 0.5,
        seed: int | None = 0,
        *,
        noise_variance: float = 1.0,
        **options: Any,
    ) -> None:
        super().__init__(
            n_tasks,
            task_size,
            n_features,
            epsilon,
            delta,
            seed,
            noise_variance=noise_variance,
            **options,
        )
        self.n_classes = 2
