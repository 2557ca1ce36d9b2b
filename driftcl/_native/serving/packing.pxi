# A row as bytes, exactly. That takes a sixth of a dict's memory, and is saved as it is.
#
# The bytes are a float for each name, and then, if need be, a list of the task and of the values
# that are not floats. NaN stands in for each of those.

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport NAN, isfinite
from libc.string cimport memcpy

from orjson import JSONEncodeError, dumps, loads

from driftcl.state._row_values import decode_values, encode_values

cdef enum:
    MAX_LAYOUTS = 256
    MAX_JSON_DEPTH = 8


@cython.final
@cython.no_gc  # so that the collector does not walk the rows that wait
cdef class RowLayout:
    """The names of a row's features, which the rows that have them all share.

    `code` is their saved form.
    """

    cdef readonly bytes code
    cdef tuple names
    cdef dict _blank

    def __init__(self, tuple names not None):
        self.names, self.code = names, _encoded(list(names))

    @staticmethod
    def from_code(bytes code not None):
        return RowLayout(tuple(_decoded(code)))

    cdef tuple unpack(self, bytes packed):
        """The features and the task."""
        cdef Py_ssize_t i, n = len(self.names)
        cdef double number
        cdef list others = []
        if packed is None or len(packed) < 8 * n:
            raise ValueError("a waiting row is shorter than its names")
        if self._blank is None:  # a dict is copied sooner than it is grown
            self._blank = dict.fromkeys(self.names)
        x, task = self._blank.copy(), None
        if len(packed) > 8 * n:
            others = _decoded(packed[8 * n:])
            others.reverse()
            task = others.pop()
        for i in range(n):
            memcpy(&number, PyBytes_AS_STRING(packed) + 8 * i, 8)
            x[self.names[i]] = number if number == number else others.pop()
        return x, task


@cython.final
cdef class RowPacker:
    """`layout` is that of the row packed last."""

    cdef RowLayout layout
    cdef dict _layouts

    def __init__(self):
        self.layout, self._layouts = RowLayout(()), {}

    cdef bytes pack(self, dict x, task):
        cdef Py_ssize_t i = 0, n = len(x)
        cdef double number
        cdef bytes packed = PyBytes_FromStringAndSize(NULL, 8 * n)
        names, others = self.layout.names, [task]
        cdef bint has_same_names = n == len(names)
        for name, value in x.items():
            if i == n:
                raise RuntimeError("the row changed while it was being read")
            has_same_names = has_same_names and (name is names[i] or name == names[i])
            number = value if type(value) is float else NAN
            if number != number:
                others.append(value)
            memcpy(PyBytes_AS_STRING(packed) + 8 * i, &number, 8)
            i += 1
        if not has_same_names:
            self.layout = self._find_layout(tuple(x))
        return packed if task is None and len(others) == 1 else packed + _encoded(others)

    cdef RowLayout _find_layout(self, tuple names):
        if names not in self._layouts:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            self._layouts[names] = RowLayout(names)
        return self._layouts[names]


cdef bytes _encoded(list values):
    """JSON if that keeps each value, and else the checkpoint's own code, after a `!`."""
    if _is_json(values, 0):
        try:
            return dumps(values)
        except JSONEncodeError:  # a long integer, a key that is no string, a lone surrogate
            pass
    return b"!" + encode_values(values)


cdef list _decoded(bytes code):
    return decode_values(code[1:]) if code.startswith(b"!") else loads(code)


cdef bint _is_json(list values, int depth):
    for value in values:
        kind = type(value)
        if kind is list or kind is dict:
            inner = value if kind is list else list(value.values())
            if depth == MAX_JSON_DEPTH or not _is_json(inner, depth + 1):
                return False
        elif kind is float:
            if not isfinite(value):
                return False
        elif not (value is None or kind is str or kind is int or kind is bool):
            return False
    return True
