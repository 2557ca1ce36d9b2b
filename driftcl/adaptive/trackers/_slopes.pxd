from driftcl.adaptive.trackers._tracker cimport Lesson, Tracker

cdef class Slopes(Tracker):
    cdef double level, slopes, focus, growth, grows_for
    cdef double _of_level, _of_slopes
    cdef void learn(self, double* state, double* correction, Lesson lesson, double* along_row,
                    double* along_focus) noexcept
