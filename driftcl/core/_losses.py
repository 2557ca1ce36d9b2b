"""Turn River's losses into compiled ones. `river.optim` is slow to import, so it is done late."""

from __future__ import annotations

from typing import Any

from driftcl._native.prox import MarginLoss
from driftcl.core._checks import check_positive, check_range


def regression_loss(loss: Any) -> MarginLoss:
    if loss is None:
        return MarginLoss("squared")
    from river.optim import losses

    if type(loss) is losses.Squared:
        return MarginLoss("squared")
    if type(loss) is losses.Huber:
        return MarginLoss("huber", check_positive("Huber's epsilon", loss.epsilon))
    if type(loss) is losses.Absolute:
        return MarginLoss("pinball")
    if type(loss) is losses.Quantile:
        alpha = check_range("Quantile's alpha", loss.alpha, 0.0, 1.0)
        return MarginLoss("pinball", positive=alpha, negative=1.0 - alpha)
    raise ValueError(
        f"loss must be river.optim.losses.Squared(), Huber(), Absolute() or Quantile(), not {loss}"
    )


def binary_loss(loss: Any) -> MarginLoss:
    if loss is None:
        return MarginLoss("log")
    from river.optim import losses

    if type(loss) is losses.Log:
        positive = check_range("weight_pos", loss.weight_pos)
        return MarginLoss(
            "log", positive=positive, negative=check_range("weight_neg", loss.weight_neg)
        )
    if type(loss) is losses.Hinge:
        return MarginLoss("hinge", check_range("Hinge's threshold", loss.threshold))
    raise ValueError(f"loss must be river.optim.losses.Log() or Hinge(), not {loss}")
