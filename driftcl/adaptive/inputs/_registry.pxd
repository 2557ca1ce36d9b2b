from driftcl.adaptive.inputs._paths cimport Arrival, Node
from driftcl.adaptive.inputs._sightings cimport Sightings
from driftcl.core._rows cimport Reader

cdef class Registry(Reader):
    cdef readonly list level_names
    cdef readonly Py_ssize_t n_minor
    cdef dict _top, _cell_of, _flags
    cdef list _node_of
    cdef bytearray _minor
    cdef Sightings _sightings
    cdef object _names
    cpdef void admit(self)
    cdef void _admit_level(self, Arrival arrival)
    cdef Node _find(self, tuple path)
    cdef Py_ssize_t _register(self, tuple path, object kind, object level) except -1
    cdef Py_ssize_t _add_slot(self, Node node, object name, object level, bint is_minor) except -1
    cpdef bint is_minor(self, Py_ssize_t slot) noexcept
    cpdef Py_ssize_t add_flag(self, Py_ssize_t slot, double value) except -1
