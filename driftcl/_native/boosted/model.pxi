cdef const double FIRST_TREE_WEIGHT = 0.5  # in the blend of the predictions with and without trees
cdef const double TREE_WEIGHT_PRIOR = 0.2
cdef const double HORIZON_FACTOR = 4.0  # that forest is slow already, so it slows this much later
cdef const double MAX_LOCAL_ERROR = 10.0  # in units of a task's own error


@cython.final
cdef class BoostedOutput(Output):
    """`ensemble` and `pooled` are as in `linear`, but on top of the reservoir forest.

    If a task's local model wins, `local_booster` takes the place of `booster`, and `local_unit` is
    not zero.
    """

    cdef readonly LinearOutput linear
    cdef readonly LeafOutputs reservoir, recent
    cdef readonly EnsembleOutput ensemble
    cdef readonly Corrections pooled
    cdef readonly Combination blend
    cdef readonly BoosterOutput booster, local_booster
    cdef readonly double local_unit
    cdef double local_answer

    def __init__(self, BoostedModel model):
        n_outputs, max_columns = model.linear.loss.n_outputs, model.columns.max_size
        self.linear, self.row = LinearOutput(model.linear), TreeRow(max_columns)
        self.reservoir, self.recent = model.reservoir.new_output(), model.reservoir.new_output()
        self.ensemble = EnsembleOutput(n_outputs, model.ensemble)
        self.pooled, self.blend = model.pooling.new_output(), Combination(n_outputs, model.blend)
        self.booster = BoosterOutput(n_outputs, max_columns, model.booster)
        if model.local_booster is not None:
            self.local_booster = BoosterOutput(1, max_columns, model.local_booster)
        self.task_rows, self.linear_shared = self.linear.task_rows, self.linear.shared
        self.shared = self.ensemble.base.data

    cdef void reuse(self, Output other) noexcept:
        self.reservoir.reuse((<BoostedOutput>other).reservoir)


@cython.final
cdef class BoostedModel(Model):
    """least squares + reservoir forest → drift ensemble → partial pooling → blend → window forests.

    It holds a whole `linear` model, and a second ensemble and pooling on top of the reservoir
    forest. A blend combines the two predictions, so where trees do not help the linear one is there
    to fall back on. After a break, a `recent` forest of the rows since then joins the blend.

    A task whose local model wins has nothing to gain from those. It goes straight to the
    `local_booster`, which works in the unit of the task's own error. Classes have none.
    """

    cdef readonly LinearModel linear
    cdef readonly Random random
    cdef readonly TreeColumns columns
    cdef readonly Forest reservoir
    cdef public Forest recent
    cdef readonly BreakDetector breaks
    cdef object _params
    cdef readonly DriftEnsemble ensemble
    cdef readonly PartialPooling pooling
    cdef readonly Combiner blend, task_blend
    cdef readonly ResidualBooster booster, local_booster
    cdef readonly RegrowthSchedule schedule
    cdef list _window_forests
    cdef dict _later_forests  # by name: each forest, and the number of columns before the row's
    cdef Combination _present_blend
    cdef WeightedTarget _local_y
    cdef Py_ssize_t _last_target, _recent_targets, _last_error

    def __init__(self, LinearModel linear, Reader reader, params):
        loss, shared = linear.loss, linear.least_squares.weights
        moments = linear.preprocessor.moments
        self.linear, self.random, trees = linear, Random(params.trees.seed), params.trees
        self.reservoir = ReservoirForest(
            trees.reservoir, trees.max_rows, loss.is_regression, self.random, shared
        )
        self.columns = TreeColumns(reader, linear, self.reservoir.sampler, trees.max_columns)
        self.ensemble = DriftEnsemble(loss, shared, moments, params)
        self.pooling = PartialPooling(loss, moments, params)
        self.blend = Combiner(loss, [FIRST_TREE_WEIGHT, 0.0], TREE_WEIGHT_PRIOR, [0, 1])
        self.task_blend = Combiner(loss, [FIRST_TREE_WEIGHT, 0.0], TREE_WEIGHT_PRIOR, [0, 1])
        self.booster = ResidualBooster(loss, N_SITUATIONS, self.random, trees)
        self._window_forests = [self.booster.window, self.booster.short_window]
        if loss.is_regression:
            self.local_booster = ResidualBooster(loss, 1, self.random, trees)
            self._window_forests += [self.local_booster.window, self.local_booster.short_window]
        self.schedule, self._later_forests = RegrowthSchedule(), {}
        self.breaks, self._params = BreakDetector(), trees
        self._present_blend, self._local_y = Combination(1, self.blend), WeightedTarget()
        self._last_target, self._recent_targets, self._last_error = map(
            self.ensemble.bank.names.index, ["last target", "last 10 targets", "last error"]
        )

    cdef Output new_output(self):
        return BoostedOutput(self)

    cpdef int resize(self, Py_ssize_t n_classes) except -1:
        cdef bint has_new_class = n_classes > self.linear.loss.n_outputs + 1
        self.linear.resize(n_classes)
        self.ensemble.resize(self.linear.n_features, self.linear.n_dense)
        self.pooling.resize(self.linear.n_dense)
        if has_new_class:
            self.ensemble.start_last_class(self.linear.class_drop())
            self._present_blend = Combination(n_classes - 1, self.blend)
            for forest, _ in self._forests():
                forest.add_classes(n_classes)
        return self.columns.resize(self.linear.n_features)

    cdef int start(self, double target, double weight) except -1:
        if self.linear.loss.is_regression:
            self.ensemble.start(target)
        return self.linear.start(target, weight)

    # The forward pass

    cdef void predict_shared(self, FeatureVector x, bint delayed, Output out) noexcept nogil:
        self._predict_shared(x, delayed, <BoostedOutput>out)

    cdef inline void _predict_shared(
        self, FeatureVector x, bint delayed, BoostedOutput out
    ) noexcept nogil:
        self.linear.predict_shared(x, delayed, out.linear)
        self.columns.read(x, out.row)
        self.reservoir.predict(out.row, x, delayed, out.reservoir)
        for o in range(self.linear.loss.n_outputs):
            out.ensemble.base.data[o] = out.linear_shared[o] + out.reservoir.correction.data[o]

    cdef void predict(
        self, FeatureVector x, TaskState task, bint delayed, Output out
    ) noexcept nogil:
        self._predict_shared(x, delayed, <BoostedOutput>out)
        self._predict_base(x, task, delayed, <BoostedOutput>out)
        if (<BoostedOutput>out).local_unit:
            self._boost_local(task, delayed, <BoostedOutput>out)
        else:
            self._boost(task, delayed, <BoostedOutput>out)
            out.answer = (<BoostedOutput>out).booster.raw.data
        # The prediction for no task is not made for a row that has one. The ensemble's stands in.
        out.present = out.answer if task is None else (<BoostedOutput>out).ensemble.raw.data

    cdef void predict_for_update(self, FeatureVector x, TaskState task, Output out) noexcept nogil:
        self._predict_shared(x, False, <BoostedOutput>out)
        self._predict_base(x, task, False, <BoostedOutput>out)

    cdef inline void _predict_base(
        self, FeatureVector x, TaskState task, bint delayed, BoostedOutput out
    ) noexcept nogil:
        """Fill `out.blend`, the base prediction that the window forests correct."""
        self.linear.predict_drift(x, task, delayed, out.linear)
        self.ensemble.predict(x, out.reservoir.correction, delayed, out.ensemble)
        out.local_unit = 0.0
        if self.recent is not None:
            self.recent.predict(out.row, None, delayed, out.recent)
        if task is None:
            self._blend(False, out, delayed, out.blend)
            return
        out.task_has_all_rows = out.linear.task_has_all_rows
        situation = out.linear.context.situation
        for o in range(self.linear.loss.n_outputs):
            trees = out.reservoir.correction.data[o]
            out.pooled.base.data[o] = out.linear.pooled.base.data[o] + trees
        self.pooling.predict(
            task.boosted, x, out.task_rows, situation, out.ensemble.raw, delayed, out.pooled
        )
        self._blend(True, out, delayed, out.blend)
        if out.linear.local is not None and out.linear.local.wins:
            out.local_unit = max(out.linear.local.error, 1e-100)

    cdef inline void _blend(
        self, bint for_task, BoostedOutput parts, bint delayed, Combination out
    ) noexcept nogil:
        """The corrections are the step to the prediction with trees, and the recent forest's."""
        linear = parts.linear.pooled.raw.data if for_task else parts.linear.ensemble.raw.data
        boosted = parts.pooled.raw.data if for_task else parts.ensemble.raw.data
        for o in range(self.linear.loss.n_outputs):
            out.base.data[o], out.values.row(o)[0] = linear[o], boosted[o] - linear[o]
            out.values.row(o)[1] = 0.0 if self.recent is None else parts.recent.total.data[o]
        if for_task:
            self.task_blend.predict(out, delayed)
        else:
            self.blend.predict(out, delayed)

    cdef void _boost(self, TaskState task, bint delayed, BoostedOutput out) noexcept nogil:
        # A stream without ids is like a task that is running. A task's own long run is already in
        # its pooled prediction, so it needs no step back to the shared one.
        out.booster.situation = RUNNING if task is None else out.linear.context.situation
        cdef bint steps_back = task is None and self.linear.clock.lag > LATE_ROWS
        for o in range(self.linear.loss.n_outputs):
            base = out.booster.base.data[o] = out.blend.raw.data[o]
            out.booster.values.row(o)[<int>TO_SHARED] = out.shared[o] - base if steps_back else 0.0
        out.booster.set_row(out.row, self.columns.size, task)
        self._set_context(out, out.booster.row)
        self.booster.predict(delayed, out.booster)

    cdef inline void _set_context(self, BoostedOutput out, TreeRow row) noexcept nogil:
        """Trees cannot subtract, so they are given the differences that matter."""
        cdef Py_ssize_t leader = 0
        base, shared, trackers = out.blend.raw.data, out.shared[0], out.ensemble.values.data
        if self.linear.loss.n_outputs > 1:
            first = 0.0  # the first class has no output of its own
            for o in range(self.linear.loss.n_outputs):
                first, leader = first - base[o], o if base[o] > base[leader] else leader
            row.put(LEADING_CLASS, 0.0 if first > base[leader] else leader + 1.0, True)
            row.put(BASE_PREDICTION, max(first, base[leader]), False)
            return
        row.put(BASE_PREDICTION, base[0], False)
        row.put(DRIFT, base[0] - shared, False)
        row.put(TREE_GAIN, out.blend.values.data[0], False)
        row.put(LAST_TARGET, shared + trackers[self._last_target], False)
        row.put(LAST_TARGET_GAP, shared + trackers[self._last_target] - base[0], False)
        row.put(RECENT_TARGETS_GAP, shared + trackers[self._recent_targets] - base[0], False)
        row.put(LAST_ERROR, trackers[self._last_error], False)

    cdef void _boost_local(self, TaskState task, bint delayed, BoostedOutput out) noexcept nogil:
        """The context's numbers are the local prediction, and how its trackers differ from it."""
        local, unit = out.linear.answer[0], out.local_unit
        out.local_booster.set_row(out.row, self.columns.size, task)
        out.local_booster.row.put(BASE_PREDICTION, local / unit, False)
        for k in range(self.linear.local.bank.size):
            tracker = out.linear.local.trackers.base.data[0]
            tracker += out.linear.local.trackers.values.data[k]
            out.local_booster.row.put(BASE_PREDICTION + 1 + k, (tracker - local) / unit, False)
        self.local_booster.predict(delayed, out.local_booster)
        out.local_answer = local + unit * out.local_booster.raw.data[0]
        out.answer = &out.local_answer

    # The update

    cdef int rescale(
        self, FeatureVector x, TaskState task, Py_ssize_t feature, double factor
    ) except -1:
        cdef FeatureStatistics statistics = self.linear.preprocessor.statistics
        self.linear.rescale(x, task, feature, factor)
        if factor > 1:  # the new slope would be wild on the old values, which trees can still see
            self.reservoir.features.overwrite(feature, statistics.mean(feature))
        else:
            self.ensemble.shrink(feature, factor, statistics.pivot(feature))
        return 0

    cdef int mark_needed(self, is_needed) except -1:
        return self.columns.mark_needed(is_needed)

    cdef int evict(self, is_stale) except -1:
        stale, stored = np.flatnonzero(is_stale), self.reservoir.features
        for feature in stale.tolist():
            self.ensemble.clear(feature)
        self.columns.status.flat[stale] = self.columns.codes.flat[stale] = UNSEEN
        stored.values.array[is_stale[stored.indices.array]] = 0.0
        self.reservoir.tails.table.array[stale[stale < self.reservoir.tails.table.capacity]] = 0.0
        return self.linear.evict(is_stale)

    cdef int snapshot(self, FeatureVector x, TaskState task, Indices task_rows) except -1:
        epoch = self.linear.clock.epoch
        self.linear.snapshot(x, task, task_rows)
        self.reservoir.snapshot(epoch)
        if self.recent is not None:
            self.recent.snapshot(epoch)
        self.ensemble.snapshot(x, epoch)
        self.blend.snapshot(epoch)
        if task is not None:
            situation = self.linear.anchors.context(task, True).situation
            self.pooling.snapshot(task.boosted, x, task_rows, situation, epoch)
            self.task_blend.snapshot(epoch)
            if self.local_booster is not None:
                self.local_booster.snapshot(epoch)
        return self.booster.snapshot(epoch)

    cdef int update(
        self, FeatureVector x, TaskState task, Output latest, Output issued, WeightedTarget y
    ) except -1:
        self._update_linear(x, task, <BoostedOutput>latest, <BoostedOutput>issued, y)
        if self.linear.least_squares.priors.is_due():
            doubtful = self.columns.doubtful()
            for forest, first in self._forests():
                forest.sampler.doubtful.flat[first : first + len(doubtful)] = doubtful
        if y.is_repeat:
            return 0
        self._update_schedule(<BoostedOutput>issued, y)
        self._update_boosters(task, <BoostedOutput>issued, y)
        if not (<BoostedOutput>issued).local_unit:
            self._update_recent(<BoostedOutput>latest, <BoostedOutput>issued, y)
        return self._update_reservoir(x, <BoostedOutput>latest, y)

    cdef void update_spares(self, Output latest, WeightedTarget y) noexcept:
        self.linear.update_spares((<BoostedOutput>latest).linear, y)
        self.ensemble.update_spare((<BoostedOutput>latest).ensemble, y)

    cdef void switch_delay(self) noexcept:
        cdef Combiner combiner
        self.linear.switch_delay()
        self.ensemble.swap_combiners()
        self.pooling.reset_covariances()
        for combiner in [self.blend, self.task_blend, *self.booster.combiners]:
            combiner.stacker.reset_covariance()

    cdef HorizonModel new_horizon_model(self, params):
        categories = [column == FORECAST_CLASS for column in range(N_HISTORY_COLUMNS)]
        settings, max_rows = params.trees.horizon, 2 * params.trees.max_rows
        forest = self.new_forest("horizon", settings, max_rows, categories)
        return HorizonModel(self, self.linear, forest, self.columns)

    cdef Forest new_forest(self, str name, params, Py_ssize_t max_rows, list categories):
        """One for a later stage, which from now on is given new columns and classes too.

        Its own columns come before the row's, and `categories` says of each whether it is one.
        """
        cdef Loss loss = self.linear.loss
        forest = SampleForest(params, max_rows, loss.is_regression, self.random)
        if loss.n_outputs > 1:
            forest.add_classes(loss.n_outputs + 1)
        of_row = [self.columns.is_category(column) for column in range(self.columns.size)]
        for column, is_category in enumerate(categories + of_row):
            forest.open_column(column, is_category, NAN, 0)
        self._later_forests[name] = forest, len(categories)
        return forest

    cdef list _forests(self):
        """Each with the number of its columns that come before the row's own."""
        windows = [(forest, N_CONTEXT) for forest in self._window_forests]
        return [(self.reservoir, 0), *windows, *self._later_forests.values()]

    cdef inline int _update_linear(
        self,
        FeatureVector x,
        TaskState task,
        BoostedOutput latest,
        BoostedOutput issued,
        WeightedTarget y,
    ) except -1:
        cdef bint delayed
        cdef UpdateDirection direction = self.linear.least_squares.direction
        lag, delayed = self.linear.clock.lag, issued is not latest
        if issued.local_unit:  # the local model must go on beating what the task would else get
            self._boost(task, delayed, issued)
        rival = issued.booster.raw.data[0]
        self.linear.update_against(x, task, latest.linear, issued.linear, y, rival)
        self.ensemble.update(x, latest.ensemble, issued.ensemble, y, direction, lag)
        if task is not None:
            self.pooling.update_stackers(issued.pooled, issued.linear.context.situation, y, lag)
            self.pooling.bank.update(task.boosted, x, latest.task_rows, latest.pooled, y, direction)
            # The present may be asked for, though every row has an id.
            self._blend(False, issued, delayed, self._present_blend)
            self.blend.update(self._present_blend, y, lag)
        return 0

    cdef inline int _update_schedule(self, BoostedOutput issued, WeightedTarget y) except -1:
        cdef BoosterOutput boosted = issued.booster
        target, lag = y.value, self.linear.clock.lag
        if issued.local_unit:
            boosted, target = issued.local_booster, self._local_error(issued, y)
        before = y.weight * self.linear.loss.value(boosted.base.data, target)
        after = y.weight * self.linear.loss.value(boosted.raw.data, target)
        self.schedule.update(before, after, lag)
        self.reservoir.slowdown = slowdown_after(self.schedule.rows)
        horizon = self._later_forests.get("horizon")
        if horizon is not None:
            (<Forest>horizon[0]).slowdown = slowdown_after(self.schedule.rows / HORIZON_FACTOR)
        for forest in self._window_forests:
            (<Forest>forest).slowdown = self.schedule.of_windows(lag)
        return 0

    cdef inline double _local_error(self, BoostedOutput issued, WeightedTarget y) noexcept:
        error = (y.value - issued.linear.answer[0]) / issued.local_unit
        return clip(error, -MAX_LOCAL_ERROR, MAX_LOCAL_ERROR)

    cdef inline int _update_boosters(
        self, TaskState task, BoostedOutput issued, WeightedTarget y
    ) except -1:
        lag = self.linear.clock.lag
        if not issued.local_unit:
            (self.blend if task is None else self.task_blend).update(issued.blend, y, lag)
            return self.booster.update(issued.booster, y, lag)
        # The stream's idea of an outlier does not apply to this task.
        self._local_y.value = self._local_error(issued, y)
        self._local_y.weight = y.unfiltered_weight
        ratio = y.unfiltered_weight / max(y.weight, 1e-300)
        self._local_y.absolute_weight = y.absolute_weight * ratio
        return self.local_booster.update(issued.local_booster, self._local_y, lag)

    cdef inline int _update_recent(
        self, BoostedOutput latest, BoostedOutput issued, WeightedTarget y
    ) except -1:
        cdef double[3] losses
        cdef Loss loss = self.linear.loss
        for k in range(3):
            losses[k] = y.weight * loss.value(loss.column(issued.blend.experts, BASE + k), y.value)
        in_use = losses[1 if self.recent is None else 2]
        if self.breaks.update(losses[0], in_use, losses[1], self.linear.clock.lag):
            self._replace_recent(self.new_recent_forest())
        elif self.recent is not None and self.breaks.has_passed():
            del self._later_forests["recent"]
            self._replace_recent(None)
        elif self.recent is not None:
            self.recent.slowdown = slowdown_after(self.breaks.rows)
            self.recent.update(latest.row, None, latest.recent, issued.blend.base, y)
        return 0

    cpdef Forest new_recent_forest(self):
        return self.new_forest("recent", self._params.reservoir, self._params.max_rows, [])

    cdef int _replace_recent(self, Forest forest) except -1:
        self.recent = forest
        self.blend.stacker.reset_covariance()
        self.task_blend.stacker.reset_covariance()
        return 0

    cdef inline int _update_reservoir(
        self, FeatureVector x, BoostedOutput latest, WeightedTarget y
    ) except -1:
        n_columns = self.columns.size
        if self.columns.update(x):
            self.open_columns()
            self.columns.read_again(x, latest.row, n_columns)
        # In wide rows least squares can fit a row that it has seen, which would hide its error.
        stored = None if self.linear.preprocessor.is_wide else x
        base = latest.linear.ensemble.base
        return self.reservoir.update(latest.row, stored, latest.reservoir, base, y)

    cpdef int open_columns(self) except -1:
        """Tell the forests which columns and bins have been reassigned."""
        for forest, first in self._forests():
            for column, is_category, past, number in self.columns.opened:
                forest.open_column(first + column, is_category, past, number)
            for column, level in self.columns.evicted:
                forest.store.forget(first + column, level)
        self.columns.opened.clear()
        self.columns.evicted.clear()
        return 0
