cimport cython

from driftcl.adaptive._aged cimport Aged

cdef enum:
    ROWS, LASTING, RECENT, QUICK, LAST_ERROR, LAST_TARGET, LEVEL, DEVIATION, STRETCH, N_FIELDS

cdef void note_error(double* history, double error, double target) noexcept
