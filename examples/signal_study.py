"""A sector-neutral long-short study of your own signal: walk-forward, after market impact, with its capacity."""

import numpy as np

from foliogym import backtest, load_market

# Forty made-up stocks that each trade 20M a day, in four sectors.
market = load_market("synthetic:trend:assets=40,bars=2500,volume=20e6")
sectors = {asset: f"sector {number % 4}" for number, asset in enumerate(market.assets)}

# A signal is a table by date and asset, dated when each value was known. This one is published on Fridays.
signal = np.log(market.close).diff(60)[market.dates.day_name() == "Friday"]
signal.to_csv("signal.csv")

result = backtest(
    market,
    {
        "agent": "direct:features=signal.csv,long_short=true,steps=100000",
        "momentum": "momentum:long_short=true",
    },
    walk_forward=True,
    folds=3,
    groups=sectors,
    group_limits="*=0..0",
    capital=10e6,
    impact=1,
    borrow_fee=0.005,
    trade_at="open",
    rebalance="week-end",
)
print(
    result.metrics[["cagr", "sharpe", "turnover", "impact_costs", "gross_exposure", "net_exposure"]].round(3)
)
print(result.verdict)
print(result.verdict.capacity.round(3))  # Each policy's lead over cash, by starting capital.
