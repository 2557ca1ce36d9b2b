cdef const double BOOSTER_WEIGHT_PRIOR = 0.02
cdef const double FLATTENING = 0.5  # of the raw prediction, for the step towards even odds
cdef const double LATE_ROWS = 16.0
cdef const double LEAF_ROWS = 16.0  # that share a rare large target's error, in the smallest leaf

# The window forests see these columns before the row's own. Saved states know them by name.
cdef enum ContextColumn:
    TASK_NUMBER  # a category
    LEADING_CLASS  # a category
    BASE_PREDICTION  # with many classes, the leading score
    DRIFT  # the base less the shared prediction
    TREE_GAIN  # what the reservoir forest has added to the base
    LAST_TARGET
    LAST_TARGET_GAP  # less the base
    RECENT_TARGETS_GAP
    LAST_ERROR
    N_CONTEXT

CONTEXT_NAMES = [
    "task", "leading class", "base", "drift", "tree gain", "last target", "last target gap",
    "recent targets gap", "last error",
]

cdef enum:  # the corrections
    BY_WINDOW
    BY_SHORT_WINDOW
    TO_SHARED  # a step back to what holds in the long run, for late labels
    TO_EVEN_ODDS  # for classes; it may not take over alone

CORRECTION_NAMES = ["window", "short window", "to shared", "to even odds"]


@cython.final
cdef class BoosterOutput(Combination):
    """The caller fills the `row`, the base, the `situation`, and the step `TO_SHARED`."""

    cdef readonly TreeRow row
    cdef readonly LeafOutputs window, short_window
    cdef Situation situation

    def __init__(self, Py_ssize_t n_outputs, Py_ssize_t max_columns, ResidualBooster booster):
        Combination.__init__(self, n_outputs, booster.combiners[0])
        self.row = TreeRow(N_CONTEXT + max_columns)
        self.window = booster.window.new_output()
        self.short_window = booster.short_window.new_output()

    cdef void set_row(self, TreeRow row, Py_ssize_t n_columns, TaskState task) noexcept nogil:
        """Write the row's columns and its task, and leave the rest of the context missing."""
        for column in range(<Py_ssize_t>N_CONTEXT):
            self.row.put(column, NAN, False)
        if task is not None and task.number:
            self.row.put(TASK_NUMBER, task.number - 1.0, True)
        memcpy(self.row.cells + <int>N_CONTEXT, row.cells, n_columns * sizeof(row.cells[0]))


@cython.final
cdef class ResidualBooster:
    """Corrects a base prediction by two forests of the latest rows, which follow non-linear drift.

    They learn what the base got wrong as it was issued. Beside the row they see its context, such
    as the task and the latest labels, and so can tell when to trust the trackers. Each `Situation`
    has one of the `combiners`.
    """

    cdef readonly Forest window, short_window
    cdef readonly list combiners
    cdef Loss _loss

    def __init__(self, Loss loss, Py_ssize_t n_situations, Random random, params):
        self._loss, self.combiners = loss, []
        self.window = WindowForest(params.window, params.max_rows, loss.is_regression, random)
        self.short_window = WindowForest(
            params.short_window, params.max_rows, loss.is_regression, random
        )
        singles = [BY_WINDOW, BY_SHORT_WINDOW, TO_SHARED]
        for _ in range(n_situations):
            self.combiners.append(
                Combiner(loss, [0.3, 0.0, 0.0, 0.0], BOOSTER_WEIGHT_PRIOR, singles)
            )
        for column in range(<Py_ssize_t>N_CONTEXT):
            self.window.open_column(column, column < BASE_PREDICTION, 0.0, 0)
            self.short_window.open_column(column, column < BASE_PREDICTION, 0.0, 0)

    cdef inline PyObject* _combiner(self, Situation situation) noexcept nogil:
        return list_item(<PyObject*>self.combiners, situation)

    cdef void predict(self, bint delayed, BoosterOutput out) noexcept nogil:
        self.window.predict(out.row, None, delayed, out.window)
        self.short_window.predict(out.row, None, delayed, out.short_window)
        for o in range(self._loss.n_outputs):
            corrections = out.values.row(o)
            corrections[<int>BY_WINDOW] = out.window.correction.data[o]
            corrections[<int>BY_SHORT_WINDOW] = out.short_window.correction.data[o]
            if not self._loss.is_regression:
                corrections[<int>TO_EVEN_ODDS] = -FLATTENING * out.base.data[o]
        (<Combiner>self._combiner(out.situation)).predict(out, delayed)

    cdef int snapshot(self, double epoch) except -1:
        for combiner in self.combiners:
            (<Combiner>combiner).snapshot(epoch)
        self.window.snapshot(epoch)
        return self.short_window.snapshot(epoch)

    cdef int update(self, BoosterOutput issued, WeightedTarget y, double lag) except -1:
        """Learn from a prediction as it was issued `lag` rows ago. Its leaves are overwritten."""
        (<Combiner>self._combiner(issued.situation)).update(issued, y, lag)
        target, base, most = y.value, issued.base.data[0], LEAF_ROWS * y.max_step
        y.value = clip(target, base - most, base + most)
        self.window.update(issued.row, None, issued.window, issued.base, y)
        self.short_window.update(issued.row, None, issued.short_window, issued.base, y)
        y.value = target
        return 0
