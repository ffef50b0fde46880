"""Faults with data that users meet in similar tools, ruled out for every registered policy."""

import numpy as np
import pandas as pd
import pytest
import stockstats
from samples import as_ohlcv, random_prices
from test_every_policy import NAMES, quick

from foliogym.evaluation import backtest
from foliogym.features.indicators import indicator
from foliogym.markets import DELISTING_BARS, load_market

BARS, START, MISSING, LISTING, LAST_PRICE = 620, 560, 565, 580, 590
CASHED = LAST_PRICE + DELISTING_BARS

# Every day of the week, so that 252 is wrong. A1 misses a close, A2 is delisted, and A7 lists late.
PRICES = random_prices(BARS, 8, seed=5).set_axis(pd.date_range("2018-01-01", periods=BARS, name="date"))
PRICES.iloc[MISSING, 1] = PRICES.iloc[LAST_PRICE + 1 :, 2] = PRICES.iloc[:LISTING, 7] = np.nan
DAYS = PRICES.index


def run(name, prices):

    return backtest(prices, {"it": quick(name)}, start=DAYS[START], cost_bps=0, benchmark="A0")


@pytest.fixture(scope="module", params=NAMES)
def case(request):
    return request.param, run(request.param, PRICES)


def values_held(result):
    """The money in each asset after each close's trade."""
    wealth = (1 + result.returns["it"]).cumprod().reindex(result.weights["it"].index, fill_value=1)
    return result.weights["it"].mul(wealth, axis=0)


def test_a_missing_close_freezes_the_position_and_keeps_the_asset(case):
    held = values_held(case[1])
    assert list(held) == list(PRICES)
    assert held["A1"][DAYS[MISSING]] == pytest.approx(held["A1"][DAYS[MISSING - 1]])


def test_a_late_listing_is_not_held_early_and_changes_nothing_before_it(case):
    name, result = case
    assert not result.weights["it"]["A7"][: DAYS[LISTING - 1]].any()
    if not result.metrics.hindsight["it"]:
        before = PRICES.iloc[: LISTING + 1].assign(A7=np.nan)
        # Training draws its noise column by column, so there the empty column stays. Others lose it.
        before = before if quick(name).needs_fit else before.drop(columns="A7")
        rows = (
            before.reset_index()
            .melt("date", var_name="tic", value_name="close")
            .sample(frac=1, random_state=0)
        )
        earlier = run(name, rows).returns["it"]
        np.testing.assert_allclose(result.returns["it"][earlier.index], earlier, atol=1e-7)


def test_a_delisted_position_is_frozen_and_turns_to_cash_once_at_its_last_price(case):
    result = case[1]
    held = values_held(result)["A2"]
    np.testing.assert_allclose(held[DAYS[LAST_PRICE] : DAYS[CASHED - 1]], held[DAYS[LAST_PRICE]], atol=1e-12)
    assert not held[DAYS[CASHED] :].any()
    moves = PRICES.ffill().pct_change().shift(-1)
    earned = (result.weights["it"] * moves).loc[DAYS[START - 1] : DAYS[-2]].sum(axis=1)
    np.testing.assert_allclose(result.returns["it"], earned, atol=1e-12)


def test_a_year_is_not_taken_to_be_252_bars(case):
    returns, metrics = case[1].returns["it"], case[1].metrics.loc["it"]
    assert metrics.cagr == pytest.approx((1 + returns).prod() ** (365 / len(returns)) - 1)
    assert metrics.volatility == pytest.approx(returns.std() * 365**0.5)


@pytest.mark.parametrize("pace", ["B", "D", "W", "ME", "6h"])
def test_doubling_in_two_years_is_41_percent_a_year(pace):
    dates = pd.date_range("2020-12-31", "2022-12-31" if pace != "W" else "2023-01-01", freq=pace)
    prices = pd.DataFrame({"A": np.geomspace(1, 2, len(dates))}, dates)
    assert backtest(prices, "hold", cost_bps=0).metrics.cagr["hold"] == pytest.approx(2**0.5 - 1, abs=1e-3)


def test_shuffled_rows_give_each_asset_its_own_indicators():
    rows = as_ohlcv(PRICES)
    market = load_market(rows.sample(frac=1, random_state=0))
    for column, (_, bars) in enumerate(rows.groupby("tic")):
        own = stockstats.wrap(bars.drop(columns="tic"))
        for name in ("macd", "cci_30"):
            np.testing.assert_allclose(indicator(market, name)[market.tradable[:, column], column], own[name])
