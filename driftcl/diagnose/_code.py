"""The command and the Python that run a model as `evaluate` did."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

from river.datasets.base import REG

from driftcl.diagnose._models import own_settings
from driftcl.diagnose._table import IDS, InputTable
from driftcl.serving._options import MODELS
from driftcl.streams._column import DATES, NUMBERS
from driftcl.streams._options import PERIODS, reading_options
from driftcl.streams._parquet import Parquet


def _reading(table: InputTable) -> dict[str, Any]:
    """The options that were given, and the columns that were left out."""
    given = reading_options(table.options)
    del given["target"]
    return given | {"drop": [*given["drop"], *table.columns[IDS]]}


def sorted_path(table: InputTable) -> Path:
    return table.source.path.with_name(f"sorted-{table.source.path.name}")


def has_command(table: InputTable) -> bool:
    """`run` reads text files."""
    return not isinstance(table.source.records, Parquet)


def command_for(table: InputTable, model: str, delay: int | None) -> str:
    source, flags = table.source, _reading(table)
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
    flags["categorical"] = [it for it in flags["categorical"] if it not in table.columns["Text"]]
    flags |= {"time": table.options.time and table.time, "offset": table.offset}
    flags |= {"text": table.columns["Text"]}
    flags["monotone"] = [f"{name}={sign}" for name, sign in table.monotone.items()]
    flags |= {"model": model, "delay": delay, "checkpoint": "model.driftcl"}
    path = str(sorted_path(table) if table.was_sorted else source.path)
    words = ["driftcl", "run", "./" * path.startswith("-") + path]
    for name, given in ({"target": table.options.target} | flags).items():
        for value in map(str, filter(None, given if isinstance(given, list) else [given])):
            value = "tab" if value == "\t" else value
            words += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
    return shlex.join(words + ["--classify"] * (table.kind != REG))


def python_for(table: InputTable, family: str, delay: int | None) -> str:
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
    given = own_settings(table, delay, family) | {"text": table.columns["Text"]}
    settings = [f"{name}={value!r}" for name, value in given.items() if value]
    learner = MODELS[family][table.kind != REG]
    lines = [
        "import driftcl",
        f"model = driftcl.{learner}({', '.join(settings)})",
        f"rows = driftcl.streams.from_file({', '.join(arguments)})",
        *loop,
        f"    prediction = model.predict_one(x{task})",
        f"    model.learn_one(x, y{task})",
    ]
    return "\n".join(lines)
