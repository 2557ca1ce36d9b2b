"""What every learner does with a row: read it, check it, and pass it to the model under a lock."""

cimport cython
from cpython.buffer cimport PyBuffer_Release, PyBUF_SIMPLE, PyObject_GetBuffer
from cpython.datetime cimport (
    date_day,
    date_month,
    datetime_hour,
    datetime_microsecond,
    datetime_minute,
    datetime_second,
)
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_get_thread_ident
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport uint32_t, uint64_t

from driftcl._native.vectors cimport restrict_double, simd_void

import bisect
import contextlib
import datetime
import os
import threading
import uuid
import weakref
from collections.abc import Mapping

import numpy as np

from driftcl.core import _batch, _checks, _durations
from driftcl.core._checks import is_missing, is_pandas, plain, shown
from driftcl.core._identity import Spellings, key_of, name_key, warn_if_similar
from driftcl.core._tasks import check_task
from driftcl.inputs import _calendar, _features, _levels, _zones

# Growable arrays, and random numbers
include "rows/tables.pxi"
# Weights as they were when a late label's row was predicted
include "rows/delayed.pxi"
# What the models' stages pass to each other
include "rows/records.pxi"
# Many readers or one writer
include "rows/lock.pxi"
# Look up many names at once
include "rows/name_index.pxi"
# A row of numbers, as indices and values
include "rows/reader.pxi"
# A date, as levels of five categories and as a number of seconds
include "rows/calendar.pxi"
# Levels that have been seen only once
include "rows/level_filter.pxi"
# A key of the row that holds more than a number
include "rows/raw_column.pxi"
# The index of each level, calendar level and nested number
include "rows/feature_index.pxi"
# A row of any kinds of value, as indices and values
include "rows/raw_reader.pxi"
# learn_one, predict_one and their batch forms
include "rows/engine.pxi"
