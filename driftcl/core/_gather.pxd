from driftcl.core._hints cimport LANES, ZEROS, lanes, simd_void

cdef void sum_rows(double* totals, Py_ssize_t n_columns, double* table, Py_ssize_t width,
                   Py_ssize_t* rows, double* factors, Py_ssize_t n) noexcept
cdef void move_rows(double* steps, Py_ssize_t n_columns, double* table, Py_ssize_t width,
                    Py_ssize_t* rows, double* factors, Py_ssize_t n) noexcept
