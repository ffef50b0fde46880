"""How much of a synthetic market's edge a policy captures, in expected rather than realised returns."""

from typing import Any

import numpy as np
import pandas as pd

from ..agents.baselines.oracle import Oracle
from ..agents.catalogue import label_policies
from ..core.settings import RunPlugins
from ..markets.datasets.synthetic import WARM_UP, Process, read_process
from .backtesting.backtest import backtest
from .performance import BENCHMARK
from .result import Result


def expected_growth(result: Result, process: Process) -> pd.Series:
    """Each policy's annualised log growth after costs, with each day's return replaced by its expectation."""
    scenario = result.scenario
    means = (process.drift + process.signals(scenario.market.relatives - 1))[scenario.first : -1]
    growth = {}
    for label, frame in result.weights.items():
        weights = frame.to_numpy()
        growth[label] = ((weights * means).sum(axis=1) - weights**2 @ process.variances / 2).mean()
    return pd.Series(growth, dtype=float) * scenario.periods_per_year - result.metrics.costs


def edge_captured(data: str, policies: Any, *, bars: int = 20_000, **options: Any) -> pd.DataFrame:
    """Score fitted policies out of sample, on a new path of a synthetic market.

    The table has a row per policy, the oracle and the equal-weight benchmark. `expected_growth` is annualised
    and after costs. `share` is its excess over equal weight's, as a fraction of the oracle's on the same
    terms, and NaN if the oracle has no edge.

    Args:
        data: A synthetic market, such as `synthetic:trend`.
        policies: Policies or trained runs, as `backtest` takes them.
        bars: Length of the new path, in bars.
        **options: Passed to `backtest`, such as `cost_bps`, except `start`, `in_sample` and `benchmark`.

    >>> table = edge_captured("synthetic:trend:assets=3", "equal", bars=100, cost_bps=0)
    >>> table["share"].round(2).to_dict()
    {'equal': 0.0, 'oracle': 1.0, 'benchmark': 0.0}
    """
    process = read_process(data).another_path(bars + WARM_UP + 1)
    market = process.market()
    labelled = label_policies(policies, RunPlugins(features=options.get("features", ())))
    # The path is new, so no date on it was trained on.
    options |= {"start": market.day(WARM_UP + 1), "in_sample": True, "benchmark": "equal"}
    result = backtest(market, labelled | {"oracle": Oracle()}, **options)
    growth = expected_growth(result, process)
    edge = growth - growth[BENCHMARK]
    share = edge / edge["oracle"] if edge["oracle"] > 1e-4 else np.nan
    return pd.DataFrame({"expected_growth": growth, "share": share, "turnover": result.metrics.turnover})
