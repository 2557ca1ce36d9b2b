"""Load kernels from their sources, since many methods are hidden from Python when compiled.

`tests/test_package.py` checks that both forms agree. Uncompiled, a pointer is a flat NumPy view.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path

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


def import_sources(*names):
    """These modules and all that they import, by name."""
    installed, finder = take_modules(), SourceFinder()
    sys.meta_path.insert(0, finder)
    try:
        for name in names:
            importlib.import_module(name)
    finally:
        sys.meta_path.remove(finder)
        sources = take_modules()
        sys.modules.update(installed)
    return sources
