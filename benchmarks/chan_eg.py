"""Ernest Chan's experiments with EG, 2007-2013: cash against SPY, and the members of the S&P 500.

python benchmarks/chan_eg.py [--spy FILE] [--members FILE]
"""

import argparse

import numpy as np
from harness import data_file

from foliogym.evaluation import backtest
from foliogym.markets import load_market

EG = "eg:eta=0.01"
CASH, CASH_RATE = "cash at 2%", 0.02


def closes(path):
    """Only those years: an online strategy would learn from anything earlier."""
    return load_market(path).close.loc["2007":"2013"]


def report(title, prices, policies, reported):
    fees = {asset: 0 if asset == CASH else 10 for asset in prices}
    free, costly = (backtest(prices, policies, cost_bps=cost) for cost in (0, fees))
    print(
        f"\n{title}\n\n| Policy | CAGR | CAGR at 10 bp | Sharpe | Max drawdown | Chan's CAGR |\n{'|---' * 6}|"
    )
    for label in policies:
        row = free.metrics.loc[label]
        print(
            f"| {label} | {row.cagr:.2%} | {costly.metrics.cagr[label]:.2%} | {row.sharpe:.2f} "
            f"| {row.max_drawdown:.1%} | {reported.get(label, '')} |"
        )
    print()
    for label in policies:
        largest = free.weights[label].iloc[-1].nlargest(3)
        print(f"{label} ends with", ", ".join(f"{asset} {w:.2%}" for asset, w in largest.items() if w))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--spy", metavar="FILE", help="adjusted closes that include SPY")
    parser.add_argument("--members", metavar="FILE", help="adjusted closes of the index's members")
    arguments = parser.parse_args()

    spy = closes(arguments.spy or data_file("track_targets_close.csv.gz"))[["SPY"]]
    spy[CASH] = (1 + CASH_RATE) ** (np.arange(len(spy)) / 252)
    report(
        "Cash at 2% and SPY",
        spy,
        {"eg": EG, "equal": "equal", "SPY": "fixed:SPY=1", "bcrp": "bcrp"},
        {"eg": "4%", "SPY": "5%"},
    )
    members = closes(arguments.members or data_file("sp500_members_close_2005_2023.parquet"))
    report(
        f"{members.shape[1]} members of the S&P 500",
        members,
        {"eg": EG, "equal": "equal", "best-stock": "best-stock", "bcrp": "bcrp"},
        {"eg": "0.5%", "equal": "0.2%", "best-stock": "39.58%", "bcrp": "39.92%"},
    )
