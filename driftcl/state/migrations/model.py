"""The adaptive and the boosted learners."""

from __future__ import annotations

import math
from typing import Any

from driftcl.state.migrations import _boosted_2, _linear_1, _linear_2
from driftcl.state.migrations._flat import State, under


def to_format_3(state: State, format: int, params: dict[str, Any]) -> State:
    has_classes = "max_classes" in params
    if format == 1:
        return _without_bounds(_linear_1.flatten(state, has_classes))
    flat = _without_bounds(_linear_2.flatten(state, has_classes))
    delay = params.get("delay", flat["clock/lag"])
    flat["is_late"] = bool(flat["delay/delay"] if delay == "auto" else delay)
    flat["delay_limit"] = 4096.0
    if "lasting" in state["model"]:
        flat |= under("boosted", _boosted_2.flatten(state["model"]))
    return flat


def _without_bounds(flat: State) -> State:
    """The targets' range was not kept, and the floor at zero began only once a model was warm."""
    floor = {} if flat["is_warm"] else {"least_target": -math.inf}
    return flat | floor | {"low_target": -math.inf, "high_target": math.inf}
