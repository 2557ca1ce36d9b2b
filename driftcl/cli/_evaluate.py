"""`driftcl evaluate`: does this file drift, and which model should run on it?"""

from __future__ import annotations

import argparse
import json
import math
import sys
import textwrap
from pathlib import Path
from typing import Any

from river import base, metrics
from river.datasets.base import REG

from driftcl import SHARED
from driftcl.cli import _findings
from driftcl.cli._contenders import OURS, Prepared, contenders
from driftcl.cli._options import add_reading_options, reading_options
from driftcl.core._text import printable
from driftcl.evaluation import Comparison
from driftcl.evaluation._run import Evaluation, finish
from driftcl.streams._file import FileStream
from driftcl.streams._lines import InputError
from driftcl.streams._options import PERIODS, FileOptions

MAX_TASKS = 10_000
MAX_CLASSES = 256
DEFAULT_TASKS = 10
HELD_OUT_CELLS = 200_000  # in all tasks together, which keeps memory flat
MATRIX_ROWS = 12

DESCRIPTION = """\
Find out whether a table drifts, and which model to run on it.

The rows are learnt once, in the file's order, by driftcl's learners, by River's and by a
naive one. A fifth of each task is held out to measure generalization and forgetting.
Columns that are not the target, task or time are features, as numbers or categories."""
EXAMPLES = """\
examples:
  driftcl evaluate sales.csv --target units --task store
  driftcl evaluate sales.csv --target units --time date --every week --report sales.html
  driftcl evaluate clicks.jsonl.gz --target clicked --every 5000 --drop user_id --json

The exit status is 0, or 2 if the input is broken or ambiguous."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="find out whether a file drifts, and which model to run on it",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="CSV, TSV or JSON Lines (also gzipped), or Parquet"
    )
    parser.add_argument("--target", required=True, metavar="COL", help="the column to predict")
    kind = parser.add_mutually_exclusive_group()
    for flag, job in (("--classify", "classification"), ("--regress", "regression")):
        kind.add_argument(
            flag, dest="kind", action="store_const", const=job, help=f"the job is {job}"
        )
    tasks = parser.add_argument_group(
        f"tasks (by default, {DEFAULT_TASKS} equal parts of the file)"
    )
    tasks.add_argument("--task", metavar="COL", help="the column that names each row's task")
    tasks.add_argument("--time", metavar="COL", help="a column of dates, to be cut by --every")
    tasks.add_argument(
        "--every",
        type=_period,
        metavar="day|week|month|N",
        help="a task's length: a period of --time, or N rows",
    )
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of the table")
    output.add_argument(
        "--report", type=Path, metavar="OUT.html", help="also write a page with charts"
    )
    reading = add_reading_options(parser)
    reading.add_argument(
        "--skip-bad-rows", action="store_true", help="skip rows of the wrong length"
    )
    parser.set_defaults(command=run)


def _period(text: str) -> str | int:
    if text in PERIODS:
        return text
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected day, week, month or a number of rows, not {text!r}")


def run(options: argparse.Namespace) -> None:
    if options.report:
        from driftcl.cli import _page  # fails now if Matplotlib is missing

        if not options.report.resolve().parent.is_dir() or options.report.is_dir():
            raise InputError(f"--report: {options.report} cannot be written")
        if options.report.exists() and options.report.samefile(options.file):
            raise InputError("--report would overwrite the input")
    names = ("time", "every", "kind", "skip_bad_rows")
    source = FileStream(
        options.file,
        FileOptions(**reading_options(options), **{n: getattr(options, n) for n in names}),
    )
    if options.task is None and options.every is None:
        source.options.every = max(math.ceil(source.n_samples / DEFAULT_TASKS), 10)
    if source.task != REG and len(source.labels) > MAX_CLASSES:
        problem = (
            f"there are more than the limit of {MAX_CLASSES} classes; for a quantity use --regress"
        )
        raise InputError(problem, column=options.target)
    stream, n_tasks = Prepared(source), _count_tasks(source)
    facts = _facts(stream, n_tasks)
    print(
        *map(_wrapped, facts),
        "",
        sep="\n",
        file=sys.stderr if options.json else sys.stdout,
        flush=True,
    )
    findings = _evaluate(stream, n_tasks, facts, with_matrix=bool(options.report))
    if options.json:
        print(json.dumps(_as_json(findings.comparison), allow_nan=False))
        for note in findings.comparison.notes:
            print(_wrapped(note), file=sys.stderr)
    else:
        print(
            findings.comparison,
            *map(_wrapped, [_findings.GLOSSARY, " ".join(findings.verdicts)]),
            sep="\n\n",
        )
    if options.report:
        options.report.write_text(_page.render(findings), "utf-8", "backslashreplace")
        print(f"The report is in {printable(options.report)}", file=sys.stderr)


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), 100)


def _count_tasks(source: FileStream) -> int:
    if isinstance(source.options.every, int):
        count = math.ceil(source.n_samples / source.options.every)
    else:
        count = len({task for _, _, task in source._rows()})
    if count > MAX_TASKS:
        raise InputError(
            f"there are over {MAX_TASKS:,} tasks, the limit; choose a coarser --task or --every"
        )
    return count


def _facts(stream: Prepared, n_tasks: int) -> list[str]:
    source, options = stream.source, stream.source.options
    job = (
        "Regression on"
        if source.task == REG
        else f"Classification into {len(source.labels)} classes of"
    )
    guess = (
        ""
        if options.kind
        else f" (if not, use {'--classify' if source.task == REG else '--regress'})"
    )
    by = (
        f"by {options.task!r}"
        if options.task
        else f"by {options.every}"
        if options.time
        else f"of {options.every:,} rows"
    )
    facts = [
        f"{job} {options.target!r}{guess}.",
        f"{source.n_samples:,} rows in {n_tasks:,} tasks {by}.",
    ]
    for role, names in stream.columns.items():
        if names:
            more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
            facts.append(f"{role}: {', '.join(names[:12])}{more}.")
    return facts + [f"{note[0].upper()}{note[1:]}." for note in source.notes]


class Centre(base.Estimator):
    """Shows another model's shared answer, as the yardstick that does not follow drift."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def _last_step(self) -> Any:  # River looks here to tell a regressor from a classifier
        return self.model

    def learn_one(self, x: Any, y: Any) -> None:
        pass

    def predict_one(self, x: Any) -> Any:
        return self.model.predict_one(x, task=SHARED)


def _evaluate(
    stream: Prepared, n_tasks: int, facts: list[str], with_matrix: bool
) -> _findings.Findings:
    models = contenders(stream.task)
    width = max(stream.n_features, 10) + 50 * len(stream.columns["Text"])
    evaluation = Evaluation(
        stream,
        [
            Centre(models[OURS]),
            *models.values(),
        ],  # first, so that it answers before the model learns
        metrics.RMSE() if stream.task == REG else metrics.Accuracy(),
        matrix=math.ceil(n_tasks / MATRIX_ROWS) * with_matrix,
        warm_up=min(500, stream.n_samples // 10),
        max_test_rows=max(1, min(1000, max(HELD_OUT_CELLS // width, 5000) // n_tasks)),
    )
    fixed, *reports = finish(evaluation)
    comparison, model = Comparison(dict(zip(models, reports, strict=True))), models[OURS]
    label = None
    if stream.task != REG and len(model.classes) > 2:
        label = next(c for c, _ in stream.source.labels.most_common() if c in model.classes)
        label = model.classes[model.classes.index(label)]  # 3, not 3.0
    drifting = _findings.drifting_features(model, label) if with_matrix else []
    verdicts = _findings.verdicts(comparison, fixed)
    return _findings.Findings(
        stream.source.path.name, facts, comparison, verdicts, model, label, drifting
    )


def _as_json(comparison: Comparison) -> dict[str, Any]:
    def rounded(score: float | None) -> float | None:
        # The last digits depend on the order in which River happens to add numbers up.
        return None if score is None else float(f"{score:.10g}")

    results = [
        {"model": name}
        | {key: rounded(getattr(report, key)) for key in ("ge", "fe", "prequential")}
        for name, report in comparison.items()
    ]
    return {"rows": comparison[OURS].rows, "results": results}
