cdef enum LossType:
    SQUARED
    HUBER
    PINBALL
    LOG
    HINGE

cdef tuple LOSS_NAMES = ("squared", "huber", "pinball", "log", "hinge")


cdef inline double sigmoid(double margin) noexcept nogil:
    return 1.0 / (1.0 + exp(min(-margin, 700.0)))


@cython.final
cdef class MarginLoss:
    """A loss as a function of the margin w·x. A binary target is 0 or 1.

    `threshold` is Huber's ε or the hinge's margin. `positive` and `negative` weigh the log loss's
    two classes, or the pinball loss's two signs of y − margin.
    """

    cdef LossType type
    cdef double threshold, positive, negative

    def __init__(self, name, double threshold=0.0, double positive=1.0, double negative=1.0):
        self.type = <LossType><int>LOSS_NAMES.index(name)
        self.threshold, self.positive, self.negative = threshold, positive, negative

    cdef double value(self, double y, double margin) noexcept nogil:
        cdef double quadratic, error = margin - y
        if self.type == SQUARED:
            return error * error
        if self.type == HUBER:
            quadratic = min(fabs(error), self.threshold)
            return quadratic * (fabs(error) - 0.5 * quadratic)
        if self.type == PINBALL:
            return self.gradient(y, margin) * error
        if self.type == HINGE:
            return max(self.threshold - (2.0 * y - 1.0) * margin, 0.0)
        error = max(-margin if y else margin, 0.0) + log1p(exp(-fabs(margin)))
        return (self.positive if y else self.negative) * error

    cdef inline double gradient(self, double y, double margin) noexcept nogil:
        """The derivative of `value` with respect to the margin."""
        if self.type == SQUARED:
            return 2.0 * (margin - y)
        if self.type == HUBER:
            return clip(margin - y, -self.threshold, self.threshold)
        if self.type == PINBALL:
            return self.negative if margin > y else -self.positive
        if self.type == HINGE:
            return 1.0 - 2.0 * y if (2.0 * y - 1.0) * margin <= self.threshold else 0.0
        return -self.positive * sigmoid(-margin) if y else self.negative * sigmoid(margin)

    cdef inline double max_change(self, double y, double margin) noexcept nogil:
        """How far one step may move the margin: for regression, just far enough to fit the row."""
        if self.type == LOG or self.type == HINGE:
            return fabs(margin) + 30.0  # no margin fits a label, so this only limits outliers
        return fabs(margin - y)

    def values_and_gradients(self, list ys, list margins):
        values, gradients = [], []
        for i in range(len(ys)):
            values.append(self.value(ys[i], margins[i]))
            gradients.append(self.gradient(ys[i], margins[i]))
        return values, gradients
