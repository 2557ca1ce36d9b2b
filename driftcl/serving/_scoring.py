"""Predict the rows of a file, for `driftcl predict`."""

from __future__ import annotations

import codecs
import contextlib
import csv
import dataclasses
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from driftcl._native.serving import RowParser
from driftcl.core._batch import no_known_feature
from driftcl.core._checks import shown
from driftcl.core._identity import folded
from driftcl.core._notices import warn
from driftcl.serving._columns import ColumnReader
from driftcl.serving._log import as_input_error, say
from driftcl.serving._replica import open_job
from driftcl.streams._formats import open_records
from driftcl.streams._lines import InputError
from driftcl.streams._records import Records

DEFAULT_INTERVAL = 0.9
MAX_CHECKED_FEATURES = 1000  # with more, rows are sparse, and a file need not have them all
FORMULA = re.compile(r"(?!-?\d+(\.\d+)?$)\s*[-=+@\t\r]")


class FileScorer:
    def __init__(
        self, path: Path, flags: dict[str, Any], interval: float | None, strict: bool
    ) -> None:
        self._job, self._is_strict = open_job(path, flags, interval), strict
        served = self._job.served
        self.labels = getattr(served.model, "classes", None)
        if self.labels is None:
            settings = served.settings._replace(interval=interval or DEFAULT_INTERVAL)
            served.apply_event({"settings": settings._asdict()})
        if not served.model.n_rows_learnt():
            raise ValueError(f"the model in {path} has learnt nothing yet")
        reading = self._job.options.reading
        self._features = list(map(str, served.model.known_features()))
        # How this file is laid out has nothing to do with the one that the model learnt from.
        layout = {name: flags[name] for name in ("delimiter", "encoding", "decimal")}
        names = self._features or [reading.task or reading.target]
        self._reading = dataclasses.replace(reading, features=names, **layout)

    def answers(self, path: Path, stack: contextlib.ExitStack) -> Iterator[bytes]:
        """A line of JSON for each good row. A file that does not fit is refused at once."""
        job, (records, ahead) = self._job, (open_records(path, self._reading, stack) for _ in "ab")
        model, id_name = job.served.model, job.flags["id"]
        columns = ColumnReader(
            model,
            self._reading,
            records,
            job.progress.kinds,
            id_name,
            ahead,
            job.served.apply_event,
        )
        self._check_columns(columns.scanned_names())
        found = self._answers(records, RowParser(columns))
        return itertools.chain(list(itertools.islice(found, 1)), found)

    def _check_columns(self, names: list[str]) -> None:
        if not names:
            raise InputError("the file has no rows")
        self._reading.check_names(names)
        given = {folded(name) for name in names}
        given |= {re.split(r"[.=]", name)[0] for name in given}
        absent = [name for name in self._features if folded(name.partition("=")[0]) not in given]
        if absent and len(absent) == len(self._features):
            raise InputError(no_known_feature(names, self._features))
        if absent and len(self._features) <= MAX_CHECKED_FEATURES:
            listed = ", ".join(map(shown, absent[:10]))
            warn("absent columns", f"the model has learnt from {listed}, which the file lacks")

    def _answers(self, records: Records, parser: RowParser) -> Iterator[bytes]:
        handler, number, n_bad = self._job.served.handler, 0, 0
        for number, (line, raw) in enumerate(records, 1):
            if raw is records.totals:
                continue
            try:
                x, _, task = parser.parse(line, raw)
                yield handler.answer_only(number, parser.row_id, x, task)
            except (TypeError, ValueError) as error:
                problem = as_input_error(error, line)
                if self._is_strict:
                    raise problem from None
                n_bad += 1
                say(f"skipped {problem}")
        if n_bad == number:
            raise InputError("no row could be predicted")
        if n_bad:
            say(f"{n_bad:,} of {number:,} rows were skipped")


def write_csv(answers: Iterable[bytes], binary: Any, labels: list[Any] | None) -> None:
    writer, has_header = csv.writer(codecs.getwriter("utf-8")(binary)), False
    for answer in map(json.loads, answers):
        chances = answer.pop("probabilities", {}).values()
        if not has_header:
            has_header = True
            writer.writerow(map(_as_text, [*answer, *(f"probability_{it}" for it in labels or ())]))
        writer.writerow(map(_as_text, [*answer.values(), *chances]))


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does, unless a quote comes first."""
    cell = json.dumps(cell) if isinstance(cell, list | dict) else cell
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
