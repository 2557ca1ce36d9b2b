@cython.final
cdef class ReadWriteLock:
    """A re-entrant lock for any number of readers or for one writer. `with lock:` is for writing.

    The GIL guards its counters, so a thread that need not wait pays a few nanoseconds. A writer
    that waits holds back new readers. A writer with a long job calls `let_readers_in` now and then.
    """

    def __init__(self):
        self._sleepers = []
        ALL_LOCKS.add(self)

    def __dealloc__(self):
        PyMem_Free(self._readers)

    def __enter__(self):
        self.acquire_write()

    def __exit__(self, kind, error, traceback):
        self.release_write()

    cdef int acquire_read(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if self._depth or self._n_waiting_writers:
            if not (self._depth and self._writer == thread) and not self._reads_of(thread):
                self._wait_to_read()
        if self._n_readers == self._max_readers:  # not a Buffer, which lets threads run as it grows
            grown = PyMem_Realloc(self._readers, (self._max_readers + 8) * sizeof(unsigned long))
            if grown == NULL:
                raise MemoryError
            self._readers, self._max_readers = <unsigned long*>grown, self._max_readers + 8
        self._readers[self._n_readers] = thread
        self._n_readers += 1
        return 0

    cdef int release_read(self) except -1:
        cdef Py_ssize_t place = 0
        self._n_readers -= 1
        while place < self._n_readers and self._readers[place] != PyThread_get_thread_ident():
            place += 1
        self._readers[place] = self._readers[self._n_readers]
        return self._wake() if self._n_waiting_writers or self._n_waiting_readers else 0

    cdef int acquire_write(self) except -1:
        cdef unsigned long thread = PyThread_get_thread_ident()
        if not self._may_write(thread):
            self._wait_to_write(thread)
        self._writer = thread
        self._depth += 1
        return 0

    cdef int release_write(self) except -1:
        self._depth -= 1
        return self._wake() if self._n_waiting_writers or self._n_waiting_readers else 0

    cdef int let_readers_in(self) except -1:
        """As the writer, let the readers that now wait have their turn. Other writers stay out."""
        if self._n_waiting_readers:
            self._n_invited = self._n_waiting_readers
            self._invitation += 1
            self._wake()
            self._wait_to_write(self._writer)
        return 0

    cdef Py_ssize_t _reads_of(self, unsigned long thread) noexcept:
        cdef Py_ssize_t count = 0
        for place in range(self._n_readers):
            count += self._readers[place] == thread
        return count

    cdef bint _may_write(self, unsigned long thread) noexcept:
        # Its own reads do not count: a signal handler may save a model in the middle of one.
        if self._n_invited or self._n_readers != self._reads_of(thread):
            return False
        return self._depth == 0 or self._writer == thread

    cdef int _wait_to_read(self) except -1:
        cdef Py_ssize_t invitation = self._invitation
        self._n_waiting_readers += 1
        try:
            while True:
                gate = closed_gate()
                if invitation != self._invitation or not (self._depth or self._n_waiting_writers):
                    return 0
                self._sleepers.append(gate)
                gate.acquire()
        finally:
            self._n_waiting_readers -= 1
            self._n_invited -= invitation != self._invitation
            self._wake()

    cdef int _wait_to_write(self, unsigned long thread) except -1:
        self._n_waiting_writers += 1
        try:
            while True:
                gate = closed_gate()
                if self._may_write(thread):
                    return 0
                self._sleepers.append(gate)
                gate.acquire()
        finally:
            self._n_waiting_writers -= 1
            self._wake()

    cdef int _wake(self) except -1:
        while self._sleepers:
            self._sleepers.pop().release()
        return 0


# A child process has only the thread that forked it. So a fork waits as a reader would, until no
# model is half updated, and the child forgets what the other threads held.
cdef object ALL_LOCKS = weakref.WeakSet()
cdef object FORKING = threading.local()


def _before_fork():
    FORKING.held = []
    for reference in list(ALL_LOCKS.data):  # a copy in one step, while threads may add to it
        lock = reference()
        if lock is not None:
            (<ReadWriteLock>lock).acquire_read()
            FORKING.held.append(lock)


def _in_parent():
    while FORKING.held:
        (<ReadWriteLock>FORKING.held.pop()).release_read()


def _in_child():
    cdef ReadWriteLock lock
    cdef unsigned long thread = PyThread_get_thread_ident()
    for lock in FORKING.held:
        lock._n_readers, lock._sleepers = lock._reads_of(thread), []
        for place in range(lock._n_readers):
            lock._readers[place] = thread
        lock._n_waiting_readers = lock._n_waiting_writers = lock._n_invited = 0
        lock._depth = lock._depth if lock._writer == thread else 0
    _in_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)


cdef object closed_gate():
    """A lock to sleep on. Making one may let other threads run, so it precedes a waiter's test."""
    gate = threading.Lock()
    gate.acquire()
    return gate
