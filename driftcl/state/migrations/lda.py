"""`StreamingLDA`, whose formats 1 and 2 are alike."""

from __future__ import annotations

from typing import Any

from driftcl.state.migrations._engine import labels_and_warnings, numeric_features
from driftcl.state.migrations._flat import State, named, under


def to_format_3(state: State, format: int, params: dict[str, Any]) -> State:
    pending = [[row[column] for row in state["pending"]] for column in range(3)]
    return {
        **numeric_features(state),
        **labels_and_warnings(state),
        "random": state["random"],
        **under("embedding", named("directions phases bandwidth", state["embedding"])),
        **under("statistics", named("totals means scatter", state["statistics"])),
        **under("pending", named("rows labels weights", pending)),
        **named("counts unsolved_rows", state["counts"]),
        **under("solution", named("weights offsets", state["solution"])),
    }
