"""Warnings that a model gives once in its life."""

from __future__ import annotations

import warnings


class Notices:
    """Holds warnings back until the row is learnt, so that `-W error` cannot tear the state."""

    def __init__(self) -> None:
        self.given: list[str] = []
        self.waiting: list[str] = []

    def add(self, topic: str, message: str) -> None:
        if topic not in self.given:
            self.given.append(topic)
            self.waiting.append(message)

    def emit(self) -> None:
        while self.waiting:
            warnings.warn(self.waiting.pop(0), UserWarning, stacklevel=3)
