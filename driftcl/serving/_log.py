"""What `driftcl run`, `serve` and `predict` say on standard error."""

from __future__ import annotations

import collections
import contextlib
import math
import sys
import time
from typing import Any

from driftcl.core._checks import shown
from driftcl.core._notices import DriftclWarning
from driftcl.core._text import printable
from driftcl.serving._delay import known_delay
from driftcl.serving._job import Job
from driftcl.serving._scorecard import loss_summary
from driftcl.serving._status import alarm_text
from driftcl.streams._lines import InputError

MAX_OF_A_KIND = 10  # lines about ids, after which they are only counted
MIN_SECONDS, MIN_ROWS = 1.0, 10_000  # one of which must pass between two status lines
COUNTS = {
    "learnt late": "rows learnt after waiting",
    "joined": "labels joined",
    "defaulted": "rows given the default label",
    "dropped": "rows that expired without a label",
    "unknown": "labels with an unknown id",
    "repeated": "repeated ids",
    "expired": "labels whose row had expired",
    "unjoined": "labels with no id",
    "unasked": "rows with neither a target nor an id",
    "refused": "rows refused when their wait ended",
}
# By the kind of a warning, in place of its advice for Python
REMEDIES = {
    "numeric string": "use --numeric if it is a quantity",
    "sentences": "to read them as words, give a new checkpoint --text",
    "late labels": "use --delay {delay} or auto",
}
ABOUT_IDS = {
    "unknown": "no row with the id {} is waiting, so its label waits for one",
    "repeated": "the id {} has come before, and is learnt only once",
    "expired": "the row with the id {} waited too long, so its label is not learnt; see "
    "--max-waiting",
    "no id": "this label has no id and no features, so it is not learnt",
    "no --id": "this label has no features, so it is not learnt; to join labels to their rows, "
    "use --id COL",
}


def say(message: str) -> None:
    with contextlib.suppress(OSError):  # a closed pipe
        print(f"driftcl: {printable(message)}", file=sys.stderr, flush=True)


def as_input_error(error: Exception, line: int) -> InputError:
    """A learner's error gets its line, and a flag in place of its advice for Python."""
    if isinstance(error, InputError):
        return error
    advice = "raise that limit, or use a regressor if y"
    return InputError(str(error).replace(advice, "leave out --classify if it"), line)


def warning_text(warning: Any) -> str:
    if isinstance(warning, DriftclWarning) and warning.kind in REMEDIES:
        return f"{warning.problem}; {REMEDIES[warning.kind].format(**warning.settings)}"
    return str(warning)


class RunLog:
    """Counts what becomes of this run's lines, and reports on a job that has been started."""

    def __init__(self, job: Job) -> None:
        self._job, self._join = job, job.served.join
        self._counts_before = dict(self._join.counts)
        self.statuses: dict[str, int] = collections.defaultdict(int)
        self._n_reported: collections.Counter[str] = collections.Counter()
        self._status_rows, self._status_time = job.progress.rows, -math.inf

    def has_only_bad_rows(self) -> bool:
        """A label is of no more use than a bad row if it has no id, or its row was bad."""
        statuses = self.statuses
        has_errors = statuses["bad"] + self._n_reported["no --id"] > 0
        return has_errors and statuses["bad"] + statuses["unknown"] == sum(statuses.values())

    def on_bad_row(self, problem: Exception) -> None:
        self.statuses["bad"] += 1
        say(f"skipped {problem}")

    def on_id(self, line: int, status: str, row_id: Any) -> None:
        if row_id is None:
            status = "no id" if self._job.flags["id"] else "no --id"
        self._n_reported[status] += 1
        if self._n_reported[status] <= MAX_OF_A_KIND:
            message = ABOUT_IDS[status].format(shown(row_id))
            self._job.note_advice(ABOUT_IDS[status])
            is_last = self._n_reported[status] == MAX_OF_A_KIND
            say(f"line {line}: {message}{' (more like this are only counted)' * is_last}")

    def on_likely_label(self, line: int, name: str) -> None:
        self._job.note_advice("--id")
        say(
            f"warning: line {line} has a target and little but {shown(name)}, and is learnt as a "
            f"row; if it is a late label, use --id {shown(name)}"
        )

    def alarms(self, now: float) -> None:
        for alarm in self._job.served.note_alarms(now):
            say(f"alarm: {alarm_text(alarm, now)}")

    def status(self, is_last: bool = False) -> None:
        """The totals of the checkpoint's whole life."""
        job, now = self._job, time.monotonic()
        n_rows, seconds = job.progress.rows - self._status_rows, now - self._status_time
        if not n_rows or (n_rows < MIN_ROWS and seconds < MIN_SECONDS and not is_last):
            return
        self._status_rows, self._status_time = job.progress.rows, now
        parts = [f"{job.progress.rows} rows read", f"{job.model.n_rows_learnt()} learnt"]
        if score := loss_summary(job.served.scorecard):
            naive = f"naive, by {score['naive_forecast']}: {score['naive']['recent']:.4g}"
            parts.append(f"recent {score['metric']} {score['model']['recent']:.4g} ({naive})")
            if score["coverage"]:
                parts.append(f"intervals hold {score['coverage']['recent']:.1%}")
        parts += [f"{len(self._join.waiting.rows)} waiting", f"{job.progress.bad_rows} bad"]
        if delay := known_delay(job.model):
            parts.append(f"delay {delay}")
        say(f"status: {', '.join(parts + self._listed(self._join.counts))}")

    def summary(self, covered: str) -> None:
        """What this run has done."""
        statuses = self.statuses
        counts = {name: n - self._counts_before[name] for name, n in self._join.counts.items()}
        parts = [
            f"{statuses['learnt'] + counts['learnt late']} rows learnt",
            f"{statuses['waiting'] + statuses['predicted']} without a target",
            f"{statuses['bad']} bad rows skipped",
        ]
        end = "" if self.has_only_bad_rows() else f"; the checkpoint covers {covered}"
        say(", ".join(parts + self._listed(counts)) + end)

    def _listed(self, counts: dict[str, int]) -> list[str]:
        unsaid = ("learnt late",) if self._job.flags["id"] else ("learnt late", "unasked")
        return [f"{n} {COUNTS[name]}" for name, n in counts.items() if n and name not in unsaid]
