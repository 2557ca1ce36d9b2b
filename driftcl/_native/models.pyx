"""The linear model, the boosted model that holds it, and the engine that passes rows to either.

docs/architecture.md leads from the equations to the code. Each stage has a `predict`, which needs
no GIL and writes only to the record that it is given, and an `update`, which alone changes it.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport (
    INFINITY,
    NAN,
    ceil,
    exp,
    fabs,
    floor,
    fmod,
    frexp,
    isnan,
    log,
    log2,
    nextafter,
    pow,
    sqrt,
)
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset

from driftcl._native.monitor cimport (
    FOR_PRESENT,
    FOR_SHARED,
    FOR_TASK,
    Horizon,
    Monitor,
    Predictions,
)
from driftcl._native.rows cimport (
    BatchReader,
    Buffer,
    DelayClock,
    DelayedTable,
    Engine,
    FeatureVector,
    Indices,
    Moments,
    Random,
    Reader,
    Row,
    Table,
    UpdateDirection,
    WeightedTarget,
    Workspace,
    hash_text,
    untrack,
)
from driftcl._native.trees cimport MISSING_BIN, Forest, LeafOutputs, TreeRow
from driftcl._native.vectors cimport (
    LANES,
    ZEROS,
    add_scaled,
    argmax,
    argmin,
    bounded_exp,
    class_probabilities,
    clip,
    copy,
    dot,
    fill,
    lanes,
    mix_bits,
    padded,
    restrict_double,
    simd_void,
)

import numbers

import numpy as np

from driftcl._native.monitor import ModelMonitor
from driftcl._native.trees import ReservoirForest, SampleForest, WindowForest
from driftcl.core._batch import no_known_feature
from driftcl.core._checks import shown
from driftcl.core._identity import key_of
from driftcl.core._notices import DriftclWarning, warn
from driftcl.core._tasks import SHARED, TaskTable
from driftcl.inputs import _warm_up
from driftcl.inputs._features import FeatureKind, describe
from driftcl.inputs._levels import MISSING_LEVEL
from driftcl.inputs._seasons import USUAL_SEASONS, find_seasons
from driftcl.inputs._time_column import TimeColumnFinder
from driftcl.inputs._time_order import find_unsorted_time, time_order


cdef extern from "Python.h":
    # Borrows an item of a list that nobody is changing, and so needs no GIL.
    PyObject* list_item "PyList_GET_ITEM"(PyObject* items, Py_ssize_t i) noexcept nogil


# Sums and updates of chosen rows of a table
include "linear/gather.pxi"
# Squared error and log-loss
include "linear/loss.pxi"

# From a row to a feature vector, and from a label to a weighted target
include "linear/feature_statistics.pxi"
include "linear/sentinels.pxi"
include "linear/preprocessor.pxi"
include "linear/target_weights.pxi"

# The shared weights
include "linear/covariance.pxi"
include "linear/class_replay.pxi"
include "linear/level_priors.pxi"
include "linear/level_rates.pxi"
include "linear/least_squares.pxi"

# Ways to combine predictions
include "linear/stacking.pxi"
include "linear/fixed_share.pxi"
include "linear/noise.pxi"
include "linear/combiner.pxi"

# The prediction for the present
include "linear/trackers.pxi"
include "linear/concepts.pxi"
include "linear/drift_ensemble.pxi"

# The prediction for a task
include "linear/task.pxi"
include "linear/task_registry.pxi"
include "linear/task_anchors.pxi"
include "linear/partial_pooling.pxi"
include "linear/local_model.pxi"

# The two models
include "models/model.pxi"
include "linear/model.pxi"
include "boosted/overflow_bins.pxi"
include "boosted/columns.pxi"
include "boosted/residual_booster.pxi"
include "boosted/schedule.pxi"
include "boosted/break_detector.pxi"
include "boosted/model.pxi"

# Forecasts for rows that have a time
include "models/median.pxi"
include "horizon/label_history.pxi"
include "horizon/naive_forecasts.pxi"
include "horizon/forecast_stacker.pxi"
include "horizon/forecaster.pxi"
include "horizon/age_blend.pxi"
include "horizon/model.pxi"

# What ids add to the answer
include "ids/table.pxi"
include "ids/columns.pxi"
include "ids/effects.pxi"
include "ids/history.pxi"
include "ids/autoregression.pxi"
include "ids/model.pxi"

# The path of a row
include "linear/probability_floor.pxi"
include "models/note_places.pxi"
include "models/second_predictions.pxi"
include "models/delay_estimator.pxi"
include "models/repeat_detector.pxi"
include "models/time_reader.pxi"
include "models/offset_blend.pxi"
include "models/monotone.pxi"
include "models/workspace.pxi"
include "models/eviction.pxi"
include "models/predictor.pxi"
include "models/engine.pxi"

include "models/testing.pxi"
