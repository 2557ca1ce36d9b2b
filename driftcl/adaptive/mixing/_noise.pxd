cimport cython

from driftcl.adaptive.families._family cimport pace_for

cdef double LASTING_SHARE

@cython.final
cdef class Noise:
    cdef double _rows, _recent, _typical, _lasting, _block_sum, _block_rows, _block_size
    cdef double _suddenness
    cdef list _blocks
    cpdef double update(self, double error, double credence) except -1
    cpdef double pace(self) noexcept
    cdef void _close_block(self)
