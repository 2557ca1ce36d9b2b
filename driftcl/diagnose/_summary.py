"""Put the input and the drift test into words."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

from river.datasets.base import REG

from driftcl.core._checks import shown
from driftcl.core._text import counted
from driftcl.diagnose._drift_test import ENOUGH_EVENTS, ENOUGH_ROWS, ERROR_RATE, DriftTest
from driftcl.diagnose._gradients import Cause, Change
from driftcl.diagnose._table import InputTable, RowSample
from driftcl.streams._options import PERIODS

MIN_GAIN = 0.01


def describe_input(table: InputTable, tested: RowSample, compared: RowSample) -> list[str]:
    options, is_regression = table.options, table.kind == REG
    job = (
        "Regression on" if is_regression else f"Classification into {len(table.labels)} classes of"
    )
    guess = f" (if not, use {'--classify' if is_regression else '--regress'})" * (not options.kind)
    if options.task or options.every in PERIODS:
        by = f"by {options.task!r}" if options.task else f"by {options.every}"
    else:
        by = f"of {options.every or table.part:,} rows"
        by += ", which no model is told" * (not table.has_task_ids)
    found = [f"{job} {options.target!r}{guess}."]
    found.append(f"{counted(table.n_rows, 'row')} in {counted(table.n_tasks, 'task')} {by}.")
    if table.is_imbalanced or table.positive is not None:
        label = table.labels.most_common()[-1][0] if table.positive is None else table.positive
        role = "rarest" if table.positive is None else "rare" if table.is_imbalanced else "positive"
        share = table.labels[label] / table.n_rows
        found.append(f"The {role} class is {shown(label)}, in {100 * share:.3g}% of the rows.")
    if table.offset and not is_regression:
        found.append(f"{table.offset!r} is read as the probability of {shown(max(table.labels))}.")
    for role, names in table.columns.items():
        found += [f"{role}: {listed(names, 12, ', ')}."] * bool(names)
    if table.was_sorted:
        found.append(
            f"The file is not in order of {table.time!r}; its rows are put, and numbered, in that "
            "order."
        )
    for use, sample in (
        ("The test for drift uses", tested),
        ("The models are compared on", compared),
    ):
        found += [f"{use} a sample, {sample.description} (see --max-rows)."] * bool(
            sample.description
        )
    return found + [f"{note[0].upper()}{note[1:]}." for note in map(str, table.source.notes)]


def listed(names: Sequence[Any], most: int = 5, last: str = " and ") -> str:
    words = [str(name) for name in names[:most]]
    if len(names) > most:
        return f"{', '.join(words)} and {len(names) - most:,} more"
    return last.join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _quoted(names: Iterable[Any]) -> str:
    return listed([shown(name) for name in names])


@dataclasses.dataclass
class DriftSummary:
    """The result of the drift test in words."""

    table: InputTable
    sample: RowSample
    test: DriftTest

    @property
    def answer(self) -> str:
        if self.test.drifts:
            return "drifts"
        return "little sign of drift" if self.test.has_enough_rows else "too few rows"

    def headline(self) -> str:
        test, target = self.test, shown(self.table.options.target)
        p = "p < 0.002" if test.p < 0.002 else f"p = {test.p:.2g}"
        rate = f"{p}; on independent rows, this test's false-alarm rate is at most {ERROR_RATE:.0%}"
        if test.drifts:
            loss = "squared error" if self.table.kind == REG else "log-loss"
            saved = test.gain or 0.0
            gain = "over 99%" if saved > 0.99 else f"{saved:.0%}" if saved > MIN_GAIN else "no"
            return (
                f"The data drifts ({rate}). In the stream's order, the boosted learner's {loss} is "
                f"{gain} lower than on the same rows shuffled."
            )
        if not test.has_enough_rows:
            if len(test.rows) > 1 and not test.rows.n_unusual:
                return f"There is nothing to test: {target} is the same in every row."
            return (
                f"There are too few rows to tell: no drift is found, but even a large one may be "
                f"missed with under {ENOUGH_ROWS} rows, or under {ENOUGH_EVENTS} in which {target} "
                "differs from its commonest value."
            )
        return (
            f"There is little sign of drift: {target} follows the columns in the stream's order "
            f"as it does in the same rows shuffled ({rate})."
        )

    def changes(self) -> list[str]:
        found = [
            f"{self.place(change)}: {'; '.join(map(self._cause, change.causes))}."
            for change in self.test.changes
        ]
        if (correlation := self.test.correlation) is not None:
            found.append(
                f"Errors come in streaks (a correlation of {correlation:.2f} from one row to the "
                "next), so the latest labels help."
            )
        return found

    def place(self, change: Change) -> str:
        if change.row is not None:
            return f"Near {self._spot(change.row)}"
        if change.or_row is not None:
            return f"Gradually, or at once near {self._spot(change.or_row)}"
        return "Gradually, throughout"

    def _spot(self, place: int) -> str:
        options, task = self.table.options, self.sample.rows[place][2]
        details = [self.date(place)]
        if options.task and not self.table.is_panel:
            details.append(f"task {shown(task)}")
        inside = ", ".join(filter(None, details))
        return f"row {self.row(place):,}" + f" ({inside})" * bool(inside)

    def row(self, place: int) -> int:
        return int(self.sample.places[place]) + 1

    def date(self, place: int) -> str | None:
        """By the table's time, or else a column of times that is in order, as --every has it."""
        table, in_order = self.table, [n for n, is_so in self.test.rows.times.items() if is_so]
        if not (moment := self.sample.rows[place][0].get(table.time or next(iter(in_order), None))):
            return None
        usual = "%Y-%m-%d %H:%M" if moment.hour or moment.minute else "%Y-%m-%d"
        return moment.strftime(PERIODS.get(str(table.options.every), usual))

    def subject(self, cause: Cause) -> str:
        term, target = cause.term, shown(self.table.options.target)
        label = cause.label if self.table.positive is None else self.table.positive
        outcome = target if self.table.kind == REG else f"the chance of class {shown(label)}"
        level = f"the level of {target}" if self.table.kind == REG else outcome
        if term.shape == "level":
            return level
        if term.shape == "noise":
            return f"the noise in {target}"
        columns = _quoted(term.columns)
        if term.shape == "category" and term.level is not True:
            return f"{level} for {columns} = {shown(term.level)}"
        kind = {"pair": "joint effect", "calendar": "calendar's effect"}.get(term.shape, "effect")
        link = "in" if term.shape == "calendar" else "of"
        return f"the {kind} {link} {columns}" + f" on {outcome}" * (self.table.kind != REG)

    def _cause(self, cause: Cause) -> str:
        verb = "rises" if cause.size > 0 else "falls"
        if cause.term.shape == "level" and self.table.kind == REG:
            verb += f" by about {float(f'{abs(cause.size):.2g}'):,g}"
        is_directed = cause.term.shape not in ("bend", "pair", "calendar")
        return f"{self.subject(cause)} {verb if is_directed else 'changes'}"

    def remarks(self) -> list[str]:
        """What the drift test does not cover, and how the file's order bears on it."""
        table, rows, found = self.table, self.test.rows, []
        if moving := [name for name in self.test.moving if name not in rows.blocks]:
            found.append(
                f"Whatever the target does, the values of {_quoted(moving)} move over time."
            )
            if self.test.drifts and (self.test.gain or 0.0) <= MIN_GAIN:
                found.append(
                    "Following the stream gains nothing, so this may not be drift: a steady effect "
                    "that the learner fits badly gives such errors too, as its column moves."
                )
        if rows.counters:
            found.append(
                f"The test leaves out {_quoted(rows.counters)}, since a column that only rises or "
                "only falls tells the rows' order. Any effect that it has counts as drift."
            )
        if rows.blocks:
            found.append(
                f"Each value of {_quoted(rows.blocks)} comes in one run. Differences between the "
                "runs count as drift only if you give the column as --task."
            )
        if self.test.drifts and table.options.task and not table.is_panel:
            found.append("The tasks come one after another, so their differences count as drift.")
        if self.test.drifts and rows.targets in (
            sorted(rows.targets),
            sorted(rows.targets)[::-1],
        ):
            found.append("The file is sorted by the target, which alone makes it seem to drift.")
        if rows.times and not table.time and not any(rows.times.values()):
            found.append(
                f"The rows are taken in the file's order, which is not that of "
                f"{_quoted(rows.times)}. To put them in order of time, use --time."
            )
        return found
