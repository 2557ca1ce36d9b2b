#!/usr/bin/env bash
# Build the source package and a wheel from it, install the wheel in a new environment, and run the
# demo there, away from the checkout. `PYTHON` chooses the interpreter.
#
# With --no-compile there is no wheel: the unpacked source runs with the checkout's own extensions.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

"${PYTHON:-python3}" -m venv builder
builder/bin/pip install -q build
build() {
    builder/bin/python -m build --outdir dist "$@" >log 2>&1 || { tail -n 50 log; exit 1; }
}
build --sdist "$source"
mkdir unpacked
tar -xzf dist/*.tar.gz -C unpacked --strip-components 1
diff -r --exclude='*.so' --exclude=__pycache__ "$source/driftcl" unpacked/driftcl

"${PYTHON:-python3}" -m venv user
if [ "${1:-}" = --no-compile ]; then
    cp "$source"/driftcl/_native/*.so unpacked/driftcl/_native
    sed '/^$/,$d' unpacked/driftcl.egg-info/requires.txt >requirements.txt  # without the extras
    user/bin/pip install -q -r requirements.txt
    PYTHONPATH=unpacked user/bin/python -m driftcl demo
else
    build --wheel unpacked
    user/bin/pip install -q dist/*.whl
    user/bin/driftcl demo
fi
ls -l dist
