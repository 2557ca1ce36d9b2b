"""A re-entrant lock that costs next to nothing until two threads want it."""

from __future__ import annotations

import threading
from typing import Any

import cython

if cython.compiled:
    from cython.cimports.cpython.pythread import PyThread_get_thread_ident


class Lock:
    """Compiled code is never interrupted between two plain statements, since it holds the GIL.

    So a counter is enough until a second thread arrives. That thread takes a real lock on the
    owner's behalf, and then waits for the owner to release it.
    """

    def __init__(self) -> None:
        self.real = threading.Lock() if cython.compiled else threading.RLock()
        self.owner = self.depth = self.waiting = 0
        self.holds_real = False

    def acquire(self) -> cython.int:
        if not cython.compiled:
            self.real.acquire()
        else:
            thread: cython.ulong = PyThread_get_thread_ident()
            if self.depth == 0 and self.waiting == 0:
                self.owner = thread
            elif self.depth == 0 or self.owner != thread:
                if self.depth and not self.holds_real and self.real.acquire(False):
                    self.holds_real = True
                self.waiting += 1
                try:
                    self.real.acquire()
                finally:
                    self.waiting -= 1
                self.owner, self.holds_real = thread, True
            self.depth += 1
        return 0

    def release(self) -> cython.int:
        if not cython.compiled:
            self.real.release()
        else:
            self.depth -= 1
            if self.depth == 0 and self.holds_real:
                self.holds_real = False
                self.real.release()
        return 0

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: Any) -> None:
        self.release()
