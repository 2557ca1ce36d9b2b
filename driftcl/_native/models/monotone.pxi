# A local monotonicity filter (Ailon et al. 2008; Saks and Seshadhri 2010). A value is found among
# fixed knots by bisection, and the answer at each knot on the way is held between the answers at
# the knots that enclose it. That is monotone whatever the model is, and is the model's own answer
# wherever that is monotone. The searches of several features nest, so their time multiplies. They
# are therefore filtered in groups, whose effects add.

cdef const Py_ssize_t MAX_GROUP = 4
cdef tuple BISECTIONS = (None, 10, 7, 5, 4)  # by the size of the group
cdef const Py_ssize_t KNOT_ROWS = 4096
cdef const double KNOT_PERIOD = 64.0


cdef class RowFunction:
    """An answer for a `row`, whose values may be changed between calls."""

    cdef Row row

    cdef double value(self) except? -1.0:
        raise NotImplementedError


@cython.final
cdef class Constraint:
    """The answer never falls as the feature `name` rises, or with a `sign` of −1 never rises."""

    cdef readonly object name
    cdef readonly double sign
    cdef readonly Table knots
    cdef public Py_ssize_t n_knots
    cdef Py_ssize_t room

    def __init__(self, name, double sign, Py_ssize_t room):
        self.name, self.sign, self.room, self.knots = name, sign, room, Table(room)


cdef struct Axis:
    const double* knots
    Py_ssize_t n_knots, place  # in the row
    double sign, value


@cython.final
cdef class MonotoneFilter:
    cdef readonly list constraints
    cdef list _groups
    cdef Reader _reader

    def __init__(self, dict signs, Reader reader):
        names, self._reader, self._groups = list(signs), reader, []
        for start in range(0, len(names), MAX_GROUP):
            group = names[start : start + MAX_GROUP]
            room = 2 ** BISECTIONS[len(group)] - 1
            self._groups.append([Constraint(name, signs[name], room) for name in group])
        self.constraints = [constraint for group in self._groups for constraint in group]

    cdef double apply(
        self, RowFunction function, FeatureStatistics statistics, Constraint only=None
    ) except? -1.0:
        """The function's value, made monotone. The row's values are left as they were."""
        cdef Buffer buffer = Buffer(len(self.constraints), sizeof(Axis), np.uint8)
        cdef Axis* axes = <Axis*>buffer.cells
        cdef Py_ssize_t i, start, stop = 0
        cdef double total = 0.0
        ends = []
        for group in self._groups:
            for constraint in group:
                if only is None or constraint is only:
                    stop += self._find(constraint, function.row, statistics, axes + stop)
            ends.append(stop)
        n_axes, values, stop = stop, function.row.values.data, 0
        try:
            for end in ends:
                start, stop = stop, end
                move_to_middle(axes, n_axes, values)
                total += bisect(function, axes + start, stop - start)
            if len(ends) > 1:
                move_to_middle(axes, n_axes, values)
                total -= (len(ends) - 1) * function.value()
            return total
        finally:
            for i in range(n_axes):
                values[axes[i].place] = axes[i].value

    cdef bint _find(
        self, Constraint constraint, Row row, FeatureStatistics statistics, Axis* axis
    ) except -1:
        """False if the value is missing, or the model knows nothing of the feature."""
        cdef Py_ssize_t feature = self._reader._index_of.get(constraint.name, 0), place = 0
        if not (feature and constraint.n_knots):
            return False
        while place < row.size and row.indices.data[place] != feature:
            place += 1
        if place == row.size:
            row.append(feature, NAN if statistics.of(feature).is_never_zero else 0.0)
        value = row.values.data[place]
        axis[0] = Axis(constraint.knots.data, constraint.n_knots, place, constraint.sign, value)
        return value == value

    cdef int update(self, BoostedModel model) except -1:
        """After a row. Knots are quantiles of the stored rows, with one a range beyond each end."""
        cdef Constraint constraint
        cdef FeatureStatistics statistics = model.linear.preprocessor.statistics
        cdef bint is_due = model.linear.clock.rows < KNOT_PERIOD
        is_due = is_due or fmod(model.linear.clock.rows, KNOT_PERIOD) == 0
        for constraint in self.constraints:
            if constraint.n_knots and not is_due:
                continue
            feature = self._reader._index_of.get(constraint.name, 0)
            if not feature:
                continue
            stats, store = statistics.of(feature), model.reservoir.store
            column = model.columns.status.data[feature] - FIRST_COLUMN
            sample = np.zeros(0 if stats.is_never_zero else 1)
            if column >= 0:
                sample = store.values.array[column, : min(store.size, KNOT_ROWS)]
            knots = quantile_knots(sample, stats.low, stats.high, constraint.room)
            constraint.knots.flat[: len(knots)], constraint.n_knots = knots, len(knots)
        return 0


def quantile_knots(sample, double low, double high, Py_ssize_t room):
    """They are values that have come, since trees may do anything in between."""
    values = np.sort(np.append(sample[~np.isnan(sample)], [low, high]))
    knots, first, last = np.unique(values), values.min(), values.max()
    if len(knots) > room - 2:
        knots = values[np.linspace(0, len(values) - 1, room - 2).round().astype(int)]
    return np.unique([first - (last - first), *knots, last + (last - first)])


cdef inline void move_to_middle(const Axis* axes, Py_ssize_t n, double* values) noexcept:
    for i in range(n):
        values[axes[i].place] = axes[i].knots[(axes[i].n_knots - 1) // 2]


cdef double bisect(RowFunction function, const Axis* axis, Py_ssize_t n_axes) except? -1.0:
    if n_axes == 0:
        return function.value()
    cdef Py_ssize_t middle, left = -1, right = axis.n_knots
    cdef double found, least = -INFINITY, most = INFINITY  # of the answers times the sign
    while right - left > 1:
        middle = (left + right) // 2
        function.row.values.data[axis.place] = axis.knots[middle]
        found = clip(axis.sign * bisect(function, axis + 1, n_axes - 1), least, most)
        if axis.value == axis.knots[middle]:
            return axis.sign * found
        if axis.value < axis.knots[middle]:
            right, most = middle, found
        else:
            left, least = middle, found
    if left < 0 or right == axis.n_knots:
        return axis.sign * (most if left < 0 else least)
    share = (axis.value - axis.knots[left]) / (axis.knots[right] - axis.knots[left])
    return axis.sign * clip((1.0 - share) * least + share * most, least, most)
