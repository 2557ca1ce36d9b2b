"""Turn a detector that is sure into an alarm, and restart the detectors."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from driftcl.inputs._features import FeatureKind, describe
from driftcl.monitor import _diagnosis
from driftcl.monitor._alarm import Alarm

if TYPE_CHECKING:
    from driftcl._native.monitor import DriftMonitor, ResidualDetector
    from driftcl._native.rows import FeatureIndex, Indices

MAX_ALARMS, MAX_FEATURES = 100, 20
# A change that follows the last within this many rows is how the stream behaves, so it is also
# counted as wandering. That keeps a restless stream's alarms few.
RECURRING_ROWS = 600
BELIEF_MARGIN = 5.0  # a test this near to the threshold is believed, once another has passed it
FEATURE_MARGIN = 2.0  # a feature's own change overrules the residuals' if it is this near
OWN_SHARE = 0.8  # of the stream's evidence, that a task must have for the change to be its own
ROWS_FOR_SLOPES = 80  # before the level or the noise is blamed, a slope gets this long to show
MANY_TASKS = 3  # that move at once are the stream


class AlarmLog:
    """The latest `alarms`. Their `label` is a class's number, for the learner to name."""

    def __init__(
        self,
        monitor: DriftMonitor,
        features: FeatureIndex,
        dense: Indices,
        tasks: Mapping[Hashable, Any],
    ) -> None:
        self._monitor, self._features, self._dense, self._tasks = monitor, features, dense, tasks
        self._is_regression = monitor.new_classes is None
        self.alarms: list[Alarm] = []

    def report(self, sure: ResidualDetector, row: int) -> None:
        """Raise the alarm of the detector that is `sure`, unless its cause needs more rows."""
        stream, bar = self._monitor.stream, self._monitor.threshold - BELIEF_MARGIN
        finding = self._change_in_rows(max(stream.evidence, sure.evidence), bar)
        task = None if finding else self._task_responsible(sure, bar)
        detector = stream if task is None else self._tasks[task].monitor.detector
        if finding is None:
            # Tasks that have moved each in its own way may leave no trace on the stream.
            source = detector if detector.evidence >= bar else sure
            fits, noise = self._fits(source), source.noise.evidence()[0, 0]
            effects = source.effects.evidence()
            finding = _diagnosis.of_residuals(effects, noise, bar, fits, self._is_regression)
            if not finding.positions and sure.window and sure.window.rows < ROWS_FOR_SLOPES:
                return
            if source is detector:
                for output, (change, _) in enumerate(fits):  # or it would take long to learn
                    detector.weights.array[output, : len(change)] += change
        self._restart(detector)
        self.alarms = [*self.alarms[1 - MAX_ALARMS :], self._alarm(finding, row, task)]

    def _change_in_rows(self, rival: float, bar: float) -> _diagnosis.Finding | None:
        """A new class, a change in the features, or one in a rare class's rows, in that order."""
        monitor = self._monitor
        if monitor.new_classes and monitor.new_classes.evidence >= bar:
            return _diagnosis.of_new_class(monitor.new_classes.newest)
        needed = max(rival / 2, monitor.threshold - FEATURE_MARGIN)
        evidence, (values, _) = monitor.features.tests.evidence(), _window(monitor.stream)
        finding = _diagnosis.of_features(evidence, needed, bar, values)
        if finding is None and monitor.rare_classes:
            return _diagnosis.of_rare_classes(monitor.rare_classes.tests.evidence(), rival, bar)
        return finding

    def _task_responsible(self, sure: ResidualDetector, bar: float) -> Hashable:
        """The id of the one task that accounts for the change, or None."""
        monitor, suspects = self._monitor, {}
        for task_id, task in self._tasks.items():
            if task.monitor and task.monitor.detector.generation == monitor.stream.generation:
                detector = task.monitor.detector
                if detector.evidence > 0:
                    detector.close(monitor.features.surges, monitor.nonlinear_size)
                if detector.evidence >= bar or detector is sure:
                    suspects[task_id] = detector is sure, detector.evidence
        if not 0 < len(suspects) < MANY_TASKS:
            return None
        task_id = max(suspects, key=suspects.__getitem__)
        return task_id if suspects[task_id][1] >= OWN_SHARE * monitor.stream.evidence else None

    def _fits(self, detector: ResidualDetector) -> list[tuple[Any, list[int]]]:
        fits: list[tuple[Any, list[int]]] = [(np.zeros(1), [])] * detector.n_outputs
        values, residuals = _window(detector)
        for output, column in enumerate(residuals.T):
            fits[output] = _diagnosis.fit(
                values, column, detector.unit if self._is_regression else None
            )
        return fits

    def _restart(self, detector: ResidualDetector) -> None:
        monitor, is_recurring = self._monitor, detector.age < min(RECURRING_ROWS, detector.rows)
        detector.restart(is_recurring)
        if detector is not monitor.stream:
            monitor.stream.drop_evidence()
            return
        detector.generation += 1  # each task restarts at its next row
        # A change may have parts that are not yet seen, so all tests start from the present.
        for others in filter(None, [monitor.features, monitor.rare_classes]):
            others.tests.restart(0.0, is_recurring)
            others.evidence = 0.0
        if monitor.new_classes:
            monitor.new_classes.absences.flat[:] = monitor.new_classes.evidence = 0.0

    def _alarm(self, finding: _diagnosis.Finding, row: int, task: Hashable) -> Alarm:
        indices = self._dense.flat[finding.positions].tolist()
        features = [describe(self._features, index) for index in indices]
        names = tuple(dict.fromkeys(feature.name for feature in features))
        is_number = not features or features[0].kind is FeatureKind.NUMBER
        direction = finding.direction if is_number or finding.kind == "gaps" else 0
        label = None
        if not self._is_regression and finding.output is not None:
            label = _diagnosis.class_of(finding.output)
        return Alarm(row, task, finding.kind, names[:MAX_FEATURES], direction, label)


def _window(detector: ResidualDetector) -> tuple[Any, Any]:
    """z as [row, position], and the residuals as [row, output], since a change was suspected."""
    if detector.window is None:
        return np.zeros((0, 1)), np.zeros((0, 0))
    rows = detector.window.rows
    return detector.window.values.array[:rows], detector.window.residuals.array[:rows]
