"""`driftcl rollback`: undo a span of labels."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from driftcl.core._text import printable

DESCRIPTION = """\
Make a checkpoint the model that would exist if a span of labels had never come, and the later
ones still had. Rows that those labels were joined to wait again. What is replaced is kept beside
the checkpoint. Stop driftcl run or serve first. driftcl inspect shows how far back it can go,
and the label number and the time of each alarm."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "rollback",
        help="undo a span of bad labels",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="from driftcl run or serve")
    add(
        "--since",
        required=True,
        metavar="N|TIME",
        help="the first label to undo: rows learnt count from 1; or an ISO time, by default local",
    )
    add("--until", metavar="N|TIME", help="the last label to undo (default: the latest)")
    parser.set_defaults(command=rollback)


def rollback(options: argparse.Namespace) -> None:
    from driftcl.serving import Service

    options.checkpoint.stat()  # a service would create it
    if not Path(f"{options.checkpoint.resolve()}.journal").exists():
        raise ValueError(f"{options.checkpoint} has no journal beside it, so nothing can be undone")
    with Service(options.checkpoint) as service:
        done = service.rollback(options.since, options.until)
    print(f"{done['undone']:,} labels are undone, and {done['rows_learnt']:,} rows stay learnt.")
    print(f"The checkpoint as it was is in {printable(done['replaced'])}.")
