"""What serving does with each row. In Python, `driftcl run` takes up to half as long again."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport NAN, exp, fabs, isfinite, log
from libc.string cimport memcpy

import collections
import datetime
import numbers
import warnings
from collections.abc import Mapping
from zlib import crc32

import numpy as np
from orjson import (
    OPT_APPEND_NEWLINE, OPT_NON_STR_KEYS, Fragment, JSONDecodeError, JSONEncodeError, dumps, loads
)

from driftcl.core._checks import LARGEST, as_target, check_key, is_missing, shown
from driftcl.serving._encoding import decode_values, encode_values, saveable

include "serving/record_loop.pxi"  # the path of a record: parse it, serve it, count it, and write
include "serving/parser.pxi"  # a record, as (x, y, task)
include "serving/join.pxi"  # a label, to the row that was predicted under its id
include "serving/label_detector.pxi"  # a label with an unknown id, or a whole row?
include "serving/waiting.pxi"  # the rows that wait for a label
include "serving/packing.pxi"  # a waiting row, as bytes
include "serving/delay.pxi"  # how late labels come
include "serving/handler.pxi"  # ask and teach the model, and word its answer
include "serving/scorecard.pxi"  # the running loss
