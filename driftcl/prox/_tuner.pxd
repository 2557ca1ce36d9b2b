cimport cython

from driftcl.prox._example cimport Example
from driftcl.prox._step cimport Rates, Track

@cython.final
cdef class Tuner:
    cdef object new_track
    cdef list pairs, candidates
    cdef Py_ssize_t rows, window
    cdef double balance
    cdef bint scores_correction, is_running
    cdef Track start(self, Track source, object last_pair)
    cdef void grow(self, Py_ssize_t n_slots)
    cdef Track step(self, Track leader, Example now, Example replayed, Rates rates)
