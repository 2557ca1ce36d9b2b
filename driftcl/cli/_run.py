"""`driftcl run`: serve a learner on a file or a pipe, with checkpoints."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import signal
import sys
import warnings
from typing import Any

from driftcl.cli._options import add_reading_options, add_service_options, role_settings
from driftcl.serving._options import Options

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
    add_service_options(parser, is_target_required=True)
    add("--strict", action="store_true", help="stop at a bad row, in place of skipping it")
    add("--from-start", action="store_true", help="learn all of INPUT, even if it was read before")
    add_reading_options(parser)
    parser.set_defaults(command=run)


def run(arguments: argparse.Namespace) -> int:
    from driftcl.serving._runner import Runner
    from driftcl.streams._options import FileOptions, reading_options

    reading = FileOptions(**reading_options(arguments), time=arguments.time)
    given: Any = vars(arguments) | {"reading": reading, "roles": role_settings(arguments)}
    options = Options(**{field.name: given[field.name] for field in dataclasses.fields(Options)})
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
