cdef const double OFFSET_STEP_PRIOR = 0.03
cdef const double OFFSET_FIRST_ROWS = 16.0  # in which the model has seen its labels, to start from


@cython.final
cdef class OffsetBlend:
    """Starts from another model's prediction, and moves to ours as far as that has proved better.

    Ours sees the offset as a feature too. The shared answer has a combiner of its own.
    """

    cdef readonly Combiner present, shared
    cdef readonly object name
    cdef Reader _reader
    cdef object _labels

    def __init__(self, Loss loss, Reader reader, labels, name):
        self._reader, self._labels, self.name = reader, labels, name
        self.present = Combiner(loss, [0.0], OFFSET_STEP_PRIOR, [0])
        self.shared = Combiner(loss, [0.0], OFFSET_STEP_PRIOR, [0])

    cdef double read(self, Row row) except? -1.0:
        """The row's offset as a raw prediction, or NaN."""
        cdef double offset = self._reader.number_of(self.name, row)
        for new in row.unknown:
            if new.path == (self.name,):
                offset = new.level
        return self._as_raw(offset)

    cdef inline double _as_raw(self, double offset) except? -1.0:
        return offset if self._labels is None else offset * second_class_sign(self._labels) / 2.0

    def mean(self, means):
        """Given those of all the features."""
        feature = self._reader._index_of.get(self.name)
        return self._as_raw(means[feature]) if feature else 0.0

    cdef inline const double* predict(
        self, double offset, const double* answer, bint is_shared, bint delayed, Combination out
    ) noexcept nogil:
        out.base.data[0], out.values.data[0] = offset, answer[0] - offset
        if is_shared:
            self.shared.predict(out, delayed)
        else:
            self.present.predict(out, delayed)
        return out.raw.data

    cdef const double* update(
        self,
        double offset,
        const double* answer,
        const double* shared,
        DelayClock clock,
        WeightedTarget y,
        Combination out,
    ) except NULL:
        """Learn from the answers as they were issued, and return the blend as it was."""
        if clock.epoch:
            self.present.snapshot(clock.epoch)
            self.shared.snapshot(clock.epoch)
        if clock.rows <= OFFSET_FIRST_ROWS:
            out.raw.data[0] = offset
            self.present.update_noise(out, y)
            self.shared.update_noise(out, y)
            return out.raw.data
        self.predict(offset, shared, True, clock.epoch != 0, out)
        self.shared.update(out, y, clock.lag)
        self.predict(offset, answer, False, clock.epoch != 0, out)
        self.present.update(out, y, clock.lag)
        return out.raw.data


cdef double second_class_sign(labels) except? -2.0:
    """Whether the one output is the score of the class that sorts second, or of the other."""
    return 1.0 if labels.order[0] == 0 else -1.0
