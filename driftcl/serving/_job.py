"""What a checkpoint of `driftcl run` holds, and whether it fits the options that are given now."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from pathlib import Path
from typing import Any

import orjson

from driftcl import checkpoint
from driftcl.core._checks import shown
from driftcl.core._identity import folded, tidied
from driftcl.serving._delay import auto_delay
from driftcl.serving._offsets import FileOffset
from driftcl.serving._options import MAX_WAITING, MODELS, RunOptions, learner_class
from driftcl.serving._service import Service
from driftcl.state.schema import serving as schema
from driftcl.streams._cells import number
from driftcl.streams._options import READING, reading_options

MAX_FILES = 1000
# Waiting rows depend on these, so they stay as they were unless they are given again.
KEPT = ("id", "max_waiting", "default_label")
FLAGS = ("target", "task", "classify", "model", *KEPT, *READING)
NEW_MODEL = "for a new model, give another --checkpoint"


@dataclasses.dataclass
class Progress:
    """What `run` saves beside the model, its join and its scorecard."""

    columns: list[str | None]  # the target and the task, folded
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)
    rows: int = 0  # of all inputs ever
    bad_rows: int = 0
    advised: set[str] = dataclasses.field(default_factory=set)  # the flags that messages have named
    is_first_run: bool = False
    kinds: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # see `ColumnReader`
    offsets: dict[str, FileOffset] = dataclasses.field(default_factory=dict)  # the latest last

    new_offset = FileOffset

    @property
    def saved_offsets(self) -> list[FileOffset]:
        offsets = list(self.offsets.values())[-MAX_FILES:]
        return [offset.without_details() for offset in offsets[:-1]] + offsets[-1:]

    @saved_offsets.setter
    def saved_offsets(self, offsets: list[FileOffset]) -> None:
        self.offsets = {offset.path: offset for offset in offsets}


class Job:
    """A model with its waiting rows, its running loss, and its place in the input.

    `extra` is what was saved beside the model. The flags in `progress` are those of the last run,
    and `flags` are this one's.
    """

    service: Service
    _is_auto: bool

    def __init__(self, options: RunOptions, model: Any = None, extra: Any = None) -> None:
        if model is not None and _family(model) is None:
            raise ValueError(
                f"{options.checkpoint} holds the model {type(model).__name__}, and run serves only "
                f"the adaptive and the boosted ones; {NEW_MODEL}"
            )
        target, task, state = options.reading.target, options.reading.task, schema.current(extra)
        self.options, self._is_new = options, model is None
        self._columns = [folded(target), task and folded(task)]
        self.progress = Progress(self._columns)
        self._has_run = schema.load(schema.RUN, self.progress, state)
        self._state = state if self._has_run else {}  # a key's join is not run's
        given = vars(options) | reading_options(options.reading)
        self.flags = {name: given[name] for name in FLAGS}
        self.flags |= {n: self.progress.flags.get(n) for n in KEPT if self.flags[n] is None}
        self.flags["model"] = options.model or _family(model) or "adaptive"
        self.model = self._learner_class()() if model is None else model

    @classmethod
    def load(cls, options: RunOptions) -> Job:
        if not options.checkpoint.exists():
            return cls(options)
        job = cls(options, *read_without_pickle(options.checkpoint))
        is_empty = not job.model.n_rows_learnt() and not job._state.get("join/waiting/ids")
        if job._has_run and is_empty and (job._changed_flags() or job._conflict()):
            return job.reset()
        return job

    def reset(self) -> Job:
        """The job as if it had read nothing. An untrained model keeps its settings."""
        kind = self._learner_class()
        is_kept = isinstance(self.model, kind) and not self.model.n_rows_learnt()
        job = Job(self.options, self.model.clone() if is_kept else kind())
        job._is_new, job.flags = True, self.flags
        return job

    def before_tail(self, undo: bytes) -> Job:
        return Job(self.options, *checkpoint._unpack(undo, False, self.options.checkpoint))

    def _learner_class(self) -> Any:
        return learner_class(self.flags["model"], self.options.classify)

    def _changed_flags(self) -> set[str]:
        return {name for name, value in self.progress.flags.items() if self.flags[name] != value}

    def has_new_settings(self) -> bool:
        """Whether there is something to save, even if no row has come."""
        is_changed = self.options.delay is not None or not self._changed_flags().isdisjoint(KEPT)
        return self._is_new or is_changed

    def reads_differently(self) -> bool:
        return not self._changed_flags().isdisjoint(READING)

    def is_retry(self) -> bool:
        """Whether one run has made all this from one file, and its advice is now followed."""
        # While nothing has been learnt, a new way of reading needs no advice behind it.
        free = (
            set() if self.model.n_rows_learnt() else set(FLAGS) - {"max_waiting", "default_label"}
        )
        changed = self._changed_flags() & (self.progress.advised | free)
        return bool(changed and self.progress.offsets and self.progress.is_first_run)

    def note_advice(self, message: str) -> None:
        self.progress.advised |= {n for n in FLAGS if f"--{n.replace('_', '-')}" in message}

    def _conflict(self) -> str | None:
        path, flags, model = self.options.checkpoint, self.flags, self.model
        if not isinstance(model, self._learner_class()):
            problem = f"{path} holds the model {type(model).__name__}"
            if flags["model"] != _family(model):
                return f"{problem}; leave out --model or, {NEW_MODEL}"
            remedy = "leave out" if flags["classify"] else "add"
            return f"{problem}; {remedy} --classify or, {NEW_MODEL}"
        if (columns := self.progress.columns) != self._columns:
            task = "no --task" if columns[1] is None else f"--task {columns[1]!r}"
            problem = f"{path} was made with --target {columns[0]!r} and {task}"
            return f"{problem}; use those or, {NEW_MODEL}"
        names = model.known_features() if flags["categorical"] or flags["numeric"] else []
        types = {folded(str(name)): model.feature_type(name) for name in names}
        for flag, fitting in [("categorical", str), ("numeric", float)]:
            for name in flags[flag]:
                if types.get(folded(name), fitting) is not fitting:
                    problem = f"{path} has learnt {shown(name)} as another kind of value"
                    return f"{problem}; leave out --{flag} or, {NEW_MODEL}"
        return None

    def check(self) -> None:
        """Refuse options that do not fit the checkpoint, or each other."""
        options, flags = self.options, self.flags
        if conflict := self._conflict():
            raise ValueError(conflict)
        if flags["id"] is None and (options.max_waiting or options.default_label):
            raise ValueError("--max-waiting and --default-label are for late labels; add --id COL")
        if flags["id"] is not None and folded(flags["id"]) in self._columns:
            raise ValueError("the id, target and task columns must differ")
        self.default_label(is_typed=False)

    def start(self) -> None:
        """Set up the service."""
        self.check()
        options, flags, model = self.options, self.flags, self.model
        if options.delay is not None:
            model.delay = options.delay
        self._is_auto = model.delay == "auto"
        self.service = Service(
            model,
            id_name=flags["id"],
            interval=options.interval,
            max_waiting=flags["max_waiting"] or MAX_WAITING,
            has_default_label=bool(flags["default_label"]),
            measures_delay=self._is_auto or (options.delay is None and flags["id"] is not None),
        )
        self.service.restore(self._state)
        self._state = {}  # or the waiting rows would be in memory twice

    def default_label(self, is_typed: bool) -> Any:
        """As a label in the input would be read."""
        if not (text := self.flags["default_label"]):
            return None
        if not self.flags["classify"]:
            if (value := number(text, ".")) is None:
                raise ValueError(f"--default-label {shown(text)} is not a number; add --classify")
            return value
        is_json = is_typed and re.fullmatch(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?", text)
        return orjson.loads(text) if is_json else tidied(text)

    def packed(self) -> list[bytes]:
        progress = dataclasses.replace(self.progress, flags=self.flags, is_first_run=self._is_new)
        extra = self.service.state() | schema.dump(schema.RUN, progress)
        with auto_delay(self.model) if self._is_auto else contextlib.nullcontext():
            return checkpoint._pack(self.model, extra, False)


def _family(model: Any) -> str | None:
    return next((name for name, kinds in MODELS.items() if type(model).__name__ in kinds), None)


def read_without_pickle(path: Path) -> tuple[Any, Any]:
    """The model, and what was saved beside it."""
    try:
        model, extra = checkpoint._read(path)
    except checkpoint.CheckpointError as error:
        if not str(error).endswith("pass allow_pickle=True"):
            raise
        raise ValueError(
            f"{path} holds a pickled part, which could run code, so no command opens it; if you "
            "trust the file, use driftcl.load(path, allow_pickle=True) in Python"
        ) from None
    if not hasattr(model, "n_rows_learnt"):
        raise ValueError(
            f"{path} holds a {type(model).__name__}, and the commands need a learner; "
            "use driftcl.load(path) in Python"
        )
    return model, extra
