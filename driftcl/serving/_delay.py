"""A model's `delay` while a join tells it how late labels come.

A join knows the age of each label. A model must estimate it, and cannot where rows are equal and
some never get a label. So the join also tells a model whose setting is "auto".
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any


def known_delay(model: Any) -> int | None:
    """As set or measured. None while the model only prepares for late labels, or has no delay."""
    is_known = hasattr(model, "is_delay_known") and model.is_delay_known()
    return model.current_delay if is_known else None


@contextlib.contextmanager
def auto_delay(model: Any) -> Iterator[None]:
    """Put "auto" back while the model is saved. It starts from the delay that it was told."""
    told, model.delay = model.delay, "auto"
    try:
        yield
    finally:
        model.delay = told
