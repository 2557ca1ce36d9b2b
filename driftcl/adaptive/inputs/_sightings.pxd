cdef class Sightings:
    cdef object table
    cdef unsigned int[::1] cells
    cdef Py_ssize_t turn
    cpdef bint recurs(self, str feature, str level) except -1
