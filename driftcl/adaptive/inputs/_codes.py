"""Sentinel codes: exact values such as -999 that keep coming, far from a feature's others."""

from __future__ import annotations

from typing import Any

from driftcl.core._checks import check_count, shown

SIGHTINGS = 3  # as with any outlier, two may be chance
MAX_CODES = 4  # for each feature
MAX_SUSPECTS = 256  # for all features; the oldest is forgotten


class Codes:
    """A code is read as a missing value, with a flag of its own.

    Only values beyond a feature's fence are looked up, so a code lapses if real values reach it.
    """

    def __init__(self, reader: Any, notices: Any) -> None:
        self._reader, self._notices = reader, notices
        self.flags: dict[int, dict[float, int]] = {}  # slot → code → its flag's slot, or 0
        self._suspects: dict[tuple[int, float], int] = {}

    def flag(self, slot: int, value: float) -> int:
        """The slot of this code's flag, 0 if there was no room for one, or −1 if it is no code."""
        return self.flags.get(slot, {}).get(value, -1)

    def consider(self, slot: int, value: float, span: float) -> bool:
        """Note a value beyond the fence of a feature with this range. True if it is a code."""
        codes = self.flags.get(slot, {})
        if value in codes:
            return True
        # Far values that lie close together are a new level of the feature, such as a new price.
        if len(codes) >= MAX_CODES or any(abs(value - code) < 0.5 * span for code in codes):
            return False
        sightings = self._suspects.pop((slot, value), 0) + 1
        if sightings < SIGHTINGS:
            self._suspects[slot, value] = sightings
            if len(self._suspects) > MAX_SUSPECTS:
                del self._suspects[next(iter(self._suspects))]
            return False
        self.flags[slot] = codes | {value: self._reader.add_flag(slot, value)}
        self._notices.add(
            "code",
            f"feature {shown(self._reader.name(slot))} keeps taking the value {value:.15g}, far "
            "from its others. It is read as a code: a missing value, with a flag of its own.",
        )
        return True

    def get_state(self) -> dict[str, Any]:
        return {
            "flags": [
                [slot, *code] for slot, codes in self.flags.items() for code in codes.items()
            ],
            "suspects": [[*suspect, sightings] for suspect, sightings in self._suspects.items()],
        }

    def set_state(self, state: dict[str, Any], n_slots: int) -> None:
        for slot, value, flag in state["flags"]:
            check_count("a code's flag", flag, 0, n_slots - 1)
            self.flags.setdefault(slot, {})[value] = flag
        self._suspects = {(slot, value): count for slot, value, count in state["suspects"]}
