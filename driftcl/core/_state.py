"""The one saved form of a learner: versioned plain data, used by pickle, deepcopy and `save`."""

from __future__ import annotations

import inspect
from typing import Any

from river import base
from river.optim import losses

FORMAT = 2

# All that a snapshot can ask to have built. Classes go by name, so their files are free to move.
_CLASSES: dict[str, type] = {
    f"river.{name}": getattr(losses, name)
    for name in ("Squared", "Huber", "Absolute", "Quantile", "Log", "Hinge", "CrossEntropy")
}


class Part(base.Base):
    """Something that its constructor's arguments describe in full."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("driftcl."):
            _CLASSES[cls.__name__] = cls


def _name_of(kind: type) -> str | None:
    names = (kind.__name__, f"river.{kind.__name__}")
    return next((name for name in names if _CLASSES.get(name) is kind), None)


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
        if kind not in _CLASSES:
            raise ValueError(f"the saved model names the unknown class {kind!r}")
        kind = _CLASSES[kind]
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
    model._engine.set_state(snapshot["state"])
    return model
