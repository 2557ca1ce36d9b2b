"""The proximal learners' steps. docs/proximal.md has the equations and the paper's symbols."""

cimport cython
from libc.math cimport exp, fabs, log, log1p, sqrt
from libc.string cimport memcpy

from driftcl._native.rows cimport Engine, Indices, Random, Reader, Row, Table, Workspace
from driftcl._native.vectors cimport add_scaled, clip, dot, fill, restrict_double, simd_void

import collections
import itertools

from driftcl.core import _tasks
from driftcl.core._identity import key_of, warn_if_similar

# River's losses, as functions of the margin
include "prox/losses.pxi"
# a row, dense or sparse, and its products with weights
include "prox/example.pxi"
# the centre θ, and the corrections ν and ν′
include "prox/weights.pxi"
# Algorithm 1: one proximal step
include "prox/step.pxi"
# the same step with an l2 penalty
include "prox/l2.pxi"
# Algorithm 2: choose the constants of λ and λ′
include "prox/tuner.pxi"
# find the end of a task that has no id
include "prox/detector.pxi"
# step sizes, tasks, and Algorithm 3's reservoir
include "prox/engine.pxi"
