from driftcl.adaptive.inputs._paths cimport Node
from driftcl.adaptive.inputs._registry cimport Registry
from driftcl.core._vectors cimport Indices

cdef class RawReader(Registry):
    cdef Indices _cells
    cdef void _read_other(self, object key, object value)
    cdef void _read_new(self, tuple path, object value)
    cdef void _read_known(self, Node node, object value)
    cdef void _read_category(self, Node node, tuple path, object value)
    cdef void _read_level(self, Node node, tuple path, str level, object value, bint is_declared)
    cdef bint _read_moment(self, Node node, tuple path, object value) except -1
    cdef void _read_mapping(self, Node node, tuple path, object value)
    cdef void _read_missing(self, Node node)
