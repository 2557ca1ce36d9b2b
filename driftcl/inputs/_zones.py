"""The time zone in which a column's instants are read, so that one instant has one calendar."""

from __future__ import annotations

import datetime
import math
import zoneinfo
from collections.abc import Hashable
from typing import Any

from driftcl.core._checks import shown
from driftcl.core._notices import Notices

Zone = str | float  # a name such as "Europe/Paris", or a fixed offset in seconds

DAYLIGHT_SAVING, YEAR = 3600.0, 365.2425 * 86_400
UTC_NAMES = frozenset(["UTC", "Etc/UTC"])
END_OF_SUMMER_TIME = ("10-24", "11-07")  # in Europe, with a week for streams that have gaps


def zone_of(time: datetime.datetime) -> Zone | None:
    name = getattr(time.tzinfo, "key", None) or getattr(time.tzinfo, "zone", None)
    if name:
        return 0.0 if name in UTC_NAMES else name
    offset = time.utcoffset()
    return None if offset is None else offset.total_seconds()


def tzinfo_of(zone: Zone) -> datetime.tzinfo:
    if isinstance(zone, str):
        return zoneinfo.ZoneInfo(zone)
    return datetime.timezone(datetime.timedelta(seconds=zone))


def _is_daylight_saving(first: Zone, zone: Zone) -> bool:
    """Text such as 09:00+01:00 has only an offset, which moves in summer while 09:00 stays."""
    shift = math.inf if isinstance(zone, str) or isinstance(first, str) else zone - first
    return bool(zone) and abs(shift) <= DAYLIGHT_SAVING


def _is_british_winter(first: Zone, zone: Zone, seconds: float) -> bool:
    day = (datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds % YEAR)).date()
    start, end = END_OF_SUMMER_TIME
    return (first, zone) == (DAYLIGHT_SAVING, 0.0) and start <= f"{day:%m-%d}" <= end


class TimeZones:
    """`by_column` has the local zones of each column. Times in others are converted to the first.

    A column may have several, as with shops that each keep their local time. Then only UTC, which
    is nobody's local time, is converted.
    """

    def __init__(self) -> None:
        self.by_column: dict[Hashable, list[Zone]] = {}

    def _is_local(self, known: list[Zone], zone: Zone) -> bool:
        has_several = len(known) > 1 and bool(known[1])
        return zone in known or (has_several and bool(zone)) or _is_daylight_saving(known[0], zone)

    def converted(self, column: Hashable, time: datetime.datetime, zone: Zone) -> datetime.datetime:
        known = self.by_column.get(column)
        if known is None or self._is_local(known, zone):
            return time
        try:
            return time.astimezone(tzinfo_of(known[0]))
        except (OverflowError, zoneinfo.ZoneInfoNotFoundError):  # year 9999; no zone database
            return time

    def update(
        self, zones: dict[Any, Zone], times: dict[Any, float], is_new: bool, notices: Notices
    ) -> None:
        """Take in a row that is being learnt. It `is_new` in a new model, or for a new task."""
        for column, zone in zones.items():
            known = self.by_column.setdefault(column, [zone])
            if self._is_local(known, zone):
                continue
            if zone and is_new:
                known.insert(1, zone)
            elif zone:
                notices.add(
                    "time zones",
                    f"{shown(column)} has a new time zone, so its times are converted to the first",
                    "if each place keeps its local time, give the times without a zone",
                    column,
                )
            elif _is_british_winter(known[0], zone, times[column]):
                known.append(zone)
