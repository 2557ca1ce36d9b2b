"""`driftcl evaluate`: should I switch to driftcl, and does this file drift?"""

from __future__ import annotations

import argparse
import functools
import json
import sys
import textwrap
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftcl.cli._options import add_reading_options, add_role_options
from driftcl.core._checks import check_count
from driftcl.core._text import printable, text_table
from driftcl.diagnose import DEFAULT_TASKS

if TYPE_CHECKING:
    from driftcl.diagnose._advice import Advice
    from driftcl.diagnose._summary import DriftSummary

DESCRIPTION = """\
Find out whether driftcl beats the alternatives on your file, by how much, and what to run.

The rows are predicted and learnt in order by driftcl's learners, by LightGBM refitted on a
schedule (the compare extra), by River's models and by naive forecasts. It also says whether the
file drifts, when and in which columns. Every column but the target and the task is a feature."""
EXAMPLES = """\
examples:
  driftcl evaluate sales.csv --target units --task store --time date --horizon 14 --report s.html
  driftcl evaluate loans.parquet --target default --delay 5000 --metric ROCAUC
  driftcl evaluate clicks.jsonl.gz --target clicked --every 5000 --drop user_id --json

The exit status is 0, or 2 if the input is broken or ambiguous."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="compare driftcl with LightGBM and others on a file",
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
    tasks.add_argument(
        "--task", "--task-column", metavar="COL", help="the column that names each row's task"
    )
    tasks.add_argument("--time", metavar="COL", help="a column of dates, by which rows are ordered")
    tasks.add_argument(
        "--every",
        type=_period,
        metavar="day|week|month|N",
        help="a task's length: a period of --time, or N rows",
    )
    add = parser.add_argument_group("the comparison").add_argument
    add("--delay", type=int, metavar="N", help="each label comes N rows after its row")
    add("--horizon", type=int, metavar="N", help="forecast N periods of --time at a time")
    add("--metric", metavar="NAME", help="rank by this, such as MAE or F1, not RMSE or LogLoss")
    add("--max-rows", type=int, metavar="N", help="sample a file of more rows (default: by width)")
    add_role_options(parser, has_time=False)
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
    from driftcl.streams._options import PERIODS

    if text in PERIODS:
        return text
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected day, week, month or a number of rows, not {text!r}")


def run(options: argparse.Namespace) -> None:
    from driftcl.diagnose import _advice, _comparison, _drift_test, _metrics, _scores, _summary
    from driftcl.diagnose._table import InputTable, draw_samples
    from driftcl.streams._file import FileStream
    from driftcl.streams._options import FileOptions, reading_options

    _check(options)
    warnings.showwarning = functools.partial(_show_warning, warnings.showwarning, set())
    names = ("time", "every", "kind", "skip_bad_rows")
    reading = FileOptions(**reading_options(options), **{n: getattr(options, n) for n in names})
    roles = options.text, options.offset, dict(options.monotone)
    table = InputTable(FileStream(options.file, reading), *roles)
    metric, ranking = _metrics.chosen_metrics(table, options.metric)
    tested, compared, spread = draw_samples(table, options.max_rows, options.delay)
    prose = sys.stderr if options.json else sys.stdout
    facts = _summary.describe_input(table, tested, compared)
    print(*map(_wrapped, facts), "", sep="\n", file=prose, flush=True)

    backtest = _comparison.Backtest(table, compared, options.delay, options.horizon)
    summary = _summary.DriftSummary(table, tested, _drift_test.run_drift_test(table, tested))
    results = backtest.results(metric, ranking, spread, bool(options.report))
    advice = _advice.advise(table, results, options.delay, summary.test)
    print(_wrapped(" ".join(advice.answer)), end="\n\n", file=prose)
    if options.json:
        print(json.dumps(_scores.as_json(summary, results, advice), allow_nan=False))
    else:
        legend, header, scores, _ = _scores.score_table(results)
        scores = {name: scores[name] + it for name, it in _scores.held_out_scores(results).items()}
        print(text_table([*header, "GE", "FE"], _scores.formatted(scores)))
        notes = [_scores.protocol(table, results), legend, _scores.HELD_OUT]
        print(_wrapped(" ".join(notes)), end="\n\n")
    print(_summary_text(summary), _advice_text(advice), sep="\n\n", file=prose)
    if options.report:
        from driftcl.diagnose._report import render

        page = render(facts, summary, results, advice)
        options.report.write_text(page, "utf-8", "backslashreplace")
        print(f"The report is in {printable(options.report)}", file=sys.stderr)


def _show_warning(show: Any, shown: set[Any], warning: Any, *details: Any) -> None:
    """Once for all models. The reader has settled the categories, and the facts list them."""
    key = getattr(warning, "kind", None) or str(warning), getattr(warning, "feature", None)
    if key[0] not in ("numeric string", "sentences") and key not in shown:
        shown.add(key)
        show(warning, *details)


def _check(options: argparse.Namespace) -> None:
    """Refuse now what would otherwise fail only when the work is done."""
    check_count("--delay", options.delay or 0, least=0)
    if options.horizon is not None:
        check_count("--horizon", options.horizon)
        if not options.time:
            raise ValueError("--horizon counts the periods of --time, so give that too")
    if options.max_rows is not None:
        check_count("--max-rows", options.max_rows, least=100)
    if options.task and isinstance(options.every, int):
        raise ValueError("--task and --every N both make tasks; give one of them")
    if options.report:
        from driftcl.diagnose import _report  # noqa: F401  (it needs Matplotlib)

        if not options.report.resolve().parent.is_dir() or options.report.is_dir():
            raise ValueError(f"--report: {options.report} cannot be written")
        if options.report.exists() and options.report.samefile(options.file):
            raise ValueError("--report would overwrite the input")


def _wrapped(text: str, first: str = "") -> str:
    return textwrap.TextWrapper(100, first, " " * len(first), break_on_hyphens=False).fill(
        printable(text)
    )


def _summary_text(summary: DriftSummary) -> str:
    changes = [_wrapped(change, "  - ") for change in summary.changes()]
    return "\n".join([_wrapped(summary.headline()), *changes, *map(_wrapped, summary.remarks())])


def _advice_text(advice: Advice) -> str:
    blocks = [block for block in (advice.command, advice.python) if block]
    code = ["\n".join(f"    {printable(line)}" for line in block.split("\n")) for block in blocks]
    return "\n\n".join([*map(_wrapped, advice.paragraphs), *code])
