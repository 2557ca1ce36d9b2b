"""Fold the tracker "last 30 errors" of format 2 into those that format 3 keeps."""

from __future__ import annotations

import numpy as np

from driftcl.state.migrations._flat import State

DROPPED, SUCCESSOR = "last 30 errors", "last 4 errors"
# Only the stacker reads these trackers' levels, so they can move without moving anything else.
CARRIERS = ["fast level", "fast slopes", "slow slopes", "last 4 errors"]
COPIES = ["", "/copies/newer", "/copies/older"]


def fold(ensemble: State) -> State:
    """A drift ensemble's keys without that tracker, and with the same predictions.

    Its successor takes its weight. The carriers' levels make up the difference, by the least move.
    """
    state, names = dict(ensemble), list(ensemble["trackers"])
    dropped, successor = names.index(DROPPED), names.index(SUCCESSOR)
    carriers = list(map(names.index, CARRIERS))
    for copy in COPIES:
        if f"state/levels{copy}" not in state:
            continue
        weights = np.array(state[f"combiner/stacker/weights{copy}"])
        levels = np.array(state[f"state/levels{copy}"])
        w, level = weights.reshape(-1), levels.reshape(-1, 2, len(names))[:, 0]
        lost = w[dropped] * (level[:, dropped] - level[:, successor])
        w[successor] += w[dropped]
        level[:, carriers] += np.outer(lost, w[carriers]) / (w[carriers] @ w[carriers] + 1e-12)
        # The copies are flat, and the latest tables have their shapes.
        is_kept = np.arange(levels.size) % len(names) != dropped
        state[f"state/levels{copy}"] = levels.ravel()[is_kept].reshape(*levels.shape[:-1], -1)
        state[f"combiner/stacker/weights{copy}"] = np.delete(weights, dropped, axis=-1)
    merge = np.delete(np.eye(len(names)), dropped, axis=0)
    if state["state/rows"]:  # or else it keeps the prior of a new model
        merge[:, dropped] = merge[:, successor]
    covariance = merge @ state["combiner/stacker/covariance"] @ merge.T
    state["combiner/stacker/covariance"] = np.triu(covariance) + np.triu(covariance, 1).T
    return state | {"trackers": [name for name in names if name != DROPPED]}
