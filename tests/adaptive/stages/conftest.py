"""Load the stages from their sources, since many methods are hidden from Python when compiled.

`tests/test_package.py` checks that both forms agree. Uncompiled, a pointer is a flat NumPy view.
"""

import copy
import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest

import driftcl

ROOT = Path(driftcl.__file__).parent


class SourceFinder:
    """Packages are left empty, so that no learner class is defined a second time."""

    def find_spec(self, name, path=None, target=None):
        top, *parts = name.split(".")
        if top != "driftcl":
            return None
        place = ROOT.joinpath(*parts)
        if place.is_dir():
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return importlib.util.spec_from_file_location(name, place.with_suffix(".py"))


def take_modules():
    names = [name for name in sys.modules if name.split(".")[0] == "driftcl"]
    return {name: sys.modules.pop(name) for name in names}


def import_sources():
    installed, finder = take_modules(), SourceFinder()
    sys.meta_path.insert(0, finder)
    try:
        importlib.import_module("driftcl.adaptive._model")
        importlib.import_module("driftcl.adaptive.mixing._delay")
        importlib.import_module("driftcl.core._notices")
    finally:
        sys.meta_path.remove(finder)
        sources = take_modules()
        sys.modules.update(installed)
    return sources


class Sources:
    """Each class by its name (`src.Stack`), and each stage's module by its stem (`src.stack`)."""

    def __init__(self):
        for name, module in import_sources().items():
            stem = name.rpartition(".")[2]
            if name.startswith("driftcl.adaptive.") and stem.startswith("_"):
                setattr(self, stem[1:], module)
            for key, value in vars(module).items():
                if isinstance(value, type) and value.__module__ == name:
                    setattr(self, key, value)

    def table(self, cells):
        cells = np.asarray(cells, float).reshape(len(cells), -1)
        table = self.Table(*cells.shape)
        table.array[:] = cells
        return table

    def row(self, values, slots=None):
        """A design of the intercept and these values: in the block, or in the tail at `slots`."""
        design, size = self.Design(), len(values) + 1
        design.reserve(size)
        design.values.data[1:size], design.given.data[:size] = values, 1.0
        design.slots.array[1:size] = range(1, size) if slots is None else slots
        design.size, design.n_block = size, size if slots is None else 1
        return design

    def white(self, design):
        """The direction for features that are uncorrelated and standard: the row itself."""
        direction, u = self.Direction(), design.values.data[: design.size]
        direction.steps, direction.leverage = self.table(u), u @ u
        return direction

    def standard_moments(self, n_features):
        moments = self.Moments()
        for position in range(1, n_features + 1):
            moments.restart(position, 0.0, 1.0)
        return moments

    def inputs(self, max_dense=16):
        return Inputs(self, max_dense)

    def restored(self, stage, blank, *sizes, saving=()):
        """Fill a new stage from another's state. Only `set_state` is given `sizes`."""
        blank.set_state(copy.deepcopy(stage.get_state(*saving)), *sizes)
        np.testing.assert_equal(blank.get_state(*saving), stage.get_state(*saving))
        return blank


class Inputs:
    """A reader and its designer."""

    def __init__(self, src, max_dense):
        self.src, self.notices = src, src.Notices()
        self.reader = src.RawReader(10_000, self.notices)
        self.designer = src.Designer(self.reader, self.notices, max_dense)

    def arrange(self, x, own=None):
        self.reader.read(x)
        return self._design(own)

    def learn(self, x):
        self.reader.read(x)
        self.reader.admit()
        self.credence = self.designer.observe(False)
        design = self._design(None)
        self.designer.follow(design)
        return design

    def named(self, design):
        slots, values = design.slots.data, design.values.data
        return {self.reader.name(slots[i]): values[i] for i in range(1, design.size)}

    def _design(self, own):
        design = self.src.Design()
        self.designer.arrange(own or self.src.Moments(), design)
        return design


@pytest.fixture(scope="session")
def src():
    return Sources()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
