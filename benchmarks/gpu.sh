#!/usr/bin/env bash
# The CUDA tests, then the GPU benchmark. Run it where foliogym and pytest are installed.
set -euo pipefail
cd "$(dirname "$0")/.."
# Naming the files spares the machine the other tests' peers and extras.
grep -rl --include="test_*.py" "mark.cuda" tests | xargs python -m pytest --quiet -m cuda
python benchmarks/gpu.py "$@"
