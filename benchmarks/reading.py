"""How fast prices are read, beside a bare `pandas.read_csv`, and how that grows with the rows.

    python benchmarks/reading.py [wide] [folder] [long] [growth]

The prices are made up, and written to a temporary folder. Memory is measured on Linux and macOS.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import best_seconds

from foliogym.markets import load_market

ASSETS, DAYS = 2134, 3774

IN_FRESH_PROCESS = """
import resource, sys, time
from foliogym.markets import load_market
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
before, start = peak(), time.perf_counter()
load_market(sys.argv[1])
print(time.perf_counter() - start, peak() - before)
"""


def prices(days, assets):
    steps = 0.002 * np.random.default_rng(0).standard_normal((days, assets))
    dates = pd.Index(pd.bdate_range(end="2023-12-29", periods=days).strftime("%Y-%m-%d"), name="date")
    return pd.DataFrame(
        (100 * np.exp(steps.cumsum(axis=0))).round(4), dates, [f"S{i}" for i in range(assets)]
    )


def bars(close):
    spread = {"open": 1.001, "high": 1.01, "low": 0.99, "close": 1, "adj close": 0.9, "volume": 1e4}
    return pd.DataFrame({name: (close * factor).round(4) for name, factor in spread.items()})


def write(table, path):
    # pandas takes ten times as long to write the same text.
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(table.reset_index(), preserve_index=False), path, options)
    return path


def compare(title, ours, bare):
    seconds, bare_seconds = best_seconds(ours), best_seconds(bare)
    print(f"{title}: {seconds:.2f} s, pandas {bare_seconds:.2f} s, ratio {seconds / bare_seconds:.2f}")


def wide(folder):
    path = write(prices(DAYS, ASSETS), folder / "wide.csv")
    title = f"Wide, {ASSETS:,} x {DAYS:,} ({path.stat().st_size / 1e6:.0f} MB)"
    compare(title, lambda: load_market(path), lambda: pd.read_csv(path))


def long(folder):
    path = write(bars(prices(DAYS, 500).rename_axis(columns="tic").stack()), folder / "long.csv")
    title = f"Long bars, 500 x {DAYS:,} ({path.stat().st_size / 1e6:.0f} MB)"
    compare(title, lambda: load_market(path), lambda: pd.read_csv(path))


def folder(folder):
    paths = [write(bars(close), folder / f"{name}.csv") for name, close in prices(DAYS, 500).items()]
    title = f"Folder of 500 files of {DAYS:,} bars"
    compare(title, lambda: load_market(folder), lambda: [pd.read_csv(path) for path in paths])


def growth(folder):
    # A child starts with its parent's peak memory, so a shell that stays small stands between them.
    command = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", IN_FRESH_PROCESS]
    results = []
    for days in (DAYS, 10 * DAYS):
        path = write(prices(days, ASSETS), folder / "wide.csv")
        output = subprocess.run([*command, path], capture_output=True, text=True, check=True).stdout
        results.append(np.array(output.split(), dtype=float))
        size = path.stat().st_size / 1e6
        print(
            f"{ASSETS:,} x {days:,} ({size:.0f} MB): {results[-1][0]:.2f} s, {results[-1][1]:.0f} MB of memory"
        )
    print("Ten times the rows: {:.1f}x the time, {:.1f}x the memory".format(*results[1] / results[0]))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (wide, long, folder, growth)}
    for name in sys.argv[1:] or jobs:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[name](Path(scratch))
