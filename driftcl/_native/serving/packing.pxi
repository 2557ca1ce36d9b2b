def pack_floats(dict x, tuple names, list others):
    """Eight bytes for each value, and whether the keys of `x` are `names`, in that order.

    A value that is no float, or is NaN, is written as NaN and appended to `others`.
    """
    cdef Py_ssize_t i = 0, n = len(x)
    cdef bint has_names = n == len(names)
    cdef double number
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, 8 * n)
    for name, value in x.items():
        if i == n:
            raise RuntimeError("the row changed while it was being read")
        has_names = has_names and (name is names[i] or name == names[i])
        number = value if type(value) is float else NAN
        if number != number:
            others.append(value)
        memcpy(PyBytes_AS_STRING(packed) + 8 * i, &number, 8)
        i += 1
    return packed, has_names


def unpack_floats(bytes packed not None, tuple names not None, dict x, list others):
    """Put the values that `pack_floats` wrote in `x`. Each NaN pops the last of `others`."""
    cdef Py_ssize_t i
    cdef double number
    if len(packed) < 8 * len(names):
        raise ValueError("a waiting row is shorter than its names")
    for i in range(len(names)):
        memcpy(&number, PyBytes_AS_STRING(packed) + 8 * i, 8)
        x[names[i]] = number if number == number else others.pop()
