"""A model with its join and its scorecard. It does no I/O."""

from __future__ import annotations

import datetime
from typing import Any

from driftcl._native.serving import DEFAULT_LABEL, Join, ModelHandler, Scorecard
from driftcl.serving._delay import known_delay
from driftcl.state.schema import serving as schema


class Service:
    """Serves an adaptive or boosted model, by `handler.serve`.

    If `has_default_label`, the caller sets `handler.default_label` before the first row.
    """

    def __init__(
        self,
        model: Any,
        *,
        id_name: str | None,
        interval: float | None,
        max_waiting: int,
        has_default_label: bool,
        measures_delay: bool,
    ) -> None:
        self.model, self.scorecard = model, Scorecard(model)
        self.handler = ModelHandler(model, self.scorecard, id_name, interval, measures_delay)
        default = DEFAULT_LABEL if has_default_label else None
        self.join = Join(self.handler, max_waiting, default, known_delay(model) or 0)

    def state(self) -> dict[str, Any]:
        """What is saved beside the model."""
        return schema.dump(schema.JOIN, self.join) | schema.dump(schema.SCORECARD, self.scorecard)

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state`. If it has no join, the model's features show what rows hold."""
        schema.load(schema.SCORECARD, self.scorecard, state)
        if not schema.load(schema.JOIN, self.join, state) and self.model.n_rows_learnt():
            example: dict[str, Any] = {}
            for name in self.model.known_features():
                is_time = self.model.feature_type(name) is datetime.datetime
                example[str(name)] = datetime.date.min if is_time else 0.0
            self.join.expect(example)
