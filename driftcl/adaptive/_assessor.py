"""Turn a label and its weight into the `Truth` that every later stage learns from."""

from __future__ import annotations

from typing import Any

import cython

from driftcl.adaptive.families._family import Truth
from driftcl.adaptive.inputs._guard import Guard
from driftcl.adaptive.inputs._weighting import Weighting

if not cython.compiled:
    from driftcl.adaptive.families._family import pace_for
    from driftcl.core._hints import status


class Assessor:
    """Only a quantity has a `guard`."""

    def __init__(self, has_classes: bool) -> None:
        self.weighting = Weighting()
        self.guard: Any = None if has_classes else Guard()

    def assess(
        self,
        target: float,
        weight: float,
        credence: float,
        forecast: float,
        impurity: float,
        truth: Truth,
    ) -> status:
        """Fill the truth, for a row whose values are believed as far as `credence`.

        A quantity is judged by its distance from the `forecast`. Classes set the pace by their
        `impurity` so far, which is a half for two even ones.
        """
        scaled = self.weighting.scaled(weight)
        relative = self.weighting.relative(scaled)
        truth.target, truth.unguarded_weight = target, credence * relative
        if self.guard is not None:
            credence *= self.guard.credence(target, forecast)
            truth.arrears = self.guard.arrears
        truth.credence, truth.unevenness = credence, max(self.weighting.unevenness, 1.0)
        truth.weight, truth.absolute_weight = credence * relative, credence * scaled
        truth.pace = pace_for(2.0 * impurity) / truth.unevenness

    def get_state(self) -> dict:
        guard = None if self.guard is None else self.guard.get_state()
        return {"weighting": self.weighting.get_state(), "guard": guard}

    def set_state(self, state: dict) -> None:
        self.weighting.set_state(state["weighting"])
        if self.guard is not None:
            self.guard.set_state(state["guard"])
