"""What a mandate does to training, what capital does to an agent, and what survivorship is worth.

python benchmarks/mandates.py training | capital | survivorship
"""

import argparse
import logging
import time

import pandas as pd
from harness import data_file, hardware

from foliogym import backtest, load_market, train


def all_terms(market):
    assets, dates = list(market.assets), market.dates
    half, most = len(assets) // 2, len(assets) * 7 // 8
    spells = pd.DataFrame({"ticker": assets, "start_date": dates[0], "end_date": pd.NaT})
    spells.loc[0, "start_date"], spells.loc[1, "end_date"] = dates[len(dates) // 4], dates[len(dates) // 2]
    return {
        "capital": 50e6,
        "impact": 1,
        "max_participation": 0.05,
        "fee_per_trade": 1,
        "cost_bps": pd.DataFrame({"*": [5, 2]}, dates[[0, len(dates) // 2]]),
        "trade_at": "open",
        "band": 0.005,
        "groups": {"equity": assets[:half], "bonds": assets[half:most], "other": assets[most:]},
        "group_limits": "equity=0..0.7,bonds=0.2..",
        "max_turnover": 0.2,
        "max_tracking_error": 0.03,
        "universe": spells,
        "delisting_return": -0.3,
    }


def training(steps):
    """Seconds with no terms, and the multiples of that with more and more of them."""

    def seconds(market, agent, steps=steps, **terms):
        start = time.perf_counter()
        train(market, agent, steps=steps, **terms)
        return time.perf_counter() - start

    markets = {
        "8 made-up funds": load_market("synthetic:trend:volume=100e6"),
        "Dow 30": load_market(data_file("dow30_ohlcv.csv.gz")),
    }
    print(f"{'':35} no terms | times as long with: impact at the open, and group limits, and all terms")
    for name, market in markets.items():
        every = all_terms(market)
        costs = {key: every[key] for key in ("capital", "impact", "fee_per_trade", "cost_bps", "trade_at")}
        grouped = costs | {key: every[key] for key in ("groups", "group_limits")}
        for agent in ("ppo", "direct"):
            seconds(market, agent, 1, **every)  # Compiles.
            for rebalance in ("daily", "month-end"):
                plain, *bound = (
                    seconds(market, agent, rebalance=rebalance, **own) for own in ({}, costs, grouped, every)
                )
                ratios = "".join(f"{own / plain:6.1f}x" for own in bound)
                print(f"{name:16} {agent:7} {rebalance:10} {plain:6.1f} s {ratios}", flush=True)


def capital(steps, seeds=5):
    """Agents that were trained at several capitals or without impact, each tested at the largest."""
    rows = []
    for agent in ("ppo", "direct"):
        for seed in range(seeds):
            market = load_market(f"synthetic:trend:volume=100e6,seed={seed}")
            runs = {
                name: train(market, agent, steps=steps, seed=seed, **terms)
                for name, terms in {
                    "no impact": {},
                    "10M": {"capital": 10e6, "impact": 1},
                    "300M": {"capital": 300e6, "impact": 1},
                }.items()
            }
            result = backtest(market, runs, capital=300e6, impact=1)
            figures = result.metrics.join(result.verdict.table).drop("benchmark")
            rows.append(figures[["turnover", "impact_costs", "lead"]].assign(agent=agent, seed=seed))
    table = pd.concat(rows).groupby(["agent", "policy"], sort=False)[["turnover", "impact_costs", "lead"]]
    print(table.agg(["median", "min", "max"]).round(3).to_string())


def survivorship(_):
    """Equal weights on the members of the day, and on those that were members at the end."""
    market = load_market(data_file("sp500_point_in_time_ohlcv_2013_2018.parquet"), jumps="real")
    spells = data_file("sp500_membership.csv")
    survivors = [asset for asset, listed in zip(market.assets, market.listed[-1], strict=True) if listed]
    studies = {
        "All, while they have prices": {},
        "Members of the day": {"universe": spells},
        "All, and -30% for those whose prices end": {"delisting_return": -0.3},
        "Only those that are there at the end": {"assets": survivors},
    }
    for name, terms in studies.items():
        # Before March, the panel has one stock.
        result = backtest(market, "equal", start="2013-03", rebalance="month-end", **terms)
        held = (result.weights["equal"] > 0).sum(axis=1).mean()
        print(f"{name:44} {held:4.0f} stocks {result.metrics.cagr['equal']:6.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=["training", "capital", "survivorship"])
    parser.add_argument("--steps", type=int, default=1_000_000)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(hardware())
    globals()[arguments.study](arguments.steps)
