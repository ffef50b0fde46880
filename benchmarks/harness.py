"""What the benchmarks share: real prices, peers in their own environments, and timing."""

import os
import platform
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

PEERS = Path(__file__).resolve().parents[1] / ".peers"


def data_file(name):
    """A file in the folder that FOLIOGYM_DATA names."""
    path = Path(os.environ.get("FOLIOGYM_DATA", "."), name)
    if not path.exists():
        sys.exit(f"{name} is not in the folder that FOLIOGYM_DATA names. The docs say how to get it.")
    return path


def peer_python(name, *requirements, beside_foliogym=False):
    """The interpreter of a virtual environment that holds a peer, made on first use."""
    folder = PEERS / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        if beside_foliogym:  # The peer also sees this environment's packages, and leaves them alone.
            packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
            Path(packages, "ours.pth").write_text(
                f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            )
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "ready").touch()
    return python


def best_seconds(work, repeats=3):
    """The least time that `work` takes, after one call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def hardware():
    import torch

    return f"{platform.machine()}, {torch.get_num_threads()} threads, torch {torch.__version__}"
