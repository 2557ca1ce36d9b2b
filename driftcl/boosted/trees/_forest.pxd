cimport cython

from driftcl.adaptive.families._family cimport Family
from driftcl.boosted.trees._grower cimport Grower
from driftcl.boosted.trees._merits cimport Merits
from driftcl.boosted.trees._residuals cimport Residuals
from driftcl.boosted.trees._ring cimport Ring
from driftcl.boosted.trees._sample cimport Sample
from driftcl.boosted.trees._store cimport Store
from driftcl.boosted.trees._tree cimport Tree
from driftcl.core._vectors cimport Random

@cython.final
cdef class Forest:
    cdef readonly object habit
    cdef readonly Ring ring
    cdef readonly Store store
    cdef readonly Merits merits
    cdef readonly Residuals residuals
    cdef Sample _sample
    cdef Grower _grower
    cdef Random _random
    cdef double _rate, _kept, _column_share, _period, _ramp
    cdef Py_ssize_t _waited
    cpdef bint is_due(self) noexcept
    cpdef void turn(self, Family family)
