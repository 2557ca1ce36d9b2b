@cython.final
cdef class RawColumn:
    """A key of the row, or of a mapping in it, that holds more than a top-level number.

    Its `path` is the keys that lead to it. Its `type` is `float`, `str` (a category, or tags),
    `datetime` or `dict`. `members` has a category's indices by level, or a mapping's columns by
    key. `is_declared` says that a frame has declared its numbers to be levels. `first_features` are
    those of a category or a date that are imputed for a level which was never learnt.
    """

    cdef readonly tuple path
    cdef readonly object type, name
    cdef readonly dict members
    cdef public bint is_declared
    cdef Py_ssize_t index  # of a number
    cdef Indices calendar  # of a date: the index of each calendar level, or 0
    cdef list first_features
    cdef object spellings  # of its members

    def __init__(self, tuple path, column_type):
        self.path, self.type, self.name = path, column_type, dotted(path)
        self.members, self.first_features = {}, []
        if column_type is str or column_type is dict:
            self.spellings = Spellings(self.members, key_of if column_type is str else name_key)
        if column_type is DATETIME:
            self.calendar = Indices(len(_calendar.LEVELS))


@cython.final
cdef class UnknownValue:
    """A value that has no index yet.

    `level` is a category's text, a date's calendar level, or a number. It is None if the value
    asks for no index, and only shows its column's type.
    """

    cdef readonly tuple path
    cdef readonly object type, level, value
    cdef bint is_declared

    def __init__(self, tuple path, column_type, level, value, bint is_declared=False):
        self.path, self.type, self.level, self.value = path, column_type, level, value
        self.is_declared = is_declared


@cython.final
cdef class TopKeys:
    """The known keys at the top of a row, as one container."""

    cdef dict _numbers, _others

    def __init__(self, dict numbers, dict others):
        self._numbers, self._others = numbers, others

    def __contains__(self, key):
        return key in self._numbers or key in self._others
