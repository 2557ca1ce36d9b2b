cimport cython

@cython.final
cdef class Noise:
    cdef double _rows, _recent, _lasting, _block_sum, _block_rows, _block_size
    cdef list _blocks
    cpdef double update(self, double error, double credence) except -1
    cdef void _close_block(self)
