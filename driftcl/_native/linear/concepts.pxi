# A concept is new once a tracker has beaten the pool by this much log-likelihood, beyond an
# allowance for each row. One row can only bring so much.
cdef const double NEW_CONCEPT_EVIDENCE = 10.0
cdef const double CONCEPT_ALLOWANCE = 0.05
cdef const double MAX_ROW_EVIDENCE = 3.0
cdef const double MAX_CONCEPT_WINDOW = 2000.0  # so that an old concept can still drift
cdef const double CONCEPT_WINDOW_GROWTH = 0.5  # for each row; under 1, to forget a rough start
# Adding a concept visits every feature, so it waits until that comes to at most this many a row.
cdef const double FEATURES_PER_ROW = 64.0
# A concept that has led for fewer rows than these, and so many for each entry of a row, could not
# be learnt. It was a false start, and the next one takes its place.
cdef const double MIN_CONCEPT_ROWS = 30.0
cdef const double MIN_CONCEPT_ROWS_PER_ENTRY = 3.0
cdef const double NEW_CONCEPT_WEIGHT = 0.5  # it has just beaten all the others together


@cython.final
cdef class ConceptPool:
    """Past concepts, so that one which returns without a task id is known at once.

    Each concept is a whole weight vector, and `weights` is [feature, output, concept]. The leader
    of the `mixture` learns each row. That mixture says which concept a label belongs to, so it
    takes late labels at full weight. How far the pool is trusted is decided outside it.
    """

    cdef readonly Py_ssize_t capacity
    cdef readonly DelayedTable weights
    cdef readonly FixedShare mixture
    cdef readonly Table rows_led, last_led
    cdef public double evidence, rows, last_added
    cdef Loss _loss
    cdef Table _steps

    def __init__(self, Loss loss, Py_ssize_t capacity):
        self._loss, self.capacity, self.weights = loss, capacity, DelayedTable(1, capacity)
        self.mixture = FixedShare(loss, capacity, 0.0)
        self.mixture.size = 1
        self.rows_led, self.last_led, self._steps = Table(capacity), Table(capacity), Table()

    cpdef int resize(self, Py_ssize_t n_features) except -1:
        self.weights.widen(self._loss.n_outputs * self.capacity)
        self.weights.reserve(n_features)
        return self._steps.reserve(self._loss.n_outputs)

    cdef inline double predict(
        self, FeatureVector x, Py_ssize_t output, double offset, bint delayed, double* concepts
    ) noexcept nogil:
        """Write each concept's prediction of one output, plus `offset`. Return their mixture."""
        weights, n = self.weights.view(delayed) + output * self.capacity, self.mixture.size
        sum_rows(concepts, n, weights, self.weights.width, x.indices.data, x.values.data, x.size)
        for k in range(n):
            concepts[k] += offset
        return self.mixture.predict(concepts, delayed)

    cdef void update(
        self,
        FeatureVector x,
        Table concepts,
        WeightedTarget y,
        UpdateDirection direction,
        double rival_likelihood,
    ) noexcept nogil:
        """Learn a row, and count the evidence that a tracker with that likelihood does better."""
        ratio = rival_likelihood / self.mixture.update(concepts, y, 0.0)
        lead = min(y.weight, 1.0) * (min(log(ratio), MAX_ROW_EVIDENCE) - CONCEPT_ALLOWANCE)
        self.evidence = max(0.0, self.evidence + lead)
        self.rows += 1.0
        leader, steps, rows_led = self.mixture.leader(), self._steps.data, self.rows_led.data
        rows_led[leader] += 1.0
        self.last_led.data[leader] = self.rows
        hessian = self._loss.residuals(self._loss.column(concepts, leader), y.value, steps).hessian
        window = CONCEPT_WINDOW_GROWTH * (x.size + rows_led[leader])
        rate = y.weight * direction.rate / min(window, MAX_CONCEPT_WINDOW)
        size = rate / (1.0 + rate * hessian * direction.leverage)
        for o in range(self._loss.n_outputs):
            column, width = self.weights.data + o * self.capacity + leader, self.weights.width
            move_column(
                size * steps[o], column, width, x.indices.data, direction.steps.data, x.size
            )

    cdef inline bint wants_concept(self, Py_ssize_t n_features) noexcept nogil:
        cdef bint is_due = FEATURES_PER_ROW * (self.rows - self.last_added) >= n_features
        return is_due and self.evidence >= NEW_CONCEPT_EVIDENCE

    cdef Py_ssize_t add_concept(self, Py_ssize_t n_entries) noexcept nogil:
        """Return the place of a new concept, whose weights the caller must write."""
        place, shares = self.mixture.leader(), self.mixture.weights.data
        if self.rows_led.data[place] > MIN_CONCEPT_ROWS + MIN_CONCEPT_ROWS_PER_ENTRY * n_entries:
            if self.mixture.size < self.capacity:
                place = self.mixture.size
                self.mixture.size += 1
            else:
                place = 0
                for k in range(self.capacity):
                    place = k if self.last_led.data[k] < self.last_led.data[place] else place
        for k in range(self.capacity):
            shares[k] *= 1.0 - NEW_CONCEPT_WEIGHT
        shares[place] += NEW_CONCEPT_WEIGHT
        self.rows_led.data[place], self.last_led.data[place] = 0.0, self.rows
        self.evidence, self.last_added = 0.0, self.rows
        return place

    cdef void shrink(self, Py_ssize_t feature, double factor, double pivot, Table shared) noexcept:
        """Draw a feature's weights towards the shared ones."""
        weights, centre = self.weights.row(feature), shared.row(feature)
        for cell in range(self.weights.width):
            weights[cell] -= centre[cell // self.capacity]
        self.weights.shrink(feature, factor, pivot)
        for cell in range(self.weights.width):
            weights[cell] += centre[cell // self.capacity]
