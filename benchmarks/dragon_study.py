"""PPO against the Dragon portfolio, January 2020 to August 2021. Prints Markdown tables.

python benchmarks/dragon_study.py [--device cuda] [--seeds 5] [--steps N]
"""

import argparse
import logging

import numpy as np
from harness import data_file

from foliogym.agents import train
from foliogym.evaluation import backtest
from foliogym.markets import load_market

TEST = {"start": "2020-01-01", "end": "2021-08-31"}
PUBLISHED = {"PPO, published settings": {"preset": "published"}}
BOTH = PUBLISHED | {"PPO, our defaults": {}}
OTHER_REWARDS = {
    f"PPO, published, reward {reward}": {"preset": "published", "reward": reward}
    for reward in ("return", "portfolio-value")
}
STUDIES = {
    "Replica, dated correctly, no costs": ("dragon8_monthend_close.csv.gz", 0, BOTH | OTHER_REWARDS),
    "Replica with the study's look-ahead, no costs": ("dragon8_monthstart_close.csv.gz", 0, PUBLISHED),
    "Tradable funds, 5 bp": ("dragon8_etf_ohlcv.csv.gz", 5, BOTH),
}
CASH_AND_VOLATILITY = {"CSH", "LOV", "BIL", "VIXM"}


def row(name, result, label):
    figures = result.metrics.loc[label]
    t_value = figures.information_ratio * np.sqrt(len(result.returns) / result.scenario.periods_per_year)
    seeds = result.seeds.cagr[label] if len(result.seeds) else None
    spread = "" if seeds is None else f"{seeds.min():.1%} to {seeds.max():.1%}"
    cells = f"{figures.cagr:.1%} | {spread} | {figures.sharpe:.2f} | {figures.max_drawdown:.1%} | {figures.turnover:.0f}"
    print(f"| {name} | {cells} | {'' if np.isnan(t_value) else f'{t_value:.2f}'} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--defaults", action="store_true", help="only the rows of our default agent")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="Default: each agent's own.")
    arguments = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    defaults_only = arguments.pop("defaults")
    logging.disable(logging.WARNING)
    for title, (file, cost, agents) in STUDIES.items():
        market, terms = load_market(data_file(file)), {"benchmark": "dragon", "cost_bps": cost}
        print(
            f"\n{title}\n\n| | CAGR | Seeds' CAGR | Sharpe | Drawdown | Turnover | t of lead |\n{'|---' * 7}|"
        )
        for name, options in agents.items():
            if defaults_only and options:
                continue
            run = train(market, end="2019-12-31", **terms, **options, **arguments)
            row(name, backtest(market, {"it": run}, **TEST), "it")
        fixed = backtest(market, ["equal", "random"], **TEST, **terms)
        for name, label in (("Dragon", "benchmark"), ("Equal weight", "equal"), ("Random", "random")):
            row(name, fixed, label)
        risky = [asset for asset in market.assets if asset not in CASH_AND_VOLATILITY]
        row(
            "Minimum variance",
            backtest(market, ["min-variance"], assets=risky, **TEST, **terms),
            "min-variance",
        )
