"""River's losses as compiled functions of the margin w·x. A binary target is 0 or 1."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.libc.math import exp, log1p
from river.optim import losses

from driftcl.core._checks import check_positive, check_range


def sigmoid(margin: float) -> float:
    return 1.0 / (1.0 + exp(min(-margin, 700.0)))


class Loss:
    def value(self, y: float, margin: float) -> float:
        return 0.0

    def slope(self, y: float, margin: float) -> float:
        """The derivative of `value` with respect to the margin."""
        return 0.0

    def room(self, y: float, margin: float) -> float:
        """How far one step may move the margin: for regression, just far enough to fit the row."""
        return abs(margin - y)

    def each(self, ys: Any, margins: Any) -> Any:
        """The values and the slopes of many rows."""
        pairs = list(zip(ys.tolist(), margins.tolist(), strict=True))
        return [self.value(y, m) for y, m in pairs], [self.slope(y, m) for y, m in pairs]


@cython.cclass
class Squared(Loss):
    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, y: float, margin: float) -> float:
        return (margin - y) * (margin - y)

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, y: float, margin: float) -> float:
        return 2.0 * (margin - y)


@cython.cclass
class Huber(Loss):
    epsilon: float

    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon

    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, y: float, margin: float) -> float:
        quadratic = min(abs(margin - y), self.epsilon)
        return quadratic * (abs(margin - y) - 0.5 * quadratic)

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, y: float, margin: float) -> float:
        return max(-self.epsilon, min(self.epsilon, margin - y))


@cython.cclass
class Pinball(Loss):
    """The quantile and absolute losses: a cost for each unit too high and each unit too low."""

    over: float
    under: float

    def __init__(self, over: float, under: float) -> None:
        self.over = over
        self.under = under

    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, y: float, margin: float) -> float:
        return self.slope(y, margin) * (margin - y)

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, y: float, margin: float) -> float:
        return self.over if margin > y else -self.under


@cython.cclass
class BinaryLoss(Loss):
    @cython.cfunc
    @cython.exceptval(check=False)
    def room(self, y: float, margin: float) -> float:
        # No finite margin fits a label, so this only stops a freak row from wrecking the weights.
        return abs(margin) + 30.0


@cython.cclass
class Log(BinaryLoss):
    positive: float
    negative: float

    def __init__(self, positive: float, negative: float) -> None:
        self.positive = positive
        self.negative = negative

    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, y: float, margin: float) -> float:
        wrong = -margin if y else margin
        return (self.positive if y else self.negative) * (max(wrong, 0.0) + log1p(exp(-abs(wrong))))

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, y: float, margin: float) -> float:
        return -self.positive * sigmoid(-margin) if y else self.negative * sigmoid(margin)


@cython.cclass
class Hinge(BinaryLoss):
    threshold: float

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, y: float, margin: float) -> float:
        return max(self.threshold - (2.0 * y - 1.0) * margin, 0.0)

    @cython.cfunc
    @cython.exceptval(check=False)
    def slope(self, y: float, margin: float) -> float:
        sign = 2.0 * y - 1.0
        return -sign if sign * margin <= self.threshold else 0.0


def regression_loss(loss: Any) -> Loss:
    if loss is None or type(loss) is losses.Squared:
        return Squared()
    if type(loss) is losses.Huber:
        return Huber(check_positive("Huber's epsilon", loss.epsilon))
    if type(loss) is losses.Absolute:
        return Pinball(1.0, 1.0)
    if type(loss) is losses.Quantile:
        alpha = check_range("Quantile's alpha", loss.alpha, 0.0, 1.0)
        return Pinball(1.0 - alpha, alpha)
    raise ValueError(
        f"loss must be river.optim.losses.Squared(), Huber(), Absolute() or Quantile(), not {loss}"
    )


def binary_loss(loss: Any) -> Loss:
    if loss is None:
        return Log(1.0, 1.0)
    if type(loss) is losses.Log:
        return Log(
            check_range("weight_pos", loss.weight_pos), check_range("weight_neg", loss.weight_neg)
        )
    if type(loss) is losses.Hinge:
        return Hinge(check_range("Hinge's threshold", loss.threshold))
    raise ValueError(f"loss must be river.optim.losses.Log() or Hinge(), not {loss}")
