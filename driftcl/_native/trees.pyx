"""Gradient-boosted trees on histograms, which replace one tree at a time as rows arrive."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY, NAN, fabs, hypot, isfinite, log, sqrt
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from driftcl._native.rows cimport Buffer, FeatureVector, Indices, Random, Table, WeightedTarget
from driftcl._native.vectors cimport add_scaled, class_probabilities, clip, copy, fill, simd_void

import itertools

import numpy as np

from driftcl.inputs._warm_up import WARM_UP_ROWS

# Trees, and what they predict
include "trees/tree.pxi"
include "trees/ensemble.pxi"
include "trees/attribution.pxi"
include "trees/shapley.pxi"

# Growing one tree from stored rows
include "trees/binning.pxi"
include "trees/row_store.pxi"
include "trees/gradients.pxi"
include "trees/sampling.pxi"
include "trees/histogram.pxi"
include "trees/splitting.pxi"
include "trees/grower.pxi"

# The forests
include "trees/forest.pxi"
include "trees/reservoir.pxi"
include "trees/linear_tails.pxi"
include "trees/stored_features.pxi"
include "trees/class_offsets.pxi"
include "trees/holdout_shrinkage.pxi"
include "trees/reservoir_forest.pxi"

include "trees/testing.pxi"
