from driftcl.core._name_index cimport NameIndex
from driftcl.core._vectors cimport Indices, Table

cdef class Reader:
    cdef readonly Py_ssize_t limit, n_slots, size
    cdef readonly bint keeps_zeros, takes_strings
    cdef readonly list names, unknown
    cdef public frozenset declared
    cdef readonly Indices slots
    cdef readonly Table values
    cdef Table _dense
    cdef object notices
    cdef dict slot_of
    cdef list _recent_keys
    cdef NameIndex _index
    cdef Indices _recent_slots, _column_slots
    cdef Py_ssize_t _n_columns, _room
    cpdef void read(self, object x)
    cdef void _find_names(self, dict row, Py_ssize_t n_items)
    cdef inline void _read_items(self, dict row, Py_ssize_t n_items)
    cdef inline void _read_item(self, Py_ssize_t position, object key, object value)
    cdef void read_declared(self, object x, frozenset categories)
    cdef double number(self, object key, object value) except? -1.0
    cdef void _read_other(self, object key, object value)
    cdef void _append(self, Py_ssize_t slot, double value)
    cdef void _note_limit(self, object name)
    cdef Py_ssize_t _new_slot(self, object name) except -1
    cpdef void admit(self)
    cdef bint read_bound(self, double* values) noexcept
