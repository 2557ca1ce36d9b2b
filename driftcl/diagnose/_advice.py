"""Which model to run, and the lines that would run it."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from river.datasets.base import REG

from driftcl.diagnose._comparison import ModelComparison
from driftcl.diagnose._drift_test import DriftTest
from driftcl.diagnose._models import ADAPTIVE, BOOSTED, LEARNERS, MAJORITY, MEAN, own_settings
from driftcl.diagnose._table import IDS, InputTable
from driftcl.evaluation import Comparison
from driftcl.evaluation._report import format_score
from driftcl.serving._options import MODELS
from driftcl.streams._cells import sort_of
from driftcl.streams._column import DATES, NUMBERS
from driftcl.streams._options import PERIODS, reading_options
from driftcl.streams._parquet import Parquet

TIE = 0.01  # of the error
WORTH_TREES = 0.02  # the adaptive learner is simpler, and some ten times quicker
MATTERS = 0.1  # the rise in the error at which late labels are worth a warning


@dataclasses.dataclass
class Advice:
    best: str | None
    paragraphs: list[str]
    command: str | None
    python: str


class Leaderboard:
    """The models in order of a score, as errors: 1 − score where bigger is better."""

    def __init__(self, comparison: Comparison, scores: Mapping[str, Any] | str) -> None:
        if isinstance(scores, str):
            scores = {name: getattr(report, scores) for name, report in comparison.items()}
        self.scores, first = scores, comparison[ADAPTIVE]
        self.metric = first.metric
        errors = {
            name: 1 - score if first.bigger_is_better else score
            for name, score in scores.items()
            if score is not None and not comparison[name].diverged
        }
        self.errors = dict(sorted(errors.items(), key=lambda item: item[1]))
        self.best = next(iter(self.errors), None)
        self.ours = next((name for name in self.errors if name.startswith("driftcl")), ADAPTIVE)
        self.baseline = next((name for name in self.errors if not name.startswith("driftcl")), MEAN)

    def lead(self, name: str, over: str) -> float:
        """The share of the other model's error that this one saves."""
        if name not in self.errors or not self.errors.get(over):
            return 0.0
        return 1 - self.errors[name] / self.errors[over]

    def against(self, name: str, other: str) -> str:
        first, second = (format_score(self.scores.get(model)) for model in (name, other))
        return f"{self.metric} {first}, against {second} for {other}"


def advise(
    table: InputTable, results: ModelComparison, delay: int | None, test: DriftTest
) -> Advice:
    now = Leaderboard(results.ranked, "prequential")
    choice = BOOSTED if now.lead(BOOSTED, ADAPTIVE) > WORTH_TREES else ADAPTIVE
    learner = MODELS[LEARNERS[choice]][table.kind != REG]
    parts = [_ranking(results, now, test)] if now.best else []
    # With no drift, late labels only slow the start.
    parts += [_late_labels(results, now)] * test.drifts
    parts.append(_what_to_do(table, now, choice, learner, test))
    paragraphs = [text for sentences in parts if (text := " ".join(sentences))]
    code = _command(table, LEARNERS[choice], delay), _python(table, learner, delay)
    return Advice(now.best, paragraphs, *code)


def _what_to_do(
    table: InputTable, now: Leaderboard, choice: str, learner: str, test: DriftTest
) -> Iterator[str]:
    if test.has_enough_rows and not test.drifts:
        yield "With no drift, a model that is fitted once should serve as well as an online one."
    if table.was_sorted:
        yield f"Rows must be learnt in order of {table.time!r}, so sort the file for driftcl run."
    if _has_bare_time(table):
        yield f"driftcl run will not take {table.time!r} for time; the Python keeps its calendar."
    if now.lead(now.baseline, now.ours) > TIE and test.has_enough_rows:
        is_river = now.baseline.startswith("River")
        use = f"{now.baseline}, on scaled numbers and encoded categories"
        yield f"Use {use if is_river else 'the naive forecast'}."
        yield f"Of driftcl's learners, take {learner}:"
    elif choice == ADAPTIVE and now.best == BOOSTED:
        yield f"Use {learner}, which is nearly as good, quicker, and linear:"
    else:
        yield f"Use {learner}{', which needs no scaler or encoder' * (now.ours not in LEARNERS)}:"


def _ranking(results: ModelComparison, now: Leaderboard, test: DriftTest) -> Iterator[str]:
    ours, baseline = now.ours, now.baseline
    constant = MEAN if MEAN in results.models else MAJORITY
    if now.lead(baseline, ours) > TIE:
        naive = "" if baseline.startswith("River") else ", a naive forecast,"
        yield f"{baseline}{naive} wins on the next row: {now.against(baseline, ours)}."
    elif now.lead(ours, baseline) > TIE:
        yield f"{ours} is best on the next row: {now.against(ours, baseline)}."
    else:
        yield f"{ours} only ties with the best of the others: {now.against(ours, baseline)}."
    if not test.has_enough_rows:
        yield "On so few rows, the ranking may be luck."
        return
    if now.best and constant in now.errors and now.lead(now.best, constant) <= TIE:
        yield f"No model beats the {constant.lower()}, so the columns say little about the target."
    for metric, part in results.comparison.by_metric.items():
        other = Leaderboard(part, "prequential")
        is_new = other.lead(other.baseline, other.ours) > TIE and now.lead(baseline, ours) <= TIE
        if is_new and metric != results.ranking:
            winner = other.baseline
            yield f"By {metric}, {winner} wins: {other.against(winner, other.ours)}."
    overall = Leaderboard(results.ranked, "ge")
    has_periods = test.drifts and not test.rows.table.is_panel
    if has_periods and overall.lead(str(overall.best), str(now.best)) > 5 * TIE:
        yield f"For one model of all periods (GE), {overall.best} is best."


def _late_labels(results: ModelComparison, now: Leaderboard) -> Iterator[str]:
    late, best = Leaderboard(results.ranked, results.late), str(now.best)
    if best not in late.errors:
        return
    is_worse = late.errors[best] > (1 + MATTERS) * now.errors[best]
    is_overtaken = late.lead(str(late.best), best) > 2 * TIE
    lead = now.lead(best, now.baseline)
    has_faded = lead > 5 * TIE and late.lead(best, late.baseline) < lead / 2
    if is_worse or ((is_overtaken or has_faded) and late.errors[best] > 1.02 * now.errors[best]):
        what = "Much of the lead" if is_overtaken or has_faded else "Some of the best score"
        before, after = (format_score(board.scores[best]) for board in (now, late))
        then = f"{late.best} is {'still ' * (late.best == best)}best"
        yield (
            f"{what} rests on prompt labels: if they are {results.lag:,} rows late, the "
            f"{now.metric} of {best} goes from {before} to {after}, and {then}. If yours are "
            "late, evaluate again with --delay to compare the models at that delay."
        )


def _has_bare_time(table: InputTable) -> bool:
    """Such as Unix time, which is known for a time only by --time."""
    column = table.source.features.get(table.source.time_key) if table.options.time else None
    return bool(column and not any(sort_of(str(cell)) in DATES for cell in column.values))


def _reading(table: InputTable) -> dict[str, Any]:
    """The options that were given, and the columns that were left out."""
    given = reading_options(table.options)
    del given["target"]
    return given | {"drop": [*given["drop"], *table.columns[IDS]]}


def _command(table: InputTable, model: str, delay: int | None) -> str | None:
    source, flags = table.source, _reading(table)
    if isinstance(source.records, Parquet) or table.columns["Text"]:
        return None  # `run` reads text files, and does not split words
    # `run` cannot look ahead, so it is told what the whole file has shown.
    columns = [source.target, *source.features.values()]
    categories = [column for column in columns[1:] if column.kind in ("category", "code")]
    mixed = [column.name for column in categories if column.count(*NUMBERS, *DATES)]
    declared = dict.fromkeys([*flags["categorical"], *mixed])
    flags["categorical"] = [name for name in declared if name not in flags["drop"]]
    for column in columns:
        if column.kind == "number" and column.count(",", "either ,", "either ."):
            if column.decimal == "," or source.records.delimiter not in (",", None):
                flags["decimal"] = column.decimal
        elif column.kind == "time" and column.count("date either"):
            flags["dates"] = column.order
    flags |= {"model": model, "delay": delay, "checkpoint": "model.driftcl"}
    path = str(source.path)
    words = ["driftcl", "run", "./" * path.startswith("-") + path]
    for name, given in ({"target": table.options.target} | flags).items():
        for value in map(str, given if isinstance(given, list) else [given] * bool(given)):
            value = "tab" if value == "\t" else value
            words += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
    return shlex.join(words + ["--classify"] * (table.kind != REG))


def _python(table: InputTable, learner: str, delay: int | None) -> str:
    options = table.options
    keywords = _reading(table) | {"kind": options.kind, "skip_bad_rows": options.skip_bad_rows}
    keywords |= {"time": options.time, "every": None if options.time else options.every}
    arguments = [repr(str(table.source.path)), repr(options.target)]
    arguments += [f"{name}={value!r}" for name, value in keywords.items() if value]
    has_tasks = options.task or keywords["every"]
    rows = "rows.with_tasks()" if has_tasks else "rows"
    if table.was_sorted:
        rows = f"sorted({rows}, key=lambda row: row[0][{table.time!r}].timestamp())"
    task, loop = "", [f"for x, y in {rows}:"]
    if has_tasks:
        task, loop = ", **task", [f"for x, y, task in {rows}:"]
    elif options.every:  # `from_file` would make these tasks, but take the calendar away
        task = ", task=task"
        loop.append(f"    task = x[{table.time!r}].strftime({PERIODS[str(options.every)]!r})")
    settings = [f"{name}={value!r}" for name, value in own_settings(table, delay).items()]
    lines = [
        "import driftcl",
        f"model = driftcl.{learner}({', '.join(settings)})",
        f"rows = driftcl.streams.from_file({', '.join(arguments)})",
        *loop,
        *(f"    x[{n!r}] = (x.get({n!r}) or '').lower().split()" for n in table.columns["Text"]),
        f"    prediction = model.predict_one(x{task})",
        f"    model.learn_one(x, y{task})",
    ]
    return "\n".join(lines)
