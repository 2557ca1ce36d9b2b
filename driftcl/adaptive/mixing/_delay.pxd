cimport cython

from driftcl.core._rows cimport Reader
from driftcl.core._vectors cimport Table

@cython.final
cdef class DelayMeter:
    cdef readonly double delay
    cdef readonly bint is_measured, is_steady
    cdef double _clock, _last_key, _last_time, _learnt_key, _backlog, _streak, _n_samples
    cdef bint _has_label
    cdef Table _notes, _ages
    cdef double key(self, Reader reader, Py_ssize_t n_known) noexcept
    cpdef void predicted(self, double key, double task)
    cpdef void learnt(self, double key, double task)
    cdef double* _place(self, double key) noexcept
    cdef void _file_last(self)
    cdef double _claim(self, double key) noexcept
    cdef void _sample(self, double age) noexcept
