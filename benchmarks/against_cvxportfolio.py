"""The same books as cvxportfolio, and the time that each takes.

cvxportfolio is under the GPL, and runs in an environment of its own:

    python -m venv peer && peer/bin/pip install cvxportfolio
    python benchmarks/against_cvxportfolio.py peer/bin/python

What differs by design:

- It trades to shares of the wealth before costs, and pays them from cash, which goes below zero. Here weights are
  shares of what the costs leave.
- Its volatility is from opens. Its volume is that of the trade's own day, which is not known at the open; here it is
  the past year's mean.
- It drops the part of an order that passes the cap. Here that part stays open.

So it is run twice: with our trades and our estimates, where the books must agree, and as it comes.
"""

import argparse
import json
import logging
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import best_seconds, data_file, hardware

from foliogym import backtest, load_market

BARS, YEAR = 1000, 252
COSTS = {"capital": 100e6, "cost_bps": 5, "impact": 1}


def peer(python, folder, **job):
    script = Path(__file__).with_name("cvxportfolio_peer.py")
    printed = subprocess.run(
        [python, script, folder, json.dumps(job)], stdout=subprocess.PIPE, check=True
    ).stdout
    return json.loads(printed.splitlines()[-1])


def compare(python, market, folder):
    close, opens = market.close, market.columns["open"]
    volume, start = market.columns["volume"] * close, market.day(-BARS)
    # A month's winners, so that there is much to trade.
    scores = np.exp(10 * close.pct_change(21)).iloc[-BARS - 1 : -1]
    targets = scores.div(scores.sum(axis=1), axis=0)

    def at_next_open(table):
        return table.reindex(close.index).shift().iloc[-len(close) + 1 :]

    tables = {
        "returns": opens.pct_change().shift(-1).fillna(0).iloc[1:],
        "volume": volume.iloc[1:],
        "mean_volume": at_next_open(volume.rolling(YEAR, 1).mean()),
        "volatility": at_next_open((close.pct_change() ** 2).rolling(YEAR, 1).mean() ** 0.5).fillna(0),
        "targets": at_next_open(targets).dropna(),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv")

    def ours(**terms):
        return backtest(market, targets, start=start, trade_at="open", **COSTS | terms)

    for name, terms in {"linear costs": {"impact": 0}, "with impact": {}}.items():
        result = ours(**terms)
        book = result.books["weights"]
        at_next_open(result.weights["weights"].mul(1 - book.cost.numpy(), axis=0)).dropna().to_csv(
            folder / "traded.csv"
        )
        wealth = COSTS["capital"] * np.append(1, book.growth_between_trades.cumprod(0))[:-1]
        same = peer(python, folder, weights="traded", our_estimates=True, **COSTS | terms)["wealth"]
        usual = peer(python, folder, weights="targets", **COSTS | terms)["wealth"]
        growth = [(own[-1] / own[0]) ** (YEAR / BARS) - 1 for own in (wealth, usual)]
        print(f"  {name}: wealth differs by {np.abs(same / wealth - 1).max():.0e} at most.", end=" ")
        print(f"A year's growth is {growth[0]:.3%}, and {growth[1]:.3%} as it comes.")

    group = list(market.assets[: len(market.assets) // 2])
    limits = {"max_turnover": 0.05, "groups": {"half": group}, "group_limits": "half=..0.48"}
    jobs = {
        "impact": ({}, {}),
        "and a cap on volume": ({"max_participation": 0.001},) * 2,
        "and limits on turnover and a group": (limits, {"max_turnover": 0.05, "group": group, "most": 0.48}),
    }
    for name, (terms, job) in jobs.items():
        seconds = best_seconds(lambda terms=terms: ours(**terms).metrics)
        theirs = peer(python, folder, weights="targets", **COSTS | job)["seconds"]
        bound = ", ".join(f"{limit} {share:.0%}" for (_, limit), share in ours(**terms).limits.bound.items())
        print(f"  {name:35} {seconds:6.3f} s {theirs:6.1f} s {theirs / seconds:5.0f}x  {bound}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("python", help="an interpreter that has cvxportfolio")
    python = parser.parse_args().python
    logging.disable(logging.WARNING)
    dow = load_market(data_file("dow30_ohlcv.csv.gz"))
    markets = [
        dow.select([asset for asset in dow.assets if dow.close[asset].notna().all()]),
        load_market("synthetic:noise:assets=500,bars=1300,volume=20e6"),
    ]
    print(f"{hardware()}; {BARS:,} bars")
    for market in markets:
        print(f"{len(market.assets)} assets")
        with tempfile.TemporaryDirectory() as folder:
            compare(python, market, Path(folder))
