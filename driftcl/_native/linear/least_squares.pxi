# A weight's prior variance for each squared unit of its feature's scale: in noise variances for
# regression, and in squared scores for classes.
cdef const double REGRESSION_PRIOR = 1.0
cdef const double CLASS_PRIOR = 0.25
# The intercept's is this many times that. Among many words it is the commonest of all, and as
# little to be trusted.
cdef const double INTERCEPT_PRIOR = 10.0
cdef const double WIDE_INTERCEPT_PRIOR = 0.04
# In a row with more values than this, they share this much prior variance. Classes in a narrow
# stream get more, since correlated features may separate them only with large weights.
cdef const double PRIOR_BUDGET = 20.0
cdef const double CLASS_PRIOR_BUDGET = 96.0
# A feature in one row of n needs n times the step to keep up. Past this it would starve the others.
cdef const double MAX_SPARSE_BOOST = 6.0
cdef const double MAX_GROWTH_EFFECT = 5.0  # on a score, of a value that widens a scale
# With three classes or more, the covariance takes this share of a row's information: the row tells
# about two or three classes, but one covariance makes it bind them all.
cdef const double MULTICLASS_INFORMATION_SHARE = 0.5
cdef const double CLASS_PRIOR_INFORMATION = 4.0  # that a class has before any row
cdef const double MIN_VARIANCE_KEPT = 1e-6  # of a sparse feature's, since zero means not yet set
cdef const double LONG_RUN_OF_VALUES = 32.0
cdef const double PRIOR_RUNS = 0.4


@cython.final
cdef class LeastSquares:
    """The shared `weights`: recursive least squares over all rows, or its Newton form for classes.

    The dense features share a full `covariance`, and the others have `sparse_variances`. Each
    update also sets the `direction` along which the trackers then step.
    """

    cdef readonly DelayedTable weights
    cdef readonly Covariance covariance
    cdef readonly Table sparse_variances, class_information, run_precisions
    cdef readonly LevelPriors priors
    cdef readonly ClassReplay replay
    cdef readonly UpdateDirection direction
    cdef public double total_weight, total_information
    cdef Loss _loss
    cdef Preprocessor _preprocessor
    cdef FeatureStatistics _statistics
    cdef double class_drop  # of the last class's first score
    cdef double _prior
    cdef Py_ssize_t _n_features
    cdef Table _residuals, _gain, _offsets, _replayed_raw
    cdef FeatureVector _replayed
    cdef UpdateDirection _replayed_direction

    def __init__(self, Loss loss, Preprocessor preprocessor):
        self._loss, self._preprocessor = loss, preprocessor
        self._statistics = preprocessor.statistics
        self._prior = REGRESSION_PRIOR if loss.is_regression else CLASS_PRIOR
        self.weights, self.covariance = DelayedTable(), Covariance()
        intercept_prior = WIDE_INTERCEPT_PRIOR if preprocessor.is_wide else INTERCEPT_PRIOR
        self.covariance.append(self._prior * intercept_prior, 0.0)
        self.sparse_variances, self.class_information = Table(), Table(2)
        self.direction = UpdateDirection()
        self.priors = LevelPriors(preprocessor.reader, self._statistics, self._prior)
        self._residuals, self._gain, self._offsets = Table(), Table(), Table()
        self.run_precisions = Table()
        if not loss.is_regression:
            self.replay, self._replayed = ClassReplay(), FeatureVector()
            self._replayed_raw, self._replayed_direction = Table(), UpdateDirection()

    cpdef int resize(self, Py_ssize_t n_features) except -1:
        n_outputs = self._loss.n_outputs
        self.weights.reserve(n_features)
        self.sparse_variances.reserve(n_features)
        self.run_precisions.reserve(n_features)
        self.priors.resize(n_features)
        for feature in range(self._n_features, n_features):
            self.priors.add(feature)
        self._n_features = n_features
        if n_outputs > self.weights.width:
            self.weights.widen(n_outputs)
            self._residuals.reserve(n_outputs)
            self._replayed_raw.reserve(n_outputs)
            self.class_information.reserve(n_outputs + 1)
            self.replay.resize(n_outputs + 1)
            self._start_last_class()
        return 0

    cdef void _start_last_class(self) noexcept:
        """A class that took n rows to come has a probability of about 1 / n.

        From the mean score, a rare class would take hundreds of its own rows to get down there. In
        a wide stream the intercept hardly moves, so it could not take back a wrong guess.
        """
        n_outputs = self.weights.width
        if n_outputs == 2:  # two classes need no balancing, so theirs has not been counted
            information = 2.0 * self.total_information * (1.0 - self.replay.need())
            fill(self.class_information.data, information, 2)
        if not self._preprocessor.is_wide:
            drop = self.class_drop = log(max(self._statistics.rows / (n_outputs + 1), 1.0))
            for o in range(n_outputs):
                self.weights.data[o] += drop / (n_outputs + 1)  # scores sum to zero
            self.weights.data[n_outputs - 1] -= drop

    cpdef void predict(self, FeatureVector x, bint delayed, Table raw) noexcept nogil:
        weights, n = self.weights.view(delayed), self.weights.width
        if n == 1:
            raw.data[0] = sum_column(weights, 1, x.indices.data, x.values.data, x.size)
        else:
            sum_rows(raw.data, n, weights, n, x.indices.data, x.values.data, x.size)

    cpdef int update(self, FeatureVector x, Table raw, WeightedTarget y) except -1:
        """Learn the row for which the latest weights predicted `raw`."""
        cdef StoredExample example
        self._step(x, raw, y.value + y.deferred_error, y.absolute_weight, self.direction)
        if self.priors.is_due():
            self._review_priors(x)
        if self.replay is None:
            return 0
        if fmod(self._statistics.rows, LONG_RUN_OF_VALUES) == 0:
            self._regularize_runs(x)
        self.replay.offer(x, <Py_ssize_t>y.value, y.absolute_weight)
        for number in range(self.replay.n_replays()):
            example = self.replay.draw(number)
            if example is not None:
                self._replayed.reserve(self._preprocessor.n_dense + example.size)
                self._preprocessor.rearrange(example, self._replayed)
                self.predict(self._replayed, False, self._replayed_raw)
                self._step(
                    self._replayed,
                    self._replayed_raw,
                    example.label,
                    self.replay.weight_of(example),
                    self._replayed_direction,
                )
        return 0

    cdef int _step(
        self, FeatureVector x, Table raw, double target, double weight, UpdateDirection direction
    ) except -1:
        if x.size > self._gain.capacity or x.size > direction.steps.capacity:
            self._gain.reserve(x.size)
            self._offsets.reserve(self._gain.capacity)
            direction.steps.reserve(x.size)
        n, step, counted = self.weights.width, self._residuals.data, weight
        curvature = self._loss.residuals(raw.data, target, step)
        if n > 1:
            # A row that is learnt many times tells no more than it did the first time.
            counted *= MULTICLASS_INFORMATION_SHARE / self.replay.passes()
            curvature.hessian *= self._balance_classes(step, weight)
        information = counted * curvature.information
        variance = self._update_covariance(x, information, direction)
        self.total_weight += counted
        direction.rate = self.total_weight / self.total_information
        square = weight * weight * dot(step, step, n) / (n + n * information * variance)
        self.priors.count(square, information)
        # An implicit step: it allows for the residual's fall along the way.
        size = weight / (1.0 + max(weight * curvature.hessian, information) * variance)
        if n == 1:
            move_column(
                size * step[0], self.weights.data, 1, x.indices.data, self._gain.data, x.size
            )
            return 0
        for o in range(n):
            step[o] *= size
        move_rows(step, n, self.weights.data, n, x.indices.data, self._gain.data, x.size)
        return 0

    cdef double _balance_classes(self, double* residuals, double weight) noexcept nogil:
        """Scale up the residuals of rare classes, and return how much larger they are overall.

        All classes have one covariance, which fits a class of average frequency. A rare or new one
        has had less information, and would hardly move. Scaling its steps takes the Hessian for a
        Kronecker product of a diagonal over the classes and one matrix over the features.
        """
        n_outputs, information = self.weights.width, self.class_information.data
        first, total = 0.0, 0.0
        for o in range(n_outputs):
            information[o + 1] += weight * residuals[o] * residuals[o]  # whose mean is p(1 − p)
            first, total = first - residuals[o], total + information[o + 1]
        information[0] += weight * first * first
        mean = CLASS_PRIOR_INFORMATION + (total + information[0]) / (n_outputs + 1)
        size = 1e-300 + fabs(first)
        total = first * mean / (CLASS_PRIOR_INFORMATION + information[0])
        scaled_size = 1e-300 + fabs(total)
        for o in range(n_outputs):
            size += fabs(residuals[o])
            residuals[o] *= mean / (CLASS_PRIOR_INFORMATION + information[o + 1])
            total += residuals[o]
            scaled_size += fabs(residuals[o])
        for o in range(n_outputs):
            residuals[o] -= total / (n_outputs + 1)  # scores must go on summing to zero
        return scaled_size / size

    cdef double _update_covariance(
        self, FeatureVector x, double information, UpdateDirection direction
    ) noexcept nogil:
        """Take in a row with this much information. Set the gain Pu, and return uᵀPu."""
        gain, steps, dense_gain = self._gain.data, direction.steps.data, self.covariance.gain.data
        self.total_information += information
        sparse_variance = self._set_sparse_gains(x, direction)
        dense_variance = self.covariance.project(x.values)
        self.covariance.observe(1.0 / information + sparse_variance)
        kept = 1.0 / (1.0 + information * (dense_variance + sparse_variance))
        # The direction is H·P·u with P already updated, where H is the information so far.
        scale = self.total_information * kept
        direction.leverage = scale * dense_variance + direction.sparse_leverage
        gain[0] += dense_gain[0]
        steps[0] = direction.sparse_shift + scale * dense_gain[0]
        for i in range(1, x.n_dense):
            gain[i], steps[i] = dense_gain[i], scale * dense_gain[i]
        variances = self.sparse_variances.data
        for i in range(x.n_dense, x.size):
            explained = information * kept * gain[i] * self._offsets.data[i]
            variances[x.indices.data[i]] *= max(1.0 - explained, MIN_VARIANCE_KEPT)
        return dense_variance + sparse_variance

    cdef inline double _set_sparse_gains(
        self, FeatureVector x, UpdateDirection direction
    ) noexcept nogil:
        """Set the sparse features' gains and steps, and return their part of uᵀPu."""
        gain, steps, variances = self._gain.data, direction.steps.data, self.sparse_variances.data
        variance = prior = leverage = shift = gain_shift = 0.0
        for i in range(x.n_dense, x.size):  # a loop of its own, so that these loads overlap
            if variances[x.indices.data[i]] == 0:
                prior = prior or self._prior_for(x)
                variances[x.indices.data[i]] = self.priors.start(x.indices.data[i], prior)
        log_rows = log(self._statistics.rows + 1.0) if x.size > x.n_dense else 0.0
        for i in range(x.n_dense, x.size):
            feature = x.indices.data[i]
            pivot = self._statistics.pivot(feature)
            offset = x.values.data[i] - pivot if self._statistics.has_varied(feature) else 0.0
            self._offsets.data[i] = offset
            standard = offset / self._statistics.mean_square(feature)
            gain[i] = variances[feature] * self._rarity(feature, log_rows) * standard
            steps[i] = standard * min(self._statistics.period(feature), MAX_SPARSE_BOOST)
            if self.priors.is_day.data[feature]:
                steps[i] = 0.0  # a tracker would take the day's level for its effect
            # The intercept makes up for the step at the pivot.
            shift -= pivot * steps[i]
            gain_shift -= pivot * gain[i]
            leverage += offset * steps[i]
            variance += offset * gain[i]
        gain[0], direction.sparse_shift, direction.sparse_leverage = gain_shift, shift, leverage
        return variance

    cdef inline double _rarity(self, Py_ssize_t feature, double log_rows) noexcept nogil:
        if self.priors.variances.data[feature]:
            return 1.0
        return self._statistics.rarity(feature, log_rows)

    cdef double _prior_for(self, FeatureVector x) noexcept nogil:
        cdef double n_values = 0.0
        for i in range(1, x.size):
            n_values += x.values.data[i] != 0
        cdef bint has_more = not (self._loss.is_regression or self._preprocessor.is_wide)
        budget = CLASS_PRIOR_BUDGET if has_more else PRIOR_BUDGET
        return self._prior * budget / max(n_values, budget)

    cpdef int add_dense(self, FeatureVector x) except -1:
        """Give the features that have just become dense a place in the covariance."""
        cdef FeatureStatistics statistics = self._statistics
        for position in range(self.covariance.size, x.n_dense):
            feature = x.indices.data[position]
            variance = self.sparse_variances.data[feature]
            variance = variance or self.priors.start(feature, self._prior_for(x))
            if self._preprocessor.is_wide:
                variance *= self._rarity(feature, log(statistics.rows + 1.0))
            pivot = statistics.pivot(feature)
            if pivot == 0 and statistics.period(feature) < 2:
                # A flag that has mostly been on must not rewrite the past when it first goes off.
                pivot = statistics.mean(feature)
            self.covariance.append(variance / statistics.mean_square(feature), pivot)
        return 0

    cdef void reset_prior(self, FeatureVector x, Py_ssize_t feature) noexcept:
        """Be as unsure of a feature's weight as of a new one's."""
        position, prior = self._preprocessor.positions.data[feature], self._prior_for(x)
        if position:
            variance = prior / self._statistics.mean_square(feature)
            self.covariance.inflate(position, variance, self._statistics.pivot(feature))
        else:
            self.sparse_variances.data[feature] = prior
        # Were a learnt prior understated, a review could take back more precision than there is.
        if self.priors.variances.data[feature]:
            self.priors.variances.data[feature] += prior

    cdef int tighten_prior(self, FeatureVector x, Py_ssize_t feature, double factor) except -1:
        """Keep a class prior in step with its feature's scale, which has grown by 1 / `factor`.

        Rows that are safely classified carry no information, so the prior may be all that holds a
        weight. One that was set on the first rows' narrow range would let a wider row wreck it.
        """
        position, n = self._preprocessor.positions.data[feature], self.weights.width
        if self._loss.is_regression or not position:
            return 0
        # Nor may the growth alone saturate the scores, which would leave no curvature to learn by.
        offset = x.values.data[position] - self._preprocessor.moments.means[position]
        weights, effect = self.weights.row(feature), 0.0
        for o in range(n):
            effect = max(effect, fabs(offset * weights[o]))
        growth = self._preprocessor.scales.data[position] * (1.0 - factor * factor)
        most = max(factor, MAX_GROWTH_EFFECT / (effect + 1e-300))
        return self._observe_zero(x, position, self._prior_for(x) / growth, 0.0, most)

    cdef int _regularize_runs(self, FeatureVector x) except -1:
        """Give a number that keeps each value for many rows a prior worth part of such a run.

        The rows of a run share their errors, so a few runs would be fitted as if they were many.
        """
        cdef Moments moments = self._preprocessor.moments
        for position in range(1, x.n_dense):
            feature = x.indices.data[position]
            run = self._statistics.of(feature).count / n_values(self._statistics.of(feature))
            if run > LONG_RUN_OF_VALUES:
                precision = PRIOR_RUNS * run * moments.variances[position] / self.direction.rate
                added = precision - self.run_precisions.data[feature]
                if added > 0.3 * precision > 0:
                    self.run_precisions.data[feature] = precision
                    self._observe_zero(x, position, 1.0 / added, 0.0, 1.0)
        return 0

    cdef int _review_priors(self, FeatureVector x) except -1:
        """Move the levels' priors, and the weights to where those priors would have led.

        Replay has already taken the weights further than their variances say. Were they to grow
        with a wider prior too, that would widen it again, and so on without end.
        """
        cdef LevelPriors priors = self.priors
        positions, n = self._preprocessor.positions.data, self.weights.width
        cdef double passes = self.replay.passes() if n > 1 else 1.0, least = 0.0, most = INFINITY
        priors.begin_review()
        for feature in range(self._n_features):
            if priors.variances.data[feature]:
                priors.add_evidence(feature, self._mean_square(feature), self._variance_of(feature))
        priors.find_factors(passes)
        for feature in range(self._n_features):
            prior = priors.variances.data[feature]
            if not prior:
                continue
            variance = self._variance_of(feature)
            added = priors.step(feature, self._mean_square(feature), variance)
            if passes > 1:
                # The variance that would be left if each pass had been of new rows.
                left = prior / (1.0 + passes * max(prior / max(variance, 1e-300) - 1.0, 0.0))
                least, most = 1.0 / (1.0 + max(added, 0.0) * left), 1.0
            if added and positions[feature]:
                self._observe_zero(x, positions[feature], 1.0 / added, least, most)
            elif added:
                kept = 1.0 / (1.0 + added * variance)
                self.sparse_variances.data[feature] *= kept
                for o in range(n):
                    self.weights.row(feature)[o] *= clip(kept, least, most)
        return 0

    cdef inline double _variance_of(self, Py_ssize_t feature) noexcept nogil:
        position = self._preprocessor.positions.data[feature]
        if position:
            return self.covariance.variance(position)
        return self.sparse_variances.data[feature]

    cdef inline double _mean_square(self, Py_ssize_t feature) noexcept nogil:
        weights, n = self.weights.row(feature), self.weights.width
        return dot(weights, weights, n) / n

    cdef int _observe_zero(
        self, FeatureVector x, Py_ssize_t position, double noise, double least, double most
    ) except -1:
        """Add to a prior, as a measurement that a weight is zero.

        The share of the weight that is kept lies between `least` and `most`. Noise below zero takes
        such a measurement back.
        """
        cdef Table unit = Table(x.n_dense)
        unit.data[position] = 1.0
        variance = self.covariance.project(unit)
        if not variance > 0:
            return 0
        self.covariance.observe(noise)
        n, step = self.weights.width, self._residuals.data
        kept = clip(noise / (noise + variance), least, most)
        weights = self.weights.row(x.indices.data[position])
        for o in range(n):
            step[o] = (kept - 1.0) * weights[o] / variance
        gain = self.covariance.gain.data
        move_rows(step, n, self.weights.data, n, x.indices.data, gain, x.n_dense)
        return 0
