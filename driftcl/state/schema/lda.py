"""The keys of `StreamingLDA`."""

from __future__ import annotations

from typing import Any

import numpy as np

from driftcl.state._fields import Array, Check, Copied, Count, Entry, Number, Size, Value
from driftcl.state.schema.engine import LABELS_AND_WARNINGS, NUMERIC_FEATURES


def _shapes_agree(engine: Any) -> bool:
    """The statistics lack the classes and features that only pending rows have."""
    n_classes, n_features = engine.means.shape
    return (
        engine.totals.shape == (n_classes,)
        and engine.scatter.shape == (n_features, n_features)
        and engine.weights.shape[1:] == engine.offsets.shape == (len(engine.counts),)
        and len(engine.pending_rows) == len(engine.pending_labels) == len(engine.pending_weights)
    )


def _has_no_nan(engine: Any) -> bool:
    return not any(np.isnan(array).any() for array in (engine.totals, engine.means, engine.scatter))


LDA: list[Entry] = [
    *NUMERIC_FEATURES,
    *LABELS_AND_WARNINGS,
    Value("random", "random.bit_generator.state", dict),
    Size("random features", "size"),
    Size("mapped features", lambda engine: engine.reader.n_features - 1 if engine.size else 0),
    Array("embedding/directions", ("mapped features", "random features")),
    Array("embedding/phases", ("random features",)),
    Number("embedding/bandwidth"),
    Value("statistics/totals", kind=np.ndarray),
    Value("statistics/means", kind=np.ndarray),
    Value("statistics/scatter", kind=np.ndarray),
    Copied("pending/rows", "pending_rows"),
    Copied("pending/labels", "pending_labels"),
    Copied("pending/weights", "pending_weights"),
    Copied("counts"),
    Count("unsolved_rows"),
    Value("solution/weights", kind=np.ndarray),
    Array("solution/offsets", ("classes",)),
    Check(_shapes_agree, "its arrays disagree in size"),
    Check(_has_no_nan, "its statistics hold a NaN"),
]
