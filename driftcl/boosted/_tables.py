"""Explanations as a table of text, and as a frame."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from driftcl.boosted._explanations import Explanation
from driftcl.core._batch import Batch
from driftcl.core._learner import Row
from driftcl.core._text import text_table


def contribution_frame(explanations: list[Explanation], batch: Batch, shows_label: bool) -> Any:
    rows = [it.features | {"(baseline)": it.baseline} | it._context_parts() for it in explanations]
    found = dict.fromkeys(name for it in explanations for name in it.features)
    names = [*dict.fromkeys([*(name for name in batch.columns if name in found), *found])]
    names += ["(baseline)", "(task)", "(history)", "(recent drift)"]
    values = np.reshape([[row.get(name, 0.0) for name in names] for row in rows], (-1, len(names)))
    if (frame := batch.frame_like(values, names)) is values:
        import pandas

        frame = pandas.DataFrame(values, columns=names)
    if not shows_label:
        return frame
    frame, labels = nw.from_native(frame), [it.label for it in explanations]
    labels = labels if len(set(map(type, labels))) == 1 else list(map(str, labels))
    column = nw.new_series("(label)", labels, backend=frame.implementation)
    return frame.with_columns(column).to_native()


def debug_table(x: Row, explanation: Explanation) -> str:
    rows: list[tuple[Hashable, str, float]] = [("Baseline", "", explanation.baseline)]
    rows += [(name, value_text(x, name), part) for name, part in explanation.features.items()]
    context = explanation._context_parts().items()
    rows += [(name.strip("()").capitalize(), "", part) for name, part in context if part]
    rows.append(("Total", "", explanation.total))
    cells = [(name, value, f"{part + 0.0:.6g}") for name, value, part in rows]
    return text_table(["Name", "Value", "Contribution"], cells)


def value_text(x: Any, name: Any) -> str:
    """A feature's value as it was given. The name of a nested one is its path, with dots."""
    if name not in x and isinstance(name, str):
        for key, inner in x.items():
            if hasattr(inner, "items") and name.startswith(f"{key}."):
                return value_text(inner, name.removeprefix(f"{key}."))
    value = x.get(name, "")
    text = f"{value:.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
    return text if len(text) <= 32 else f"{text[:31]}…"
