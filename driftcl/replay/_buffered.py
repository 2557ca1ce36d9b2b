"""Algorithm 1 of the dual-memory paper: fill the short-term store, train on it, and empty it."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftcl._native.rows import Engine
from driftcl.core._checks import check_count
from driftcl.core._learner import Learner
from driftcl.memory._dual import Stores
from driftcl.memory._policy import Item


class BufferedEngine(Engine):
    def set_up(self, stores: Stores, batch_size: int, epochs: int, seed: int | None) -> None:
        self.stores = stores
        self.batch_size = check_count("batch_size", batch_size)
        self.epochs = check_count("epochs", epochs)
        self.random = np.random.default_rng(seed)
        self.rows = 0

    def store(self, x: Any, y: float, weight: float, task: Any) -> None:
        if self.stores.ends_with(task):
            self.flush()
        item = Item(x, float(y) if self.labels is None else int(y), float(weight), task, self.rows)
        self.rows += 1
        if self.stores.add(item, self):
            if self.stores.holds_a_task:
                self.notices.add(
                    "long task",
                    f"a task does not fit in budget={self.stores.budget:,}, so it is learnt in "
                    "parts",
                    "with short_term='task', give task ids or call flush() at each end",
                )
            self.flush()

    def flush(self) -> None:
        rows = self.stores.short
        if not rows:
            return
        try:
            self.prepare(rows)
            for epoch in range(self.epochs):
                if len(rows) > self.batch_size:
                    rows = [rows[i] for i in self.random.permutation(len(rows))]
                for start in range(0, len(rows), self.batch_size):
                    self.train(rows[start : start + self.batch_size], epoch == self.epochs - 1)
        except Exception:
            # Users' own code has failed. Kept, these rows would make it fail on every later one.
            self.stores.short = []
            raise
        self.stores.consolidate(self)

    def prepare(self, rows: Sequence[Item]) -> None:
        """Called before the passes over the short-term store."""

    def train(self, batch: list[Item], is_last_pass: bool) -> None:
        raise NotImplementedError

    def features(self, items: Sequence[Item]) -> Any:
        raise NotImplementedError

    def loss_gradient(self, items: Sequence[Item]) -> list[Any]:
        raise NotImplementedError


class BufferedLearner(Learner):
    _family = "replay"

    def flush(self) -> None:
        """Train on a part-filled short-term store now, as at the end of a task or a stream."""
        with self._lock:
            self._engine.flush()

    def stored_rows(self) -> tuple[collections.Counter[Any], collections.Counter[Any]]:
        """How many rows of each task the short-term and the long-term store hold."""
        with self._lock:
            stores = self._engine.stores
            short, long = ([item.task for item in rows] for rows in (stores.short, stores.long))
        return collections.Counter(short), collections.Counter(long)
