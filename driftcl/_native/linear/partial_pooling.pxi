# All tasks share a stacker's weights, and those start near their place, so they may move little.
cdef const double TASK_STACKER_PRIOR = 0.05
cdef const double TASK_PROCESS_NOISE = 3e-8
cdef const long long RETURN_PRACTICE_PERIOD = 4  # rows, which is plenty; a power of two


@cython.final
cdef class PartialPooling:
    """A task's prediction that draws on all tasks: its base, its own trackers, and the present.

    How far the present speaks for a task depends on its `Situation`, so each has a stacker. The
    corrections are the trackers' and then the step from the base to the present.
    """

    cdef readonly TrackerBank bank
    cdef readonly KalmanStacker new, running, returning
    cdef readonly NoiseVariance noise
    cdef public double rows
    cdef Loss _loss
    cdef Corrections _without_present

    def __init__(self, Loss loss, Moments moments, params):
        self._loss, self.noise = loss, NoiseVariance()
        self.bank = TrackerBank(loss, params.task_trackers, moments)
        stackers = []
        for weights in params.task_weights:
            stackers.append(KalmanStacker(loss, weights, TASK_STACKER_PRIOR, TASK_PROCESS_NOISE))
        self.new, self.running, self.returning = stackers
        self._without_present = self.new_output()

    cpdef Corrections new_output(self):
        return Corrections(self._loss.n_outputs, self.bank.size + 1)

    cpdef int resize(self, Py_ssize_t n_dense) except -1:
        if self.bank.n_outputs < self._loss.n_outputs:
            self._without_present = self.new_output()
        return self.bank.resize(n_dense)

    cpdef void reset_covariances(self) noexcept:
        self.running.reset_covariance()
        self.returning.reset_covariance()

    cdef inline PyObject* _stacker(self, Situation situation) noexcept nogil:
        if situation == NEW:
            return <PyObject*>self.new
        return <PyObject*>self.running if situation == RUNNING else <PyObject*>self.returning

    cpdef void predict(
        self,
        TrackerState state,
        FeatureVector x,
        Indices rows,
        Situation situation,
        Table present,
        bint delayed,
        Corrections out,
    ) noexcept nogil:
        """Given the base, fill in the rest."""
        self.bank.predict(state, x, rows, delayed, out)
        for o in range(self._loss.n_outputs):
            out.values.row(o)[self.bank.size] = present.data[o] - out.base.data[o]
        (<KalmanStacker>self._stacker(situation)).predict(out, delayed)

    cpdef int snapshot(
        self, TrackerState state, FeatureVector x, Indices rows, Situation situation, double epoch
    ) except -1:
        state.snapshot(epoch, rows.data, x.size, self._loss.n_outputs)
        return (<KalmanStacker>self._stacker(situation)).weights.snapshot(epoch, 1)

    cdef Measurement update_stackers(
        self, Corrections issued, Situation situation, WeightedTarget y, double lag
    ) noexcept nogil:
        """Learn from a prediction as it was issued. For regression, set the target's variance."""
        if self._loss.is_regression:
            self.noise.set_variance(y, issued.raw.data[0])
        self.rows += 1.0
        if situation == RUNNING and <long long>self.rows & (RETURN_PRACTICE_PERIOD - 1) == 0:
            # So that old tasks are predicted well even in a stream where none has ever returned.
            for o in range(self._loss.n_outputs):
                self._without_present.base.data[o] = issued.base.data[o]
                copy(self._without_present.values.row(o), issued.values.row(o), self.bank.size)
            self.returning.update(self._without_present, y, lag)
        return (<KalmanStacker>self._stacker(situation)).update(issued, y, lag)
