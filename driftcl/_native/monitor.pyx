"""Prediction intervals and drift detectors. They read finished predictions, and change none."""

cimport cython
from libc.math cimport INFINITY, exp, fabs, log, log2, sqrt
from libc.string cimport memcpy

from driftcl._native.rows cimport (
    DelayClock,
    DelayedTable,
    FeatureVector,
    Indices,
    Moments,
    Random,
    Table,
    UpdateDirection,
    WeightedTarget,
    untrack,
)
from driftcl._native.vectors cimport (
    add_scaled,
    class_probabilities,
    clip,
    dot,
    padded,
    restrict_double,
    simd_void,
)

import numpy as np

from driftcl.inputs._features import FeatureKind
from driftcl.monitor._log import AlarmLog
from driftcl.monitor._quantiles import FIRST_QUANTILES, PROBABILITIES

include "monitor/standardizer.pxi"

# Intervals: error = scale(row, task, recent errors) × z, with tracked quantiles of z
include "monitor/error_history.pxi"
include "monitor/quantile_tracker.pxi"
include "monitor/scale_model.pxi"
include "monitor/error_model.pxi"
include "monitor/horizon_errors.pxi"
include "monitor/intervals.pxi"

# Alarms: CUSUM tests on the residuals, the features and the classes
include "monitor/cusums.pxi"
include "monitor/residual_detector.pxi"
include "monitor/feature_detector.pxi"
include "monitor/class_detectors.pxi"
include "monitor/fit_compensation.pxi"
include "monitor/drift_monitor.pxi"

include "monitor/monitor.pxi"
