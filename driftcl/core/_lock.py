"""The two functions of fastrlock's C interface, for an engine that runs uncompiled."""

from __future__ import annotations

from typing import Any


def lock_fastrlock(lock: Any, thread: int, blocking: bool) -> bool:
    return lock.acquire(blocking)


def unlock_fastrlock(lock: Any) -> None:
    lock.release()
