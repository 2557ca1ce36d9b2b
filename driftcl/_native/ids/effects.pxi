# An id's effect is a random effect, whose prior is learnt for each group of keys. A group is one
# column's ids, or their pairs with the values of a second column, as in "this player on clay".

cpdef enum:
    N_PAIRED_COLUMNS = 3  # the task, and the first two columns with many ids
    # For each column: its ids, those that have no feature, and its pairs with each paired column.
    GROUPS_PER_COLUMN = 2 + N_PAIRED_COLUMNS
    # The records, for up to two classes. With n there are 2 / n as many.
    IDS_PER_FEATURE = 5
    IDS_PER_TASK = 128
    MAX_PAIRS = 262_144
    MAX_ROW_KEYS = 64

cdef const double FIRST_PRIOR_ROWS = 16.0
cdef const double MAX_PRIOR_ROWS = 10_000.0
cdef const double MIN_PRIOR_ROWS = 0.001
cdef const double MIN_PRIOR_COUNT = 0.05  # for classes
cdef const double PRIOR_RATE = 0.5  # of its logarithm, over the root of the rows
cdef const double MIN_PRIOR_RATE = 0.001
cdef const double GRADIENT_WINDOW = 1000.0
cdef const double EFFECT_MEMORY = 2000.0  # in rows of the id
# While a regression's effects are clearly too large, as after a change, they are soon forgotten.
cdef const double TREND_WINDOW = 200.0
cdef const double USUAL_TREND = 0.2
cdef const double MAX_LOG_EFFECT = 8.0
# A group whose effects are this small, or whose keys so seldom return, keeps only one key in so
# many. That is enough to notice a change.
cdef const double IDLE_PRIOR_ROWS = 400.0
cdef const double IDLE_RETURN_SHARE = 0.05
cdef const double RETURN_WINDOW = 448.0
cdef const long long IDLE_SAMPLE = 16


cdef struct KeyGroup:
    double prior  # in rows; for classes, in expected labels
    double squared_gradient
    double rows  # whose key was known
    double returns  # the recent share of such rows
    double trend, trend_square  # recent means of a regression's gradient, in the target's unit
    double forgetting  # the share of a record that each of its rows takes away

KEY_GROUP_FIELDS = list(<dict>KeyGroup(0, 0, 0, 0, 0, 0, 0))
FIRST_GROUP = (FIRST_PRIOR_ROWS, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)


cdef enum KeyKind:
    OF_ID
    OF_PAIR
    OF_TASK


cdef struct RowKey:
    double key
    Py_ssize_t group, record
    KeyKind kind


@cython.final
cdef class RowKeys:
    cdef Py_ssize_t size
    cdef RowKey[MAX_ROW_KEYS] items


@cython.final
cdef class IdEffects:
    """What each of the `ids`, `pairs` and `tasks` adds to a prediction. All are fitted together.

    For regression, a record sums the residuals that the other keys left, and their weights. The
    effect is the first sum over (the second + the prior). For classes it has each class's observed
    and expected count, and multiplies its odds by (observed + prior) / (expected + prior). Priors
    descend the gradient of the loss of the predictions as they were issued.
    """

    cdef readonly IdTable ids, pairs, tasks
    cdef readonly Table groups
    cdef Loss _loss
    cdef IdColumns _columns
    cdef Py_ssize_t _n_scores
    cdef list _limits
    cdef Table _factors, _probabilities

    def __init__(self, Loss loss, IdColumns columns, max_features, max_tasks):
        self._loss, self._columns, self.groups = loss, columns, Table(1, len(FIRST_GROUP))
        self._limits = [IDS_PER_FEATURE * max_features, MAX_PAIRS, IDS_PER_TASK * max_tasks]
        self.ids, self.pairs, self.tasks = IdTable(2, 1), IdTable(2, 1), IdTable(2, 1)
        self.groups.array[:] = FIRST_GROUP

    cdef int resize(self) except -1:
        n_scores = self._loss.n_outputs + (not self._loss.is_regression)
        n_groups = self.groups.capacity
        if n_groups < GROUPS_PER_COLUMN * self._columns.size:
            self.groups.reserve(GROUPS_PER_COLUMN * self._columns.size)
            self.groups.array[n_groups:] = FIRST_GROUP
        if n_scores != self._n_scores:
            self._n_scores, self._probabilities = n_scores, Table(n_scores)
            self._factors = Table(MAX_ROW_KEYS, n_scores)
            for table, most in zip([self.ids, self.pairs, self.tasks], self._limits):
                table.limit_to(min(2 * most // max(n_scores, 2) or 1, 2**40))
                table.records.widen(2 * n_scores)
        return 0

    cdef inline KeyGroup* _group(self, Py_ssize_t group) noexcept nogil:
        return <KeyGroup*>self.groups.data + group

    cdef inline bint matters(self, Py_ssize_t column) noexcept:
        """Whether a column's ids have been found to differ."""
        return self._group(GROUPS_PER_COLUMN * column).prior < 0.25 * FIRST_PRIOR_ROWS

    cdef inline void list_task(self, const double* values, RowKeys keys) noexcept nogil:
        keys.items[0] = RowKey(id_key(1, values[<int>TASK_COLUMN]), 1, 0, OF_TASK)
        keys.size = 1

    cdef inline bint is_known(self, RowKey* key, bint delayed) noexcept nogil:
        return self._record(key, delayed)[1] > 0

    cdef void list_keys(
        self, const double* values, bint has_levels, bint has_pairs, RowKeys keys
    ) noexcept nogil:
        """The ids that the model has no weights for, and if asked, the others and pairs."""
        keys.size = 0
        for column in range(1, self._columns.size):
            value, group = values[column], GROUPS_PER_COLUMN * column
            if value == value and self._columns.is_id(column):
                if self._columns.is_number(column) or (has_levels and value > 0):
                    self._list(keys, group, value, 0.0, OF_ID)
                elif value < 0:
                    self._list(keys, group + 1, value, 0.0, OF_ID)
        cdef Py_ssize_t rank = 0
        for paired in range(self._columns.size if has_pairs else 0):
            if paired and (
                self._columns.is_number(paired) or not self._columns.has_many_values(paired)
            ):
                continue
            if values[paired] == values[paired]:
                self._list_pairs(values, self._columns.id_in(values, paired), rank, keys)
            rank += 1
            if rank == N_PAIRED_COLUMNS:
                break

    cdef inline void _list_pairs(
        self, const double* values, double id, Py_ssize_t rank, RowKeys keys
    ) noexcept nogil:
        if rank == 0:
            self._list(keys, 2, id, 0.0, OF_PAIR)
        for column in range(1, self._columns.size):
            if values[column] == values[column] and self._columns.has_few_values(column):
                group = GROUPS_PER_COLUMN * column + 2 + rank
                self._list(keys, group, id, values[column], OF_PAIR)

    cdef inline void _list(
        self, RowKeys keys, Py_ssize_t group, double id, double other, KeyKind kind
    ) noexcept nogil:
        key, state = id_key(id_key(group, id), other), self._group(group)
        cdef bint is_idle = state.prior > IDLE_PRIOR_ROWS or state.returns < IDLE_RETURN_SHARE
        if keys.size < MAX_ROW_KEYS and (is_sampled(key) or not is_idle):
            keys.items[keys.size] = RowKey(key, group, 0, kind)
            keys.size += 1

    cdef inline PyObject* _table(self, RowKey* key) noexcept nogil:
        if key.kind == OF_TASK:
            return <PyObject*>self.tasks
        return <PyObject*>self.pairs if key.kind == OF_PAIR else <PyObject*>self.ids

    cdef inline double* _record(self, RowKey* key, bint delayed) noexcept nogil:
        return (<IdTable>self._table(key)).records.view(delayed) + 2 * self._n_scores * key.record

    cdef void find(self, RowKeys keys) noexcept nogil:
        for k in range(keys.size):
            key = keys.items + k
            key.record = (<IdTable>self._table(key)).find(key.key)

    cdef int use(self, RowKeys keys, double epoch) except -1:
        for k in range(keys.size):
            key = keys.items + k
            key.record = (<IdTable>self._table(key)).use(key.key, epoch)
        return 0

    cdef void predict(
        self, RowKeys keys, KeyKind kind, bint delayed, double* effects
    ) noexcept nogil:
        """Write the sum of one kind of effects on each output. It needs a spare cell."""
        n, mean = self._n_scores, 0.0
        fill(effects, n > 1, n)
        for k in range(keys.size):
            if keys.items[k].kind != kind:
                continue
            sums = self._record(keys.items + k, delayed)
            prior = self._group(keys.items[k].group).prior
            if n == 1:
                effects[0] += sums[0] / (sums[1] + prior)
            for c in range(n if n > 1 else 0):
                effects[c] *= (sums[2 * c] + prior) / (sums[2 * c + 1] + prior)
        if n > 1:
            for c in range(n):
                effects[c] = clip(log(effects[c]), -MAX_LOG_EFFECT, MAX_LOG_EFFECT)
                mean += effects[c] / n
            for c in range(1, n):
                effects[c - 1] = effects[c] - mean

    cdef void update_priors(
        self, RowKeys keys, bint delayed, const double* raw, double scale, WeightedTarget y
    ) noexcept:
        """Learn from the prediction `raw`, with all effects, as it was issued."""
        p, least = self._probabilities.data, MIN_PRIOR_ROWS
        self._loss.scores(raw, p)
        for k in range(keys.size):
            sums, state = self._record(keys.items + k, delayed), self._group(keys.items[k].group)
            prior, gradient = state.prior, 0.0
            if is_sampled(keys.items[k].key):
                state.returns += ((sums[1] > 0) - state.returns) * IDLE_SAMPLE / RETURN_WINDOW
            if not sums[1] > 0:
                continue
            if self._loss.is_regression:
                slope = -sums[0] * prior / ((sums[1] + prior) * (sums[1] + prior))
                follow_trend(state, scale * y.robust_weight * slope * (y.value - p[0]))
                gradient = clip(slope * (y.value - p[0]) / y.variance, -1e6, 1e6)
            else:
                least = MIN_PRIOR_COUNT
                for c in range(self._n_scores):
                    slope = prior / (sums[2 * c] + prior) - prior / (sums[2 * c + 1] + prior)
                    gradient += slope * ((y.value == c) - p[c])
            gradient, state.rows = scale * y.weight * gradient, state.rows + 1.0
            window = min(1.0 + state.rows / 16.0, GRADIENT_WINDOW)
            state.squared_gradient += (gradient * gradient - state.squared_gradient) / window
            rate = max(PRIOR_RATE / sqrt(state.rows), MIN_PRIOR_RATE)
            gradient /= sqrt(state.squared_gradient + 1e-200)
            prior *= 1.0 + clip(rate * gradient, -0.2, 0.2)
            state.prior = clip(prior, least, MAX_PRIOR_ROWS)

    cdef void update(
        self, RowKeys keys, const double* base, double scale, WeightedTarget y
    ) noexcept:
        """Learn what the keys should add to `base`, where they count `scale` times."""
        if not self._loss.is_regression:
            self._update_counts(keys, base, y)
        elif scale > 0:
            residual = clip((y.value - base[0]) / scale, -MAX_ERROR, MAX_ERROR)
            self._update_sums(keys, residual, scale * scale * y.weight)

    cdef inline void _update_sums(self, RowKeys keys, double residual, double weight) noexcept:
        """A row tells less about one key while the others are uncertain."""
        variance = 0.0
        for k in range(keys.size):
            sums = self._record(keys.items + k, False)
            own = self._factors.data[k] = 1.0 / (sums[1] + self._group(keys.items[k].group).prior)
            residual, variance = residual - own * sums[0], variance + own
        for k in range(keys.size):
            sums, own = self._record(keys.items + k, False), self._factors.data[k]
            share = weight / (1.0 + weight * max(variance - own, 0.0))
            kept = 1.0 - max(self._group(keys.items[k].group).forgetting, 1.0 / EFFECT_MEMORY)
            sums[0] = kept * sums[0] + share * (residual + own * sums[0])
            sums[1] = kept * sums[1] + share

    cdef inline void _update_counts(
        self, RowKeys keys, const double* base, WeightedTarget y
    ) noexcept:
        n, p, total = self._n_scores, self._probabilities.data, 0.0
        self._loss.scores(base, p)
        for k in range(keys.size):
            sums = self._record(keys.items + k, False)
            prior, factors = self._group(keys.items[k].group).prior, self._factors.row(k)
            for c in range(n):
                factors[c] = (sums[2 * c] + prior) / (sums[2 * c + 1] + prior)
                p[c] = clip(p[c] * factors[c], 1e-100, 1e100)
        for c in range(n):
            total += p[c]
        kept, share = 1.0 - 1.0 / EFFECT_MEMORY, y.weight / total
        for k in range(keys.size):
            sums, factors = self._record(keys.items + k, False), self._factors.row(k)
            for c in range(n):
                sums[2 * c] *= kept
                sums[2 * c + 1] = kept * sums[2 * c + 1] + share * p[c] / factors[c]
            sums[2 * <Py_ssize_t>y.value] += y.weight


cdef inline void follow_trend(KeyGroup* state, double gradient) noexcept:
    gradient = clip(gradient, -1e150, 1e150)
    state.trend += (gradient - state.trend) / TREND_WINDOW
    state.trend_square += (gradient * gradient - state.trend_square) / TREND_WINDOW
    excess = state.trend / sqrt(state.trend_square + 1e-300) - USUAL_TREND
    state.forgetting = clip(4.0 * excess, state.forgetting * (1.0 - 0.3 / TREND_WINDOW), 0.9)


cdef inline bint is_sampled(double key) noexcept nogil:
    return (<long long>key >> 40) % IDLE_SAMPLE == 0  # not by the bits that place it in a table
