"""Serve a learner: predict rows, join late labels to them, learn, score, save and roll back.

A `Service` owns a `Job`, which is all that a checkpoint holds: a `ServedModel`, which does no I/O,
its `History` of journal and snapshots, and its place in the input. `_http` passes requests to a
service, and a `Runner` owns a job for a file or a pipe. What is done for each row is in
`_native/serving.pyx`.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftcl.serving._service import Service

__all__ = ["Service"]


def __getattr__(name: str) -> Any:
    """It loads on first use, so that the commands' help need not."""
    if name != "Service":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from driftcl.serving._service import Service

    return Service
