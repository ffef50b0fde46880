"""Prices with opens and volumes, and terms, for the tests of mandates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from foliogym.markets import load_market

GROUPS = "equity=A0,A1,bonds=A2,A3"
QUICK = {"steps": 500, "lanes": 12, "rollout_steps": 8, "lookback": 30}


def with_bars(close, rng):
    """The market, with opens between the closes, a few of them missing, and volumes of about a million in money."""
    opens = np.sqrt(close.ffill().shift().fillna(close) * close) * rng.lognormal(0, 0.003, close.shape)
    volumes = (
        rng.lognormal(13, 0.5, close.shape) * rng.lognormal(0, 1, close.shape[1]) / close.where(close > 0)
    )
    columns = {
        "open": opens.mask(rng.random(close.shape) < 0.02 * close.isna().any(axis=None)),
        "volume": volumes,
    }
    return replace(load_market(close), columns=columns)


def all_terms(market):
    dates = market.dates
    return {
        "capital": 1e6, "impact": 1, "max_participation": 0.05, "fee_per_trade": 1, "trade_at": "open", "band": 0.005,
        "cost_bps": pd.DataFrame({"*": [5, 9]}, dates[[0, 540]]), "rebalance": "week-end", "delisting_return": -0.3,
        "groups": GROUPS, "group_limits": "equity=..0.6", "max_turnover": 0.2, "max_tracking_error": 0.05,
        "universe": pd.DataFrame({"ticker": market.assets, "start_date": dates[0], "end_date": [None, None, None, dates[560]]}),
    }  # fmt: skip
