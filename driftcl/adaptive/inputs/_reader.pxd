from driftcl.adaptive.inputs._paths cimport Arrival, Node
from driftcl.adaptive.inputs._sightings cimport Sightings
from driftcl.core._rows cimport Reader
from driftcl.core._vectors cimport Indices

cdef class RawReader(Reader):
    cdef readonly list level_names
    cdef readonly Py_ssize_t n_minor
    cdef dict _top, _cell_of, _flags
    cdef list _node_of
    cdef bytearray _minor
    cdef Sightings _sightings
    cdef Indices _cells
    cdef object _names
    cdef void _read_other(self, object key, object value)
    cdef void _read_new(self, tuple path, object value)
    cdef void _read_known(self, Node node, object value)
    cdef void _read_category(self, Node node, tuple path, object value)
    cdef void _read_level(self, Node node, tuple path, str level, object value, bint is_declared)
    cdef bint _read_moment(self, Node node, tuple path, object value) except -1
    cdef void _read_mapping(self, Node node, tuple path, object value)
    cdef void _read_missing(self, Node node)
    cpdef void admit(self)
    cdef void _admit_level(self, Arrival arrival)
    cdef Node _find(self, tuple path)
    cdef Py_ssize_t _register(self, tuple path, object kind, object level) except -1
    cdef Py_ssize_t _add_slot(self, Node node, object name, object level, bint is_minor) except -1
    cpdef bint is_minor(self, Py_ssize_t slot) noexcept
    cpdef Py_ssize_t add_flag(self, Py_ssize_t slot, double value) except -1
