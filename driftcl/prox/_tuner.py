"""Algorithm 2: race every pair of constants for (λ, λ') over a task's first rows."""

from __future__ import annotations

import itertools
from typing import Any

import cython
from cython import Py_ssize_t

from driftcl.core._checks import check_count
from driftcl.prox._decaying import undecayed

if cython.compiled:
    from cython.cimports.driftcl.prox._example import Example
    from cython.cimports.driftcl.prox._step import Rates, Track
else:
    from driftcl.prox._example import Example
    from driftcl.prox._step import Rates, Track


class Tuner:
    """`start` and `step` return the track that leads. The candidates are reused for each task."""

    def __init__(self, settings: Any, new_track: Any) -> None:
        self.new_track = new_track
        self.pairs = list(itertools.product(settings.lambdas, repeat=2))
        self.window = settings.tuning_window
        self.balance = settings.tuning_balance
        self.scores_correction = settings.tune_on == "current"
        self.candidates = []  # type: list[Track]
        self.rows = 0
        self.is_running = False

    def start(self, source: Track, last_pair: Any) -> Track:
        while len(self.candidates) < len(self.pairs):
            self.candidates.append(self.new_track())
        candidate: Track
        for candidate, pair in zip(self.candidates, self.pairs, strict=True):
            candidate.restart(source)
            candidate.constant, candidate.past_constant = pair
        self.rows, self.is_running = 0, True
        # Until there are scores, the pair chosen last leads.
        return self.candidates[self.pairs.index(last_pair) if last_pair in self.pairs else 0]

    def grow(self, n_slots: Py_ssize_t) -> cython.void:
        candidate: Track
        for candidate in self.candidates if self.is_running else ():
            candidate.grow(n_slots)

    def step(self, leader: Track, now: Example, replayed: Example, rates: Rates) -> Track:
        """Score each candidate on the two rows, and then let it learn them."""
        candidate: Track
        for candidate in self.candidates:
            candidate.read(replayed, candidate.past)
            on_past = rates.loss.value(replayed.target, candidate.shared)
            candidate.read(now, candidate.current)
            if self.rows > 0:
                margin = candidate.shared + (candidate.own if self.scores_correction else 0.0)
                on_new = rates.loss.value(now.target, margin)
                candidate.score += (1.0 - self.balance) * now.weight * on_new
                candidate.score += self.balance * replayed.weight * on_past
            candidate.step(now, replayed, rates)
        for candidate in self.candidates:
            # A tie that only rounding breaks stays with the leader.
            if candidate.score < leader.score * (1.0 - 1e-12):
                leader = candidate
        self.rows += 1
        return leader

    def get_state(self, leader: Track) -> dict:
        tracks = self.candidates if self.is_running else [leader]
        return {
            "tracks": [track.get_state() for track in tracks],
            "leader": tracks.index(leader),
            "rows": self.rows if self.is_running else None,
        }

    def set_state(self, state: dict, n_slots: Py_ssize_t) -> Track:
        tracks = [self.new_track() for _ in state["tracks"]]
        for track, saved in zip(tracks, state["tracks"], strict=True):
            track.set_state(saved if type(track) is not Track else undecayed(saved), n_slots)
        # A clone with other `lambdas` cannot finish the race, and keeps its leader.
        if state["rows"] is not None and len(tracks) == len(self.pairs):
            self.candidates, self.rows, self.is_running = tracks, state["rows"], True
        return tracks[check_count("leader", state["leader"], 0, len(tracks) - 1)]
