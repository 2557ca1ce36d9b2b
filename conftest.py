"""Settings for all tests, and a refusal to test a stale build, which would hide edits."""

import gc
import importlib.machinery
import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

# These have no doctests, and need an extra even to be imported.
collect_ignore = [
    "driftcl/spark.py",
    "driftcl/serving/_spark_types.py",
    "driftcl/replay/_torch_layers.py",
]

os.environ.setdefault("MPLBACKEND", "agg")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers have a core each
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers(config: pytest.Config) -> int:
    """The whole suite runs in two processes. Chosen tests run in this one, which starts sooner."""
    is_chosen = config.args_source is pytest.Config.ArgsSource.ARGS or config.option.keyword
    return 0 if is_chosen else 2


def pytest_sessionstart() -> None:
    native = Path(__file__).parent / "driftcl" / "_native"
    for built in native.glob(f"*{importlib.machinery.EXTENSION_SUFFIXES[0]}"):
        module = native / f"{built.name.partition('.')[0]}.pyx"
        included = re.findall(r'^include "(.+)"', module.read_text("utf-8"), re.MULTILINE)
        for source in [module, *map(native.joinpath, included)]:
            if source.stat().st_mtime > built.stat().st_mtime:
                pytest.exit(f"{source} is newer than its build: run `pip install -e .`", 1)


def pytest_collection_finish() -> None:
    # Every later garbage collection would otherwise walk all the libraries and all the tests.
    gc.collect()
    gc.freeze()
