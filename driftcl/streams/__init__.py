"""Drifting streams: generators, splits of labelled data, and readers. All are River datasets."""

from driftcl.streams._base import Task, TaskSequence, TaskStream
from driftcl.streams._file import from_file
from driftcl.streams._flights import FlightTimes
from driftcl.streams._frame import from_frame
from driftcl.streams._lines import InputError
from driftcl.streams._related import RelatedClassificationTasks, RelatedRegressionTasks
from driftcl.streams._splits import class_incremental, domain_incremental

__all__ = [
    "FlightTimes",
    "InputError",
    "RelatedClassificationTasks",
    "RelatedRegressionTasks",
    "Task",
    "TaskSequence",
    "TaskStream",
    "class_incremental",
    "domain_incremental",
    "from_file",
    "from_frame",
]
