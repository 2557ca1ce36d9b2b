cdef double dot(double* a, double* b, Py_ssize_t n) noexcept
cdef void add_scaled(double* target, double* source, double factor, Py_ssize_t n) noexcept
cdef void fill(double* target, double value, Py_ssize_t n) noexcept
cdef void* address_of(object array) except NULL

cdef class Table:
    cdef readonly object array
    cdef double* data
    cdef readonly Py_ssize_t capacity, width
    cdef void _adopt(self, object array)
    cdef double* row(self, Py_ssize_t index) noexcept
    cpdef void reserve(self, Py_ssize_t rows)

cdef class Indices:
    cdef readonly object array
    cdef Py_ssize_t* data
    cdef readonly Py_ssize_t capacity
    cdef void _adopt(self, object array)
    cpdef void reserve(self, Py_ssize_t size)

cdef class Random:
    cdef public unsigned long long state
    cpdef Py_ssize_t below(self, Py_ssize_t bound) noexcept
