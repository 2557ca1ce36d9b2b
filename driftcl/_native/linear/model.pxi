@cython.final
cdef class LinearOutput(Output):
    cdef readonly EnsembleOutput ensemble
    cdef readonly Corrections pooled
    cdef readonly LocalOutput local
    cdef TaskContext context

    def __init__(self, LinearModel model):
        self.ensemble = EnsembleOutput(model.loss.n_outputs, model.ensemble)
        self.pooled, self.task_rows = model.pooling.new_output(), Indices()
        self.local = None if model.local is None else LocalOutput(model.local)
        self.shared = self.linear_shared = self.ensemble.base.data
        self.present = self.answer = self.ensemble.raw.data


@cython.final
cdef class LinearModel(Model):
    """least squares → drift ensemble → partial pooling, or a task's local model.

    Only regression has an `outlier_filter` and a `local` model.
    """

    cdef readonly Loss loss
    cdef readonly DelayClock clock
    cdef readonly Preprocessor preprocessor
    cdef readonly WeightNormalizer weight_normalizer
    cdef readonly TargetOutlierFilter outlier_filter
    cdef readonly LeastSquares least_squares
    cdef readonly LevelRates rates
    cdef readonly DriftEnsemble ensemble
    cdef readonly TaskAnchors anchors
    cdef readonly PartialPooling pooling
    cdef readonly LocalModel local
    cdef readonly TaskRegistry tasks
    cdef readonly Py_ssize_t n_features, n_dense
    cdef Table _residuals

    def __init__(self, Reader reader, bint is_regression, params):
        self.loss, self.clock, self._residuals = Loss(is_regression), DelayClock(), Table()
        self.preprocessor = Preprocessor(reader, params.max_dense)
        self.weight_normalizer = WeightNormalizer()
        self.least_squares = LeastSquares(self.loss, self.preprocessor)
        shared, moments = self.least_squares.weights, self.preprocessor.moments
        self.rates = LevelRates(self.least_squares, moments)
        self.ensemble = DriftEnsemble(self.loss, shared, moments, params)
        self.anchors = TaskAnchors(shared, moments)
        self.pooling = PartialPooling(self.loss, moments, params)
        if is_regression:
            self.outlier_filter = TargetOutlierFilter()
            self.local = LocalModel(self.loss, moments, params)
        self.tasks = TaskRegistry(
            # At the default limit a million tasks keep their levels, so it calls for no warning.
            TaskTable(params.max_tasks, reader.notices, params.max_tasks >= type(params).max_tasks),
            shared,
            self.pooling.bank,
            self.local.bank if is_regression else None,
            params.trees is not None,
        )

    cdef Output new_output(self):
        return LinearOutput(self)

    cpdef int resize(self, Py_ssize_t n_classes) except -1:
        cdef bint has_new_class = n_classes > self.loss.n_outputs + 1
        if has_new_class:
            self.loss.resize(n_classes - 1)
        self._residuals.reserve(self.loss.n_outputs)
        self.preprocessor.resize()
        self.n_features = self.preprocessor.statistics.n_features
        self.n_dense = self.preprocessor.n_dense
        self.least_squares.resize(self.n_features)
        self.rates.table.reserve(self.n_features)
        self.ensemble.resize(self.n_features, self.n_dense)
        self.pooling.resize(self.n_dense)
        if has_new_class:
            self.ensemble.start_last_class(self.class_drop())
            self.tasks.resize()
        return 0

    cdef double class_drop(self) noexcept:
        """For the present. Where classes come in runs, a new one is likely to go on."""
        return self.least_squares.class_drop * (1.0 - self.least_squares.replay.need())

    cdef int start(self, double target, double weight) except -1:
        self.weight_normalizer.unit = weight
        if self.loss.is_regression:
            self.least_squares.weights.data[0] = target
            self.ensemble.start(target)
        return 0

    # The forward pass

    cdef void predict_shared(self, FeatureVector x, bint delayed, Output out) noexcept nogil:
        self.least_squares.predict(x, delayed, (<LinearOutput>out).ensemble.base)

    cdef void predict(
        self, FeatureVector x, TaskState task, bint delayed, Output out
    ) noexcept nogil:
        self.predict_shared(x, delayed, out)
        self.predict_drift(x, task, delayed, <LinearOutput>out)

    cdef inline void predict_drift(
        self, FeatureVector x, TaskState task, bint delayed, LinearOutput out
    ) noexcept nogil:
        """The rest of the forward pass, after the shared prediction."""
        self.ensemble.predict(x, None, delayed, out.ensemble)
        out.answer = out.present
        if task is not None:
            self._predict_task(x, task, delayed, out)

    cdef void _predict_task(
        self, FeatureVector x, TaskState task, bint delayed, LinearOutput out
    ) noexcept nogil:
        out.task_has_all_rows = task.features.find_all(x, out.task_rows.data)
        out.context = self.anchors.context(task, delayed)
        copy(out.pooled.base.data, out.shared, self.loss.n_outputs)
        self.anchors.predict(
            task, x, out.task_rows, out.context.retention, delayed, out.pooled.base
        )
        self.pooling.predict(
            task.pooled,
            x,
            out.task_rows,
            out.context.situation,
            out.ensemble.raw,
            delayed,
            out.pooled,
        )
        out.answer = out.pooled.raw.data
        if self.local is not None:
            self.local.predict(task, x, out.task_rows, delayed, out.local)
            if out.local.wins:
                out.answer = out.local.stacked.raw.data

    # The update

    cdef int rescale(
        self, FeatureVector x, TaskState task, Py_ssize_t feature, double factor
    ) except -1:
        position = self.preprocessor.positions.data[feature]
        if factor > 1:  # its values have shrunk for good, so its slopes must be learnt afresh
            self.least_squares.reset_prior(x, feature)
            return self.tasks.forget_moments(position) if position else 0
        # Its values have grown, and with them the harm of the noise in its slopes.
        pivot = self.preprocessor.statistics.pivot(feature)
        self.least_squares.tighten_prior(x, feature, factor)
        self.ensemble.shrink(feature, factor, pivot)
        # A task may not be back for long, so its slopes shrink further.
        self.tasks.shrink(task, feature, position, factor * factor, pivot)
        if position:
            self.clock.note_scale_growth()
        return 0

    cdef int evict(self, is_stale) except -1:
        cdef TaskState task
        cdef LeastSquares fit = self.least_squares
        cdef StoredExample example
        stale = np.flatnonzero(is_stale)
        for table in (
            self.preprocessor.statistics.table, fit.sparse_variances, fit.run_precisions,
            fit.priors.variances, self.rates.table,
        ):
            table.array[stale] = 0.0
        for feature in stale.tolist():
            fit.weights.clear(feature)
            self.ensemble.clear(feature)
        for examples in () if fit.replay is None else fit.replay.examples:
            for example in examples:
                example.values.flat[is_stale[example.indices.flat]] = 0.0
        for task in self.tasks.table.entries.values():
            for row in np.flatnonzero(is_stale[task.features.indices.flat]).tolist():
                task.clear(row)
        return 0

    cdef int snapshot(self, FeatureVector x, TaskState task, Indices task_rows) except -1:
        epoch = self.clock.epoch
        self.least_squares.weights.snapshot_rows(epoch, x.indices.data, x.size)
        self.ensemble.snapshot(x, epoch)
        self.anchors.running.snapshot(epoch, 1)
        if task is None:
            return 0
        task.visits.snapshot(epoch, 1)
        task.anchors.snapshot_rows(epoch, task_rows.data, x.size)
        situation = self.anchors.context(task, True).situation
        self.pooling.snapshot(task.pooled, x, task_rows, situation, epoch)
        return 0 if self.local is None else self.local.snapshot(task, x, task_rows, epoch)

    cdef int update(
        self, FeatureVector x, TaskState task, Output latest, Output issued, WeightedTarget y
    ) except -1:
        rival = (<LinearOutput>issued).pooled.raw.data[0]
        return self.update_against(x, task, <LinearOutput>latest, <LinearOutput>issued, y, rival)

    cdef int update_against(
        self,
        FeatureVector x,
        TaskState task,
        LinearOutput latest,
        LinearOutput issued,
        WeightedTarget y,
        double rival,
    ) except -1:
        """As `update`, where `rival` is the prediction that a task's local model has to beat."""
        self._weigh(y, latest.present[0])
        self.least_squares.update(x, latest.ensemble.base, y)
        if self.local is not None:
            self.local.stream_noise = self.least_squares.priors.noise()
        if self.least_squares.priors.has_levels():
            error = self._error(latest.answer, y)
            self.rates.update(x, error, y.robust_weight, self.least_squares.direction)
        self.ensemble.update(
            x, latest.ensemble, issued.ensemble, y, self.least_squares.direction, self.clock.lag
        )
        if task is None:
            self.anchors.running.data[0] = 0.0
            return 0
        task.moments.update(x)
        if self.local is not None:
            self.local.update(
                task, x, latest.task_rows, latest.local, issued.local, rival, y,
                self.least_squares.direction,
            )
        self._update_pooling(x, task, latest, issued, y)
        return self.tasks.recount(task)

    cdef void update_spares(self, Output latest, WeightedTarget y) noexcept:
        self.ensemble.update_spare((<LinearOutput>latest).ensemble, y)

    cdef void switch_delay(self) noexcept:
        self.ensemble.swap_combiners()
        self.pooling.reset_covariances()
        if self.local is not None:
            self.local.stacker.reset_covariance()

    cdef HorizonModel new_horizon_model(self, params):
        return HorizonModel(self, self, None, None)

    cdef inline double _error(self, const double* raw, WeightedTarget y) noexcept nogil:
        """For classes, the error in the label's number, which any change of their shares moves."""
        residuals, error = self._residuals.data, 0.0
        self.loss.residuals(raw, y.value, residuals)
        for o in range(self.loss.n_outputs):
            error += residuals[o] * (o + 1.0)
        return clip(y.robust_weight * error, -1e50, 1e50)

    cdef inline void _weigh(self, WeightedTarget y, double prediction) noexcept nogil:
        """Fill in a target that has its value, its sample weight and its row's robust weight."""
        absolute, impurity = self.weight_normalizer.absolute(y.weight), 1.0
        relative = self.weight_normalizer.update(absolute)
        y.unfiltered_weight = y.robust_weight * relative
        if self.loss.is_regression:
            y.robust_weight *= self.outlier_filter.update(y.value, prediction)
            y.deferred_error = self.outlier_filter.deferred_error
        else:
            impurity = self.least_squares.replay.impurity()  # a half, for two even classes
        y.weight, y.absolute_weight = y.robust_weight * relative, y.robust_weight * absolute
        y.design_effect = max(self.weight_normalizer.design_effect, 1.0)
        y.process_noise_scale = process_noise_scale(2.0 * impurity) / y.design_effect

    cdef inline void _update_pooling(
        self,
        FeatureVector x,
        TaskState task,
        LinearOutput latest,
        LinearOutput issued,
        WeightedTarget y,
    ) noexcept nogil:
        situation, lag = issued.context.situation, self.clock.lag
        label = self.pooling.update_stackers(issued.pooled, situation, y, lag)
        self.anchors.update_variance(issued.pooled.raw.data, issued.shared, label)
        self.pooling.bank.update(
            task.pooled, x, latest.task_rows, latest.pooled, y, self.least_squares.direction
        )
        self.anchors.update(task, x, latest.task_rows, latest.context.retention)
