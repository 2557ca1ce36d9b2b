"""The time zone in which a column's instants are read, so that one instant has one calendar."""

from __future__ import annotations

import datetime
import math
import zoneinfo
from collections.abc import Hashable

Zone = str | float  # a name such as "Europe/Paris", or a fixed offset in seconds

LOCAL_TIME_ROWS = 256
MAX_ZONES = 64
DAYLIGHT_SAVING = 3600.0
UTC_NAMES = frozenset(["UTC", "Etc/UTC"])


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


class TimeZones:
    """`by_column` has the zones of each column. Times in any other are converted to the first.

    A column has several if its first rows do, as with shops that each keep their local time. UTC
    is nobody's local time, so it is never one among several.
    """

    def __init__(self) -> None:
        self.by_column: dict[Hashable, list[Zone]] = {}

    def converted(self, column: Hashable, time: datetime.datetime, zone: Zone) -> datetime.datetime:
        known = self.by_column.get(column)
        if known is None or zone in known:
            return time
        first = known[0]
        # Text such as 09:00+01:00 has only an offset, which moves in summer while 09:00 stays.
        shift = math.inf if isinstance(zone, str) or isinstance(first, str) else zone - first
        if zone and abs(shift) <= DAYLIGHT_SAVING:
            return time
        try:
            return time.astimezone(tzinfo_of(first))
        except (OverflowError, zoneinfo.ZoneInfoNotFoundError):  # year 9999; no zone database
            return time

    def update(self, zones: dict[Hashable, Zone], rows: float) -> None:
        """Take in the zones of a row that is being learnt, after so many others."""
        for column, zone in zones.items():
            known = self.by_column.setdefault(column, [zone])
            is_local = zone != 0 and known[0] != 0 and rows < LOCAL_TIME_ROWS
            if is_local and zone not in known and len(known) < MAX_ZONES:
                known.append(zone)
