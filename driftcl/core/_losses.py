"""Turn River's losses into compiled ones. `river.optim` is slow to import, so it is done late."""

from __future__ import annotations

from typing import Any

from driftcl._native.prox import Loss
from driftcl.core._checks import check_positive, check_range


def regression_loss(loss: Any) -> Loss:
    if loss is None:
        return Loss("squared")
    from river.optim import losses

    if type(loss) is losses.Squared:
        return Loss("squared")
    if type(loss) is losses.Huber:
        return Loss("huber", check_positive("Huber's epsilon", loss.epsilon))
    if type(loss) is losses.Absolute:
        return Loss("pinball")
    if type(loss) is losses.Quantile:
        alpha = check_range("Quantile's alpha", loss.alpha, 0.0, 1.0)
        return Loss("pinball", positive=alpha, negative=1.0 - alpha)
    raise ValueError(
        f"loss must be river.optim.losses.Squared(), Huber(), Absolute() or Quantile(), not {loss}"
    )


def binary_loss(loss: Any) -> Loss:
    if loss is None:
        return Loss("log")
    from river.optim import losses

    if type(loss) is losses.Log:
        positive = check_range("weight_pos", loss.weight_pos)
        return Loss("log", positive=positive, negative=check_range("weight_neg", loss.weight_neg))
    if type(loss) is losses.Hinge:
        return Loss("hinge", check_range("Hinge's threshold", loss.threshold))
    raise ValueError(f"loss must be river.optim.losses.Log() or Hinge(), not {loss}")
