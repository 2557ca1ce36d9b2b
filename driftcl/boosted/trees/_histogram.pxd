from driftcl.boosted.trees._bins cimport N_BINS
from driftcl.boosted.trees._buffers cimport Bytes, Floats
from driftcl.core._pointers cimport floats_at
from driftcl.core._vectors cimport Indices

cdef void build(float* sums, Bytes binned, Indices columns, Py_ssize_t n_columns, Floats pairs,
                int* rows, Py_ssize_t n) noexcept
cdef void subtract(float* whole, float* part, Py_ssize_t n_columns) noexcept
