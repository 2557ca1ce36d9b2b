# Arithmetic that every extension inlines, and types that only help the C compiler.

from libc.math cimport exp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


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
    typedef double* __restrict driftcl_restrict;
    """
    # A function that returns this is compiled twice where the platform allows: for any x86-64,
    # and with 256-bit vectors and fused multiply-adds. The loader picks one.
    ctypedef void simd_void "driftcl_simd_void"
    # A pointer to cells that no other argument reaches, so a loop need not test for overlap.
    ctypedef double* restrict_double "driftcl_restrict"
    # Cython takes this for one number. To GCC and Clang it is LANES of them.
    ctypedef double lanes "driftcl_lanes"
    const Py_ssize_t LANES "DRIFTCL_LANES"
    const lanes ZEROS "DRIFTCL_ZEROS"


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """Round up to whole vectors. A short loop is quicker over those, with zeros at the end."""
    return (n + 3) & ~3


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double total = 0.0
    cdef Py_ssize_t i
    for i in range(n):
        total += a[i] * b[i]
    return total


cdef inline void add_scaled(
    double* target, const double* source, double factor, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        target[i] += factor * source[i]


cdef inline void fill(double* target, double value, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        target[i] = value


cdef inline void copy(double* target, const double* source, Py_ssize_t n) noexcept nogil:
    """For the outputs of one prediction, of which there is usually one."""
    target[0] = source[0]
    if n > 1:
        memcpy(target, source, n * sizeof(double))


cdef inline Py_ssize_t argmax(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(1, n):
        best = k if values[k] > values[best] else best
    return best


cdef inline Py_ssize_t argmin(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(1, n):
        best = k if values[k] < values[best] else best
    return best


cdef inline uint64_t mix_bits(uint64_t bits) noexcept nogil:
    """A hash in which each bit depends on all of these. Saved states depend on it."""
    bits = (bits ^ (bits >> 32)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 29)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 32)


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double bounded_exp(double log_odds) noexcept nogil:
    """No class is given less than about 1e-13, so that a log-loss stays finite."""
    return exp(clip(log_odds, -30.0, 30.0))


cdef inline void class_probabilities(
    const double* raw, Py_ssize_t n_outputs, double* probabilities
) noexcept nogil:
    """The softmax of `n_outputs` + 1 scores that sum to zero. `raw` has all but the first.

    With two classes, the raw prediction is therefore half the log-odds of class 1.
    """
    cdef double odds, first = 0.0, best = raw[0], total = 0.0
    cdef Py_ssize_t c
    if n_outputs == 1:
        odds = bounded_exp(2.0 * raw[0])
        probabilities[0], probabilities[1] = 1.0 / (1.0 + odds), odds / (1.0 + odds)
        return
    for c in range(n_outputs):
        probabilities[c + 1] = raw[c]
        first -= raw[c]
        best = max(best, raw[c])
    probabilities[0], best = first, max(best, first)
    for c in range(n_outputs + 1):
        probabilities[c] = bounded_exp(probabilities[c] - best)
        total += probabilities[c]
    total = 1.0 / total
    for c in range(n_outputs + 1):
        probabilities[c] *= total
