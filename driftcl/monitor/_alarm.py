"""What users are told of a change."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any, Literal

from driftcl.core._checks import shown
from driftcl.core._text import printable

Kind = Literal["level", "effect", "distribution", "gaps", "noise"]
MAX_NAMED = 3  # in the sentence


@dataclasses.dataclass(frozen=True)
class Alarm:
    """A change that a learner has noticed. It prints as one sentence.

    Attributes
    ----------
    row
        The rows that had been learnt when it was raised. The change began some rows earlier.
    task
        The id of the task that moved, if only one did, and else `None`.
    kind
        What moved: the target's `"level"` (a class's share), a feature's `"effect"` on the target,
        a feature's own `"distribution"`, its share of `"gaps"`, or the `"noise"` in the target.
    features
        The features that moved, most first. Empty for the level and the noise.
    direction
        1 if the level, the noise or the first feature's effect, mean or share of gaps has risen,
        and -1 if it has fallen. 0 if there is no one direction, as for a category or a spread.
    label
        For a classifier's level or effect, the class that it concerns most.
    """

    row: int
    task: Hashable
    kind: Kind
    features: tuple[Hashable, ...]
    direction: int
    label: Any = None

    def __str__(self) -> str:
        names = [printable(name) for name in self.features[:MAX_NAMED]]
        if len(self.features) > MAX_NAMED:
            names.append(f"{len(self.features) - MAX_NAMED} more")
        listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        target = "the target" if self.label is None else f"the chance of {shown(self.label)}"
        share = f"the share of {shown(self.label)} in the target"
        subject = {
            "level": "the level of the target" if self.label is None else share,
            "effect": f"the effect of {listed} on {target}",
            "distribution": f"the {'mean' if self._is_directed else 'distribution'} of {listed}",
            "gaps": f"the share of gaps in {listed}",
            "noise": "the noise in the target",
        }[self.kind]
        verb = "changed" if not self._is_directed else "risen" if self.direction > 0 else "fallen"
        place = "" if self.task is None else f" in task {shown(self.task)}"
        return printable(f"By row {self.row:,}, {subject} has {verb}{place}.")

    @property
    def _is_directed(self) -> bool:
        return self.direction != 0 and len(self.features) <= 1
