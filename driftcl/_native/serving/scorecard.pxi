cimport cython
from libc.math cimport NAN, fabs, log

cdef double LOSS_WINDOW = 1000.0  # in labels
cdef double MIN_PROBABILITY = 1e-15

cdef enum:
    MAX_POINTS = 256
    MAX_SCORED_TASKS = 10_000


@cython.final
cdef class RunningMean:
    """The sums behind the mean of all values, and behind an exponentially weighted mean.

    The latter forgets 1/`LOSS_WINDOW` of the past at each value.
    """

    cdef public double count, total, recent_count, recent_total

    cdef void add(self, double value) noexcept:
        self.count, self.total = self.count + 1.0, self.total + value
        self.recent_count += 1.0 - self.recent_count / LOSS_WINDOW
        self.recent_total += value - self.recent_total / LOSS_WINDOW


@cython.final
cdef class Scorecard:
    """The running loss of the forecasts as they were issued, beside that of a naive forecast.

    A regression is scored by absolute error, beside the task's last label. A class is scored by
    log loss, beside the shares of the classes so far.

    `points` has (rows learnt, labels scored, total loss, total naive loss) at even steps.
    """

    cdef readonly RunningMean loss, naive_loss, coverage
    cdef public dict last_labels
    cdef public list class_counts, points
    cdef public double step
    cdef object _model

    def __init__(self, model):
        self.loss, self.naive_loss, self.coverage = RunningMean(), RunningMean(), RunningMean()
        self.last_labels, self.class_counts, self.points, self.step = {}, [], [], 8.0
        self._model = model

    cdef last_label(self, task):
        """The naive forecast: for a new task the last of any, and NaN before the first."""
        label = self.last_labels.get(task)
        return self.last_labels.get(None, NAN) if label is None else label

    cdef add_regression(self, y, task, tuple forecast):
        """`forecast` is the prediction, the naive one, and an interval's ends if there are any."""
        cdef double target = y, prediction = forecast[0], naive = forecast[1]
        if naive == naive:
            self._add(fabs(target - prediction), fabs(target - naive))
            if len(forecast) == 4:
                self.coverage.add(forecast[2] <= y <= forecast[3])
        labels = self.last_labels
        if task is not None and task not in labels and len(labels) > MAX_SCORED_TASKS:
            for oldest in labels:
                if oldest is not None:
                    del labels[oldest]
                    break
        labels[None] = labels[task] = y

    cdef add_class(self, Py_ssize_t index, tuple probabilities):
        """A row is not scored if the model had yet to meet its class, or any other."""
        cdef double share, probability
        counts, n_classes = self.class_counts, len(probabilities)
        while len(counts) <= index:
            counts.append(0)
        if index < n_classes and n_classes > 1:
            share = (counts[index] + 1) / (sum(counts) + max(len(counts), n_classes))
            probability = probabilities[index]
            self._add(-log(max(probability, MIN_PROBABILITY)), -log(share))
        counts[index] += 1

    cdef _add(self, double loss, double naive_loss):
        self.loss.add(loss)
        self.naive_loss.add(naive_loss)
        if self.loss.count >= self.step * (len(self.points) + 1):
            totals = [self.loss.count, self.loss.total, self.naive_loss.total]
            self.points.append([self._model.n_rows_learnt(), *totals])
            if len(self.points) >= MAX_POINTS:
                self.points, self.step = self.points[1::2], 2.0 * self.step
