cimport cython

from driftcl.core._vectors cimport Indices, Table

@cython.final
cdef class Timeline:
    cdef readonly double rows, epoch, lag
    cdef double _rows_in_epoch, _first_growth, _last_growth
    cpdef double tick(self, double delay) noexcept

cdef class Aged(Table):
    cdef Table _newer, _older, _stamps
    cdef void _fit(self)
    cdef void _settle(self, double epoch, Py_ssize_t row) noexcept
    cdef double* as_of(self, double epoch, Py_ssize_t* rows, Py_ssize_t n) except NULL
    cdef double* first_as_of(self, double epoch, Py_ssize_t n) except NULL
    cdef Py_ssize_t cells(self, Py_ssize_t n_rows) noexcept
    cdef void shrink(self, Py_ssize_t row, double factor, double pivot) noexcept
