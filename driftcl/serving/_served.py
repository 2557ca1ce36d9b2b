"""A model with its join and its scorecard. It does no I/O."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from driftcl import checkpoint
from driftcl._native.serving import Join, ModelHandler, Scorecard, decode_entry
from driftcl.serving._delay import auto_delay, known_delay
from driftcl.serving._options import MAX_WAITING, family_of, learner_class
from driftcl.state.schema import serving as schema
from driftcl.streams._cells import number

State = dict[str, Any]


class Settings(NamedTuple):
    """All else that decides what a line does. `delay` is None if the model's is left as it is."""

    id: str | None = None
    interval: float | None = None
    max_waiting: int = MAX_WAITING
    default_label: Any = None
    delay: int | str | None = None
    measures_delay: bool = False  # even if the model's is a number


class Span(NamedTuple):
    """Positions in the journal. `by_arrival`, labels that came then are undone, learnt or not."""

    start: int
    stop: int
    by_arrival: bool


class ServedModel:
    """Serves an adaptive or boosted model, by `handler.serve`.

    Its state depends only on the journal's entries that it is given: lines, and events that change
    how lines are served. `alarm_times` has the time of each of the model's alarms, by its row.
    """

    def __init__(self, model: Any, state: State, settings: Settings | None = None) -> None:
        """It goes on from a `state`, by default with the settings that are saved there."""
        self.settings, self.n_alarms = Settings(), 0
        self.alarm_times: dict[int, float] = {}
        schema.load(schema.SERVED, self, state)
        self._last_alarm = model._last_alarm_row()
        self._start(model, state, settings or self.settings)

    def _start(self, model: Any, state: State, settings: Settings) -> None:
        self.model, self.settings, self.scorecard = model, settings, Scorecard(model)
        if settings.delay is not None:
            model.delay = settings.delay
        self._is_auto = model.delay == "auto"
        measures = self._is_auto or settings.measures_delay
        self.handler = ModelHandler(model, self.scorecard, settings.id, settings.interval, measures)
        guess = known_delay(model) or 0
        self.join = Join(self.handler, settings.max_waiting, settings.default_label, guess)
        schema.load(schema.SCORECARD, self.scorecard, state)
        # With no join, the model's features show what rows hold.
        if not schema.load(schema.JOIN, self.join, state) and model.n_rows_learnt():
            example: dict[str, Any] = {}
            for name in model.known_features():
                is_time = model.feature_type(name) is datetime.datetime
                example[str(name)] = datetime.date.min if is_time else 0.0
            self.join.expect(example)

    @property
    def saved_settings(self) -> dict[str, Any]:
        return self.settings._asdict()

    @saved_settings.setter
    def saved_settings(self, saved: dict[str, Any]) -> None:
        self.settings = Settings(**saved)

    def state(self) -> State:
        """What is saved beside the model."""
        return schema.dump(schema.JOIN, self.join) | self._scores()

    def _scores(self) -> State:
        return schema.dump(schema.SCORECARD, self.scorecard) | schema.dump(schema.SERVED, self)

    def as_saved(self) -> contextlib.AbstractContextManager[None]:
        """Within this, the model has the `delay` that it is saved with."""
        is_told = self._is_auto and self.model.delay != "auto"
        return auto_delay(self.model) if is_told else contextlib.nullcontext()

    def copied(self, extra: State) -> Callable[[], list[bytes]]:
        """Copy the state, and return what makes a checkpoint of it while lines are served."""
        with self.as_saved():
            model = checkpoint._Snapshot(self.model._snapshot())
        join, extra = schema.copy_join(self.join), self._scores() | extra
        return lambda: checkpoint._pack(model, join() | extra, False)

    def apply_event(self, event: dict[str, Any]) -> None:
        match event:
            case {"number": name}:
                self.model._read_as_number(name)
                self.join.convert(name, lambda text: number(text, "."))
            case {"forget_ids": True}:
                self.join.waiting.set_finished({})
            case {"settings": settings}:
                state = self.state()
                self.model.delay = "auto" if self._is_auto else self.model.delay
                self._start(self.model, state, Settings(**settings))
            case {"classify": classifies}:
                self._change_kind(classifies)

    def _change_kind(self, classifies: bool) -> None:
        """Replace an untrained model, whose forecasts the other kind cannot score."""
        state = self.state()
        for rows in ("join/waiting", "join/unlabelled"):
            state[f"{rows}/forecast_sizes"][:], state[f"{rows}/forecasts"] = 0, np.zeros(0)
        params = self.model._get_params()
        params.pop("max_classes", None)
        model = learner_class(str(family_of(self.model)), classifies)(**params)
        self._start(model, state, self.settings)

    def replay(self, entry: Any, undone: Span | None) -> None:
        """Do again what an entry did, or if it is `undone` what it would have without its label."""
        if type(entry) is dict:
            return self.apply_event(entry)
        row_id, x, y, task = decode_entry(entry)
        # With a default label, rows are learnt as they expire, whether a label has come or not.
        if undone and y is not None and (undone.by_arrival or self.settings.default_label is None):
            return None
        if undone:
            self.join.drop_early_label(row_id)
        self.handler.is_muted = undone is not None
        with contextlib.suppress(TypeError, ValueError):  # as it was refused the first time
            self.handler.serve(self.join, 0, row_id, x, y, task)
        self.handler.is_muted = False
        return None

    def note_alarms(self, time: float) -> list[Any]:
        """Give this time to the alarms since the last call, and return them."""
        if self.model._last_alarm_row() <= self._last_alarm:
            return []
        alarms, times = self.model.alarms, self.alarm_times
        new = [alarm for alarm in alarms if alarm.row > self._last_alarm]
        self._last_alarm, self.n_alarms = new[-1].row, self.n_alarms + len(new)
        times |= dict.fromkeys((alarm.row for alarm in new), time)
        self.alarm_times = {alarm.row: times[alarm.row] for alarm in alarms if alarm.row in times}
        return new
