"""The seasons of a series whose times are plain numbers, and so have no calendar."""

from __future__ import annotations

from typing import Any

import numpy as np

USUAL_SEASONS = (7, 12, 24)
MAX_POINTS = 2048
MIN_DEPTH = 0.3  # of a dip, as a share of the peak before it
NEAR_BEST = 0.85


def find_seasons(times: Any, values: Any, period: float) -> list[int]:
    """Three lengths in periods, shortest first. Where too few are found, usual ones stand in.

    A season is a dip in the variance of the differences at each lag, as in de Cheveigné and
    Kawahara (2002), YIN. The first is the shortest dip that is nearly the deepest, and each further
    one must be clearly deeper.
    """
    positions = np.round((times - times[-1]) / period) + MAX_POINTS - 1
    is_recent = positions >= 0
    series = np.full(MAX_POINTS, np.nan)
    series[positions[is_recent].astype(int)] = values[is_recent]
    variances = _difference_variances(series[int(positions[is_recent][0]) :])
    found: list[int] = []
    if len(variances) > 3 and variances.max() > 0:
        peaks = np.maximum.accumulate(variances)
        depths = 1.0 - np.divide(variances, peaks, out=np.ones_like(peaks), where=peaks > 0)
        # Noise makes dips too, which are deeper where there are few pairs.
        least = max(MIN_DEPTH, min(4.0 / np.sqrt(len(variances)), 0.8))
        is_open = depths > least
        while is_open.any() and len(found) < len(USUAL_SEASONS):
            lag = int(np.argmax(is_open & (depths >= NEAR_BEST * depths[is_open].max())))
            lag += int(np.argmin(variances[lag : lag + lag // 4 + 1]))
            found.append(lag)
            is_open &= (variances < (1.0 - least) * variances[lag]) & (np.arange(len(peaks)) > lag)
    usual = [length for length in USUAL_SEASONS if length not in found]
    return sorted([*found, *usual][: len(USUAL_SEASONS)])


def _difference_variances(series: Any) -> Any:
    """For each lag up to half of the series' length. A trend adds nothing to them."""
    n, is_known = len(series), np.isfinite(series)
    centred = np.where(is_known, series - np.nanmean(series), 0.0)
    centred /= np.abs(centred).max() or 1.0
    known, values, squares = np.fft.rfft([is_known, centred, centred**2], 2 * n)

    def lagged_sums(earlier: Any, later: Any) -> Any:
        return np.fft.irfft(np.conj(earlier) * later, 2 * n)[: n // 2 + 1]

    pairs = np.round(lagged_sums(known, known))
    sums = lagged_sums(known, values) - lagged_sums(values, known)
    summed_squares = lagged_sums(known, squares) + lagged_sums(squares, known)
    summed_squares -= 2.0 * lagged_sums(values, values)
    counts = np.maximum(pairs, 1.0)
    variances = np.maximum(summed_squares / counts - (sums / counts) ** 2, 0.0).round(12)
    return np.where(pairs >= 4, variances, variances.max())
