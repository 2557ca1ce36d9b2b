"""Class labels, numbered by first arrival so that a new class never moves an old one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from driftcl.core._checks import check_key, shown
from driftcl.core._identity import Spellings, key_of


class Labels:
    """`index` maps each label, as it first came, to its output; `names` lists the answers.

    `order` has the outputs as users see them: by label, or by arrival if labels cannot be compared.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.index: dict[Any, int] = {}
        self.names: list[Any] = []
        self.order: list[int] = []
        self.spellings = Spellings(self.index)

    def check(self, label: Any, also_new: dict[Any, Any]) -> None:
        """Refuse a label that cannot be added after those in `also_new`, or note it there."""
        check_key(label, "the label y")
        if self.spellings.find(label) not in self.index and key_of(label) not in also_new:
            if len(self.index) + len(also_new) >= self.limit:
                raise ValueError(self._refusal(label, [*self.index, *also_new.values()]))
            also_new[key_of(label)] = label

    def _refusal(self, label: Any, known: list[Any]) -> str:
        return (
            f"the label {shown(label)} would be one class more than max_classes={self.limit}; "
            "raise that limit, or use a regressor if y is a quantity"
        )

    def add(self, label: Any) -> int:
        label = self.spellings.find(label)
        if label not in self.index:
            self._append(label)
        return self.index[label]

    def _append(self, label: Any) -> None:
        self.index[label] = self._new_output(label)
        self.spellings.add(label)
        self.order[:] = range(len(self.names))
        with contextlib.suppress(TypeError):
            self.order[:] = sorted(self.order, key=self.names.__getitem__)

    def _new_output(self, label: Any) -> int:
        self.names.append(label)
        return len(self.names) - 1

    def load(self, labels: Iterable[Any]) -> None:
        """Each keeps its own output, even if it is a spelling of another."""
        for label in labels:
            check_key(label, "a label")
            if label in self.index or len(self.index) == self.limit:
                raise ValueError(f"the label {shown(label)} is repeated, or is one too many")
            self._append(label)


class BinaryLabels(Labels):
    """Two labels. `True` or 1 is the positive one; of any other pair, the second to arrive."""

    _remedy = "wrap it in river.multiclass.OneVsRestClassifier"

    def __init__(self) -> None:
        super().__init__(limit=2)
        self.names += [False, True]
        self.order += [0, 1]

    def _refusal(self, label: Any, known: list[Any]) -> str:
        return (
            f"this classifier is binary and has the labels {shown(known)}, so it cannot learn "
            f"{shown(label)}; {self._remedy}"
        )

    def _value_of(self, label: Any) -> Any:
        return label

    def _new_output(self, label: Any) -> int:
        value = self._value_of(label)
        side = 1 - next(iter(self.index.values())) if self.index else int(value in (True,))
        if not self.index and value not in (False, True):
            self.names[:] = [label]  # its partner is not known yet
        else:
            self.names[side : side + 1] = [label]
        return side


class OrderedLabels(BinaryLabels):
    """For an offset or a constraint, which is about the second. The text "1" is that one."""

    _remedy = "monotone and offset_column are for two classes"

    def _value_of(self, label: Any) -> Any:
        return key_of(label)
