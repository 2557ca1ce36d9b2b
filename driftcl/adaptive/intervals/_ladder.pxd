cimport cython

from driftcl.adaptive._aged cimport Aged
from driftcl.core._vectors cimport Table

cdef enum:
    N_RUNGS = 13

cdef double between(double* rungs, double chance, double rows) noexcept

@cython.final
cdef class Ladder:
    cdef readonly double rows
    cdef Aged _rungs
    cdef Table _below, _debts
    cdef double _pending
    cdef double quantile(self, double chance) noexcept
    cdef double take(self, double z, double epoch, double lag) except? -1.0
    cdef void _steer(self, double lag) noexcept
