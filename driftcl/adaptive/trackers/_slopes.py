"""Trackers with a weight for every feature: least mean squares on the whitened row."""

from __future__ import annotations

import math

from driftcl.adaptive.trackers._tracker import Tracker


class Slopes(Tracker):
    """Moves the `level`, all `slopes`, and those in `focus`, each with a window of so many rows.

    For its first `grows_for` rows, each window grows by `growth` a row. A window that starts at S
    and grows by one a row is a mean with a prior worth S rows.
    """

    def __init__(
        self,
        level: float,
        slopes: float,
        focus: float = math.inf,
        growth: float = 0.0,
        grows_for: float = math.inf,
    ) -> None:
        super().__init__()
        self.has_slopes = True
        self.level, self.slopes, self.focus, self.trend = level, slopes, focus, math.inf
        self.growth, self.grows_for = growth, grows_for


class Trend(Slopes):
    """Holt's smoothing with slopes, where `trend` is the window of the level's own steps.

    It is the one to trust when a jump or a trend in the target throws the centre about, since its
    weights are whole and do not move with the centre's.
    """

    def __init__(self, level: float, slopes: float, trend: float) -> None:
        super().__init__(level, slopes)
        self.is_whole, self.trend = True, trend
