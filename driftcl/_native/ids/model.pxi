cdef const double ID_WEIGHT_PRIOR = 0.05
cdef const double LONG_STREAM = 16_384.0  # rows, unless a boosted model's sample holds fewer
cdef const Py_ssize_t LONG_STORE_FACTOR = 6  # times the rows of that sample
# The corrections count from a log-likelihood ratio of 0, and in full from this one. It is kept
# between minus this and three times this, so that they soon start or stop after a change.
cdef const double ID_EVIDENCE = 10.0
# Among this many tasks each is an id too, which serves while it has few rows or has been dropped.
cdef const double MANY_TASKS = 1000.0
cdef const double FEW_TASK_ROWS = 8.0
cdef const double COLUMN_REVIEW_PERIOD = 64.0
cdef const double AGE_MEMORY = 16_384.0
cdef const double UNLIKE_TASK = 2.0  # pooling has this many times its local model's squared error
cdef const double TASK_SLOPE_PRIOR = 50.0  # rows whose corrections are as large as their errors
cdef const double TASK_SLOPE_MEMORY = 200.0
cdef const double USUAL_AGE_SHARE = 0.05
cdef const double SMALL_TASK_ERROR = 0.5  # of the stream's; corrections shrink for one under it

cdef enum:  # the corrections
    TO_PRESENT
    TO_SHARED_ANSWER
    TO_LINEAR  # the shared prediction without trees, which keep relearning what ids explain
    TO_TASK_LEVEL  # that, plus the task's effect on it
    TO_NO_ODDS
    BY_IDS
    BY_PAIRS
    BY_LONG_FOREST
    N_ID_CORRECTIONS

ID_CORRECTION_NAMES = [
    "to present", "to shared", "to linear", "to task level", "to even odds",
    "ids", "pairs", "forest",
]

# The forest sees these columns, then the ids' histories, and then the row's own. Saved states
# depend on their order.
cdef enum:
    LONG_LEADER  # a category
    LONG_BASE
    LONG_TO_PRESENT
    LONG_TO_SHARED
    FIRST_ID_HISTORY


@cython.final
cdef class IdOutput(Corrections):
    """The caller fills in `ids`, the row's value in each id column.

    `stepped` is the base with its steps to other predictions, and `with_effects` adds the ids'.
    """

    cdef readonly Table ids, answer, stepped, with_effects, linear, task_level
    cdef readonly TreeRow row
    cdef readonly LeafOutputs trees
    cdef ErrorOutput errors
    cdef RowKeys keys, task_key
    cdef Py_ssize_t[1 + MAX_HISTORY_COLUMNS] records
    cdef Table scratch
    cdef Py_ssize_t leader
    cdef double share, gate, trust
    cdef bint is_used, needs_level

    def __init__(self, Py_ssize_t n_outputs, IdModel model):
        Corrections.__init__(self, n_outputs, N_ID_CORRECTIONS)
        self.ids, self.keys, self.scratch = Table(MAX_ID_COLUMNS), RowKeys(), Table(n_outputs + 1)
        self.answer, self.stepped = Table(n_outputs), Table(n_outputs)
        self.with_effects, self.linear = Table(n_outputs), Table(n_outputs)
        self.task_key, self.task_level = RowKeys(), Table(n_outputs + 1)
        if model.forest is not None:
            self.errors = ErrorOutput(1, 2)
            self.row = TreeRow(model._n_own_columns() + model._tree_columns.max_size)
            self.trees = model.forest.new_output()


@cython.final
cdef class IdModel:
    """The last stage: corrects an answer, as it was issued, by what its ids have shown so far.

    The `effects` serve ids that have no weights of their own: whole numbers, rare levels, and tasks
    past the limit. Once the stream is long they serve all ids, and a boosted model adds pairs, and
    a `forest` on a large sample with each id's `history`. The corrections are stacked, and a
    regression adds the `autoregression` of the first id's errors. All count only as far as there is
    `evidence` that they help. `ages` has the recent share of the forecasts in each bucket of age,
    with a spare at each end.
    """

    cdef readonly IdColumns columns
    cdef readonly IdEffects effects
    cdef readonly IdHistory history
    cdef public Forest forest
    cdef readonly KalmanStacker stacker
    cdef readonly ErrorAutoregression autoregression
    cdef readonly NoiseVariance noise
    cdef readonly Table ages
    cdef public double evidence, rows
    cdef Model _model
    cdef LinearModel _linear
    cdef TreeColumns _tree_columns
    cdef object _params
    cdef double _long_rows, _many_tasks

    def __init__(self, Model model, LinearModel linear, Reader reader, params):
        self._model, self._linear, self._params, loss = model, linear, params, linear.loss
        self._long_rows, self.evidence = LONG_STREAM, -ID_EVIDENCE
        self._many_tasks = min(MANY_TASKS, params.max_tasks)
        if params.trees is not None:
            self._tree_columns = (<BoostedModel>model).columns
            self._long_rows = min(LONG_STREAM, 4.0 * params.trees.max_rows)
            self.autoregression = ErrorAutoregression(loss) if loss.is_regression else None
        self.columns, self.noise = IdColumns(reader), NoiseVariance()
        self.history = IdHistory(self.columns)
        self.ages = Table(AGE_BUCKETS + 2)
        self.effects = IdEffects(loss, self.columns, reader.max_features, params.max_tasks)
        weights = [0.0, 0.0, 0.0, 0.8, 0.0, 1.0, 0.7, 0.7]
        self.stacker = KalmanStacker(loss, weights, ID_WEIGHT_PRIOR, COMBINER_PROCESS_NOISE)

    cdef int resize(self) except -1:
        self.columns.resize()
        return self.effects.resize()

    cdef inline Py_ssize_t _n_own_columns(self) noexcept nogil:
        return FIRST_ID_HISTORY + self.history.width()

    cpdef Forest new_forest(self):
        trees = self._params.trees
        categories = [column == LONG_LEADER for column in range(self._n_own_columns())]
        max_rows = LONG_STORE_FACTOR * trees.max_rows
        return (<BoostedModel>self._model).new_forest("long", trees.long, max_rows, categories)

    # The forward pass

    cdef const double* predict(
        self,
        double time,
        double elapsed,
        TaskState task,
        Output model,
        const double* answer,
        IdOutput out,
    ) noexcept nogil:
        """The corrected answer. If it is a forecast, a time has `elapsed` since the last label."""
        out.gate = 0.0
        if not (self.evidence > 0 and self._list_keys(task, out)):
            return answer
        self.effects.find(out.keys)
        self.effects.find(out.task_key)
        if self.forest is not None:
            self.history.find(out.ids.data, out.records)
        self._predict(time, task, model, answer, self._trust(elapsed), False, out)
        return out.answer.data

    cdef inline double _trust(self, double elapsed) noexcept nogil:
        """Only the ids' own effects hold at an age that few recent rows had."""
        if elapsed != elapsed:
            return 1.0
        shares = self.ages.data + age_bucket(elapsed)
        return min((shares[0] + shares[1] + shares[2]) / USUAL_AGE_SHARE, 1.0)

    cdef inline bint _list_keys(self, TaskState task, IdOutput out) noexcept nogil:
        """Return whether there is anything to correct by."""
        cdef bint is_long = self.rows > self._long_rows, has_forest = self.forest is not None
        self.effects.list_keys(out.ids.data, is_long, has_forest, out.keys)
        out.task_key.size = 0
        if task is not None and self._linear.tasks.last_number > self._many_tasks:
            self.effects.list_task(out.ids.data, out.task_key)
        return out.keys.size or out.task_key.size or has_forest

    cdef void _predict(
        self,
        double time,
        TaskState task,
        Output model,
        const double* answer,
        double trust,
        bint delayed,
        IdOutput out,
    ) noexcept nogil:
        n, weights = self._linear.loss.n_outputs, self.stacker.weights.view(delayed)
        share, out.trust = self._share_of(task), trust
        out.share = share
        # Rare large targets are too few to learn such corrections from.
        out.gate = clip(self.evidence / ID_EVIDENCE, 0.0, 1.0) * self.noise.noise_scale()
        self.effects.predict(out.task_key, OF_TASK, delayed, out.task_level.data)
        out.needs_level = (
            out.task_key.size
            and self.effects.is_known(out.task_key.items, delayed)
            and (<VisitCounts*>task.visits.view(delayed)).rows < FEW_TASK_ROWS
        )
        out.gate *= 1.0 if out.needs_level else task_slope(task)
        for kind in range(2):
            self.effects.predict(out.keys, <KeyKind>kind, delayed, out.scratch.data)
            for o in range(n):
                out.values.row(o)[BY_IDS + kind] = share * out.scratch.data[o]
        for o in range(n):
            corrections, base = out.values.row(o), answer[o]
            corrections[<int>TO_PRESENT] = model.answer[o] - base
            corrections[<int>TO_SHARED_ANSWER] = share * (model.shared[o] - base)
            out.linear.data[o] = model.linear_shared[o]
            level = out.task_level.data[o] = out.task_level.data[o] + model.linear_shared[o]
            corrections[<int>TO_LINEAR] = share * (model.linear_shared[o] - base)
            corrections[<int>TO_TASK_LEVEL] = level - base if out.needs_level else 0.0
            if not self._linear.loss.is_regression:
                corrections[<int>TO_NO_ODDS] = -FLATTENING * base
            out.base.data[o] = base
            out.stepped.data[o] = base + dot(weights, corrections, BY_IDS)
            out.with_effects.data[o] = base + dot(weights, corrections, BY_LONG_FOREST)
        if self.forest is not None:
            self._set_columns(time, model.row, delayed, out)
            self.forest.predict(out.row, None, delayed, out.trees)
            for o in range(n):
                out.values.row(o)[<int>BY_LONG_FOREST] = share * out.trees.total.data[o]
        self.stacker.predict(out, delayed)
        if self.forest is not None and self.autoregression is not None:
            record = self.history.record(out.records[1], delayed)
            out.raw.data[0] = self.autoregression.predict(
                out.raw.data[0], record, self.noise.long_run, delayed, out.errors
            )
        for o in range(n):
            own = weights[<int>BY_IDS] * out.values.row(o)[<int>BY_IDS]
            step = own + trust * (out.raw.data[o] - answer[o] - own)
            out.answer.data[o] = answer[o] + out.gate * step

    cdef inline double _share_of(self, TaskState task) noexcept nogil:
        """Corrections that suit most rows would swamp a task whose errors are far smaller."""
        usual = self.noise.long_run or self.noise.recent
        if task is None or task.local_scores is None or usual == 0:
            return 1.0
        scores = <LocalScores*>task.local_scores.data
        if scores.pooled_error > UNLIKE_TASK * scores.local_error:
            return 0.0
        own = min(scores.local_error, scores.pooled_error) / usual
        return min(sqrt(own) / SMALL_TASK_ERROR, 1.0) if scores.compared_rows > 0 else 1.0

    cdef void _set_columns(
        self, double time, TreeRow features, bint delayed, IdOutput out
    ) noexcept nogil:
        n, base = self._linear.loss.n_outputs, out.with_effects.data
        leader = argmax(base, n)
        out.leader, score = leader + 1, base[leader]
        if n > 1:
            first = 0.0  # the first class has no output of its own
            for o in range(n):
                first -= base[o]
            out.leader, score = 0 if first > score else leader + 1, max(first, score)
        out.row.put(LONG_LEADER, out.leader, True)
        out.row.put(LONG_BASE, score, False)
        out.row.put(LONG_TO_PRESENT, out.values.row(leader)[<int>TO_PRESENT], False)
        out.row.put(LONG_TO_SHARED, out.values.row(leader)[<int>TO_SHARED_ANSWER], False)
        self.history.write(out.records, time, delayed, out.row, FIRST_ID_HISTORY)
        size = self._tree_columns.size * sizeof(features.cells[0])
        memcpy(out.row.cells + self._n_own_columns(), features.cells, size)

    def effects_in(self, IdOutput out):
        """What each id of a row that was just predicted adds to the outputs, by a feature of it."""
        cdef RowKeys one = RowKeys()
        found, n = {}, self._linear.loss.n_outputs
        weight = out.gate * out.share * self.stacker.weights.data[<int>BY_IDS]
        for k in range(out.keys.size if weight else 0):
            if out.keys.items[k].kind == OF_ID:
                one.items[0], one.size = out.keys.items[k], 1
                self.effects.predict(one, OF_ID, False, out.scratch.data)
                feature = self.columns.features.data[one.items[0].group // GROUPS_PER_COLUMN]
                found[feature] = weight * out.scratch.flat[:n]
        return found

    def forest_weight_in(self, IdOutput out):
        weight = out.gate * out.share * out.trust * self.stacker.weights.data[<int>BY_LONG_FOREST]
        return 0.0 if self.forest is None else weight

    def steps_in(self, IdOutput out):
        """How far such a row's answer has moved to the shared one, the linear one, and zero."""
        weights, share = self.stacker.weights.data, out.gate * out.share * out.trust
        to_zero = out.gate * out.trust * FLATTENING * weights[<int>TO_NO_ODDS]
        return share * weights[<int>TO_SHARED_ANSWER], share * weights[<int>TO_LINEAR], to_zero

    # The update

    cdef int start_row(self) except -1:
        self.rows += 1.0
        if self.forest is None and self._tree_columns is not None and self.rows > self._long_rows:
            self._add_histories()
            self.history.room = min(self.history.size + 1, self.history.room)  # one may come later
            self.forest = self.new_forest()
        return 0

    cdef void count_age(self, double elapsed) noexcept:
        for bucket in range(AGE_BUCKETS + 2):
            self.ages.data[bucket] = (1.0 - 1.0 / AGE_MEMORY) * self.ages.data[bucket] + 1e-200
        self.ages.data[age_bucket(elapsed) + 1] += 1.0 / AGE_MEMORY

    cdef const double* predict_issued(
        self, double time, TaskState task, Output issued, const double* answer, IdOutput out
    ) except NULL:
        """As `predict`, for a row that is about to be learnt, with weights as they were."""
        epoch = self._linear.clock.epoch
        self.columns.update(out.ids.data)
        out.is_used = self._list_keys(task, out)
        if not out.is_used:
            return answer
        self.effects.use(out.keys, epoch)
        self.effects.use(out.task_key, epoch)
        if epoch:
            self.stacker.weights.snapshot(epoch, 1)
        if self.forest is not None:
            if fmod(self.rows, COLUMN_REVIEW_PERIOD) == 1:
                self._add_histories()
            if epoch:
                self.forest.snapshot(epoch)
                if self.autoregression is not None:
                    self.autoregression.stacker.weights.snapshot(epoch, 1)
            self.history.use(out.ids.data, epoch, out.records)
        self._predict(time, task, issued, answer, 1.0, epoch != 0, out)
        return out.answer.data

    cdef inline void _add_histories(self) noexcept:
        cdef IdColumns columns = self.columns
        if self._linear.tasks.last_number:
            self.history.add_column(TASK_COLUMN)
        for column in range(1, columns.size):
            if not columns.is_number(column):
                if columns.is_id(column):
                    self.history.add_column(column)
            elif columns.has_many_values(column) and self.effects.matters(column):
                self.history.add_column(column)

    cdef int update(
        self, double time, TaskState task, IdOutput issued, WeightedTarget y, bint knows_delay
    ) except -1:
        cdef Loss loss = self._linear.loss
        if not issued.is_used:
            return 0
        lag, target, all_effects = self._linear.clock.lag, y.value, issued.scratch.data
        if loss.is_regression:
            self.noise.set_variance(y, issued.raw.data[0])
            # Not the recent variance, by which the rows with the most error would count least.
            y.variance = max(self.noise.long_run or y.variance, self.noise.mean_absolute**2)
            if task is not None and not issued.needs_level:
                base = issued.base.data[0]
                update_task_slope(task, issued.raw.data[0] - base, target - base, y.robust_weight)
        gain = loss.value(issued.base.data, target) - loss.value(issued.raw.data, target)
        gain = y.weight * (0.5 * gain / y.variance if loss.is_regression else gain)
        gain = sqrt(late_row_weight(lag)) * clip(gain, -MAX_ROW_EVIDENCE, MAX_ROW_EVIDENCE)
        self.evidence = clip(self.evidence + gain, -ID_EVIDENCE, 3.0 * ID_EVIDENCE)
        y.process_noise_scale *= late_row_weight(lag)  # or weights would chase a night's errors
        self.stacker.update(issued, y, lag)

        for o in range(loss.n_outputs):
            effects = issued.values.row(o) + <int>BY_IDS
            all_effects[o] = issued.stepped.data[o] + effects[0] + effects[1]
        cdef bint delayed = self._linear.clock.epoch != 0
        self.effects.update_priors(issued.task_key, delayed, issued.task_level.data, 1.0, y)
        self.effects.update(issued.task_key, issued.linear.data, 1.0, y)
        self.effects.update_priors(issued.keys, delayed, all_effects, issued.share, y)
        self.effects.update(issued.keys, issued.stepped.data, issued.share, y)
        if self.forest is not None:
            self._update_history(time, issued, y)
            if self.autoregression is not None and issued.records[1]:
                record = self.history.record(issued.records[1], False)
                self.autoregression.update(issued.errors, record, y, knows_delay)
            self.forest.update(issued.row, None, issued.trees, issued.with_effects, y)
        return 0

    cdef inline void _update_history(self, double time, IdOutput issued, WeightedTarget y) noexcept:
        scores, label = issued.scratch.data, y.value
        self._linear.loss.scores(issued.with_effects.data, scores)
        expected = scores[0]
        if not self._linear.loss.is_regression:
            label, expected = y.value == issued.leader, scores[issued.leader]
        self.history.update(issued.records, time, label, label - expected, y.robust_weight)


cdef inline double task_slope(TaskState task) noexcept nogil:
    """The share of the corrections that a task's own errors bear out."""
    if task is None or task.local_scores is None or not task.id_squares > 0:
        return 1.0
    scores = <LocalScores*>task.local_scores.data
    prior = TASK_SLOPE_PRIOR * min(scores.local_error, scores.pooled_error)
    return clip((task.id_products + prior) / (task.id_squares + prior), 0.0, 1.0)


cdef inline void update_task_slope(
    TaskState task, double correction, double error, double weight
) noexcept:
    kept, correction = 1.0 - 1.0 / TASK_SLOPE_MEMORY, clip(correction, -MAX_ERROR, MAX_ERROR)
    task.id_squares = kept * task.id_squares + weight * correction * correction
    task.id_products = kept * task.id_products + weight * correction * error
