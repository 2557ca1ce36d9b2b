"""Settings for all tests, and a refusal to test a stale build, which would hide edits."""

import importlib.machinery
import os
from pathlib import Path

import pytest
from hypothesis import settings

# These have no doctests, and need an extra even to be imported.
collect_ignore = ["driftcl/spark.py", "driftcl/replay/_torch_layers.py"]

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart() -> None:
    package, suffix = Path(__file__).parent / "driftcl", importlib.machinery.EXTENSION_SUFFIXES[0]
    for built in package.rglob(f"*{suffix}"):
        stem = built.name.removesuffix(suffix)
        for source in (built.with_name(f"{stem}.py"), built.with_name(f"{stem}.pxd")):
            if source.exists() and source.stat().st_mtime > built.stat().st_mtime:
                pytest.exit(f"{source} is newer than its build: run `pip install -e .`", 1)
