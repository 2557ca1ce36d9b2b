# What the other extensions use of rows.pyx. The classes are documented where they are defined.

cimport cython
from libc.stdint cimport uint64_t


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* instance)


cdef inline void untrack(instance) noexcept:
    """For what each task has, and is in no cycle: so many would make the collector pause."""
    PyObject_GC_UnTrack(<void*>instance)


# rows/tables.pxi

cdef class Buffer:
    cdef readonly object array
    cdef readonly Py_ssize_t capacity, width
    cdef void* cells
    cdef int _adopt(self, object array) except -1
    cpdef int reserve(self, Py_ssize_t rows) except -1
    cpdef int widen(self, Py_ssize_t width) except -1


cdef class Table(Buffer):
    cdef double* data

    cdef inline double* row(self, Py_ssize_t index) noexcept nogil:
        return self.data + index * self.width


@cython.final
cdef class Indices(Buffer):
    cdef Py_ssize_t* data


@cython.final
cdef class Random:
    cdef public unsigned long long state
    cpdef Py_ssize_t below(self, Py_ssize_t bound) noexcept nogil


# rows/delayed.pxi

@cython.final
cdef class DelayClock:
    cdef public double rows, lag
    cdef public double last_epoch, rows_in_epoch, first_growth, last_growth
    cdef readonly double epoch
    cpdef void tick(self, double delay) noexcept
    cpdef void tick_in_batch(self, double delay, bint is_first) noexcept
    cpdef void note_scale_growth(self) noexcept


@cython.final
cdef class DelayedTable(Table):
    cdef readonly Table newer, older, stamps
    cpdef int allocate_copies(self) except -1
    cdef int snapshot_rows(self, double epoch, const Py_ssize_t* rows, Py_ssize_t n) except -1
    cpdef int snapshot(self, double epoch, Py_ssize_t n_rows) except -1
    cdef inline void _copy_row(self, double epoch, Py_ssize_t row) noexcept
    cpdef void clear(self, Py_ssize_t row) noexcept
    cpdef void shrink(self, Py_ssize_t row, double factor, double pivot) noexcept

    cdef inline double* view(self, bint delayed) noexcept nogil:
        return self.older.data if delayed else self.data

    cdef inline Py_ssize_t n_cells(self, Py_ssize_t n_rows) noexcept nogil:
        return n_rows * (self.width if self.stamps is None else 3 * self.width + 1)


# rows/records.pxi

@cython.final
cdef class FeatureVector:
    cdef readonly Indices indices, new_levels, outliers
    cdef readonly Table values, observed, outlier_offsets
    cdef public Py_ssize_t size, n_dense, n_new_levels, n_outliers
    cdef public bint has_missing
    cpdef int reserve(self, Py_ssize_t size) except -1


@cython.final
cdef class Moments:
    cdef readonly Table table
    cdef readonly Py_ssize_t size
    cdef double* counts
    cdef double* recent_means
    cdef double* means
    cdef double* variances
    cpdef int resize(self, Py_ssize_t size) except -1
    cpdef int restart(self, Py_ssize_t position, double mean, double variance) except -1
    cpdef int update(self, FeatureVector x) except -1


@cython.final
cdef class WeightedTarget:
    cdef public double value, weight, absolute_weight, unfiltered_weight, robust_weight
    cdef public double deferred_error, design_effect, variance, process_noise_scale, max_step
    cdef public bint is_repeat


@cython.final
cdef class UpdateDirection:
    cdef readonly Table steps
    cdef public double leverage, rate, sparse_leverage, sparse_shift


# rows/lock.pxi

@cython.final
cdef class ReadWriteLock:
    cdef unsigned long _writer
    cdef Py_ssize_t _depth, _n_readers, _n_waiting_readers, _n_waiting_writers
    cdef Py_ssize_t _max_readers, _n_invited, _invitation
    cdef unsigned long* _readers
    cdef list _sleepers
    cdef object __weakref__
    cdef int acquire_read(self) except -1
    cdef int release_read(self) except -1
    cdef int acquire_write(self) except -1
    cdef int release_write(self) except -1
    cdef int let_readers_in(self) except -1
    cdef Py_ssize_t _reads_of(self, unsigned long thread) noexcept
    cdef bint _may_write(self, unsigned long thread) noexcept
    cdef int _wait_to_read(self) except -1
    cdef int _wait_to_write(self, unsigned long thread) except -1
    cdef int _wake(self) except -1


# rows/level_filter.pxi

cdef uint64_t hash_text(uint64_t code, str text) noexcept


# rows/name_index.pxi and rows/reader.pxi

@cython.final
cdef class Row:
    cdef readonly Indices indices
    cdef readonly Table values
    cdef public Py_ssize_t size
    cdef readonly list unknown, unindexed
    cdef readonly dict times, zones
    cdef public frozenset categorical
    cdef bint has_known_column
    cdef object keys
    cdef list _last_keys
    cdef dict _taken_keys
    cdef Indices _last_indices, _lookups, _column_indices
    cdef Py_ssize_t _n_items, _n_columns, _n_evictions
    cpdef int reserve(self, Py_ssize_t size) except -1
    cdef int append(self, Py_ssize_t index, double value) except -1


@cython.final
cdef class NameIndex:
    cdef list _names
    cdef dict _index_of
    cdef Py_ssize_t _n_indexed, _mask
    cdef Indices _cells
    cdef inline Py_ssize_t _home(self, Py_ssize_t code) noexcept
    cdef inline Py_ssize_t _cell_of(self, Py_ssize_t code) noexcept
    cdef inline void _put(self, Py_ssize_t code, Py_ssize_t index) noexcept
    cdef int update(self) except -1
    cdef int add(self, Py_ssize_t index) except -1
    cdef int find(self, list keys, Row row) except -1


cdef class Reader:
    cdef readonly Py_ssize_t max_features, n_features
    cdef Py_ssize_t _n_evictions
    cdef readonly bint keeps_zeros, takes_strings
    cdef readonly list names
    cdef readonly object notices
    cdef dict _index_of
    cdef NameIndex _name_index
    cpdef int read(self, object x, Row row) except -1
    cdef int read_cells(self, list keys, list columns, Py_ssize_t i, Row row) except -1
    cpdef int add_unknown(self, Row row) except -1
    cdef int impute_unknown(self, Row row) except -1
    cpdef Py_ssize_t add_number(self, object key) except -1
    cdef double number_of(self, object key, Row row) except? -1.0
    cpdef bint bind(self, list columns, Row row) except -1
    cdef bint read_bound(self, const double* values, Row row) noexcept nogil
    cdef int _find_names(self, dict x, Row row) except -1
    cdef int _read_item(self, Py_ssize_t position, object key, object value, Row row) except -1
    cdef int _read_other(self, object key, object value, Row row) except -1
    cdef double _number(self, object key, object value) except? -1.0
    cdef int _warn_of_limit(self, object name) except -1
    cdef Py_ssize_t _new_index(self, object name) except -1
    cdef inline int _start_row(self, Row row, object keys) except -1


# rows/engine.pxi

cdef class Workspace:
    cdef readonly Row row
    cdef readonly Table scores
    cdef bint is_borrowed


@cython.final
cdef class BatchReader:
    cdef readonly dict times
    cdef readonly Py_ssize_t size
    cdef object _batch
    cdef Reader _reader
    cdef Row _row
    cdef Buffer _block
    cdef Py_ssize_t _block_start
    cdef bint _is_matrix
    cdef list _keys, _columns
    cdef int _read_row(self, Py_ssize_t i) except -1
    cdef int read(self, Py_ssize_t i, bint is_learning) except -1


cdef class Engine:
    cdef readonly ReadWriteLock lock
    cdef readonly Reader reader
    cdef readonly object labels, notices
    cdef public object roles
    cdef readonly bint predicts_in_parallel
    cdef dict label_index
    cdef list label_names, _label_order, _warnings, _workspaces
    cpdef Workspace new_workspace(self)
    cpdef int update(self, Workspace workspace, double target, double weight, object task) except -1
    cpdef int score(self, Workspace workspace, object task) except -1
    cpdef bint expects_features(self) except -1
    cdef double _add_label(self, object label) except -1.0
    cdef int score_rows(
        self, Workspace workspace, BatchReader rows, list tasks, Table scores
    ) except -1
    cdef Workspace begin(self, bint is_writing)
    cdef int end(self, Workspace workspace, bint is_writing) except -1
    cdef int score_one(self, Workspace workspace, object x, object task) except -1
    cdef object score_many(self, Workspace workspace, object batch, object task, Py_ssize_t width)
    cdef int _learn_one(
        self, Workspace workspace, object x, object y, object w, object task
    ) except -1
