"""`driftcl run`: serve a learner on a file or a pipe, with checkpoints."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

from driftcl.cli._options import add_reading_options
from driftcl.core._checks import check_count, check_positive
from driftcl.serving._options import MAX_WAITING, MODELS, RunOptions

DESCRIPTION = """\
Serve a learner. For each row of JSON Lines or CSV, write a prediction, and then learn the
row if it has a target. Each line of output is {"row": N, "prediction": ...}. Alarms and the
running loss go to standard error.

With --id, a row without a target waits. A later line with the same id and a target is joined
to it and learnt, and gets no prediction. Without --id, send the whole row again with its target.

The model and the waiting rows are saved from time to time, and on SIGTERM, SIGINT, a closed
pipe and the end of input. Started again on the same file, it goes on where it was saved. On a
pipe, it says how many rows the checkpoint covers: send the rows after those. After a crash
some predictions are written again, under the same "row"."""
EXAMPLES = """\
examples:
  driftcl run --target units --task store --checkpoint sales.driftcl sales.csv
  producer | driftcl run --target paid --id order --classify --checkpoint paid.driftcl | consumer

The exit status is 0, 2 for an error, or 128 plus the number of the signal that stopped it."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="predict and learn on a file or a pipe, with checkpoints",
        description=DESCRIPTION,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("input", nargs="?", default="-", metavar="INPUT", help="a file; by default, standard input")
    add("--target", required=True, metavar="COL", help="the column to predict")
    add("--task", metavar="COL", help="the column that names each row's task")
    add("--classify", action="store_true", help="the target is a label, not a quantity")
    add("--checkpoint", required=True, type=Path, metavar="FILE", help="where the model is kept")
    add(
        "--model",
        choices=sorted(MODELS, reverse=True),
        help="the learner of a new checkpoint: trees, or linear (default: adaptive)",
    )
    add("--interval", type=float, metavar="LEVEL", help='add "lower" and "upper", as for 0.9')
    add(
        "--save-rows",
        type=int,
        default=100_000,
        metavar="N",
        help="save every N rows (default: %(default)s)",
    )
    add(
        "--save-seconds",
        type=float,
        default=30,
        metavar="S",
        help="and every S seconds (default: %(default)s)",
    )
    add("--strict", action="store_true", help="stop at a bad row, in place of skipping it")
    add("--from-start", action="store_true", help="learn all of INPUT, even if it was read before")
    _add_late_label_options(parser)
    add_reading_options(parser)
    parser.set_defaults(command=run)


def _add_late_label_options(parser: Any) -> None:
    remembered = (
        "The checkpoint remembers these, but --id measures a delay that is not given again."
    )
    add = parser.add_argument_group("late labels", remembered).add_argument
    add("--id", metavar="COL", help="write this column beside each prediction, and join by it")
    add(
        "--delay",
        type=_delay,
        metavar="N|auto",
        help="labels come N rows late; a new checkpoint has auto, which measures it",
    )
    add(
        "--max-waiting",
        type=int,
        metavar="N",
        help=f"the most rows that wait; the oldest expire first (default: {MAX_WAITING})",
    )
    add(
        "--default-label",
        metavar="VALUE",
        help="the label of a row that expires, as for clicks; all rows are then learnt as they "
        "expire, so set --max-waiting to the length of the wait",
    )


def _delay(text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number or auto, not {text!r}") from None


def _checked(arguments: argparse.Namespace) -> RunOptions:
    from driftcl.core._checks import check_probability
    from driftcl.streams._options import FileOptions, reading_options

    check_count("--save-rows", arguments.save_rows)
    check_positive("--save-seconds", arguments.save_seconds)
    if isinstance(arguments.delay, int):
        check_count("--delay", arguments.delay, 0, 10**15)
    if arguments.max_waiting is not None:
        check_count("--max-waiting", arguments.max_waiting)
    if arguments.interval is not None:
        check_probability("--interval", arguments.interval)
        if arguments.classify:
            raise ValueError("--interval is for a quantity; --classify writes probabilities")
    given: Any = vars(arguments) | {"reading": FileOptions(**reading_options(arguments))}
    return RunOptions(**{field.name: given[field.name] for field in dataclasses.fields(RunOptions)})


def run(arguments: argparse.Namespace) -> int:
    from driftcl.serving._runner import Runner, checkpoint_lock

    options = _checked(arguments)
    with checkpoint_lock(options.checkpoint):
        runner = Runner(options, sys.stdout.buffer)
        warnings.showwarning = runner.warn
        stopping = (signal.SIGINT, signal.SIGTERM)
        before = [signal.signal(number, runner.stop) for number in stopping]
        gc.freeze()  # or each full collection would walk all the libraries
        try:
            runner.serve(arguments.input)
        finally:
            gc.unfreeze()
            for number, handler in zip(stopping, before, strict=True):
                signal.signal(number, handler)
    return 128 + runner.signal if runner.signal else 0
