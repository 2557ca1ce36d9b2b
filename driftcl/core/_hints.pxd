# The compiled twin of _hints.py, which says what these are for.
cdef extern from *:
    """
    #include <limits.h>
    #if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
    #define driftcl_simd_void __attribute__((target_clones("fma", "default"))) void
    #else
    #define driftcl_simd_void void
    #endif
    #ifdef __GNUC__
    typedef double driftcl_lanes __attribute__((vector_size(32), aligned(8), may_alias));
    #else
    typedef double driftcl_lanes;
    #endif
    #define DRIFTCL_LANES ((Py_ssize_t)(sizeof(driftcl_lanes) / sizeof(double)))
    #define DRIFTCL_ZEROS ((driftcl_lanes){0})
    typedef double* __restrict driftcl_p_apart;
    """
    ctypedef void simd_void "driftcl_simd_void"
    ctypedef double* p_apart "driftcl_p_apart"
    ctypedef double lanes "driftcl_lanes"
    const Py_ssize_t LANES "DRIFTCL_LANES"
    const lanes ZEROS "DRIFTCL_ZEROS"

ctypedef const Py_ssize_t constant
ctypedef int status
