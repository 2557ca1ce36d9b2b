"""What someone without a compiler is told."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_without_a_compiler_the_build_stops_and_says_what_to_install(tmp_path):
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "driftcl", tmp_path / "driftcl", ignore=shutil.ignore_patterns("*.so"))
    build = subprocess.run(
        [sys.executable, "setup.py", "build_ext"],
        cwd=tmp_path,
        env=os.environ | {"CC": str(tmp_path / "no-compiler")},
        capture_output=True,
        text=True,
    )
    assert build.returncode == 1
    assert "needs a C compiler" in build.stderr
    assert "apt install build-essential" in build.stderr
    assert not list(tmp_path.rglob("*.c")), "Cython ran first, which takes a while"
