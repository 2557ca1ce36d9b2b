"""driftcl's warnings, and those of them that a model gives once in its life."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Hashable

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class DriftclWarning(UserWarning):
    """The input is ambiguous, or a limit is reached. Filter on this class, not on the text.

    Attributes
    ----------
    problem
        What was found, and what is done about it.
    remedy
        What you can do, or "" if there is nothing to do.
    feature
        The name of the feature or column that it is about, or `None`.
    kind
        A short name for this sort of problem, such as `"numeric string"`.
    settings
        The arguments that the remedy names, with their values, such as `{"delay": 20}`.
    """

    def __init__(
        self, problem: str, remedy: str = "", feature: Hashable = None, kind: str = ""
    ) -> None:
        super().__init__(f"{problem}; {remedy}" if remedy else problem)
        self.problem, self.remedy, self.feature, self.kind = problem, remedy, feature, kind
        self.settings: dict[str, object] = {}


def issue(warning: DriftclWarning) -> None:
    """Attribute it to the nearest caller outside driftcl, as `skip_file_prefixes` does in 3.12."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def warn(kind: str, problem: str, remedy: str = "", feature: Hashable = None) -> None:
    issue(DriftclWarning(problem, remedy, feature, kind))


class Notices:
    """Holds warnings back until the row is learnt, so that `-W error` cannot tear the state."""

    def __init__(self) -> None:
        self.given: list[str] = []
        self.waiting: list[DriftclWarning] = []

    def add(self, kind: str, problem: str, remedy: str = "", feature: Hashable = None) -> None:
        if kind not in self.given:
            self.given.append(kind)
            self.waiting.append(DriftclWarning(problem, remedy, feature, kind))

    def emit(self) -> None:
        while self.waiting:
            issue(self.waiting.pop(0))
