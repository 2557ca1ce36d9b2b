"""What a checkpoint of a service holds, and whether it fits the options that are given now."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
from river import base

from driftcl import checkpoint
from driftcl.core._checks import shown
from driftcl.core._identity import folded, tidied
from driftcl.serving._history import History, JournalState, saved_state
from driftcl.serving._offsets import FileOffset
from driftcl.serving._options import MAX_JOURNAL_MB, MAX_WAITING, Options, family_of, learner_class
from driftcl.serving._served import ServedModel, Settings
from driftcl.state.schema import serving as schema
from driftcl.streams._cells import number
from driftcl.streams._options import READING, reading_options

MAX_FILES = 1000
# What is kept depends on these, so they stay as they were unless they are given again.
KEPT = ("id", "max_waiting", "default_label", "max_journal_mb")
FLAGS = ("target", "task", "classify", "model", *KEPT, *READING)
NEW_MODEL = "for a new model, give another --checkpoint"


@dataclasses.dataclass
class Progress:
    """What is saved beside the model, its join and its scorecard."""

    columns: list[str | None]  # the target and the task, folded
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)
    rows: int = 0  # of all inputs ever
    bad_rows: int = 0
    advised: set[str] = dataclasses.field(default_factory=set)  # the flags that messages have named
    is_first_run: bool = False
    kinds: dict[str, list[Any]] = dataclasses.field(default_factory=dict)  # see `ColumnReader`
    offsets: list[FileOffset] = dataclasses.field(default_factory=list)  # the latest last

    new_offset = FileOffset

    @property
    def saved_offsets(self) -> list[FileOffset]:
        offsets = self.offsets[-MAX_FILES:]
        return [offset.without_details() for offset in offsets[:-1]] + offsets[-1:]

    @saved_offsets.setter
    def saved_offsets(self, offsets: list[FileOffset]) -> None:
        self.offsets = offsets

    def forget_undo(self) -> None:
        """The state from before a file's last line is stale once anything else has changed it."""
        if self.offsets:
            self.offsets[-1].undo, self.offsets[-1].written = None, []


class Job:
    """A model with its waiting rows, its running loss, its history and its place in the input.

    `extra` is what was saved beside the model. The flags in `progress` are those of the last run,
    and `flags` are this one's. It is `served` once it has been started.
    """

    served: ServedModel

    def __init__(self, options: Options, model: Any = None, extra: Any = None) -> None:
        if model is not None and family_of(model) is None:
            raise ValueError(
                f"{options.checkpoint} holds the model {type(model).__name__}, and only the "
                f"adaptive and the boosted ones can be served; {NEW_MODEL}"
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
        self.flags["model"] = options.model or family_of(model) or "boosted"
        self.model = self._learner_class()(**options.roles) if model is None else model

    @functools.cached_property
    def history(self) -> History:
        path = self.options.checkpoint
        max_bytes = int((self.flags["max_journal_mb"] or MAX_JOURNAL_MB) * 2**20)
        return History(path, max_bytes, saved_state(path, self._state, self.model.n_rows_learnt()))

    @classmethod
    def load(cls, options: Options, saved: tuple[Any, Any] | None) -> Job:
        """`saved` is the model and the extra of the checkpoint, if that exists."""
        job = cls(options, *saved or ())
        waits = job._state.get("join/waiting/ids") or job._state.get("join/early_labels")
        is_empty = not (job.model.n_rows_learnt() or waits)
        if job._has_run and is_empty and (job._changed_flags() or job._conflict()):
            return job.reset()
        return job

    def reset(self) -> Job:
        """The job as if it had read nothing. An untrained model keeps its settings."""
        kind, roles = self._learner_class(), self.options.roles
        is_kept = isinstance(self.model, kind) and not self.model.n_rows_learnt()
        job = Job(self.options, self.model.clone(roles) if is_kept else kind(**roles))
        job._is_new, job.flags = True, self.flags
        self.close()
        return job

    def before_tail(self, undo: bytes) -> Job:
        job = Job(self.options, *checkpoint._unpack(undo, False, self.options.checkpoint))
        if job._state.get("journal/token") == self.history.state.token:
            job.history = self.history
            job.history.go_back_to(job._state["journal/position"])
        else:
            self.close()
        return job

    def close(self) -> None:
        if "history" in vars(self):
            self.history.close()

    def _learner_class(self) -> Any:
        return learner_class(self.flags["model"], self.options.classify)

    def _changed_flags(self) -> set[str]:
        before = self.progress.flags and {"max_journal_mb": None} | self.progress.flags
        return {name for name, value in before.items() if self.flags[name] != value}

    def has_new_settings(self) -> bool:
        """Whether there is something to save, even if no row has come."""
        is_changed = self.options.delay is not None or not self._changed_flags().isdisjoint(KEPT)
        return self._is_new or is_changed

    def reads_differently(self) -> bool:
        return not self._changed_flags().isdisjoint(READING)

    def is_retry(self) -> bool:
        """Whether one run has made all this from one file, and its advice is now followed."""
        # While nothing has been learnt, a new way of reading needs no advice behind it.
        free = set() if self.model.n_rows_learnt() else set(FLAGS) - set(KEPT[1:])
        changed = self._changed_flags() & (self.progress.advised | free)
        return bool(changed and self.progress.offsets and self.progress.is_first_run)

    def remembered_reading(self) -> dict[str, Any]:
        """The options that decide what is learnt, where the last run had them and this has not."""
        before = dict(self.progress.flags)
        before["task"] = before.get("task") or self.progress.columns[1]
        if "task" in self.progress.advised:  # to leave it out may be a retry: see `is_retry`
            del before["task"]
        names = ("task", "drop", "missing") if self.model.n_rows_learnt() else ()
        return {name: before[name] for name in names if before.get(name) and not self.flags[name]}

    def note_advice(self, message: str) -> None:
        self.progress.advised |= {n for n in FLAGS if f"--{n.replace('_', '-')}" in message}

    def _conflict(self) -> str | None:
        path, flags, model = self.options.checkpoint, self.flags, self.model
        if not isinstance(model, self._learner_class()):
            problem = f"{path} holds the model {type(model).__name__}"
            if flags["model"] != family_of(model):
                return f"{problem}; leave out --model or, {NEW_MODEL}"
            remedy = "leave out" if flags["classify"] else "add"
            return f"{problem}; {remedy} --classify or, {NEW_MODEL}"
        if (columns := self.progress.columns) != self._columns:
            task = "no --task" if columns[1] is None else f"--task {columns[1]!r}"
            problem = f"{path} was made with --target {columns[0]!r} and {task}"
            return f"{problem}; use those or, {NEW_MODEL}"
        for name, given in self.options.roles.items():
            own = getattr(model, name, None)
            if given != (list(own) if type(own) is tuple else own):
                flag = name.removesuffix("_column")
                return f"{path} has {name}={shown(own)}; leave out --{flag} or, {NEW_MODEL}"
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

    def saved_settings(self) -> Settings:
        return Settings(**self._state.get("served/settings", {}))

    def start(self, is_typed: bool, keeps_delay: bool = False) -> None:
        """Begin to serve. If the input `is_typed`, so is the default label."""
        self.check()
        options, flags, history = self.options, self.flags, self.history
        before = self.saved_settings()
        settings = Settings(
            flags["id"],
            options.interval,
            flags["max_waiting"] or MAX_WAITING,
            self.default_label(is_typed),
            options.delay,
            options.delay is None and flags["id"] is not None,
        )
        if keeps_delay and options.delay is None and before.id == settings.id:
            settings = settings._replace(delay=before.delay, measures_delay=before.measures_delay)
        self.served = ServedModel(self.model, self._state, settings)
        self._state = {}  # or the waiting rows would be in memory twice
        if history.state.snapshots and repr(settings) != repr(before):
            history.entries.append({"settings": settings._asdict()})
        history.begin(self.served)

    def apply_event(self, event: dict[str, Any]) -> None:
        self.served.apply_event(event)
        self.history.entries.append(event)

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

    def copied(self, journal: JournalState) -> Callable[[], list[bytes]]:
        flags = self.flags | {"classify": isinstance(self.served.model, base.Classifier)}
        progress = dataclasses.replace(self.progress, flags=flags, is_first_run=self._is_new)
        extra = schema.dump(schema.RUN, progress) | schema.dump(schema.JOURNAL, journal)
        return self.served.copied(extra)

    def begin_save(self) -> Callable[[], None]:
        """Copy the state. Return what writes it, while lines are served again."""
        state = self.history.next_state(self.served.model.n_rows_learnt())
        pack = self.copied(state)

        def write() -> None:
            self.history.write(state, pack())
            self.history.trim(state)

        return write


def recover(path: Path) -> tuple[Any, Any] | None:
    """A checkpoint's model and extra, after the lines that were acknowledged since it was saved."""
    if not path.exists():
        return None
    model, extra = read_without_pickle(path)
    state = schema.current(extra)
    history = History(path, 2**62, saved_state(path, state, model.n_rows_learnt()))
    with contextlib.closing(history):
        start = history.state.position
        first = None if history.is_new else next(history.journal.blocks(start), None)
        if first is None or not first.is_acknowledged:
            return model, extra
        served, progress = ServedModel(model, state), Progress([])
        schema.load(schema.RUN, progress, state)
        for _, entry in history.replay(served, start, [], only_acknowledged=True):
            if type(entry) is dict:
                progress.kinds |= entry.get("kinds", {})
            else:
                progress.rows += 1
        progress.flags["classify"] = isinstance(served.model, base.Classifier)
        progress.forget_undo()
        history.state.rows = served.model.n_rows_learnt()
        extra = schema.dump(schema.RUN, progress) | schema.dump(schema.JOURNAL, history.state)
        history.write(history.state, served.copied(extra)())
    return read_without_pickle(path)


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
