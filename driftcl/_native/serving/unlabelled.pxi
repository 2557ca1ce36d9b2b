cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from driftcl._native.vectors cimport mix_bits

import collections

cdef Py_ssize_t MAX_CACHED_NAMES = 4096


@cython.final
cdef class UnlabelledRows:
    """Rows that came with neither a label nor an id, known by a hash of their values.

    `rows` maps the number of rows predicted before each one to its hash and its forecast, oldest
    first. A row is forgotten once `limit` more have been predicted.
    """

    cdef readonly object rows
    cdef dict _numbers  # by hash, oldest first
    cdef dict _name_bits
    cdef object _limit

    def __init__(self, limit):
        self.rows, self._numbers, self._limit = collections.OrderedDict(), {}, limit
        self._name_bits = {}

    cpdef add(self, number, code, tuple forecast):
        self.rows[number] = (code, forecast)
        self._numbers.setdefault(code, []).append(number)

    cdef find(self, dict x, task):
        """The number of the oldest row with these values, or None."""
        numbers = self._numbers.get(self.hash(x, task)) if self._numbers else None
        return None if numbers is None else numbers[0]

    cdef remove(self, number):
        """It must be the oldest row with its values."""
        code, _ = self.rows.pop(number)
        cdef list numbers = self._numbers[code]
        del numbers[0]
        if not numbers:
            del self._numbers[code]

    cdef expire(self, n_predicted):
        while self._numbers:
            oldest = next(iter(self.rows))
            if n_predicted - oldest <= self._limit:
                break
            self.remove(oldest)

    cdef long long hash(self, dict x, task) except -1:
        """The same in every process, in any order of columns, and with or without empty ones."""
        cdef uint64_t total = 0 if task is None else mix_bits(_value_bits(task))
        if len(self._name_bits) > MAX_CACHED_NAMES:
            self._name_bits.clear()
        for name, value in x.items():
            if _is_filled(value):
                bits = self._name_bits.get(name)
                if bits is None:
                    bits = self._name_bits[name] = checksum(name)
                total += mix_bits(mix_bits(<uint64_t>bits) ^ _value_bits(value))
        return total >> 1


cdef uint64_t _value_bits(value) except? 0:
    cdef double number
    cdef uint64_t bits
    if type(value) is not float and not (type(value) is int and value.bit_length() <= 53):
        return checksum(value)
    number = value
    memcpy(&bits, &number, sizeof(double))
    return bits
