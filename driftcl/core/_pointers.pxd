# The compiled twin of _pointers.py, here so that every kernel can inline it.
cdef inline double* at(double* data, Py_ssize_t offset) noexcept:
    return data + offset

cdef inline float* floats_at(float* data, Py_ssize_t offset) noexcept:
    return data + offset
