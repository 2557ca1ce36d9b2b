"""`driftcl inspect`: what a checkpoint holds, and how its model is doing."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from driftcl.core._text import printable, text_table

DESCRIPTION = """\
Say what model a checkpoint holds, its rows learnt and waiting, its tasks, its running loss,
the features that matter, what has drifted, its recent alarms, how far back it can be
rolled, and how near it is to its limits. It only reads the file, also while it is
being served, and runs no code from it."""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "inspect",
        help="show how the model in a checkpoint is doing",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="from driftcl run or driftcl.save")
    add("--json", action="store_true", help="print one JSON object in place of the text")
    add("--report", type=Path, metavar="OUT.html", help="also write one page with pictures")
    parser.set_defaults(command=inspect)


def inspect(options: argparse.Namespace) -> None:
    from driftcl.cli._inspect_sections import sections
    from driftcl.serving._status import as_json, checkpoint_status

    facts = checkpoint_status(options.checkpoint)
    if options.report:
        from driftcl.cli._inspect_page import render  # it needs the plot extra

        if options.report.exists() and options.report.samefile(options.checkpoint):
            raise ValueError(f"--report would overwrite the checkpoint {options.checkpoint}")
        options.report.write_text(render(facts), "utf-8")
    if options.json:
        print(json.dumps(as_json(facts)))
    else:
        print("\n\n".join(map(_as_text, sections(facts))))


def _as_text(section: Any) -> str:
    table = text_table(section.header, section.rows).splitlines() if section.rows else []
    lines = [*table, *map(printable, section.notes)]
    return "\n".join([printable(section.title), *(f"  {line}" for line in lines)])
