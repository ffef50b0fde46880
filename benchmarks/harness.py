"""What the benchmarks share: real prices, timing, and the machine's description."""

import os
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

_PATIENCE_SECONDS = 5
_MOST_CALLS = 20


def data_file(name):
    """A file in the folder that FOLIOGYM_DATA names."""
    path = Path(os.environ.get("FOLIOGYM_DATA", "."), name)
    if not path.exists():
        sys.exit(f"{name} is not in the folder that FOLIOGYM_DATA names. The docs say how to get it.")
    return path


def best_seconds(work, least_calls=2):
    """The least time that `work` takes, over as many calls as fit in a few seconds."""
    times = []
    while len(times) < least_calls or (sum(times) < _PATIENCE_SECONDS and len(times) < _MOST_CALLS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def hardware():
    threads = os.environ.get("OMP_NUM_THREADS") or os.cpu_count()
    return f"{platform.machine()}, {threads} threads, torch {version('torch')}"
