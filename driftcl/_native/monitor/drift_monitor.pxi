cdef const double BLOCK_ROWS = 16.0
cdef const double ROWS_PER_FALSE_ALARM = 300_000.0
# A warning window opens this far below the threshold, and is dropped a little lower.
cdef const double WARNING_MARGIN = 7.0
cdef const double CLEAR_MARGIN = 9.0
cdef const Py_ssize_t MIN_WARNING_ROWS = 48
cdef const double MAX_BOUNDED_ERROR = 3.0
cdef const double COMMON_CLASS = 0.15  # a class with this share is not rare
cdef const double NONLINEAR_WINDOW = 100.0
cdef const double QUIET_ROWS = 1024.0  # without an alarm
cdef const double TARGET_WINDOW = 1000.0
# Errors below this share of the target's own deviation are nothing. Nor is what is left of the
# prior, which weighs up to so many rows.
cdef const double NEGLIGIBLE_ERROR = 2e-4
cdef const double PRIOR_ROWS = 20.0
# The correction starts after this many rows for each weight, and is slow until the first alarm.
cdef const double ROWS_PER_WEIGHT = 3.0
cdef const double FIRST_CORRECTION_RATE = 0.4


cdef inline Py_ssize_t class_of(Py_ssize_t output) noexcept nogil:
    """Two classes have one column of residuals, class 1's. More have one each, class 1's first."""
    return 1 - output if output < 2 else output


@cython.final
cdef class DriftMonitor:
    """Passes each row to the detectors, and says when one of them is past the `threshold`.

    `nonlinear_size` is the recent size of the shared prediction's non-linear part.
    """

    cdef readonly ResidualDetector stream
    cdef readonly FeatureDetector features
    cdef readonly NewClassDetector new_classes
    cdef readonly RareClassDetector rare_classes
    cdef readonly FitCompensation compensation
    cdef readonly Py_ssize_t n_outputs
    cdef readonly double threshold
    cdef public double target_mean, target_deviation, nonlinear_size
    cdef Moments _moments
    cdef Table _residuals, _errors, _units

    def __init__(
        self,
        Standardizer standardizer,
        Table weights,
        UpdateDirection direction,
        bint is_regression,
    ):
        self._moments, self.features = standardizer.moments, FeatureDetector()
        self.stream = ResidualDetector(is_regression, 0.0)
        if is_regression:
            self.compensation = FitCompensation(standardizer, weights, direction)
        else:
            self.new_classes, self.rare_classes = NewClassDetector(), RareClassDetector()
        self.resize(1, [])

    cdef int resize(self, Py_ssize_t n_outputs, list are_calendar) except -1:
        """Follow the model's outputs, and add the features that have joined z."""
        cdef Py_ssize_t n_columns = 1 if n_outputs == 1 else n_outputs + 1
        self.n_outputs, self._errors = n_outputs, Table(n_outputs + 1)
        self._residuals, self._units = Table(n_columns), Table(n_columns)
        self.features.extend(are_calendar)
        size = self.features.tests.size
        if self.compensation is not None:
            self.compensation.resize(size)
        else:
            self.new_classes.resize(n_outputs + 1)
            self.rare_classes.tests.resize(n_outputs + 1, size)
        # Each test goes two ways, and a row is in the tests of the stream and of its task.
        self.threshold = log(2 * (2 * n_columns + 3) * size * ROWS_PER_FALSE_ALARM / BLOCK_ROWS)
        return self.stream.resize(n_columns, size)

    cdef ResidualDetector update(
        self,
        FeatureVector x,
        StandardRow z,
        ResidualDetector own,
        Predictions predictions,
        WeightedTarget y,
        double rows,
    ):
        """Take the last of `rows`, and return a detector that is now sure of a change, or None."""
        cdef ResidualDetector sure = None
        cdef bint is_fitted = rows > ROWS_PER_WEIGHT * z.size
        cdef bint tests_features = self.tests_features()
        unit = self.stream.unit if own is None else own.unit
        if self.compensation is not None:
            self._set_regression_errors(z, own, predictions, y, rows)
            rate = FIRST_CORRECTION_RATE if self.stream.age == self.stream.rows else 1.0
            self._units.data[0] = rate * min(unit, self.stream.unit) * is_fitted
        else:
            self._set_class_errors(z, own, predictions, y, rows)
        if tests_features:
            self.features.update(z, x)
        self.stream.update(z, self._errors.data, self._units.data, self._residuals.data)

        if own is not None:
            for o in range(own.n_outputs):
                self._units.data[o] = unit * is_fitted
            own.update(z, self._errors.data, self._units.data, self._residuals.data)
            if own.pending >= BLOCK_ROWS:
                own.close(self.features.surges, self.nonlinear_size)
                sure = own if self._is_sure(own, own.evidence) else None
        if self.stream.pending >= BLOCK_ROWS:
            if self._is_sure(self.stream, self._close_stream(x, tests_features, rows)):
                sure = self.stream
        return sure

    cdef inline void _set_regression_errors(
        self,
        StandardRow z,
        ResidualDetector own,
        Predictions predictions,
        WeightedTarget y,
        double rows,
    ) noexcept nogil:
        """The error is in the units of the row's task, if it has one."""
        cdef double* residual = self._residuals.data
        residual[0] = y.value - predictions.shared
        unit = self.stream.unit if own is None else own.unit
        self._correct(z, own)
        bounded = clip(residual[0], -MAX_BOUNDED_ERROR * unit, MAX_BOUNDED_ERROR * unit)
        self._errors.data[0] = bounded / unit if unit > 0 else 0.0
        self.compensation.update(
            y.value - predictions.shared, bounded if unit > 0 else 0.0, y, rows
        )
        nonlinear = min(fabs(predictions.shared - predictions.linear_shared[0]), 100.0 * unit)
        self.nonlinear_size += (nonlinear - self.nonlinear_size) * (1.0 / NONLINEAR_WINDOW)

        rate = y.robust_weight * (1.0 if rows < 2 else 2.0 / min(rows, TARGET_WINDOW))
        self.target_mean += rate * (y.value - self.target_mean)
        self.target_deviation += rate * (fabs(y.value - self.target_mean) - self.target_deviation)
        min_unit = (NEGLIGIBLE_ERROR + PRIOR_ROWS / (rows + PRIOR_ROWS)) * self.target_deviation
        min_unit += 1e-9 * fabs(self.target_mean)
        self.stream.update_unit(residual[0], y.robust_weight, min_unit)
        if own is not None:
            own.update_unit(residual[0], y.robust_weight, min_unit)

    cdef inline void _set_class_errors(
        self,
        StandardRow z,
        ResidualDetector own,
        Predictions predictions,
        WeightedTarget y,
        double rows,
    ) noexcept nogil:
        # Anything more flexible than the linear fit takes up a change in a rare class too soon.
        p, label, counts = self._errors.data, <Py_ssize_t>y.value, self.new_classes.counts.data
        class_probabilities(predictions.linear_shared, self.n_outputs, p)
        self.new_classes.remove_weights(p, self.n_outputs + 1)
        for o in range(self.stream.n_outputs):
            self._residuals.data[o] = (label == class_of(o)) - p[class_of(o)]
        self._correct(z, own)
        self.new_classes.update(label, y.absolute_weight, rows)
        for o in range(self.stream.n_outputs):
            # Until an alarm a rare class is hardly corrected, for the same reason.
            share, rate = counts[class_of(o)] / rows, 1.0
            if self.stream.age == self.stream.rows:
                rate = min(share, 1.0 - share) / COMMON_CLASS
            self._errors.data[o] = self._residuals.data[o] / self.stream.unit
            self._units.data[o] = min(rate, 1.0) * self.stream.unit
        if counts[label] <= RARE_CLASS * rows:
            self.rare_classes.update(z, self.features.is_calendar, label)

    cdef inline void _correct(self, StandardRow z, ResidualDetector own) noexcept nogil:
        self.stream.correct(z, self._residuals.data)
        if own is not None:
            own.correct(z, self._residuals.data)

    cdef double _close_stream(
        self, FeatureVector x, bint tests_features, double rows
    ) noexcept nogil:
        """End the stream's block, and return the most evidence that any of its detectors has."""
        if tests_features:
            self.features.close(self._moments, self.stream.pending)
        self.stream.close(self.features.surges, self.nonlinear_size)
        evidence = max(self.stream.evidence, self.features.evidence)
        if self.compensation is not None:
            self.compensation.close(x, self.stream.weights.data)
            return evidence
        self.stream.decay(BLOCK_ROWS / max(rows, BLOCK_ROWS))
        return max(evidence, self.rare_classes.evidence, self.new_classes.evidence)

    cdef inline bint tests_features(self) noexcept nogil:
        """Whether the features' own tests get this block. When all is quiet, they get half."""
        return (
            self.stream.age - self.stream.pending < QUIET_ROWS
            or self.features.evidence > self.threshold - CLEAR_MARGIN
            or <Py_ssize_t>(self.stream.rows / BLOCK_ROWS) % 2 == 0
        )

    cdef bint _is_sure(self, ResidualDetector detector, double evidence) except -1:
        """Open or drop a detector's warning window, and say whether it is ready to be reported."""
        if evidence < self.threshold - CLEAR_MARGIN:
            detector.window = None
        elif evidence > self.threshold - WARNING_MARGIN and (
            detector.window is None
            # After a leap, the rows so far were suspected by chance, before the change.
            or detector.window.evidence < min(self.threshold, evidence - WARNING_MARGIN)
        ):
            detector.window = WarningWindow(detector.n_outputs, detector.size)
        if detector.window is None:
            return False
        detector.window.evidence = evidence
        return evidence > self.threshold and detector.window.rows >= MIN_WARNING_ROWS
