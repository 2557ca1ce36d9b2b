"""The options on reading input that `evaluate` and `run` share."""

from __future__ import annotations

from typing import Any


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
