"""The default agents against simple answers and classical rivals. A cell is the median of the seeds, and their range.

python benchmarks/agent_studies.py [STUDY ...] [--agents ppo direct] [--seeds 5]
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd
from harness import data_file, hardware

from foliogym import backtest, load_market, train
from foliogym.agents.registry import GROUPS

DRAGON = {
    "AGG": 0.095,
    "DJP": 0.19,
    "BIL": 0.05,
    "EEM": 0.095,
    "GLD": 0.19,
    "IEF": 0.095,
    "VIXM": 0.19,
    "SPY": 0.095,
}
OLPS = [("nyse_o", 10), ("nyse_o", 25), ("nyse_n", 10), ("nyse_n", 25), ("tse", 25), ("msci", 10)]
ONLINE = [*GROUPS["follow-winner"], *GROUPS["follow-loser"], "corn-k"]


def report(title, values, form=".2f"):
    print(f"{title}: {np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})", flush=True)


def leads(result):
    growth = np.log1p(result.returns).mean() * result.scenario.periods_per_year
    return growth.drop("benchmark") - growth["benchmark"]


def tracking(agents, seeds):
    """Tracking error where there is nothing to learn: the Dragon's funds, with their days shuffled and no drift."""
    returns = load_market(data_file("dragon8_etf_ohlcv.csv.gz")).close.pct_change().dropna()
    for benchmark in (DRAGON, {"SPY": 0.6, "AGG": 0.4}):
        for agent in agents:
            for reward in ("relative-return", "tracking-error"):
                errors = []
                for seed in seeds:
                    shuffled = (returns - returns.mean()).sample(frac=1, random_state=seed, replace=True)
                    prices = (1 + shuffled.set_axis(returns.index)).cumprod()
                    run = train(prices, agent, benchmark=benchmark, reward=reward, seed=seed)
                    errors.append(backtest(prices, {"it": run}).metrics.tracking_error["it"])
                report(f"{'Dragon' if benchmark is DRAGON else '60/40'}, {agent}, {reward}", errors, ".2%")


def olps(agents, seeds, sets=OLPS):
    """Lead in log growth over equal weights on the last 40% of a set, after training on the rest."""
    for name, cost in sets:
        market = load_market(f"olps:{name}")
        end = int(0.6 * len(market))
        for agent in agents:
            started = time.perf_counter()
            runs = {seed: train(market, agent, end=end, cost_bps=cost, seed=seed) for seed in seeds}
            seconds = (time.perf_counter() - started) / len(seeds)
            report(f"{name}, {cost} bp, {agent}, {seconds:.0f} s", leads(backtest(market, runs)))


def online(agents, seeds):
    """The best online strategy on the same days, picked in hindsight."""
    for name, cost in OLPS:
        market = load_market(f"olps:{name}")
        best = leads(backtest(market, ONLINE, start=int(0.6 * len(market)) + 1, cost_bps=cost)).nlargest(1)
        print(f"{name}, {cost} bp: {best.index[0]} {best.iloc[0]:.2f}", flush=True)


def variance(agents, seeds):
    """Volatility after 2015 over that of Ledoit and Wolf's minimum variance, on a draw of 60 stocks for each seed."""
    from skfolio.moments import LedoitWolf
    from skfolio.optimization import MeanRisk
    from skfolio.prior import EmpiricalPrior

    stocks = load_market(data_file("sp500_members_close_2005_2023.parquet")).close
    for title, shorts in (("long only", {}), ("with shorts", {"min_weight": -1, "gross": 4})):
        prior, rows = EmpiricalPrior(covariance_estimator=LedoitWolf()), []
        rival = MeanRisk(prior_estimator=prior, min_weights=shorts.get("min_weight", 0))
        for seed in seeds:
            market = load_market(stocks.sample(60, axis=1, random_state=seed))
            options = {"end": 2015, "reward": "variance", "rebalance": "weekly", "seed": seed, **shorts}
            runs = {agent: train(market, agent, **options) for agent in agents}
            metrics = backtest(market, runs | {"ledoit-wolf": rival}).metrics
            rows.append(
                metrics[["volatility", "turnover"]] / metrics.loc["ledoit-wolf", ["volatility", "turnover"]]
            )
        means = pd.concat(rows).groupby(level=0, sort=False).agg(["mean", "min", "max"])
        print(title, means.round(3).to_string(), sep="\n", flush=True)


STUDIES = {"tracking": tracking, "olps": olps, "online": online, "variance": variance}
STUDIES["nyse-o"] = lambda agents, seeds: olps(agents, seeds, OLPS[1:2])

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=", ".join(STUDIES))
    parser.add_argument("--agents", nargs="+", default=["ppo", "direct"])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(hardware())
    for study in arguments.studies or list(STUDIES)[:-1]:
        STUDIES[study](arguments.agents, range(arguments.seeds))
