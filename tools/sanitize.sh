#!/usr/bin/env bash
# Run the extensions' tests and the fuzz of `load` under AddressSanitizer. Needs Linux, GCC and the
# dev extra. Arguments replace the tests to run. The build stays in build/sanitized, for next time.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p build/sanitized
rm -rf build/sanitized/{driftcl,tests}
tar -c --exclude='*.so' --exclude=__pycache__ \
    driftcl tests conftest.py setup.py pyproject.toml README.md LICENSE | tar -x -C build/sanitized
cd build/sanitized
DRIFTCL_SANITIZE=1 python setup.py -q build_ext --inplace

# Python is not built with the sanitizer, so its library must load first, and then C++'s, whose
# exceptions it intercepts.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD PYTHONPATH=$PWD
export PYTHONMALLOC=malloc  # Python's own allocator would hide the ends of its objects
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1

if [ $# -eq 0 ]; then
    set -- -n 2 -m "not slow or fuzz" tests/{core,state,stages,prox,adaptive,boosted,serving} \
        tests/cli/test_late_labels.py \
        tests/test_{contract,threads,keyed,checkpoint,released_models,fuzzed_checkpoints}.py
fi
python -m pytest --capture=sys "$@"  # a report goes straight to standard error
