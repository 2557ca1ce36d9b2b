#!/usr/bin/env bash
# Build the source package and a wheel from it, install the wheel in a new environment, and run the
# demo there, away from the checkout. `PYTHON` chooses the interpreter.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

"${PYTHON:-python3}" -m venv builder
builder/bin/pip install -q build
DRIFTCL_REQUIRE_COMPILED=1 builder/bin/python -m build --outdir dist "$source" >build.log 2>&1 ||
    { tail -n 50 build.log; exit 1; }

"${PYTHON:-python3}" -m venv user
user/bin/pip install -q dist/*.whl
user/bin/python -W "error:driftcl is running uncompiled" -c "import driftcl"
user/bin/driftcl demo
ls -l dist
