from driftcl.core._vectors cimport Indices, Table

cdef class Reader:
    cdef readonly Py_ssize_t limit, n_slots, size
    cdef readonly bint keeps_zeros, takes_strings
    cdef readonly list names, level_names, unknown
    cdef readonly Indices slots
    cdef readonly Table values
    cdef Table _dense
    cdef object notices
    cdef dict slot_of, levels_of
    cdef list _recent_keys
    cdef Indices _recent_slots, _column_slots
    cdef Py_ssize_t _n_columns
    cpdef void read(self, object x)
    cdef void _read_other(self, object key, object value, Py_ssize_t room)
    cdef void _append(self, Py_ssize_t slot, double value, Py_ssize_t room)
    cpdef void admit(self)
    cdef bint read_bound(self, double* values) noexcept
