"""What a checkpoint of `driftcl run` holds, and whether it fits the options that are given now."""

from __future__ import annotations

import datetime
import re
from typing import Any

import orjson

from driftcl import checkpoint
from driftcl.cli import _bookmarks
from driftcl.cli._forecaster import DEFAULT, Forecaster
from driftcl.cli._options import MODELS, READING
from driftcl.core._checks import shown
from driftcl.serving._join import Join
from driftcl.serving._scorecard import Scorecard
from driftcl.streams._cells import folded, number, tidied

MAX_WAITING = 100_000
# Waiting rows depend on these, so they stay as they were unless they are given again.
KEPT = ("id", "max_waiting", "default_label")
FLAGS = ("target", "task", "classify", "model", *KEPT, *READING)
ANEW = "for a new model, give another --checkpoint"


class Job:
    """A model with its waiting rows, its running loss, and its place in the input.

    `progress` is what was saved beside the model. Version 0.1 saved only its "rows", "files" and
    "columns", and `driftcl.save` saves none.
    """

    def __init__(self, options: Any, model: Any = None, progress: Any = None) -> None:
        if model is not None and _family(model) is None:
            raise ValueError(
                f"{options.checkpoint} holds the model {type(model).__name__}, and run serves only "
                f"the adaptive and the boosted ones; {ANEW}"
            )
        self._options, self._is_new = options, model is None
        self._progress = progress if type(progress) is dict and "files" in progress else {}
        saved, self._flags_before = self._progress.get, self._progress.get("flags", {})
        self.flags = {name: getattr(options, name) for name in FLAGS}
        self.flags |= {n: self._flags_before.get(n) for n in KEPT if self.flags[n] is None}
        self.flags["model"] = options.model or _family(model) or "adaptive"
        self.model = self._kind()() if model is None else model
        self.columns = [folded(options.target), options.task and folded(options.task)]
        self.kinds = saved("kinds") if self._progress else {}
        self.marks = _bookmarks.from_state(self._progress)
        self.rows: int = saved("rows", 0)  # of all inputs ever
        self.bad: int = saved("bad", 0)
        self.advised: set[str] = set(saved("advised", ()))  # the flags that messages have named

    @classmethod
    def load(cls, options: Any) -> Job:
        if not options.checkpoint.exists():
            return cls(options)
        job = cls(options, *read_without_pickle(options.checkpoint))
        is_empty = job._progress and not job.rows_learnt() and not job._has_waiting_rows()
        # Version 0.1 saved no options, so any that is given may be the one that it advised.
        is_retry = "flags" not in job._progress and any(job.flags[name] for name in READING)
        if is_empty and (is_retry or job._changed_flags() or job._conflict()):
            return job.anew()
        return job

    def anew(self) -> Job:
        """The job as if it had read nothing. An untrained model keeps its settings."""
        is_kept = isinstance(self.model, self._kind()) and not self.rows_learnt()
        job = Job(self._options, self.model if is_kept else self._kind()())
        job._is_new, job.flags = True, self.flags
        return job

    def before_tail(self, undo: bytes) -> Job:
        return Job(self._options, *checkpoint._unpack(undo, False, self._options.checkpoint))

    def _kind(self) -> type:
        return MODELS[self.flags["model"]][self._options.classify]

    def rows_learnt(self) -> int:
        return int(self.model._engine.model.timeline.rows)

    def _has_waiting_rows(self) -> bool:
        return bool(self._progress.get("join") and self._progress["join"]["waiting"]["ids"])

    def _changed_flags(self) -> set[str]:
        return {name for name, value in self._flags_before.items() if self.flags[name] != value}

    def has_new_settings(self) -> bool:
        """Whether there is something to save, even if no row has come."""
        is_changed = self._options.delay is not None or not self._changed_flags().isdisjoint(KEPT)
        return self._is_new or is_changed

    def reads_differently(self) -> bool:
        return not self._changed_flags().isdisjoint(READING)

    def is_a_false_start(self) -> bool:
        """Whether one run has made all this from one file, and its advice is now followed."""
        # While nothing has been learnt, a new way of reading needs no advice behind it.
        free = set() if self.rows_learnt() else set(FLAGS) - {"max_waiting", "default_label"}
        changed = self._changed_flags() & (self.advised | free)
        return bool(changed and self.marks and self._progress.get("is first run"))

    def note_advice(self, message: str) -> None:
        self.advised |= {name for name in FLAGS if f"--{name.replace('_', '-')}" in message}

    def _conflict(self) -> str | None:
        path, flags, held = self._options.checkpoint, self.flags, type(self.model).__name__
        if not isinstance(self.model, self._kind()):
            if flags["model"] != _family(self.model):
                return f"{path} holds the model {held}; leave out --model or, {ANEW}"
            remedy = "leave out" if flags["classify"] else "add"
            return f"{path} holds the model {held}; {remedy} --classify or, {ANEW}"
        if (columns := self._progress.get("columns", self.columns)) != self.columns:
            task = "no --task" if columns[1] is None else f"--task {columns[1]!r}"
            return f"{path} was made with --target {columns[0]!r} and {task}; use those or, {ANEW}"
        known = self._known_columns() if flags["categorical"] or flags["numeric"] else {}
        kinds = {folded(name): kind for name, kind in known.items()}
        for flag, fitting in [("categorical", str), ("numeric", float)]:
            for name in flags[flag]:
                if kinds.get(folded(name), fitting) is not fitting:
                    problem = f"{path} has learnt {shown(name)} as another kind of value"
                    return f"{problem}; leave out --{flag} or, {ANEW}"
        return None

    def _known_columns(self) -> dict[str, Any]:
        reader = self.model._engine.reader
        names = {reader.describe(slot).path[0] for slot in range(1, reader.n_slots)}
        return {str(name): reader.kind_of(name) for name in names}

    def check(self) -> None:
        """Refuse options that do not fit the checkpoint, or each other."""
        options, flags = self._options, self.flags
        if conflict := self._conflict():
            raise ValueError(conflict)
        if flags["id"] is None and (options.max_waiting or options.default_label):
            raise ValueError("--max-waiting and --default-label are for late labels; add --id COL")
        if flags["id"] is not None and folded(flags["id"]) in self.columns:
            raise ValueError("the id, target and task columns must differ")
        self.default_label(is_typed=False)

    def start(self) -> None:
        """Set up what serves the rows."""
        self.check()
        options, flags, model = self._options, self.flags, self.model
        if options.delay is not None:
            model.delay = options.delay
        is_measured = options.delay is None and model.delay != "auto"
        self.scorecard = Scorecard(self.rows_learnt)
        self.forecaster = Forecaster(
            model, self.scorecard, options.interval, flags["id"], is_measured
        )
        default = DEFAULT if flags["default_label"] else None
        limit = flags["max_waiting"] or MAX_WAITING
        self.join = Join(self.forecaster, limit, default, model.current_delay)
        if "join" in self._progress:
            self.join.set_state(self._progress.pop("join"))
            self.scorecard.set_state(self._progress["scorecard"])
        elif self.rows_learnt():
            known, day = self._known_columns(), datetime.date.min
            self.join.expect({n: day if known[n] is datetime.datetime else 0.0 for n in known})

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
        progress = {
            "rows": self.rows,
            "bad": self.bad,
            "columns": self.columns,
            "kinds": self.kinds,
            "flags": self.flags,
            "advised": sorted(self.advised),
            "is first run": self._is_new,
            "join": self.join.get_state(),
            "scorecard": self.scorecard.get_state(),
        }
        return checkpoint._pack(self.model, progress | _bookmarks.to_state(self.marks), False)


def _family(model: Any) -> str | None:
    return next((name for name, kinds in MODELS.items() if isinstance(model, kinds)), None)


def read_without_pickle(path: Any) -> tuple[Any, Any]:
    """The model, and what was saved beside it."""
    try:
        return checkpoint._read(path)
    except checkpoint.CheckpointError as error:
        if not str(error).endswith("pass allow_pickle=True"):
            raise
    raise ValueError(
        f"{path} holds a pickled part, which could run code, so no command opens it; if you trust "
        "the file, use driftcl.load(path, allow_pickle=True) in Python"
    )
