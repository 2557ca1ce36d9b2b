cdef const Py_ssize_t MATRIX_BLOCK = 256  # rows converted at a time; all at once would be slower
cdef const Py_ssize_t ROWS_BETWEEN_READERS = 64  # in a batch that is being learnt


cdef class Workspace:
    """What one call writes while it predicts: the `row` as read, and its `scores`.

    The scores are the prediction, or each class's probability.
    """

    def __init__(self):
        self.row, self.scores = Row(), Table(2)


@cython.final
cdef class BatchReader:
    """Checks the features of a whole `Batch`, and then reads its rows into one `Row`.

    `times` has the seconds in each column of dates, with NaN for a gap.
    """

    def __init__(self, batch, Reader reader, Row row):
        self._batch, self._reader, self._row, self.size = batch, reader, row, batch.size
        self._block, self._block_start = Buffer(1, 1, float), -MATRIX_BLOCK
        self.times = {}
        self._is_matrix = batch.numbers is not None and reader.bind(batch.columns, row)
        if self._is_matrix:
            return
        if reader.takes_strings:  # a column of numbers may hold the levels of a category
            batch.keep_exact()
        if batch.cells is not None and batch.size:
            self._keys, self._columns = batch.columns, list(map(_as_column, batch.cells))
        row.categorical, first_values = batch.categories, {}
        for i in range(self.size):
            try:
                self._read_row(i)
                if row.unknown:
                    reader.check_types(row, first_values)
            except (TypeError, ValueError) as error:
                raise _batch.in_row(i, error) from None
            for name, time in row.times.items() if row.times else ():
                if name not in self.times:
                    self.times[name] = [NAN] * self.size
                self.times[name][i] = time

    cdef int read(self, Py_ssize_t i, bint is_learning) except -1:
        """Read row i. When learning, also give indices to its new features."""
        if self._is_matrix:
            if self._row._n_evictions != self._reader._n_evictions:
                self._reader.bind(self._batch.columns, self._row)
            if not self._block_start <= i < self._block_start + MATRIX_BLOCK:
                self._block._adopt(self._batch.block(i, MATRIX_BLOCK))
                self._block_start = i
            values = <double*>self._block.cells + (i - self._block_start) * self._block.width
            if self._reader.read_bound(values, self._row) or not is_learning:
                return 0
        self._read_row(i)
        if is_learning:
            self._reader.add_unknown(self._row)
            if self._is_matrix:
                self._reader.bind(self._batch.columns, self._row)
        elif self._row.unknown:
            self._reader.impute_unknown(self._row)
        return 0

    cdef int _read_row(self, Py_ssize_t i) except -1:
        if self._columns is None:
            return self._reader.read(self._batch.row(i), self._row)
        return self._reader.read_cells(self._keys, self._columns, i, self._row)


def _as_column(cells):
    if type(cells) is list:
        return cells
    cdef Buffer column = Buffer(1, 1, float)
    column._adopt(cells[:, None])
    return column


cdef class Engine:
    """A learner's state. Subclasses supply `update` and `score`.

    The engine checks the whole row or batch before it changes anything, which is why a refused row
    leaves the model as it was. `labels` is None for regression. `roles`, if there are any,
    rewrite each row before it is read.

    Each call borrows a workspace. If `score` writes to nothing else, the engine
    `predicts_in_parallel`: predictions then share the lock, and else they take turns.
    """

    def __init__(self, Reader reader, labels, bint predicts_in_parallel=False):
        self.lock, self._workspaces = ReadWriteLock(), []
        self.reader, self.labels, self.notices = reader, labels, reader.notices
        self.predicts_in_parallel = predicts_in_parallel
        self.label_index = {} if labels is None else labels.index
        self.label_names = [] if labels is None else labels.names
        self._label_order = [] if labels is None else labels.order
        self._warnings = self.notices.waiting

    cpdef Workspace new_workspace(self):
        return Workspace()

    cpdef int update(self, Workspace workspace, double target, double weight, task) except -1:
        """Learn the workspace's row, and return 0. A classifier's target is its label's number."""
        raise NotImplementedError

    cpdef int score(self, Workspace workspace, task) except -1:
        """Fill the workspace's scores for its row, and return 0."""
        raise NotImplementedError

    cpdef bint expects_features(self) except -1:
        """Whether a row with no known feature is a mistake, as it is not among sparse rows."""
        return False

    cdef double _add_label(self, label) except -1.0:
        n_known, target = len(self.label_index), self.labels.add(label)
        if len(self.label_index) > n_known:
            warn_if_similar(label, self.label_index, "labels", self.notices)
        return target

    cdef Workspace begin(self, bint is_writing):
        """Take the lock and borrow a workspace. A lone caller always gets the same one."""
        cdef Workspace workspace = None
        for place in range(len(self._workspaces)):
            if not (<Workspace>PyList_GET_ITEM(self._workspaces, place)).is_borrowed:
                workspace = <Workspace>PyList_GET_ITEM(self._workspaces, place)
                workspace.is_borrowed = True
                break
        else:
            workspace = self.new_workspace()
            workspace.is_borrowed = True
            self._workspaces.append(workspace)
        if is_writing or not self.predicts_in_parallel:
            self.lock.acquire_write()
        else:
            self.lock.acquire_read()
        return workspace

    cdef int end(self, Workspace workspace, bint is_writing) except -1:
        if workspace.row.categorical is not NO_PATHS:
            workspace.row.categorical = NO_PATHS
        workspace.is_borrowed, workspace.row.keys = False, None
        if is_writing or not self.predicts_in_parallel:
            return self.lock.release_write()
        return self.lock.release_read()

    def learn_one(self, x, y, w, task, /):
        cdef Workspace workspace = self.begin(True)
        try:
            self._learn_one(workspace, x, y, w, task)
        finally:
            self.end(workspace, True)

    cdef int _learn_one(self, Workspace workspace, x, y, w, task) except -1:
        cdef double target = NAN, weight = NAN
        if self.labels is None:
            if isinstance(y, float) or (type(y) is int and -(2**29) < y < 2**29):
                target = y
            if not fabs(target) <= LARGEST:
                target = _checks.as_target(y)
        elif (type(y) is bool or type(y) is int or type(y) is str) and y in self.label_index:
            target = self.label_index[y]
        else:
            self.labels.check(y, {})
        if type(w) is float:
            weight = w
        if not 0.0 <= weight <= LARGEST:
            weight = _checks.as_weight(w)
        given = x
        if self.roles is not None:
            x, task = self.roles.read(x, task)
        if task is not None and type(task) is not int and type(task) is not str:
            check_task(task, True)
        self.reader.read(x, workspace.row)
        if weight == 0:
            return 0

        # Nothing is refused from here on.
        if self.roles is not None and not self.rows:
            self.roles.warn_of_absent(given, self.notices)
        if target != target:
            target = self._add_label(y)
        if workspace.row.unknown:
            self.reader.add_unknown(workspace.row)
        self.update(workspace, target, weight, task)
        if self._warnings:
            self.notices.emit()
        return 0

    cdef int score_one(self, Workspace workspace, x, task) except -1:
        if self.roles is not None:
            x, task = self.roles.read(x, task)
        if task is not None and type(task) is not int and type(task) is not str:
            check_task(task, False)
        self.reader.read(x, workspace.row)
        if workspace.row.unknown:
            self.reader.impute_unknown(workspace.row)
        if len(self.label_names) > workspace.scores.capacity:
            workspace.scores.reserve(len(self.label_names))
        return self.score(workspace, task)

    def predict_one(self, x, task, /):
        """A regressor's prediction, or a classifier's likeliest label."""
        cdef Workspace workspace = self.begin(False)
        cdef Py_ssize_t i, best = -1
        try:
            self.score_one(workspace, x, task)
            scores = workspace.scores.data
            if self.labels is None:
                return scores[0]
            for i in self._label_order:
                if best < 0 or scores[i] > scores[best]:
                    best = i
            return self.label_names[best] if self.label_names else None
        finally:
            self.end(workspace, False)

    def predict_proba_one(self, x, task, /):
        cdef Workspace workspace = self.begin(False)
        cdef Py_ssize_t i
        try:
            self.score_one(workspace, x, task)
            probabilities = {}
            for i in self._label_order:
                probabilities[self.label_names[i]] = workspace.scores.data[i]
            return probabilities
        finally:
            self.end(workspace, False)

    def learn_many(self, batch, y, w, task, report=None):
        """Return a regression's targets as read. `report` is told how many more rows are done."""
        cdef Workspace workspace = self.begin(True)
        cdef Table numbers = Table(batch.size, 2)
        cdef BatchReader rows
        cdef list labels, tasks
        cdef Py_ssize_t done, i
        try:
            first = batch.row(0) if batch.size else None
            task = self._take_roles(batch, task)
            labels, tasks = _batch.check_examples(batch, y, w, task, self.labels, numbers.array)
            rows = BatchReader(batch, self.reader, workspace.row)
            if self.roles is not None and first is not None and not self.rows:
                self.roles.warn_of_absent(first, self.notices)
            if batch.columns and self._knows_none(batch) and self.expects_features():
                problem = _batch.no_known_feature(batch.columns, self.reader.known_keys())
                self.notices.add("no known feature", f"{problem}. They are learnt as new ones", "")
            for done, i in enumerate(self.learning_order(batch, rows.times, tasks)):
                target, weight = numbers.data[2 * i], numbers.data[2 * i + 1]
                if weight != 0:
                    rows.read(i, True)
                    if self.labels is not None:
                        target = self._add_label(labels[i])
                    self.update(workspace, target, weight, tasks[i])
                if done % ROWS_BETWEEN_READERS == 0:
                    self.lock.let_readers_in()
                    if report is not None and done:
                        report(ROWS_BETWEEN_READERS)
            self.notices.emit()
            return numbers.array[: batch.size, 0]
        finally:
            self.end(workspace, True)

    def learning_order(self, batch, times, tasks):
        return range(batch.size)

    def _take_roles(self, batch, task):
        return task if self.roles is None else self.roles.read_batch(batch, task)

    def check_many(self, batch, y, task):
        """Raise what `learn_many` would, or with no `y` what predicting would. Nothing changes."""
        cdef Workspace workspace = self.begin(False)
        try:
            task = self._take_roles(batch, task)
            if y is None:
                _batch.check_tasks(batch, task, True)
            else:
                _batch.check_examples(batch, y, 1.0, task, self.labels, np.zeros((batch.size, 2)))
            BatchReader(batch, self.reader, workspace.row)
        finally:
            self.end(workspace, False)

    def check_one(self, x, y, task, /):
        cdef Workspace workspace = self.begin(False)
        try:
            if y is None:
                if self.roles is not None:
                    x, task = self.roles.read(x, task)
                if task is not None:
                    check_task(task, True)
                self.reader.read(x, workspace.row)
            else:
                self._learn_one(workspace, x, y, 0.0, task)
        finally:
            self.end(workspace, False)

    def predict_many(self, batch, task):
        """An array with the scores of each row, and the labels of its columns."""
        cdef Workspace workspace = self.begin(False)
        try:
            if self.labels is None:
                return self.score_many(workspace, batch, task, 1), []
            scores = self.score_many(workspace, batch, task, len(self.label_names))
            return scores[:, self._label_order], [self.label_names[i] for i in self._label_order]
        finally:
            self.end(workspace, False)

    cdef object score_many(self, Workspace workspace, batch, task, Py_ssize_t width):
        cdef list tasks = _batch.check_tasks(batch, self._take_roles(batch, task), False)
        cdef BatchReader rows = BatchReader(batch, self.reader, workspace.row)
        cdef Table scores = Table(rows.size, width)
        self._check_names(batch)
        workspace.scores.reserve(width)
        self.score_rows(workspace, rows, tasks, scores)
        return scores.array[: rows.size]

    def _knows_none(self, batch):
        return self.reader.n_features > 1 and not any(map(self.reader.type_of, batch.names()))

    def _check_names(self, batch):
        """Refuse to predict a batch that has features, and none that the model knows."""
        if not self._knows_none(batch):
            return
        names = list(batch.names())
        if batch.size and names and (batch.columns or self.expects_features()):
            raise ValueError(_batch.no_known_feature(names, self.reader.known_keys()))

    cdef int score_rows(
        self, Workspace workspace, BatchReader rows, list tasks, Table scores
    ) except -1:
        for i in range(rows.size):
            rows.read(i, False)
            self.score(workspace, tasks[i])
            for j in range(scores.width):
                scores.row(i)[j] = workspace.scores.data[j]
        return 0
