"""`Service`: a model that predicts, learns and saves, loses nothing, and can be rolled back."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import itertools
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import filelock
import orjson
from river import base

from driftcl import checkpoint as checkpoints
from driftcl._native.serving import encode_entries
from driftcl.core._checks import check_count, shown
from driftcl.serving import _rollback
from driftcl.serving._history import N_SNAPSHOTS, Entries
from driftcl.serving._job import NEW_MODEL, Job, recover
from driftcl.serving._journal import OWNER_ONLY
from driftcl.serving._options import SAVE_ROWS, SAVE_SECONDS, Options, family_of
from driftcl.serving._requests import Line, Request, RequestReader, with_reasons
from driftcl.serving._status import alarm_text, live_status
from driftcl.state.schema import serving as schema
from driftcl.streams._cells import MISSING, number, sort_of
from driftcl.streams._options import READING, FileOptions

LOGGER = logging.getLogger("driftcl.serving")
Rows = Mapping[Any, Any] | Sequence[Mapping[Any, Any]]


class JobOwner:
    """The only writer of a checkpoint. The system frees its lock however the process ends."""

    job: Job

    def __init__(self, path: Path) -> None:
        if not path.resolve().parent.is_dir():
            raise ValueError(f"the folder of the checkpoint {path} does not exist")
        self._file_lock = filelock.FileLock(f"{path.resolve()}.lock", thread_local=False)
        try:
            self._file_lock.acquire(timeout=0)
        except filelock.Timeout:
            raise ValueError(f"another process is already using the checkpoint {path}") from None
        try:
            checkpoints._remove_partial_files(path)
            self._open(recover(path))
        except BaseException:
            self._release()
            raise

    def _open(self, saved: tuple[Any, Any] | None) -> None:
        """Set the job, from the checkpoint's model and extra if it exists."""
        raise NotImplementedError

    def _release(self) -> None:
        if hasattr(self, "job"):
            self.job.close()
        self._file_lock.release()


class Service(JobOwner):
    """Predicts rows, joins late labels to them by id, learns, scores and saves.

    Each row and label is in a journal beside the checkpoint before the call returns, so after a
    crash a new service goes on as if there had been none. Any number of threads may call it. Rows
    are read as `driftcl run` reads JSON, so an ISO time is a time. Use it in a `with` block, or
    call `close`.

    An argument that is left out is taken from the checkpoint, if that exists. Errors spell
    arguments as the command line does: `--max-waiting` is `max_waiting`.

    Parameters
    ----------
    checkpoint
        The file that the model is kept in. Only one service or command can hold it at a time.
    model
        What a new checkpoint starts from: a copy of this adaptive or boosted learner, or a new
        `"boosted"` or `"adaptive"` one. The default is boosted.
    target, id, task
        The keys of a row's target, of the id that joins it to its label, and of its task.
    classify
        Whether the target is a label. By default it is if the first one is a boolean or a word.
    interval
        The level of the interval that a regressor gives with each prediction, such as 0.9.
    delay
        Sets the model's `delay`. By default it is measured.
    max_waiting, default_label
        The most rows that wait for a label, and the label of one that expires, as for clicks.
    save_rows, save_seconds
        The checkpoint is saved in the background after so many rows or seconds.
    max_journal_mb
        About the most that the journal takes, by default 256. It sets how far a rollback can go.
    **reading
        `drop`, `categorical`, `numeric`, `missing`, `decimal` and `dates`, as for
        `streams.from_file`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from driftcl.serving import Service
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "air.driftcl")
    ...     with Service(path, target="minutes", id="flight") as service:
    ...         service.predict({"flight": 7, "miles": 2475})
    ...         service.learn({"flight": 7, "minutes": 330})
    ...         service.predict({"flight": 8, "miles": 2475})
    {'row': 1, 'flight': 7, 'prediction': 0.0}
    'joined'
    {'row': 3, 'flight': 8, 'prediction': 330.0}
    """

    def __init__(
        self,
        checkpoint: str | os.PathLike[str],
        model: Any = None,
        *,
        target: str | None = None,
        id: str | None = None,
        task: str | None = None,
        classify: bool | None = None,
        interval: float | None = None,
        delay: int | Literal["auto"] | None = None,
        max_waiting: int | None = None,
        default_label: Any = None,
        save_rows: int = SAVE_ROWS,
        save_seconds: float = SAVE_SECONDS,
        max_journal_mb: float | None = None,
        **reading: Any,
    ) -> None:
        self._is_command = "_roles" in reading  # in Python, the model has the roles
        roles = reading.pop("_roles", {})
        if unknown := set(reading) - set(READING):
            raise TypeError(f"Service has no argument {unknown.pop()!r}")
        if not (model is None or isinstance(model, str) or family_of(model)):
            raise TypeError(f"model must be an adaptive or a boosted learner, not {shown(model)}")
        if not (default_label is None or isinstance(default_label, str)):
            default_label = orjson.dumps(default_label, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        self._first_model, self._classify = model, classify
        self._reading = {"target": target, "task": task, **reading}
        self._options = Options(
            Path(checkpoint),
            FileOptions(""),
            model=family_of(model) or model,
            interval=interval,
            id=id,
            delay=delay,
            max_waiting=max_waiting,
            default_label=default_label,
            save_rows=save_rows,
            save_seconds=save_seconds,
            max_journal_mb=max_journal_mb,
            roles=roles,
        )
        # A save or a rollback takes the first of these and then the second.
        self._saving, self._serving = threading.Lock(), threading.RLock()
        self._is_closed, self._wake = False, threading.Event()
        super().__init__(Path(checkpoint))
        self._saver = threading.Thread(
            target=self._save_when_due, name="driftcl saver", daemon=True
        )
        self._saver.start()

    def _open(self, saved: tuple[Any, Any] | None) -> None:
        first, state = self._first_model, schema.current(saved and saved[1])
        if saved is None and family_of(first):
            saved = copy.deepcopy(first), None
        elif saved is not None and family_of(first) and type(first) is not type(saved[0]):
            kind = type(saved[0]).__name__
            raise ValueError(f"{self._options.checkpoint} holds the model {kind}; {NEW_MODEL}")
        classify = (
            isinstance(saved[0], base.Classifier)
            if saved and self._classify is None
            else self._classify
        )
        interval = self._options.interval or state.get("served/settings", {}).get("interval")
        reading = remembered_reading(self._reading, state)
        options = dataclasses.replace(
            self._options, reading=reading, classify=bool(classify), interval=interval
        )
        default = options.default_label
        if self._classify is None and saved is None and default and number(default, ".") is None:
            options = dataclasses.replace(options, classify=True)
        self.job = Job.load(options, saved)
        self.job.start(is_typed=True, keeps_delay=True)
        self._new_reader()
        self._save()

    def _new_reader(self) -> None:
        job = self.job
        self._reader = RequestReader(
            job.served, job.options.reading, job.progress.kinds, self._do, self._is_command
        )

    def predict(self, row: Rows, *, explain: int = 0) -> Any:
        """The object that `driftcl run` writes for a row, or a list of them for a list of rows.

        A row with an id then waits for its label. A target in it is ignored. With `explain`, the
        object also has so many `reasons`. A bad row raises `ValueError` or `TypeError`, a full disk
        raises `OSError`, and either way nothing of the call takes effect.
        """
        explain = check_count("explain", explain, 0)
        return self._ask(row, False, None, explain, json.loads)

    def learn(self, row: Rows, *, key: str | None = None) -> Any:
        """Take a label by its id, a row with its target, or a list of those. Return each status.

        A status is `"joined"`, `"learnt"`, `"repeated"`, `"expired"`, or `"unknown"` for a label
        that now waits for its row. The labels are on the disk by then. One that is sent again is
        known by its id. For rows with no id, give each call a `key` of its own: if it is sent
        again, all are `"repeated"`. Errors are as for `predict`.
        """
        found = self._ask(row, True, key, 0, str)
        self.job.history.journal.sync()
        return found

    def _ask(
        self, rows: Any, learns: bool, key: Any, explain: int, read: Callable[..., Any]
    ) -> Any:
        is_list = isinstance(rows, list | tuple)
        key = None if key is None else str(key)
        (found,) = self._serve([Request(list(rows) if is_list else [rows], learns, key, explain)])
        if isinstance(found, Exception):
            raise found
        return list(map(read, found)) if is_list else read(found[0])

    def _serve(self, requests: list[Request]) -> list[Any]:
        """For each request, its answers or statuses, or its error. They share one commit."""
        with self._serving:
            self._check_open()
            results: list[Any] = []
            accepted: dict[int, Entries] = {}
            for request in requests:
                try:
                    if self._is_repeat(request, accepted.values()):
                        results.append(["repeated"] * len(request.rows))
                        continue
                    lines = self._read(request)
                    entries = Entries(len(lines), encode_entries(lines), request.key)
                except (TypeError, ValueError, OSError) as error:
                    results.append(error)
                    continue
                if lines:
                    accepted[len(results)] = entries
                results.append(lines)
            try:
                if accepted:
                    self.job.history.acknowledge(list(accepted.values()), now := time.time())
            except OSError as error:
                return [error if i in accepted else it for i, it in enumerate(results)]
            for i in accepted:
                results[i] = self._apply(requests[i], results[i], now)
            return results

    def _is_repeat(self, request: Request, accepted: Iterable[Entries]) -> bool:
        if (key := request.key) is None:
            return False
        return any(it.key == key for it in accepted) or self.job.history.journal.has_request(key)

    def _read(self, request: Request) -> list[Line]:
        if is_first_class := request.learns and self._is_first_class(request.rows):
            self._classify_from_now(True)
        try:
            lines = self._reader.read(request)
        except (TypeError, ValueError):
            if is_first_class:
                self._classify_from_now(False)
            raise
        if kinds := self._reader.new_kinds():
            try:
                self._do({"kinds": kinds})
            except OSError:
                self._reader.take_back()
                raise
            self._reader.keep()
        return lines

    def _classify_from_now(self, classifies: bool) -> None:
        self._do({"classify": classifies})
        self._new_reader()

    def _is_first_class(self, rows: list[Any]) -> bool:
        """Whether these labels show that an untrained default model should be a classifier."""
        model = self.job.served.model
        if self._classify is not None or family_of(self._first_model) or not rows:
            return False
        if model.n_rows_learnt() or self.job.options.interval or isinstance(model, base.Classifier):
            return False
        y = rows[0].get(self.job.options.reading.target) if isinstance(rows[0], Mapping) else None
        return str(y) in ("True", "False") or (isinstance(y, str) and is_word(y))

    def _do(self, event: dict[str, Any]) -> None:
        self.job.history.acknowledge([Entries(1, encode_entries([event]))], time.time())
        self.job.served.apply_event(event)

    def _apply(self, request: Request, lines: list[Line], now: float) -> Any:
        """Every line is in the journal, so each is served, as it would be after a crash."""
        served, progress, found = self.job.served, self.job.progress, []
        progress.forget_undo()
        for line in lines:
            progress.rows += 1
            try:
                status = served.handler.serve(served.join, progress.rows, *line)
                answer = served.handler.answer
                if answer is None and not request.learns:
                    answer = served.handler.answer_only(progress.rows, line[0], line[1], line[3])
                if answer and request.explain:
                    answer = with_reasons(answer, served.model, line, request.explain)
            except (TypeError, ValueError) as error:
                if len(lines) == 1:
                    return error
                status, answer = f"refused: {error}", orjson.dumps({"error": str(error)})
            found.append(status if request.learns else answer)
        for alarm in served.note_alarms(now):
            LOGGER.warning("alarm: %s", alarm_text(alarm, now))
        if (
            progress.rows - self._saved_rows >= self.job.options.save_rows
            or self.job.history.needs_save()
        ):
            self._wake.set()
        return found

    def status(self) -> dict[str, Any]:
        """What `driftcl inspect --json` prints, as of now."""
        with self._serving:
            return live_status(self.job, self.job.history.state.snapshots)

    def rollback(
        self, since: _rollback.Bound, until: _rollback.Bound | None = None
    ) -> dict[str, Any]:
        """Become the model that would exist if these labels had never come, and later ones had.

        The rows that they were joined to wait again, so corrected labels can be sent. Other calls
        wait while the journal is replayed. If it fails, nothing has changed.

        Parameters
        ----------
        since, until
            The first and the last label, which by default is the latest. Each is a number, where
            rows learnt count from 1, or the time when it was learnt: a datetime, or ISO text. A
            time with no zone is local.

        Returns
        -------
        dict
            The number of labels `undone`, the `rows_learnt` now, and the file that holds what was
            `replaced`.
        """
        with self._saving, self._serving:
            self._check_open()
            job, history = self.job, self.job.history
            state = history.next_state(job.served.model.n_rows_learnt())
            before, pieces = job.served, job.copied(history.state)()
            spans = _rollback.with_repeats(history, _rollback.find_span(history, since, until))
            served, state.snapshots = _rollback.without_spans(history, spans)
            n_undone = state.rows - served.model.n_rows_learnt()
            n_undone += len(before.join.held_labels) - len(served.join.held_labels)
            if spans[0].start >= spans[0].stop or not n_undone:
                raise ValueError("no label was learnt in that span, so there is nothing to undo")
            state.undone, state.rows = [*state.undone, *spans], served.model.n_rows_learnt()
            state.add_snapshot()
            del state.snapshots[1 : 1 - N_SNAPSHOTS]
            names = (Path(f"{history.path.resolve()}.replaced-{n}") for n in itertools.count(1))
            replaced = next(name for name in names if not name.exists())
            checkpoints._write(replaced, pieces, OWNER_ONLY)
            job.progress.forget_undo()
            try:
                job.served = served
                history.write(state, job.copied(state)())
            except BaseException:
                job.served = before
                raise
            self._new_reader()
            history.trim(state)
            return {"undone": n_undone, "rows_learnt": state.rows, "replaced": str(replaced)}

    def save(self) -> None:
        """Write the checkpoint now. Other calls wait only while the state is copied."""
        with self._saving:
            self._check_open()
            self._save()

    def _save(self) -> None:
        with self._serving:
            write, rows = self.job.begin_save(), self.job.progress.rows
        write()
        self._saved_rows = rows

    def _save_when_due(self) -> None:
        while True:
            self._wake.wait(min(self._options.save_seconds, threading.TIMEOUT_MAX))
            try:
                with self._saving:
                    if self._is_closed:
                        return
                    if self.job.progress.rows != self._saved_rows:
                        self._save()
            except (OSError, ValueError) as error:
                LOGGER.error(
                    "the checkpoint was not saved, and the journal has its rows: %s", error
                )
                time.sleep(1.0)
            if not self._is_closed:
                self._wake.clear()

    def _check_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("the service is closed")

    def close(self) -> None:
        """Save, and let go of the checkpoint."""
        with self._saving, self._serving, contextlib.ExitStack() as stack:
            if not self._is_closed:
                self._is_closed = True
                stack.callback(self._release)
                self._wake.set()
                if self.job.progress.rows != self._saved_rows:
                    self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def remembered_reading(given: dict[str, Any], state: dict[str, Any]) -> FileOptions:
    """Each option as it is given, or else as the checkpoint with this state was made."""
    target, task = state.get("run/columns", (None, None))
    flags = {"target": target, "task": task} | state.get("run/flags", {})
    chosen = {name: given.get(name) or flags.get(name) for name in ("target", "task", *READING)}
    if chosen["target"] is None:
        raise ValueError("the checkpoint does not name its target, so give it (--target)")
    lists: Any = {name: [] for name in ("drop", "categorical", "numeric", "missing")}
    return FileOptions(**lists | {name: it for name, it in chosen.items() if it is not None})


def is_word(text: str) -> bool:
    return sort_of(text.strip()) in ("text", "boolean") and text.strip().casefold() not in MISSING
