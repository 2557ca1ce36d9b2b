cdef const double TRACKER_WEIGHT_PRIOR = 0.2  # a tracker's weight is likely within ±1


@cython.final
cdef class EnsembleOutput(Combination):
    """The trackers' corrections, the experts, and the prediction of each of the `concepts`."""

    cdef readonly Table concepts

    def __init__(self, Py_ssize_t n_outputs, DriftEnsemble ensemble):
        Combination.__init__(self, n_outputs, ensemble.combiner)
        self.concepts = Table(n_outputs, ensemble.pool.capacity)


@cython.final
cdef class DriftEnsemble:
    """The prediction for the present: a base, corrected by trackers and by a pool of concepts.

    It never sees a task id. The trackers named in `params.single_trackers` are also experts on
    their own, and the pool is the last expert. A new concept starts as the base plus the first of
    those.

    Prompt and late labels need different weights. The `combiner` has those for the delay as it is,
    and the `spare` those for the other kind.
    """

    cdef readonly TrackerBank bank
    cdef readonly TrackerState state
    cdef readonly ConceptPool pool
    cdef readonly Combiner combiner, spare
    cdef readonly list expert_names
    cdef Loss _loss
    cdef Table _shared
    cdef Py_ssize_t _n_features, _rival

    def __init__(self, Loss loss, Table shared_weights, Moments moments, params):
        self._loss, self._shared, self._n_features = loss, shared_weights, 1
        self.bank = TrackerBank(loss, params.stream_trackers, moments)
        self.state, self.pool = TrackerState(self.bank), ConceptPool(loss, params.max_concepts)
        singles = list(map(self.bank.names.index, params.single_trackers))
        self.combiner = Combiner(loss, [0.0] * self.bank.size, TRACKER_WEIGHT_PRIOR, singles, 1)
        self.spare = Combiner(loss, [0.0] * self.bank.size, TRACKER_WEIGHT_PRIOR, singles, 1)
        self.expert_names = ["stacked", "base", *params.single_trackers, "concepts"]
        self._rival = singles[0]
        if self._rival >= self.bank.n_sloped:
            raise ValueError("the first single tracker must have slopes")

    cpdef int resize(self, Py_ssize_t n_features, Py_ssize_t n_dense) except -1:
        self._n_features = n_features
        self.bank.resize(n_dense)
        self.state.resize(self.bank, n_features)
        return self.pool.resize(n_features)

    cdef void start_last_class(self, double drop) noexcept:
        """Lower its score in the whole predictions, which do not follow the shared weights."""
        n = self._loss.n_outputs
        for o in range(n):
            step = drop * (1.0 / (n + 1) - (o == n - 1))
            self.bank.shift_whole_predictions(self.state, o, step)
            for concept in range(self.pool.capacity):
                self.pool.weights.data[o * self.pool.capacity + concept] += step

    cpdef void start(self, double level) noexcept:
        self.bank.start(self.state, level)
        self.pool.weights.data[0] = level

    cpdef void predict(
        self, FeatureVector x, Table offset, bint delayed, EnsembleOutput out
    ) noexcept nogil:
        """Given the base, fill in the rest. `offset` is the base's non-linear part, or None."""
        self.bank.predict(self.state, x, x.indices, delayed, out)
        for o in range(self._loss.n_outputs):
            shift = 0.0 if offset is None else offset.data[o]
            pooled = self.pool.predict(x, o, shift, delayed, out.concepts.row(o))
            out.experts.row(o)[out.experts.width - 1] = pooled
        self.combiner.predict(out, delayed)

    cpdef int snapshot(self, FeatureVector x, double epoch) except -1:
        self.state.snapshot(epoch, x.indices.data, x.size, self._loss.n_outputs)
        self.pool.weights.snapshot_rows(epoch, x.indices.data, x.size)
        self.pool.mixture.weights.snapshot(epoch, 1)
        return self.combiner.snapshot(epoch)

    cpdef void update(
        self,
        FeatureVector x,
        EnsembleOutput latest,
        EnsembleOutput issued,
        WeightedTarget y,
        UpdateDirection direction,
        double lag,
    ) noexcept nogil:
        """The combiner learns from the prediction as issued, and the trackers from their latest.

        For regression, this sets the target's variance and process noise scale.
        """
        self.combiner.update_noise(issued, y)
        if self._loss.is_regression:
            y.process_noise_scale = self.combiner.noise.noise_scale() / y.design_effect
            y.max_step = self.combiner.noise.max_step()
        self.combiner.update_weights(issued, y, lag)
        # The latest predictions sum to those that were issued. Ones that are made again need not.
        self.combiner.update_bias(latest, y)

        self.bank.update(self.state, x, x.indices, latest, y, direction)
        likelihoods = self.combiner.mixture.likelihoods.data
        if latest is not issued or y.is_repeat:
            self._loss.likelihoods(latest.experts, FIRST_SINGLE + 1, y, likelihoods)
        self.pool.update(x, latest.concepts, y, direction, likelihoods[<int>FIRST_SINGLE])
        if self.pool.wants_concept(self._n_features):
            self._copy_rival(self.pool.add_concept(x.size))

    cpdef void update_spare(self, EnsembleOutput latest, WeightedTarget y) noexcept nogil:
        """Let the spare learn as if this label were prompt. It overwrites the prediction."""
        self.spare.predict(latest, False)
        self.spare.update(latest, y, 0.0)

    cpdef void swap_combiners(self) noexcept:
        self.combiner, self.spare = self.spare, self.combiner

    cdef void _copy_rival(self, Py_ssize_t concept) noexcept nogil:
        for o in range(self._loss.n_outputs):
            cell, slope = o * self.pool.capacity + concept, o * self.bank.n_sloped + self._rival
            for feature in range(self._n_features):
                weight = self._shared.row(feature)[o] + self.state.slopes.row(feature)[slope]
                self.pool.weights.row(feature)[cell] = weight
            self.pool.weights.row(0)[cell] += self.state.levels.row(o)[self._rival]

    cdef void clear(self, Py_ssize_t feature) noexcept:
        self.state.slopes.clear(feature)
        self.pool.weights.clear(feature)

    cpdef void shrink(self, Py_ssize_t feature, double factor, double pivot) noexcept:
        self.state.slopes.shrink(feature, factor, pivot)
        self.pool.shrink(feature, factor, pivot, self._shared)
