# What the engine uses of monitor.pyx.

from driftcl._native.rows cimport DelayClock, FeatureVector, WeightedTarget


# The first output of each raw prediction of a row, and all outputs of the linear shared one.
cdef struct Predictions:
    double answer
    double present
    double shared
    const double* linear_shared
    # A forecast's age, or 0. If it has a `tested_age` too, the errors of issued predictions stand
    # for that, and are scaled. Else those of backtests are used.
    double age, tested_age


# How far ahead a row is, in periods, and the typical change of its series. An age of 0 is none.
cdef struct Horizon:
    double age
    double unit
    double rows_per_time  # in the stream


cdef enum Question:
    FOR_PRESENT
    FOR_TASK
    FOR_SHARED


cdef class Monitor:
    cdef int update(
        self, FeatureVector x, object task, Predictions predictions, WeightedTarget y
    ) except -1
    cdef int update_ahead(
        self, FeatureVector x, object task, Horizon horizon, double forecast, double target,
        DelayClock clock,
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
