"""The one saved form of a learner: versioned plain data, used by pickle, deepcopy and `save`."""

from __future__ import annotations

import importlib
import inspect
from typing import Any

from river import base

from driftcl.state import _fields

FORMAT = 3

# All that a snapshot can ask to have built. Classes go by name, so their files are free to move.
_RIVER_LOSSES = ("Squared", "Huber", "Absolute", "Quantile", "Log", "Hinge", "CrossEntropy")
_CLASSES: dict[str, type] = {}


class Part(base.Base):
    """Something that its constructor's arguments describe in full."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("driftcl."):
            _CLASSES[cls.__name__] = cls


def _name_of(kind: type) -> str | None:
    if kind.__module__ == "river.optim.losses" and kind.__name__ in _RIVER_LOSSES:
        return f"river.{kind.__name__}"
    return kind.__name__ if _CLASSES.get(kind.__name__) is kind else None


def _class_named(name: str) -> type:
    if name in [f"river.{loss}" for loss in _RIVER_LOSSES]:
        return getattr(importlib.import_module("river.optim.losses"), name.removeprefix("river."))
    if name not in _CLASSES:  # `import driftcl` leaves these until they are used
        importlib.import_module("driftcl.memory")
        importlib.import_module("driftcl.replay")
    if name not in _CLASSES:
        raise ValueError(f"the saved model names the unknown class {name!r}")
    return _CLASSES[name]


def describe(part: Any) -> dict[str, Any]:
    """A part's class and arguments. Foreign objects stay as they are, for pickle to handle."""
    params = {}
    for name, parameter in inspect.signature(type(part)).parameters.items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            value = getattr(part, name)
            is_plain = _name_of(type(value)) and not hasattr(value, "learn_one")
            params[name] = describe(value) if is_plain else value
    return {"class": _name_of(type(part)) or type(part), "params": params}


def build(description: dict[str, Any]) -> Any:
    kind = description["class"]
    if not isinstance(kind, type):
        kind = _class_named(kind)
    return kind(**{name: rebuilt(value) for name, value in description["params"].items()})


def rebuilt(setting: Any) -> Any:
    """A described setting as a constructor takes it."""
    is_part = type(setting) is dict and set(setting) == {"class", "params"}
    return build(setting) if is_part else setting


def restore(snapshot: dict[str, Any]) -> Any:
    """Rebuild a learner from its snapshot. Pickles name this function, so it can never move."""
    if snapshot["format"] not in range(1, FORMAT + 1):
        raise ValueError(
            f"the model was saved in format {snapshot['format']}, and this driftcl reads formats "
            f"up to {FORMAT}; upgrade driftcl"
        )
    model = build(snapshot)
    state = snapshot["state"]
    if snapshot["format"] < FORMAT:
        migration = importlib.import_module(f"driftcl.state.migrations.{model._family}")
        state = migration.to_format_3(state, snapshot["format"], snapshot["params"])
        if getattr(model, "delay", None) == "auto" and "delay/clock" not in state:
            model.delay = 0  # it was saved without that argument, whose default was then 0
    _fields.load(model._schema, model._engine, state)
    return model
