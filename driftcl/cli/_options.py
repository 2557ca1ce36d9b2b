"""The options that several commands share."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from driftcl.serving._options import MAX_JOURNAL_MB, MAX_WAITING, MODELS, SAVE_ROWS, SAVE_SECONDS


def add_service_options(parser: Any, is_target_required: bool) -> None:
    add = parser.add_argument
    add("--target", required=is_target_required, metavar="COL", help="the column to predict")
    add("--task", "--task-column", metavar="COL", help="the column that names each row's task")
    add("--classify", action="store_true", help="the target is a label, not a quantity")
    add("--checkpoint", required=True, type=Path, metavar="FILE", help="where the model is kept")
    add(
        "--model",
        choices=sorted(MODELS, reverse=True),
        help="the learner of a new checkpoint: trees, or linear (default: boosted)",
    )
    add("--interval", type=float, metavar="LEVEL", help='add "lower" and "upper", as for 0.9')
    for flag, kind, default, metavar, text in [
        ("--save-rows", int, SAVE_ROWS, "N", "save every N rows"),
        ("--save-seconds", float, SAVE_SECONDS, "S", "and every S seconds"),
    ]:
        add(
            flag, type=kind, default=default, metavar=metavar, help=f"{text} (default: {default:g})"
        )
    add(
        "--max-journal-mb",
        type=float,
        metavar="MB",
        help=f"the rows kept for a rollback; it is remembered (default: {MAX_JOURNAL_MB:g})",
    )
    add_role_options(parser, has_time=True)
    _add_late_label_options(parser)


def add_role_options(parser: Any, has_time: bool) -> None:
    add = parser.add_argument_group("the roles of columns, for a new model").add_argument
    if has_time:
        add("--time", metavar="COL", help="when the row happens (default: the date that moves on)")
    add(
        "--offset",
        "--offset-column",
        metavar="COL",
        help="your model's prediction, or its probability of the second class, to start from",
    )
    several: Any = {"action": "append", "default": []}
    add("--text", metavar="COL", help="read a column as words; may be repeated", **several)
    add(
        "--monotone",
        type=_constraint,
        metavar="COL=1|-1",
        help="the answer never falls, or never rises, with this column; may be repeated",
        **several,
    )


def role_settings(options: argparse.Namespace) -> dict[str, Any]:
    """As a learner's arguments."""
    given = {"time_column": options.time, "offset_column": options.offset, "text": options.text}
    return {k: it for k, it in (given | {"monotone": dict(options.monotone)}).items() if it}


def _constraint(text: str) -> tuple[str, int]:
    name, _, sign = text.rpartition("=")
    if not name or sign not in ("1", "+1", "-1"):
        raise argparse.ArgumentTypeError(f"expected COL=1 or COL=-1, not {text!r}")
    return name, int(sign)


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


def add_reading_options(parser: Any) -> Any:
    group = parser.add_argument_group(
        "reading the input (rarely needed; errors name the one to use)"
    )
    several = {"action": "append", "default": []}
    group.add_argument(
        "--drop", metavar="COL", help="leave a column out; may be repeated", **several
    )
    group.add_argument(
        "--categorical",
        metavar="COL",
        help="treat a column as categories; may be repeated",
        **several,
    )
    group.add_argument(
        "--numeric",
        metavar="COL",
        help="read numbers that are stored as text; may be repeated",
        **several,
    )
    group.add_argument(
        "--missing",
        metavar="TEXT",
        help="another spelling of a missing value; may be repeated",
        **several,
    )
    group.add_argument(
        "--delimiter",
        metavar="CHAR",
        type=lambda text: "\t" if text in ("tab", "\\t") else text,
        help="the character between cells, or 'tab'",
    )
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,"
    )
    group.add_argument(
        "--dates", choices=("dmy", "mdy"), help="whether the day or the month is first"
    )
    group.add_argument(
        "--encoding", metavar="NAME", help="if not UTF-8, UTF-16, Windows-1252 or Shift-JIS"
    )
    return group
