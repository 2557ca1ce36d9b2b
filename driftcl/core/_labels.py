"""Class labels, numbered by first arrival so that a new class never moves an old one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from driftcl.core._checks import check_key, shown


class Labels:
    """`index` maps each label that has arrived to its output; `names` lists the answers."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.index: dict[Any, int] = {}
        self.names: list[Any] = []

    def check(self, label: Any, also_new: dict[Any, None]) -> None:
        """Refuse a label that cannot be added after those in `also_new`, or note it there."""
        check_key(label, "the label y")
        if label not in self.index and label not in also_new:
            if len(self.index) + len(also_new) >= self.limit:
                raise ValueError(self._refusal(label, [*self.index, *also_new]))
            also_new[label] = None

    def _refusal(self, label: Any, known: list[Any]) -> str:
        return (
            f"the label {shown(label)} would be one class more than max_classes={self.limit}; "
            "raise that limit, or use a regressor if y is a quantity"
        )

    def add(self, label: Any) -> int:
        if label not in self.index:
            self.index[label] = len(self.names)
            self.names.append(label)
        return self.index[label]

    def load(self, labels: Iterable[Any]) -> None:
        for label in labels:
            self.check(label, {})
            self.add(label)


class BinaryLabels(Labels):
    """Two labels. `True` or 1 is the positive one; of any other pair, the second to arrive."""

    def __init__(self) -> None:
        super().__init__(limit=2)
        self.names += [False, True]

    def _refusal(self, label: Any, known: list[Any]) -> str:
        return (
            f"this classifier is binary and has the labels {shown(known)}, so it cannot learn "
            f"{shown(label)}; wrap it in river.multiclass.OneVsRestClassifier"
        )

    def add(self, label: Any) -> int:
        if label not in self.index:
            side = 1 - next(iter(self.index.values())) if self.index else int(label in (True,))
            if not self.index and label not in (False, True):
                self.names[:] = [label]  # its partner is not known yet
            else:
                self.names[side : side + 1] = [label]
            self.index[label] = side
        return self.index[label]
