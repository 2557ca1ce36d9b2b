cimport cython

from driftcl.core._vectors cimport Table

@cython.final
cdef class Layout:
    cdef readonly tuple names
    cdef readonly bytes code
    cdef dict _blank
    cpdef tuple unpack(self, bytes packed)

@cython.final
cdef class Packer:
    cdef readonly Layout layout
    cdef Table _numbers
    cdef dict _known
    cpdef bytes pack(self, dict x, object task)
    cdef void _find_layout(self, tuple names)
