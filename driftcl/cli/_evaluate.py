"""`driftcl evaluate`: does this file drift, and which model should run on it?"""

from __future__ import annotations

import argparse
import json
import sys
import textwrap
import warnings
from pathlib import Path
from typing import Any

from driftcl.cli import _findings, _results
from driftcl.cli._advice import Advice, advise
from driftcl.cli._contest import Contest, hold_contest, row_limit
from driftcl.cli._metrics import chosen_metrics
from driftcl.cli._options import add_reading_options, reading_options
from driftcl.cli._table import DEFAULT_TASKS, Table
from driftcl.cli._verdict import judge
from driftcl.core._checks import check_count
from driftcl.core._text import printable, text_table
from driftcl.streams._file import FileStream
from driftcl.streams._lines import InputError
from driftcl.streams._options import PERIODS, FileOptions

MOST_TESTED_ROWS, MOST_TESTED_CELLS = 100_000, 1_500_000
# The test wants to see every part of the file, and the models want long unbroken runs.
TESTED_RUNS, COMPARED_RUNS = 1000, 8

DESCRIPTION = """\
Find out whether a table drifts, when and in which columns, and which model to run on it.

The rows' order is tested against the same rows shuffled. Then they are learnt once, in order,
by driftcl's learners, by River's and by naive ones. A fifth of each task is held out to measure
generalization and forgetting. Every column but the target and the task is a feature."""
EXAMPLES = """\
examples:
  driftcl evaluate sales.csv --target units --task store --time date --report sales.html
  driftcl evaluate loans.parquet --target default --delay 5000 --metric ROCAUC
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
    formats = "CSV, TSV, JSON or ARFF (also gzipped), Parquet, or a folder of Parquet parts"
    parser.add_argument("file", type=Path, metavar="FILE", help=formats)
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
    tasks.add_argument("--time", metavar="COL", help="a column of dates, by which rows are ordered")
    tasks.add_argument(
        "--every",
        type=_period,
        metavar="day|week|month|N",
        help="a task's length: a period of --time, or N rows",
    )
    add = parser.add_argument_group("the comparison").add_argument
    add("--delay", type=int, metavar="N", help="each label comes N rows after its row")
    add("--metric", metavar="NAME", help="rank by this, such as MAE or F1, not RMSE or LogLoss")
    add("--max-rows", type=int, metavar="N", help="sample a file of more rows (default: by width)")
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of the table")
    output.add_argument(
        "--report", type=Path, metavar="OUT.html", help="also write a page with charts"
    )
    reading = add_reading_options(parser)
    reading.add_argument(
        "--skip-bad-rows", action="store_true", help="skip rows that cannot be split into cells"
    )
    parser.set_defaults(command=run)


def _period(text: str) -> str | int:
    if text in PERIODS:
        return text
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected day, week, month or a number of rows, not {text!r}")


def run(options: argparse.Namespace) -> None:
    _check(options)
    # The reader has settled which columns are categories, and the facts list them.
    warnings.filterwarnings("ignore", "feature .* is the string ")
    names = ("time", "every", "kind", "skip_bad_rows")
    reading = FileOptions(**reading_options(options), **{n: getattr(options, n) for n in names})
    table = Table(FileStream(options.file, reading))
    metric, ranking = chosen_metrics(table, options.metric)
    if options.delay and 2 * options.delay > table.n_rows:
        raise InputError(f"--delay must be at most half of the {table.n_rows:,} rows")
    most_tested = min(MOST_TESTED_ROWS, MOST_TESTED_CELLS // max(table.width, 1))
    most_compared = max(options.max_rows or row_limit(table), 2 * (options.delay or 0))
    n_runs = max(1, min(COMPARED_RUNS, most_compared // (10 * (options.delay or 1))))
    tested, compared = table.samples(
        (options.max_rows or max(most_tested, most_compared), TESTED_RUNS),
        (most_compared, n_runs),
    )
    prose = sys.stderr if options.json else sys.stdout
    facts = _findings.facts(table, tested, compared)
    print(*map(_wrapped, facts), "", sep="\n", file=prose, flush=True)

    story = _findings.Story(table, tested, judge(table, tested))
    print(_verdict_text(story), "", sep="\n", file=prose, flush=True)

    contest = hold_contest(table, compared, metric, ranking, options.delay, bool(options.report))
    advice = advise(table, contest, options.delay, story.verdict)
    if options.json:
        print(json.dumps(_results.as_json(story, contest, advice), allow_nan=False))
    else:
        print(_scores_text(contest))
    notes = [_results.GLOSSARY] * (not options.json) + contest.ranked.notes
    print(_wrapped(" ".join(notes)), _advice_text(advice), sep="\n\n", file=prose)
    if options.report:
        from driftcl.cli._page import render

        options.report.write_text(
            render(facts, story, contest, advice), "utf-8", "backslashreplace"
        )
        print(f"The report is in {printable(options.report)}", file=sys.stderr)


def _check(options: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail only when the work is done."""
    check_count("--delay", options.delay or 0, least=0)
    if options.max_rows is not None:
        check_count("--max-rows", options.max_rows, least=100)
    if options.task and isinstance(options.every, int):
        raise InputError("--task and --every N both make tasks; give one of them")
    if options.report:
        from driftcl.cli import _page  # noqa: F401  (it needs Matplotlib)

        if not options.report.resolve().parent.is_dir() or options.report.is_dir():
            raise InputError(f"--report: {options.report} cannot be written")
        if options.report.exists() and options.report.samefile(options.file):
            raise InputError("--report would overwrite the input")


def _wrapped(text: str, first: str = "") -> str:
    return textwrap.TextWrapper(100, first, " " * len(first), break_on_hyphens=False).fill(
        printable(text)
    )


def _verdict_text(story: _findings.Story) -> str:
    changes = [_wrapped(change, "  - ") for change in story.changes()]
    return "\n".join([_wrapped(story.headline()), *changes, *map(_wrapped, story.remarks())])


def _scores_text(contest: Contest) -> str:
    title, header, scores, _ = _results.score_table(contest)
    return f"{_wrapped(title)}\n{text_table(header, _results.formatted(scores))}"


def _advice_text(advice: Advice) -> str:
    blocks = [block for block in (advice.command, advice.python) if block]
    code = ["\n".join(f"    {printable(line)}" for line in block.split("\n")) for block in blocks]
    return "\n\n".join([*map(_wrapped, advice.paragraphs), *code])
