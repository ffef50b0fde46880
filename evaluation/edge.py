"""How much of a synthetic market's edge a policy captures, with the luck of the path taken out."""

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
    """Each policy's annual log growth after costs, with each day's return replaced by its expectation."""
    scenario = result.scenario
    means = (process.drift + process.signals(scenario.market.relatives - 1))[scenario.first : -1]
    growth = {}
    for label, frame in result.weights.items():
        weights = frame.to_numpy()
        growth[label] = ((weights * means).sum(axis=1) - weights**2 @ process.variances / 2).mean()
    return pd.Series(growth, dtype=float) * scenario.periods_per_year - result.metrics.costs


def edge_captured(data: str, policies: Any, *, bars: int = 20_000, **options: Any) -> pd.DataFrame:
    """Score fitted `policies` on a new path of the synthetic market `data`.

    `share` is a policy's expected growth over equal weight's, as a share of the oracle's on the same terms.
    """
    process = read_process(data).another_path(bars + WARM_UP + 1)
    market = process.market()
    everyone = label_policies(policies, RunPlugins(features=options.get("features", ()))) | {
        "oracle": Oracle()
    }
    # The path is new, so no date on it was trained on.
    options |= {"start": market.day(WARM_UP + 1), "in_sample": True, "benchmark": "equal"}
    result = backtest(market, everyone, **options)
    growth = expected_growth(result, process)
    edge = growth - growth[BENCHMARK]
    share = edge / edge["oracle"] if edge["oracle"] > 1e-4 else np.nan
    return pd.DataFrame({"expected_growth": growth, "share": share, "turnover": result.metrics.turnover})
