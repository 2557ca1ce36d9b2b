# What the engine uses of monitor.pyx.

from driftcl._native.rows cimport FeatureVector, WeightedTarget


# The first output of each raw prediction of a row, and all outputs of the linear shared one.
cdef struct Predictions:
    double answer
    double present
    double shared
    const double* linear_shared


cdef enum Question:
    FOR_PRESENT
    FOR_TASK
    FOR_SHARED


cdef class Monitor:
    cdef int update(
        self, FeatureVector x, object task, Predictions predictions, WeightedTarget y
    ) except -1
    cdef double quantile(
        self,
        object workspace,
        FeatureVector x,
        object task,
        Question question,
        Predictions predictions,
        double probability,
    ) except? -1.0
