# What the errors and the targets of a task, or of the stream, have been of late.
cdef struct ErrorHistory:
    double rows
    double slow  # the mean size of the errors, at three rates
    double medium
    double fast
    double last_error
    double last_target
    double target_mean
    double target_deviation
    double log_width  # of the factor that steers a task's coverage


cdef const double SLOW_RATE = 0.0005
cdef const double MEDIUM_RATE = 0.05
cdef const double FAST_RATE = 0.3
# The slow size is dragged along once the medium one is this many times larger or smaller.
cdef const double MAX_SLOW_RATIO = 6.0
cdef const double MAX_ERROR_RATIO = 100.0  # an error counts as at most this many recent ones


cpdef DelayedTable new_history():
    return DelayedTable(1, sizeof(ErrorHistory) // sizeof(double))


def history_fields():
    cdef DelayedTable history = new_history()
    return list((<ErrorHistory*>history.data)[0])


cdef inline void update_history(ErrorHistory* history, double error, double target) noexcept nogil:
    history.rows += 1.0
    size, rate = fabs(error), max(2.0 / (history.rows + 1.0), SLOW_RATE)
    most = MAX_ERROR_RATIO * max(history.slow, history.medium)
    if size > most > 0 and history.rows > 4:
        size = most
    else:
        history.target_mean += rate * (target - history.target_mean)
        deviation = fabs(target - history.target_mean)
        history.target_deviation += rate * (deviation - history.target_deviation)
    history.fast += max(rate, FAST_RATE) * (size - history.fast)
    history.medium += max(rate, MEDIUM_RATE) * (size - history.medium)
    least, most = history.medium * (1.0 / MAX_SLOW_RATIO), history.medium * MAX_SLOW_RATIO
    history.slow = clip(history.slow + rate * (size - history.slow), least, most)
    history.last_error, history.last_target = error, target
