"""The package as a whole: its layers, its imports, and its uncompiled form."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import driftcl
from driftcl.core._vectors import COMPILED

PACKAGE = Path(driftcl.__file__).parent
LAYERS = [
    {"core"},
    {"memory"},
    {"prox", "adaptive", "replay", "lda"},
    {"boosted"},
    {"checkpoint"},
    {"streams", "evaluation", "serving"},
    {"plot", "keyed", "spark", "cli", "__main__", "__init__"},
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                name = (prefix + alias.name).removeprefix("cython.cimports.").split(".")
                if name[0] == "driftcl":
                    is_part = name[1:] and any(name[1] in layer for layer in LAYERS)
                    yield name[1] if is_part else "__init__"


def test_imports_point_downwards():
    depth = {part: i for i, layer in enumerate(LAYERS) for part in layer}
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for other in set(imported_parts(path)) - {own}:
            assert depth[other] <= depth[own], f"{path} imports {other}"
            if own in LAYERS[2] | LAYERS[5]:
                assert other not in LAYERS[2] | LAYERS[3], f"{path} imports the learner {other}"


def test_importing_loads_no_extra():
    script = "import sys, driftcl; print({'matplotlib', 'torch', 'pyspark'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


SCRIPT = """
import json, pickle, sys
import driftcl
from driftcl.core._vectors import COMPILED
from tests.helpers import LEARNERS, answer, drifting_rows

found = {}
for name, make in LEARNERS.items():
    model, found[name] = make(), []
    for i, (x, y, task) in enumerate(drifting_rows(model, 160)):
        x = {**x, "x1": None} if i % 17 == 5 else {**x, f"rare{i % 70}": 1.0}
        task = task if i < 120 else None
        value = answer(model, x, task)
        assert all(type(v) is float for v in (value.values() if type(value) is dict else [value]))
        found[name].append(value.get(True, 0.0) if type(value) is dict else value)
        model.learn_many([x], [y], task=task) if i % 2 else model.learn_one(x, y, task=task)
        model = pickle.loads(pickle.dumps(model)) if i == 70 else model
# Each number of classes takes the compiled loops through another split of a table's columns.
model, found["classes"] = driftcl.AdaptiveClassifier(), []
for i, (x, _, task) in enumerate(drifting_rows(model, 70, n_features=9)):
    model.learn_one(x, i // 5, task=task)
    found["classes"] += answer(model, x, task).values()
print(json.dumps([COMPILED, found]))
"""


@pytest.mark.skipif(not COMPILED, reason="there is no compiled build to compare with")
@pytest.mark.slow
def test_the_uncompiled_code_agrees_and_warns_once(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "driftcl", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    compiled, plain = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT],
            cwd=folder,
            env=environment,
            text=True,
            capture_output=True,
        )
        for folder in (PACKAGE.parent, tmp_path)
    )
    assert (compiled.returncode, plain.returncode) == (0, 0), compiled.stderr + plain.stderr
    assert plain.stderr.count("Warning") == 1
    assert "C compiler" in plain.stderr
    (was_compiled, expected), (is_compiled, found) = map(
        json.loads, (compiled.stdout, plain.stdout)
    )
    assert (was_compiled, is_compiled) == (True, False)
    for name in expected:
        assert found[name] == pytest.approx(expected[name], rel=1e-7, abs=1e-7), name
