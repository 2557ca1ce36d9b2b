"""The loops over a row's cells that serving cannot afford to run in Python."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport NAN, fabs
from libc.string cimport memcpy

include "serving/cells.pxi"
include "serving/packing.pxi"
include "serving/means.pxi"
