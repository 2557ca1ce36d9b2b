"""`driftcl predict`: score a file with a checkpoint, and change nothing."""

from __future__ import annotations

import argparse
import contextlib
import sys
from pathlib import Path
from typing import Any

from driftcl.cli._options import add_reading_options

DESCRIPTION = """\
Predict each row of a CSV, JSON Lines or Parquet file. It needs no target, learns nothing, and
leaves the checkpoint as it is, also while that is being served. Each line of output is as from
driftcl run: a regressor gives an interval, and a classifier its probabilities. Options that are
left out are those that the checkpoint was made with."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="score a file with a checkpoint",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="from run, serve or driftcl.save")
    add("input", type=Path, metavar="INPUT", help="a file, or a folder of Parquet parts")
    add("--output", "-o", type=Path, metavar="OUT", help="by default, standard output")
    add(
        "--format",
        choices=("jsonl", "csv"),
        help="of the output (default: csv if OUT ends in .csv, and else jsonl)",
    )
    add("--interval", type=float, metavar="LEVEL", help="for a regressor (default: 0.9)")
    add("--id", metavar="COL", help="write this column beside each prediction")
    add("--task", metavar="COL", help="the column that names each row's task")
    add("--strict", action="store_true", help="stop at a bad row, in place of skipping it")
    add_reading_options(parser)
    parser.set_defaults(command=predict)


def predict(options: argparse.Namespace) -> None:
    from driftcl.serving._scoring import FileScorer, write_csv

    output = options.output
    for path in (options.checkpoint, options.input):
        if output and output.exists() and output.samefile(path):
            raise ValueError(f"--output would overwrite {path}")
    if options.input.exists() and not (options.input.is_file() or options.input.is_dir()):
        raise ValueError(f"{options.input} is not a regular file, and it has to be read twice")
    if output and output.suffix.lower() in (".parquet", ".xlsx", ".gz") and not options.format:
        raise ValueError(f"--output can be CSV or JSON Lines, and not {output.suffix}")
    is_csv = (
        options.format == "csv" if options.format else output and output.suffix.lower() == ".csv"
    )
    scorer = FileScorer(options.checkpoint, vars(options), options.interval, options.strict)
    with contextlib.ExitStack() as stack:
        answers = scorer.answers(options.input, stack)
        file: Any = stack.enter_context(output.open("wb")) if output else sys.stdout.buffer
        if is_csv:
            write_csv(answers, file, scorer.labels)
        else:
            file.writelines(answers)
