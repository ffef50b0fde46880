"""Runs in cvxportfolio's own environment, for against_cvxportfolio.py: python cvxportfolio_peer.py FOLDER JOB"""

import json
import sys
import time
import warnings
from pathlib import Path

import cvxportfolio as cvx
import pandas as pd

warnings.simplefilter("ignore")
folder, job = Path(sys.argv[1]), json.loads(sys.argv[2])


def table(name):
    return pd.read_csv(folder / f"{name}.csv", index_col=0, parse_dates=True, float_precision="round_trip")


def with_cash(weights):
    return weights.assign(cash=1 - weights.sum(axis=1))


returns, weights = table("returns").assign(cash=0.0), with_cash(table(job["weights"]))
own = {"sigma": table("volatility")} if job.get("our_estimates") else {}
volumes = table("mean_volume" if job.get("our_estimates") else "volume")
policy = cvx.FixedWeights(weights)
if turnover := job.get("max_turnover"):
    in_group = pd.Series(returns.columns[:-1].isin(job["group"]).astype(float), returns.columns[:-1])
    # The nearest book within the limits. Its turnover is half of bought plus sold.
    limits = [
        cvx.LongOnly(),
        cvx.NoCash(),
        cvx.TurnoverLimit(turnover / 2),
        cvx.FactorMaxLimit(in_group, job["most"]),
    ]
    policy = cvx.SinglePeriodOptimization(
        -cvx.DiagonalCovariance(pd.Series(1.0, in_group.index)),
        limits,
        include_cash_return=False,
        benchmark=policy,
    )
holdings = weights.iloc[0] * job["capital"] if turnover else None

start = time.perf_counter()
simulator = cvx.MarketSimulator(
    market_data=cvx.UserProvidedMarketData(
        returns, volumes, cash_key="cash", min_history=pd.Timedelta(0), base_location=folder
    ),
    costs=[cvx.TransactionCost(a=job["cost_bps"] / 1e4, b=job["impact"] or None, **own)],
    max_fraction_liquidity=job.get("max_participation"),
    base_location=folder,
)
result = simulator.backtest(policy, weights.index[0], weights.index[-1], job["capital"], holdings)
print(
    json.dumps(
        {"seconds": time.perf_counter() - start, "wealth": result.v.tolist(), "version": cvx.__version__}
    )
)
