"""Write what a release stores, for later releases to open: python write_fixtures.py FOLDER

`format_1` was written by commit 11bcc0b. It must never be written again by later code.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from foliogym.agents import train
from foliogym.agents.rl.workspace import Workspace
from foliogym.evaluation import backtest, tune

SMALL = {"steps": 256, "lanes": 8, "rollout_steps": 8, "hidden": 4, "lookback": 24, "validation": 0}
RUNS = {
    "ppo": ("ppo", SMALL | {"batch_size": 32, "lag": 2, "rebalance": "weekly", "cost_bps": 20}),
    "seeds": ("direct", SMALL | {"seeds": 2, "network": "flat", "with_cash": True, "cash_rate": 0.5}),
    "qd": ("qd:steps=5,population=4", {"benchmark": "A0"}),
    "hedge-net": ("hedge-net:epochs=2,layers=4", {}),
}


def stop_after_a_checkpoint(*arguments, write=Workspace.write):
    write(*arguments)
    raise KeyboardInterrupt


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    returns = 0.0003 + 0.01 * np.random.default_rng(0).standard_normal((480, 4))
    dates = pd.bdate_range("2015-01-01", periods=480, name="date")
    prices = pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates, ["A0", "A1", "A2", "A3"])
    prices.round(2).to_csv("prices.csv")

    for name, (agent, options) in RUNS.items():
        train("prices.csv", agent, out=f"runs/{name}", end="2016-10-14", **options)
    tune("prices.csv", "eg", {"eta": "0.01..1"}, trials=2, batch=2, start="2016-06", out="study")
    backtest("prices.csv", ["eg"], start="2016-10-17").save("result")
    Path("result/report.html").unlink()  # 5 MB.
    Workspace.write = stop_after_a_checkpoint
    with suppress(KeyboardInterrupt):
        train("prices.csv", "ppo", out="runs/unfinished", end="2016-10-14", **RUNS["ppo"][1])

    Path("weights").mkdir()
    for run in Path("runs").iterdir():
        backtest("prices.csv", {"it": run}).weights["it"].to_csv(f"weights/{run.name}.csv")
    for events in Path("runs").glob("*/logs/seed-*/"):  # TensorBoard names its files for the machine.
        shutil.rmtree(events)
    for file in [*Path().rglob("*.json"), *Path().rglob("*.toml")]:
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
