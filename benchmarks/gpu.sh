#!/usr/bin/env bash
# The CUDA tests, then the GPU benchmark. Run it where foliogym and pytest are installed.
set -euo pipefail
cd "$(dirname "$0")/.."
python -m pytest --quiet -m cuda
python benchmarks/gpu.py "$@"
