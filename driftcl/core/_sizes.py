"""The bytes in an object's arrays."""

from __future__ import annotations

import gc
import types
from typing import Any

import numpy as np


def array_bytes(root: Any) -> int:
    """The cells of every array that an object holds, however deep, and that owns its cells."""
    seen, pending, total = {id(root)}, [root], 0
    while pending:
        for held in gc.get_referents(pending.pop()):
            if id(held) in seen or isinstance(held, type | types.ModuleType | types.FunctionType):
                continue
            seen.add(id(held))
            pending.append(held)
            if isinstance(held, np.ndarray) and held.flags.owndata:
                total += held.nbytes
    return total
