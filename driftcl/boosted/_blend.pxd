cimport cython

from driftcl.adaptive.families._family cimport Truth
from driftcl.adaptive.mixing._balance cimport Balance
from driftcl.adaptive.mixing._mixture cimport Mixture
from driftcl.adaptive.mixing._noise cimport Noise
from driftcl.adaptive.mixing._stack cimport Candidates, Stack
from driftcl.core._vectors cimport Table

cdef class Blended(Candidates):
    cdef readonly Table experts, margins

@cython.final
cdef class Blend:
    cdef readonly Stack stack
    cdef readonly Mixture mixture
    cdef Noise _noise
    cdef Balance _balance
    cpdef void combine(self, Blended blended, double epoch)
    cpdef void compare(self, Table base, Table rival, double epoch, Blended blended)
    cpdef void learn(self, Blended issued, Truth truth, double lag)
