"""FinRL's portfolio env, set up as its tutorial does."""

import importlib.util
import sys
import types

import numpy as np
import pandas as pd

INDICATORS = ["macd", "rsi_30", "cci_30", "dx_30", "close_30_sma", "close_60_sma"]
LOOKBACK = 252


def _import(name):
    # The package's own __init__ imports broker clients that it does not declare.
    if "finrl" not in sys.modules:
        package = types.ModuleType("finrl")
        package.__path__ = list(importlib.util.find_spec("finrl").submodule_search_locations)
        sys.modules["finrl"] = package
    return importlib.import_module(name)


def with_features(table):
    """A long table with FinRL's indicators and covariances, indexed by day, less the first year."""
    engineer = _import("finrl.meta.preprocessor.preprocessors").FeatureEngineer(
        tech_indicator_list=INDICATORS
    )
    table = engineer.preprocess_data(table).sort_values(["date", "tic"], ignore_index=True)
    table.index = table.date.factorize()[0]
    dates, matrices = table.date.unique()[LOOKBACK:], []
    for day in range(LOOKBACK, LOOKBACK + len(dates)):
        closes = table.loc[day - LOOKBACK : day].pivot_table(index="date", columns="tic", values="close")
        matrices.append(closes.pct_change().dropna().cov().to_numpy())
    table = table.merge(pd.DataFrame({"date": dates, "cov_list": matrices})).sort_values(["date", "tic"])
    return table.set_axis(table.date.factorize()[0])


def make_env(table):
    """The env over a table from `with_features`. At each episode's end it writes plots to ./results."""
    assets = table.tic.nunique()
    return _import("finrl.meta.env_portfolio_allocation.env_portfolio").StockPortfolioEnv(
        table, assets, 100, 1e6, 0, 1e-4, assets, assets, INDICATORS
    )


def weights_of(actions):
    return np.exp(actions) / np.exp(actions).sum(axis=-1, keepdims=True)
