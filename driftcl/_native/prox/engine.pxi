cdef const Py_ssize_t MAX_STORED_WEIGHTS = 2**25  # of all past tasks: 256 MB
cdef object SHARED = _tasks.SHARED


@cython.final
cdef class PastTask:
    """θ + ν as a task left them, and the constants that were chosen for it, or None."""

    cdef readonly Table weights
    cdef public Py_ssize_t size
    cdef public object constants

    def __init__(self, Table weights not None, constants):
        self.weights, self.size, self.constants = weights, weights.capacity, constants


@cython.final
cdef class ProxWorkspace(Workspace):
    cdef Example example

    def __init__(self):
        Workspace.__init__(self)
        self.example = Example()


@cython.final
cdef class ProxEngine(Engine):
    """Algorithms 1 to 3 over a stream.

    `settings` is the learner. `steps` has its `lr`, `shared_lr` and `decay_rows` or the defaults.
    """

    cdef MarginLoss loss
    cdef Rates rates
    cdef double lr, shared_lr, decay_rows, intercept, task_size
    cdef bint scales_lr, scales_shared_lr, scales_decay_rows, uses_l2
    cdef object past_weight
    cdef Py_ssize_t buffer_size
    cdef double lambda_rate  # Theorem 1's, for this task

    cdef public Weights weights  # while the tuner runs, its best candidate
    cdef readonly Tuner tuner
    cdef readonly ChangeDetector detector
    cdef readonly MovingAverage squared_norm, squared_gradient, squared_error
    cdef readonly Random random
    cdef public list buffer, replay  # the reservoir, now and as it was when this task began
    cdef public Py_ssize_t rows, n_tasks, task_rows
    cdef public object task, constants, last_constants
    cdef readonly object past_tasks, boundaries
    cdef Py_ssize_t n_stored_weights

    def __init__(self, settings, steps, Reader reader, labels, MarginLoss loss not None, detector):
        Engine.__init__(self, reader, labels, True)
        self.loss, self.rates.l2, self.uses_l2 = loss, settings.l2, settings.l2 > 0
        self.lr, self.shared_lr, self.decay_rows = steps
        self.scales_lr, self.scales_shared_lr = settings.lr is None, settings.shared_lr is None
        self.scales_decay_rows = settings.decay_rows is None
        self.intercept, self.buffer_size = settings.fit_intercept, settings.buffer_size
        self.task_size, self.past_weight = settings.task_size or 0, settings.past_weight
        self.tuner, self.detector, self.random = Tuner(settings), detector, Random(settings.seed)
        self.squared_norm = MovingAverage()  # ‖x‖²
        self.squared_gradient = MovingAverage()  # (weight × ℓ′)²
        self.squared_error = MovingAverage()  # (2 × error)², which is ℓ′² under the squared loss
        self.buffer, self.replay = [], []
        self.past_tasks = _tasks.TaskTable(settings.max_tasks, reader.notices)
        self.boundaries = collections.deque(maxlen=settings.max_tasks)
        median = sorted(settings.lambdas)[(len(settings.lambdas) - 1) // 2]
        self.weights, self.last_constants = Weights(), (median, median)
        self.weights.current.constant, self.weights.past.constant = self.last_constants
        self.rebuild()

    cpdef int rebuild(self) except -1:
        """Work out what is not saved from what is."""
        cdef Weights weights
        for weights in [self.weights, *self.tuner.candidates]:
            weights.use_basis(self.uses_l2)
        self.n_stored_weights = 0
        for past in self.past_tasks.entries.values():
            self.n_stored_weights += past.size
        return self._resize()

    cpdef Workspace new_workspace(self):
        return ProxWorkspace()

    cpdef int score(self, Workspace workspace, task) except -1:
        cdef Example x = (<ProxWorkspace?>workspace).example
        x.read(workspace.row, self.weights.size, self.intercept)
        cdef Products found = self.weights.products(x, self.weights.current)
        cdef double margin = found.centre
        if task is None or self.is_current(task):
            margin += found.correction
        elif task is not SHARED and (past := self.past_tasks.get(task)) is not None:
            margin += self._stored_correction(x, past)
        cdef double* scores = workspace.scores.data
        if self.labels is None:
            scores[0] = margin
        else:
            scores[0] = 1.0 if len(self.label_names) == 1 else sigmoid(-margin)
            scores[1] = sigmoid(margin)
        return 0

    cpdef bint is_current(self, task) except -1:
        if task is self.task or task is SHARED:
            return task is self.task
        # Hashes first, as in a dict: a tuple compared with a NumPy scalar gives an array.
        if hash(task) == hash(self.task) and task == self.task:
            return True
        return task not in self.past_tasks.entries and key_of(task) in {key_of(self.task)}

    cdef double _stored_correction(self, Example x, PastTask past) noexcept nogil:
        cdef double total = 0.0
        for i in range(x.size):
            index = i if x.is_dense else x.indices.data[i]
            if index < past.size:
                correction = past.weights.data[index] - self.weights.centre_at(index)
                total += correction * x.values.data[i]
        return total

    cpdef int update(self, Workspace workspace, double target, double weight, task) except -1:
        if self.weights.size < self.reader.n_features:
            self._resize()
        cdef Example replayed = None, x = (<ProxWorkspace?>workspace).example
        x.read(workspace.row, self.weights.size, self.intercept)
        x.set_target(target, weight)
        if self.rows == 0 or (task is not None and not self.is_current(task)):
            self._start_task(task)
        cdef Products on_x = self.weights.products(x, self.weights.current), on_replayed = on_x
        if task is None:
            if self.detector.detects(self.loss.value(target, on_x.centre + on_x.correction)):
                self._start_task(None)
                on_x = self.weights.products(x, self.weights.current)
        self._set_rates(x, on_x.centre + on_x.correction)

        if self.replay:
            replayed = self.replay[self.random.below(len(self.replay))]
        if self.tuner.is_running and replayed is not None:
            self.weights = self.tuner.step(self.weights, x, replayed, self.loss, &self.rates)
            if self.tuner.rows >= self.tuner.window:
                self._stop_tuning()
        else:
            if replayed is not None:
                on_replayed = self.weights.products(replayed, self.weights.past)
            take_step(self.weights, x, on_x, replayed, on_replayed, self.loss, &self.rates)

        self.rows += 1
        self.task_rows += 1
        # About once in as many rows as there are features, which keeps the cost of a row constant.
        if self.task_rows % 256 == 0:
            if self.task_rows // 256 % (self.weights.size // 256 + 1) == 0:
                self.weights.rescale()
        return self._offer_to_buffer(x)

    cdef int _resize(self) except -1:
        cdef Weights candidate
        if self.tuner.is_running:
            for candidate in self.tuner.candidates:
                candidate.resize(self.reader.n_features)
        self.weights.resize(self.reader.n_features)
        return self._set_task_rates()

    cdef void _set_rates(self, Example x, double margin) noexcept:
        cdef double gradient = x.weight * self.loss.gradient(x.target, margin)
        self.squared_norm.update(x.squared_norm)
        self.squared_gradient.update(gradient * gradient)
        cdef double squared_norm = max(self.squared_norm.mean, 1e-100), unit = 1.0 / squared_norm
        if self.labels is None:  # a loss whose gradient has no unit needs a step in the unit of y
            self.squared_error.update(4.0 * (margin - x.target) * (margin - x.target))
            if self.squared_gradient.mean > 0:
                unit *= sqrt(self.squared_error.mean / self.squared_gradient.mean)
        cdef double decay_rows = self.decay_rows
        if self.scales_decay_rows:
            decay_rows = max(600.0, decay_rows * self.weights.size)
        self.rates.lr = self.lr * (unit if self.scales_lr else 1.0)
        self.rates.shared_lr = self.shared_lr * (unit if self.scales_shared_lr else 1.0)
        self.rates.shared_lr *= decay_rows / (decay_rows + self.rows)
        # σ² of Theorem 1: the mean square of one coordinate of the gradient.
        variance = self.squared_gradient.mean * squared_norm / max(self.weights.size - 1, 1)
        self.rates.lambda_scale = sqrt(variance) * self.lambda_rate

    cdef int _set_task_rates(self) except -1:
        """Set a₁ and Theorem 1's rate for λ, in the paper's symbols."""
        cdef double m = len(self.replay), p = self.weights.size - 1, t = max(self.n_tasks, 2)
        cdef double n = self.task_size or (self.rows - self.task_rows) / (t - 1.0)
        if m > 0:
            self.lambda_rate = sqrt((p + log(t)) / n) + sqrt(p / m) + sqrt(p / (n * (t - 1.0)))
            self.rates.past_weight = m / (n + m) if self.past_weight is None else self.past_weight
        return 0

    cdef int _stop_tuning(self) except -1:
        if self.tuner.is_running and self.tuner.rows > 1:
            self.constants = (self.weights.current.constant, self.weights.past.constant)
            self.last_constants = self.constants
        self.tuner.is_running = False
        return 0

    cdef int _start_task(self, task) except -1:
        self._stop_tuning()
        task = self.past_tasks.known_id(task)
        cdef PastTask past = self.past_tasks.pop(task)
        if past is not None:
            self.n_stored_weights -= past.size
        if self.rows:
            self.boundaries.append(self.rows)
            if self.task is not None:  # or else no id can ask for it again
                self._store_task()
        if past is None:  # it joins the table only when it ends
            warn_if_similar(task, self.past_tasks.entries, "task ids", self.notices)
        self.task, self.task_rows, self.replay = task, 0, self.buffer[:]
        self.constants = None if past is None else past.constants
        cdef Weights weights = self.weights
        weights.restart(weights)
        weights.current.constant, weights.past.constant = self.constants or self.last_constants
        if past is not None:
            weights.resume(past.weights.data, past.size)
        else:
            self.n_tasks += 1
            if self.replay and self.tuner.window:
                self.weights = self.tuner.start(weights, self.last_constants)
        return self._set_task_rates()

    cdef int _store_task(self) except -1:
        cdef PastTask past = PastTask(self.weights.to_table(True), self.constants)
        self.n_stored_weights += past.size
        if (dropped := self.past_tasks.put(self.task, past)) is not None:
            self.n_stored_weights -= dropped.size
        while self.n_stored_weights > MAX_STORED_WEIGHTS:
            self.n_stored_weights -= self.past_tasks.drop_oldest("past tasks fill 256 MB").size
        return 0

    cdef int _offer_to_buffer(self, Example x) except -1:
        """Algorithm 3: every row so far is equally likely to be in the buffer."""
        cdef Py_ssize_t place
        if len(self.buffer) < self.buffer_size:
            self.buffer.append(x.copy())
        else:
            place = self.random.below(self.rows)
            if place < self.buffer_size:
                self.buffer[place] = x.copy()
        return 0
