@cython.final
cdef class ColumnCache:
    """A `streams` column, which is None if it is dropped, and what is known of its answers."""

    cdef public str name
    cdef readonly object column
    cdef readonly Py_ssize_t role  # the position of the target, task or id, or -1 for a feature
    cdef public bint keeps_numbers  # a number is read as itself
    cdef public bint reads_digits  # text that passes `is_decimal` is read by `float`
    cdef readonly dict values  # by their text
    cdef public bint has_repeated  # some text has come twice

    def __init__(self, str name, column, Py_ssize_t role):
        self.name, self.column, self.role, self.values = name, column, role, {}


@cython.final
cdef class CachedCellReader:
    """Reads the cells that the columns' caches can answer, and lists the others in `unread`.

    `find_cache(name)` gives a column's cache. `roles` names the target, the task and the id.
    """

    cdef readonly list unread
    cdef object _find_cache
    cdef tuple _roles
    cdef list _previous

    def __init__(self, find_cache, tuple roles):
        self._find_cache, self._roles, self._previous, self.unread = find_cache, roles, [], []

    def read(self, dict x):
        """Change `x` in place. Return whether no cell is an object."""
        cdef ColumnCache cache
        cdef Py_ssize_t position = 0
        cdef bint is_flat = True
        previous, self.unread = self._previous, []
        for name, cell in x.items():
            # Rows mostly repeat their names in order, and an identity test beats a look-up.
            if position == len(previous):
                previous.append(self._find_cache(name))
            cache = previous[position]
            if cache.name is not name:
                previous[position] = cache = self._find_cache(name)
            position += 1
            if cache.keeps_numbers and (type(cell) is float or type(cell) is int):
                continue
            if type(cell) is str and cache.reads_digits and is_decimal(cell):
                x[name] = float(cell)
            elif type(cell) is str and cell in cache.values:
                x[name], cache.has_repeated = cache.values[cell], True
            else:
                is_flat = is_flat and type(cell) is not dict
                self.unread.append(cache)
        return is_flat

    def pop_roles(self, dict x, on_absent):
        """Take out the target, the task and the id. The fourth item is whether any may be inexact.

        `on_absent(role, x)`, unless it is None, is called for each that `x` lacks.
        """
        y, task = self._pop(x, 0, on_absent), self._pop(x, 1, on_absent)
        row_id = self._pop(x, 2, on_absent)
        self.unread = [cache for cache in self.unread if (<ColumnCache>cache).name in x]
        return y, task, row_id, _is_rounded(y) or _is_rounded(task) or _is_rounded(row_id)

    cdef _pop(self, dict x, Py_ssize_t role, on_absent):
        cdef ColumnCache cache
        name = self._roles[role]
        if name is None:
            return None
        if name in x:
            return x.pop(name)
        for cache in self.unread:  # the name may be spelt in another way
            if cache.role == role and cache.name in x:
                return x.pop(cache.name)
        if on_absent is not None:
            on_absent(role, x)
        return None


cpdef bint is_decimal(str text):
    """Whether this is a short number with no more than a minus and a point between digits."""
    cdef Py_ssize_t n_digits = 0, position = 0
    cdef bint has_point = False
    for character in text:
        if "0" <= character <= "9":
            n_digits += 1
        elif character == "." and n_digits and not has_point:
            has_point, n_digits = True, 0
        elif character != "-" or position:
            return False
        position += 1
    return n_digits > 0 and position < 30


cdef bint _is_rounded(value):
    """orjson makes a float of an integer past 64 bits."""
    return type(value) is float and fabs(value) >= 2.0**63


def filled_names(dict x, is_filled):
    """The names whose values are not missing. `is_filled` decides for the uncommon types."""
    names = []
    for name, value in x.items():
        if type(value) is float:
            if <double>value == <double>value:
                names.append(name)
        elif value is not None and (type(value) is str or type(value) is int or is_filled(value)):
            names.append(name)
    return names
