cpdef enum:
    MAX_TASK_CELLS = 33_554_432  # 256 MB

cdef const double ESTABLISHED_TASK_ROWS = 32.0  # after which a task's scale is known


@cython.final
cdef class TaskRegistry:
    """The tasks that a model remembers, within a limit on their number and on their memory.

    `table.entries` has them by id. `unknown` has learnt nothing, and stands for any other id.
    """

    cdef readonly object table
    cdef readonly TaskState unknown
    cdef readonly Py_ssize_t n_cells
    cdef public double last_number
    cdef Table _shared
    cdef TrackerBank _pooled, _local
    cdef bint _is_boosted
    cdef TaskState _latest
    cdef object _latest_id, _get

    def __init__(
        self, table, Table shared_weights, TrackerBank pooled, TrackerBank local, bint is_boosted
    ):
        self.table, self._get, self._shared = table, table.entries.get, shared_weights
        self._pooled, self._local, self._is_boosted = pooled, local, is_boosted
        self.unknown = self._latest = self.new_task()
        self._latest_id = object()

    cpdef TaskState new_task(self):
        return TaskState(self._pooled, self._local, self._is_boosted)

    cpdef TaskState find(self, task_id):
        """None for no task, and for `SHARED`."""
        if task_id is None or task_id is SHARED_TASK:
            return None
        if task_id is self._latest_id:
            return self._latest
        return self._get(task_id) or self.table.get(task_id, self.unknown)

    cpdef TaskState enter(self, task_id, TaskState task):
        """Make this task, which `find` gave, the latest. An unknown one is created."""
        cdef TaskState dropped
        if task is self.unknown:
            task = self.new_task()
            self.last_number += 1.0
            task.number = self.last_number
            self._anchor(task, 0, 0)
        if not task.id_hash:
            task.id_hash = id_hash(key_of(task_id))
        if task is not self._latest:
            self._latest, self._latest_id = task, task_id
            dropped = self.table.put(task_id, task)
            self.n_cells -= 0 if dropped is None else dropped.n_cells
        return task

    cpdef int add_features(self, TaskState task, FeatureVector x, Indices rows) except -1:
        """Give the task rows for the features that are new to it."""
        for i in range(1, x.size):
            if rows.data[i] == UNSEEN_ROW:
                rows.data[i] = task.features.add(x.indices.data[i])
                self._anchor(task, rows.data[i], x.indices.data[i])
        return task.resize(self._pooled)

    cdef int _anchor(self, TaskState task, Py_ssize_t row, Py_ssize_t feature) except -1:
        task.anchors.reserve(row + 1)
        for o in range(self._shared.width):
            task.anchors.row(row)[2 * o] = self._shared.row(feature)[o]
        return 0

    cpdef int recount(self, TaskState task) except -1:
        """Take note of a task's growth, and drop the stalest others if it does not fit."""
        self._count(task)
        return self._trim() if self.n_cells > MAX_TASK_CELLS else 0

    cdef inline void _count(self, TaskState task) noexcept:
        n_cells = task.count_cells()
        self.n_cells += n_cells - task.n_cells
        task.n_cells = n_cells

    cdef int _trim(self) except -1:
        while self.n_cells > MAX_TASK_CELLS and len(self.table.entries) > 1:
            self.n_cells -= self.table.drop_oldest("the tasks' weights fill 256 MB").n_cells
        return 0

    cpdef int resize(self) except -1:
        """Fit the tasks to the classes. The latest ones are first in line for the room."""
        cdef TaskState task
        cdef Py_ssize_t room = MAX_TASK_CELLS
        self.unknown = self.new_task()
        for task in reversed(self.table.entries.values()):
            if room > 0:  # or else it is about to be dropped
                task.resize(self._pooled)
            self._count(task)
            room -= task.n_cells
        return self._trim()

    cpdef int forget_moments(self, Py_ssize_t position) except -1:
        """Start a dense feature's moments afresh in every task, because its unit has changed."""
        cdef TaskState task
        for task in self.table.entries.values():
            if position < task.moments.size:
                task.moments.counts[position] = 0.0
        return 0

    cpdef int shrink(
        self,
        TaskState current,
        Py_ssize_t feature,
        Py_ssize_t position,
        double factor,
        double pivot,
    ) except -1:
        """Shrink the slopes of a feature whose scale has grown in a row of this task, or of none.

        If the task is new, the scale may just be its own, and the others are left alone. So they
        are for a sparse feature, of which there are too many to visit every task for each.
        """
        cdef bint is_general, has_mean
        cdef TaskState task
        is_general = position and (current is None or current.pooled.rows >= ESTABLISHED_TASK_ROWS)
        for task in self.table.entries.values() if is_general else [current]:
            row = UNSEEN_ROW if task is None else task.features.find(feature)
            if row != UNSEEN_ROW:
                has_mean = 0 < position < task.moments.size and task.moments.counts[position] > 0
                own_pivot = task.moments.recent_means[position] if has_mean else pivot
                task.shrink(row, factor, own_pivot, self._shared.row(feature))
        return 0


cdef object SHARED_TASK = SHARED
