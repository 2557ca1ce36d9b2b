"""Turn a watch that is sure into an alarm, and set the watches to the world as it now is."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from typing import Any, get_args

import numpy as np

from driftcl.adaptive.alarms import _diagnosis
from driftcl.adaptive.alarms._alarm import Alarm, Kind
from driftcl.adaptive.alarms._sentry import swapped
from driftcl.adaptive.inputs._description import SlotKind
from driftcl.core._checks import check_choice, check_count

MOST_ALARMS, MOST_FEATURES = 100, 20
# A change that follows the last within this many rows is how the stream behaves, so it is also
# counted as wander. That keeps a restless stream's alarms few.
HABIT = 600
CLEAR = 5.0  # a gauge this near to the threshold is believed, once another has passed it
NEARLY = 2.0  # a feature's own change overrules the errors' if it is this near
OWN_SHARE = 0.8  # of the stream's evidence, that a task must have for the change to be its own
ROWS_TO_ACQUIT = 80  # before the level or the noise is blamed, a slope gets this long to show
CROWD = 3  # tasks that move at once are the stream


class Log:
    """The latest alarms. Their `label` is a class's number, for the learner to name."""

    def __init__(self, reader: Any, designer: Any, is_quantity: bool) -> None:
        self._reader, self._designer, self._is_quantity = reader, designer, is_quantity
        self.alarms: list[Alarm] = []

    def report(self, sentry: Any, sure: Any, watches: dict[Hashable, Any], row: int) -> None:
        """Raise the alarm of the watch that is `sure`. `watches` has the tasks', by id."""
        stream, bar = sentry.stream, sentry.threshold - CLEAR
        values = stream.case.arrays()[0] if stream.case else np.zeros((0, 1))
        rival = max(stream.evidence, sure.evidence)
        profiles = sentry.profiles.gauges.evidence()
        inputs = sentry.inputs.gauges.evidence()
        finding = _diagnosis.of_classes(sentry.classes, bar) or _diagnosis.of_inputs(
            inputs, max(rival / 2, sentry.threshold - NEARLY), bar, values
        )
        finding = finding or _diagnosis.of_profiles(profiles, rival, bar)
        task = None if finding else _culprit(sentry, sure, watches, bar)
        watch = stream if task is None else watches[task]
        if finding is None:
            # Tasks that have moved each in its own way may leave no trace on the stream.
            witness = watch if watch.evidence >= bar else sure
            fits = self._fits(witness)
            noise = witness.noise.evidence()[0, 0]
            finding = _diagnosis.of_errors(witness.effects.evidence(), noise, bar, fits)
            if not finding.positions and sure.case.n_rows < ROWS_TO_ACQUIT:
                return
            if witness is watch:
                for output, (change, _) in enumerate(fits):  # or it would take long to learn
                    watch.weights.array[output, : len(change)] += change
        is_habit = watch.age < HABIT and watch.age < watch.rows
        watch.restart(is_habit)
        if task is None:
            sentry.inputs.restart(is_habit)
            sentry.profiles.restart(is_habit)
            sentry.classes.restart()
            stream.generation += 1  # each task restarts at its next row
        else:
            stream.excuse()
        self.alarms = [*self.alarms[1 - MOST_ALARMS :], self._alarm(finding, row, task)]

    def _fits(self, watch: Any) -> list[tuple[Any, list[int]]]:
        fits: list[tuple[Any, list[int]]] = [(np.zeros(1), [])] * watch.n_outputs
        if watch.case is not None:
            values, residuals = watch.case.arrays()
            unit = watch.unit if self._is_quantity else None
            for output, column in enumerate(residuals.T):
                fits[output] = _diagnosis.fit(values, column, unit)
        return fits

    def _alarm(self, finding: _diagnosis.Finding, row: int, task: Hashable) -> Alarm:
        slots = self._designer.block.array[finding.positions].tolist()
        described = [self._reader.describe(slot) for slot in slots]
        names = tuple(dict.fromkeys(description.name for description in described))
        is_number = not described or described[0].kind is SlotKind.NUMBER
        direction = finding.direction if is_number or finding.kind == "gaps" else 0
        label = None
        if not self._is_quantity and finding.output is not None:
            label = swapped(finding.output)
        return Alarm(row, task, finding.kind, names[:MOST_FEATURES], direction, label)

    def get_state(self) -> list[list[Any]]:
        names = [field.name for field in dataclasses.fields(Alarm)]
        return [[getattr(alarm, name) for name in names] for alarm in self.alarms]

    def set_state(self, state: Any, n_classes: int) -> None:
        check_count("the number of stored alarms", len(state), 0, MOST_ALARMS)
        for row, task, kind, features, direction, label in state:
            check_choice("an alarm's kind", kind, get_args(Kind))
            if label is not None:
                check_count("an alarm's class", label, 0, n_classes - 1)
            row, direction = check_count("its row", row), check_count("its sign", direction, -1, 1)
            self.alarms.append(Alarm(row, task, kind, tuple(features), direction, label))


def _culprit(sentry: Any, sure: Any, watches: dict[Hashable, Any], bar: float) -> Hashable:
    """The one task that accounts for the change, or None."""
    stream = sentry.stream
    current = {k: watch for k, watch in watches.items() if watch.generation == stream.generation}
    for watch in current.values():
        if watch.evidence > 0:
            watch.close(sentry.inputs.surges, sentry.bend)
    suspects = [task for task, watch in current.items() if watch.evidence >= bar or watch is sure]
    if not 0 < len(suspects) < CROWD:
        return None
    task = max(suspects, key=lambda task: (current[task] is sure, current[task].evidence))
    return task if current[task].evidence >= OWN_SHARE * stream.evidence else None
