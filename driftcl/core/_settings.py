"""Keep what is saved in step with the engine, which reads its settings once, when it is built."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

from river import base

from driftcl.core._checks import shown
from driftcl.core._notices import warn
from driftcl.core._state import build, describe, rebuilt


def recording(init: Callable[..., None]) -> Callable[..., None]:
    """Make a learner's constructor leave its settings in `_built_with`."""

    @functools.wraps(init)
    def construct(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        if type(self).__init__ is construct:  # a subclass's constructor has the last word
            # A subclass that does not keep its arguments cannot be saved, but it can be used.
            with contextlib.suppress(AttributeError):
                fixed = _fixed_names(type(self)) - self._mutable_attributes
                params = describe(self)["params"]
                self._built_with = {name: params[name] for name in params if name in fixed}

    return construct


def _fixed_names(kind: type) -> frozenset[str]:
    """The arguments that go to the engine: not a subclass's own, nor views of the engine."""
    own = next(parent for parent in kind.__mro__ if parent.__module__.startswith("driftcl."))
    names = inspect.signature(own).parameters
    return frozenset(name for name in names if not isinstance(getattr(own, name, None), property))


def overruled(model: Any) -> dict[str, Any]:
    """The settings whose attributes have been changed in vain, as they were first described."""
    now = describe(model)
    changed = {
        name: first
        for name, first in model._built_with.items()
        if not _is_same(first, now["params"][name])
    }
    in_vain = {name: first for name, first in changed.items() if not _is_shared(model, name)}
    if len(in_vain) < len(changed):
        try:
            build({**now, "params": now["params"] | in_vain})
        except (TypeError, ValueError):  # `load` would be refused in the same way
            return changed
    return in_vain


def describe_as_built(model: Any) -> dict[str, Any]:
    """Do as `describe`, but with the settings that fit the engine's state."""
    description = describe(model)
    for name, first in overruled(model).items():
        description["params"][name] = first
        warn(
            "changed setting",
            f"{name} was changed after this {type(model).__name__} was built, which is too late: "
            f"it is saved or copied with {name}={shown(rebuilt(first))}",
            f"for a new model with another setting, use clone({{{name!r}: ...}})",
        )
    return description


def _is_shared(model: Any, name: str) -> bool:
    """Whether the engine, or its part of that name, uses this very object and sees changes."""
    value, held = getattr(model, name), getattr(model._engine, name, None)
    return isinstance(value, base.Base) and (value is held or value is getattr(held, name, None))


def _is_same(first: Any, now: Any) -> bool:
    try:
        return first is now or bool(first == now)
    except ValueError:  # an array has no one truth value
        return False
