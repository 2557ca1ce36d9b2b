"""The keys that the learners of numeric rows had in common in formats 1 and 2."""

from __future__ import annotations

from driftcl.state.migrations._flat import State


def labels_and_warnings(state: State) -> State:
    return {"labels/names": state["labels"], "warnings": state["notices"]}


def numeric_features(state: State) -> State:
    return {"features/names": state["features"]["names"]}
