"""A price that has stopped, or was long missing, is no evidence of low risk."""

import numpy as np
import pandas as pd
import pytest
from samples import random_prices
from test_every_policy import quick

from foliogym.evaluation import allocate, backtest
from foliogym.markets import load_market

PRICES = random_prices(700, 5, seed=8)


def spoilt(kind):
    prices = PRICES.copy()
    if kind == "filled forward":
        prices.iloc[600:, 0] = prices.iloc[600, 0]
    elif kind == "filled backward":
        prices.iloc[:670, 0] = prices.iloc[670, 0]
    else:
        prices.iloc[500:690, 0] = np.nan
    return prices


@pytest.mark.parametrize("kind", ["filled forward", "filled backward", "back from a gap"])
@pytest.mark.parametrize(
    "policy", ["min-variance", "mean-variance", "risk-parity", "inverse-volatility", "hrp", "skfolio"]
)
def test_an_optimiser_holds_none_of_it(policy, kind):
    weights = allocate(spoilt(kind), policy, now=True).weights
    assert weights["A0"] == 0 and weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "filled forward") for name in ("ppo", "qd", "least-squares", "hedge-net", "racorn-k")]
    + [("ppo", "back from a gap"), ("hedge-net", "back from a gap")],
)
def test_no_other_policy_that_weighs_risk_wants_it(name, kind):
    # The default agent starts from its benchmark, which holds such an asset.
    policy = "ppo:network=shared,validation=0,steps=1" if name == "ppo" else quick(name)
    decisions = backtest(spoilt(kind), {"it": policy}, start=PRICES.index[692]).decisions["it"]
    assert not decisions["A0"].any() and decisions.to_numpy().any()


@pytest.mark.parametrize("kind", ["filled forward", "filled backward", "back from a gap"])
def test_an_agent_that_seeks_low_variance_holds_none_of_it(kind):
    assert allocate(spoilt(kind), "direct:reward=variance,validation=0,steps=1").weights["A0"] < 1e-9


def test_it_is_held_again_once_it_has_the_history():
    prices = PRICES.copy()
    prices.iloc[200:400, 0] = np.nan
    wanted = backtest(prices, "min-variance:lookback=100", start=PRICES.index[300]).decisions["min-variance"][
        "A0"
    ]
    assert wanted.ne(0).idxmax() == PRICES.index[490]


def test_three_still_months_are_enough_and_a_bill_fund_may_pause():
    monthly = PRICES.iloc[::21].copy()
    monthly.iloc[-4:, 0] = monthly.iloc[-4, 0]
    assert allocate(monthly, "min-variance").weights["A0"] == 0
    steps = np.zeros(700)
    steps[np.cumsum(np.resize([3, 8, 5, 14, 2], 108))] = 0.01
    assert load_market(PRICES.assign(BILL=90 + steps.cumsum(), CASH=1.0)).active.all()


@pytest.mark.parametrize(
    ("pace", "lookback", "pause", "filled"),
    [("5min", 252, 200, True), ("5min", 252, 200, False), ("B", 40, 9, True), ("ME", 24, 8, False)],
)
def test_a_pause_is_judged_against_the_lookback(pace, lookback, pause, filled):
    prices = PRICES.set_axis(pd.date_range("1960-01-01", periods=700, freq=pace)).copy()
    prices.iloc[-pause:, 0] = prices.iloc[-pause - 1, 0] if filled else np.nan
    assert allocate(prices, f"min-variance:lookback={lookback}", now=True).weights["A0"] == 0


def test_nights_and_weekends_are_no_pause():
    prices = PRICES.set_axis(pd.date_range("2021-01-04 10:00", periods=700, freq="h")).copy()
    prices.loc[(prices.index.day_of_week > 4) | ~prices.index.hour.isin(range(10, 17)), "A0"] = np.nan
    assert load_market(prices).risk_is_known(252)[300:].all()
