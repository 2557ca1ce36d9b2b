"""What the text of a cell means: missing, a truth value, or a number as people write them."""

from __future__ import annotations

import math
import re
import unicodedata

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
# These are real categories often enough that they are missing only among numbers.
MISSING_NUMBER = frozenset(["none", "nil", "-", "--", "–", "—", "?", ".", "n.a.", "missing"])
TRUTHS = {"true": True, "false": False}

IDENTIFIER = re.compile(r"0[0-9]+")  # such as 007
_WHOLE = re.compile(r"-?[0-9]{1,18}")
_SIGNED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−])?\s?[$€£¥₹]?\s?(?P<late_sign>[-−])?"
    r"(?P<digits>[0-9.,](?:[0-9.,'’ \xa0\u202f\u2009]*[0-9.,])?)(?P<power>[eE][-+]?[0-9]+)?"
    r"\s?[$€£¥₹%]?(?(open)\)|(?P<last_sign>-)?)"
)


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    mark = rf"[{thousands}'’ \xa0\u202f\u2009]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return re.compile(rf"(?=.*[0-9])({grouped}|[0-9]*)(?:[{decimal}]([0-9]*))?")


_DIGITS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}
_PLAIN = re.compile(r"-?[0-9]{1,30}\.[0-9]+")


def tidied(text: str) -> str:
    """Text without the differences that cannot be seen: in spaces, and in how accents are coded."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def number(text: str, decimal: str) -> float | None:
    """The finite number that `text` spells with this decimal mark, or None."""
    if _WHOLE.fullmatch(text) or (decimal == "." and _PLAIN.fullmatch(text)):
        return float(text)
    parts = _SIGNED.fullmatch(text) if len(text) < 400 else None
    digits = parts and _DIGITS[decimal].fullmatch(parts["digits"])
    if not parts or not digits:
        return None
    signs = [parts[name] for name in ("open", "sign", "late_sign", "last_sign") if parts[name]]
    whole = re.sub(r"[^0-9]", "", digits[1])
    value = float(f"{whole or 0}.{digits[2] or 0}{parts['power'] or ''}")
    if len(signs) > 1 or not math.isfinite(value):
        return None
    return -value if signs and signs != ["+"] else value
