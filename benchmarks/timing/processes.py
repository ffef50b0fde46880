"""Running each measurement in a process of its own, and each peer in its own environment."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import best_seconds

BENCHMARKS = Path(__file__).resolve().parents[1]
# The requirements, and whether the peer also needs foliogym's packages. Other peers are among those.
_ENVIRONMENTS = {
    "FinRL": (("finrl==0.3.7", "matplotlib", "yfinance"), True),
    "SBX": (("sbx-rl",), True),
    "vectorbt": (("vectorbt",), False),
    "universal-portfolios": (("universal-portfolios==0.4.17", "six"), False),
}
_INPUT = re.compile(r"[a-z]+-\d+x\d+(?:\.csv)?")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    gigabytes: float
    steps: int | None = None
    wealth: float | None = None


def ours(function, *arguments, **options):
    return _job("foliogym", "ours", function, arguments, options)


def peer(name, function, *arguments):
    return name, _job(name, "peers", function, arguments, {})


def command(line, steps=None, fresh=None):
    """A command line, timed from start to exit. `foliogym` and `python` are this environment's.

    The folder `fresh` is removed before each run.
    """
    program, *arguments = shlex.split(line)
    arguments = [sys.executable, *(["-m", "foliogym.cli"] if program == "foliogym" else []), *arguments]

    peaks = []

    def run():
        if fresh:
            shutil.rmtree(fresh, ignore_errors=True)
        peaks.append(_run(arguments)[1])

    def measure():
        _write_inputs(line)
        seconds = best_seconds(run, least_calls=1 if steps else 2)
        return Measurement(seconds, max(peaks), steps)

    return measure


def _job(environment, *job):
    return lambda: _measured(environment, json.dumps(job))


@cache  # Several rows may share a peer's job.
def _measured(environment, job):
    _write_inputs(job)
    output, gigabytes = _run([_python_of(environment), "-m", "timing", job])
    return Measurement(gigabytes=gigabytes, **json.loads(output.splitlines()[-1]))


def _write_inputs(text):
    for name in _INPUT.findall(text):
        if not Path(name).exists():
            _run([sys.executable, "-m", "timing", json.dumps(["inputs", "write", [name], {}])])


def _run(arguments):
    """The output, and the peak memory of the largest process. That starts at ours, so we import nothing large."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        environment = os.environ | {"PYTHONPATH": str(BENCHMARKS)}
        process = subprocess.Popen(arguments, stdout=output, stderr=errors, env=environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{shlex.join(map(str, arguments))} failed:\n{errors.read()}")
        return output.read(), usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def _python_of(name):
    """The interpreter that has this peer. Its environment is made on first use."""
    if name not in _ENVIRONMENTS:
        return sys.executable
    folder, (requirements, sees_ours) = BENCHMARKS.parent / ".peers" / name.lower(), _ENVIRONMENTS[name]
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        if sees_ours:
            packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
            Path(packages, "ours.pth").write_text(
                f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
            )
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "ready").touch()
    return python
