# A task that comes back is running again after this many rows, or as many as it had before.
cdef const double SETTLING_ROWS = 200.0
cdef const double TASK_VARIANCE_WINDOW = 5000.0  # long enough to span several tasks
cdef const double MAX_TASK_DEVIATION = 100.0  # the most that one row adds to that variance

cdef enum Situation:
    NEW  # the task has had no row
    RUNNING  # it has had the latest rows, so the present speaks for it
    RETURNING
    N_SITUATIONS


cdef struct TaskContext:
    Situation situation
    double retention  # the share of the shared weights' moves that the task undoes


@cython.final
cdef class TaskAnchors:
    """Lets a task keep its own weights while other tasks move the shared ones.

    If tasks differ a lot, one with a long visit behind it holds on to its weights. If they are
    alike, it follows the shared ones. `task_variance` says which: it is the mean square of (task −
    shared), in noise variances. `running` is the number of the task that had the last row, or 0.

    A task's anchors are [feature, output, 2]: the shared weight as the task last saw it, and the
    sum of that weight's earlier moves that the task has undone.
    """

    cdef readonly DelayedTable running
    cdef public double task_variance, rows
    cdef DelayedTable _shared
    cdef Moments _moments

    def __init__(self, DelayedTable shared_weights, Moments moments):
        self._shared, self._moments, self.running = shared_weights, moments, DelayedTable()

    cpdef TaskContext context(self, TaskState task, bint delayed) noexcept nogil:
        cdef bint is_settled, is_running
        cdef VisitCounts* visits = <VisitCounts*>task.visits.view(delayed)
        cdef Situation situation = NEW
        if visits.rows:
            is_settled = visits.rows_of_visit >= min(visits.rows, SETTLING_ROWS)
            is_running = self.running.view(delayed)[0] == task.number
            situation = RUNNING if is_running and is_settled else RETURNING
        evidence = max(visits.rows_of_visit - 1.0, 0.0) * self.task_variance
        return TaskContext(situation, evidence / (evidence + self._moments.size))

    cpdef void predict(
        self,
        TaskState task,
        FeatureVector x,
        Indices rows,
        double retention,
        bint delayed,
        Table raw,
    ) noexcept nogil:
        """Turn the shared prediction in `raw` into the task's base."""
        anchors, shared = task.anchors.view(delayed), self._shared.view(delayed)
        n = self._shared.width
        for o in range(n):
            raw.data[o] += anchored_sum(anchors + 2 * o, shared + o, n, x, rows.data, retention)

    cdef inline void update_variance(
        self, const double* pooled, const double* shared, Measurement label
    ) noexcept nogil:
        """Count the gap between a task's prediction and the shared one, as a label measured it."""
        gap = 0.0
        for o in range(self._shared.width):
            gap += label.direction[o] * (pooled[o] - shared[o])
        square = gap * gap / label.variance if fabs(gap) < MAX_ERROR else MAX_TASK_DEVIATION
        self.rows += 1.0
        step = min(square, MAX_TASK_DEVIATION) - self.task_variance
        self.task_variance += step / min(self.rows, TASK_VARIANCE_WINDOW)

    cpdef void update(
        self, TaskState task, FeatureVector x, Indices rows, double retention
    ) noexcept nogil:
        """Count a row that the shared weights have just learnt, and anchor its features afresh."""
        cdef VisitCounts* visits = <VisitCounts*>task.visits.data
        n = self._shared.width
        for o in range(n):
            for i in range(x.size):
                cells = task.anchors.data + 2 * (rows.data[i] * n + o)
                weight = self._shared.data[x.indices.data[i] * n + o]
                cells[1] -= retention * (weight - cells[0])
                cells[0] = weight
        if self.running.data[0] != task.number:
            self.running.data[0], visits.rows_of_visit = task.number, 0.0
        visits.rows += 1.0
        visits.rows_of_visit += 1.0


cdef inline double anchored_sum(
    const double* anchors,
    const double* shared,
    Py_ssize_t n_outputs,
    FeatureVector x,
    const Py_ssize_t* rows,
    double retention,
) noexcept nogil:
    features, u, undone, moved = x.indices.data, x.values.data, 0.0, 0.0
    for i in range(x.size):
        if rows[i] != UNSEEN_ROW:
            cells = anchors + 2 * n_outputs * rows[i]
            undone += u[i] * cells[1]
            moved += u[i] * (shared[n_outputs * features[i]] - cells[0])
    return undone - retention * moved
