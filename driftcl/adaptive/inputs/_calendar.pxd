cdef bint find_cells(object value, Py_ssize_t* cells) except -1
