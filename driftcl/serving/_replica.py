"""A checkpoint that is only read: it predicts, and changes no file."""

from __future__ import annotations

import logging
import threading
from pathlib import Path
from typing import Any

from river import base

from driftcl.serving._job import Job, read_without_pickle
from driftcl.serving._options import Options
from driftcl.serving._requests import Request, RequestReader, with_reasons
from driftcl.serving._served import ServedModel
from driftcl.serving._service import remembered_reading
from driftcl.serving._status import live_status
from driftcl.state.schema import serving as schema

LOGGER = logging.getLogger("driftcl.serving")
POLL_SECONDS = 0.5
NO_TARGET = "\0"  # stands in for the name that a bare model does not know


def open_job(path: Path, given: dict[str, Any], interval: float | None) -> Job:
    """The job in a checkpoint, with no history. `given` has the flags that were given."""
    model, extra = read_without_pickle(path)
    state, classify = schema.current(extra), isinstance(model, base.Classifier)
    target = given.get("target") or (None if "run/columns" in state else NO_TARGET)
    reading = remembered_reading(given | {"target": target}, state)
    job = Job(Options(path, reading, classify, interval=interval, id=given.get("id")), model, state)
    before = job.saved_settings()
    settings = before._replace(id=job.flags["id"], interval=interval or before.interval)
    job.served = ServedModel(model, state, settings)
    return job


class Replica:
    """Answers as a `Service` does, from the latest checkpoint that it could load."""

    def __init__(self, path: Path, given: dict[str, Any], interval: float | None) -> None:
        self._path, self._given, self._interval = path, given, interval
        self._serving, self._closing, self._rows = threading.Lock(), threading.Event(), 0
        self._load()
        threading.Thread(target=self._follow, name="driftcl replica", daemon=True).start()

    def _version(self) -> tuple[int, ...]:
        stat = self._path.stat()
        return stat.st_ino, stat.st_mtime_ns, stat.st_size

    def _load(self) -> None:
        self._loaded = self._version()
        job = open_job(self._path, self._given, self._interval)
        kinds, on_event = job.progress.kinds, job.served.apply_event
        reader = RequestReader(job.served, job.options.reading, kinds, on_event)
        with self._serving:
            self.job, self._reader = job, reader

    def _follow(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            try:
                if self._path.exists() and self._version() != self._loaded:
                    self._load()
            except (OSError, ValueError) as error:
                LOGGER.error("the last checkpoint that could be loaded is still served: %s", error)

    def _serve(self, requests: list[Request]) -> list[Any]:
        with self._serving:
            return list(map(self._predict, requests))

    def _predict(self, request: Request) -> Any:
        served, answers = self.job.served, []
        try:
            for line in self._reader.read(request):
                self._rows += 1
                answer = served.handler.answer_only(self._rows, line[0], line[1], line[3])
                if request.explain:
                    answer = with_reasons(answer, served.model, line, request.explain)
                answers.append(answer)
        except (TypeError, ValueError) as error:
            return error
        return answers

    def status(self) -> dict[str, Any]:
        with self._serving:
            return live_status(self.job, [])

    def close(self) -> None:
        self._closing.set()
