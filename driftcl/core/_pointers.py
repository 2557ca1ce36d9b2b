"""Pointer arithmetic for kernels that run uncompiled. `_pointers.pxd` has the compiled form."""

from typing import Any


def at(data: Any, offset: int) -> Any:
    """The cells of `data` from `offset` on."""
    return data[offset:]


floats_at = at
