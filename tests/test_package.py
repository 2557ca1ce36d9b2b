"""The package as a whole: its layers and its imports."""

import ast
import subprocess
import sys
from pathlib import Path

import driftcl

PACKAGE, FIXTURES = Path(driftcl.__file__).parent, Path(__file__).parent / "fixtures"
LAYERS = [
    {"_native", "core", "inputs", "memory", "monitor", "state"},
    {"prox", "adaptive", "replay", "lda"},
    {"boosted"},
    {"forecaster", "checkpoint"},
    {"streams", "evaluation"},
    {"serving", "diagnose", "plot", "keyed", "spark", "sklearn", "__init__"},
    {"cli", "__main__"},
]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def imported_parts(path):
    for package, *names in (name.split(".") for name in imported_names(path)):
        if package == "driftcl":
            is_part = names and any(names[0] in layer for layer in LAYERS)
            yield names[0] if is_part else "__init__"


def test_imports_point_downwards():
    depth = {part: i for i, layer in enumerate(LAYERS) for part in layer}
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for other in set(imported_parts(path)) - {own}:
            assert depth[other] <= depth[own], f"{path} imports {other}"
            if own in LAYERS[1] | LAYERS[4]:
                assert other not in LAYERS[1] | LAYERS[2], f"{path} imports the learner {other}"


def test_only_learners_touch_their_engines():
    for part in set().union(*LAYERS[3:]):
        for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/*.py")]:
            assert "._engine" not in path.read_text("utf-8"), path


def test_importing_loads_no_extra():
    script = "import sys, driftcl; print({'matplotlib', 'torch', 'pyspark'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_importing_loads_nothing_slow():
    slow = "{'scipy.stats', 'scipy.linalg', 'river.optim', 'river.ensemble', 'tabulate', 'pandas'}"
    script = f"import sys, driftcl; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_forecaster_loads_after_a_bare_import(tmp_path):
    driftcl.save(driftcl.Forecaster(), tmp_path / "model")
    script = "import sys, driftcl; print(type(driftcl.load(sys.argv[1])).__name__)"
    found = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True)
    assert found.strip() == "Forecaster"


def test_every_learner_loads_after_a_bare_import():
    files = sorted(map(str, FIXTURES.glob("format-*/*.driftcl")))
    script = "import sys, driftcl; print(len([driftcl.load(file) for file in sys.argv[1:]]))"
    assert int(subprocess.check_output([sys.executable, "-c", script, *files])) == len(files) > 0


def test_migrations_import_no_model_code():
    for path in (PACKAGE / "state" / "migrations").glob("*.py"):
        ours = [name for name in imported_names(path) if name.startswith("driftcl")]
        assert all(name.startswith("driftcl.state.migrations") for name in ours), path


def test_there_are_at_most_six_extensions():
    assert 0 < len(list(PACKAGE.rglob("*.pyx"))) <= 6
