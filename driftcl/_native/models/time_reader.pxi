@cython.final
cdef class TimeReader:
    """Reads when a row happens: from the column that was `given`, or else the `finder`'s."""

    cdef readonly object given, finder
    cdef Reader _reader

    def __init__(self, reader, given):
        self._reader, self.given, self.finder = reader, given, TimeColumnFinder()
        reader.time_column = given

    @property
    def name(self):
        return self.finder.name if self.given is None else self.given

    cdef inline double read(self, Row row) except? -1.0:
        """In seconds, or in the column's own unit if it holds numbers. NaN if it is missing."""
        if row.times:
            time = row.times.get(self.finder.name if self.given is None else self.given)
            if time is not None:
                return time
        return NAN if self.given is None else self._reader.number_of(self.given, row)

    cdef inline bint update(self, Row row, task_id) except -1:
        """Take in a row that is being learnt. Return whether another column is now the time."""
        if not row.times or self.given is not None or self.finder.is_settled:
            return False
        return self.finder.update(row.times, task_id)

    cdef bint has_dates(self) except -1:
        return self.given is None or self._reader.type_of(self.given) is not float
