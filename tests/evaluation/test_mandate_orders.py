"""`allocate` under a mandate."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mandate_samples import GROUPS, all_terms
from samples import random_prices

from foliogym import allocate, backtest


def test_orders_keep_to_the_band_the_turnover_and_the_cap(funds):
    def orders(held, **terms):
        return allocate(
            funds,
            "equal",
            holdings=dict(zip(funds.assets, held, strict=True)),
            wealth=1e6,
            cost_bps=0,
            **terms,
        )

    assert not orders([0.26, 0.24, 0.25, 0.25], band=0.02).due
    assert orders([0.28, 0.22, 0.25, 0.25], band=0.02).orders.value.tolist() == pytest.approx(
        [-3e4, 3e4, 0, 0]
    )
    assert orders([0.7, 0.1, 0.2, 0], max_turnover=0.2).orders.value.tolist() == pytest.approx(
        [-1e5, 0, 0, 1e5], abs=1e-3
    )
    assert orders([0] * 4, max_turnover=0.2, band=0.5).orders.value.tolist() == pytest.approx([2.5e5] * 4)
    capped = orders([0] * 4, capital=1, max_participation=0.01).orders.value
    assert capped.tolist() == pytest.approx(
        (0.01 * (funds.close * funds.columns["volume"]).iloc[-252:].mean()).tolist()
    )


@pytest.mark.parametrize("rebalance", ["daily", "week-end"])
def test_orders_are_those_of_the_backtest(funds, rebalance):
    terms = all_terms(funds) | {
        "trade_at": "close",
        "rebalance": rebalance,
        "start": funds.dates[400],
        "capital": 3e6,
    }
    result, compared = backtest(funds, "random", **terms), 0
    simulator, book = result.scenario.simulator, result.books["random"]
    for row in range(552, 564):
        bar = row - result.scenario.first
        held = simulator.holdings_at(np.array([row]), book.weights)[0].numpy()
        wealth = 3e6 * float(book.growth[:bar].prod())
        today = allocate(
            funds,
            "random",
            end=funds.dates[row],
            holdings=pd.Series(held, funds.assets),
            wealth=wealth,
            **terms,
        )
        assert today.due == bool(book.turnover[bar])
        np.testing.assert_allclose(today.orders.after, book.weights[bar], atol=1e-7)
        compared += today.due
    assert compared > 3


@pytest.mark.parametrize(
    ("terms", "most"),
    [
        ({"max_turnover": 0.02}, 0.02),
        ({"max_turnover": 0.02, "capital": 1e7, "max_participation": 0.002}, 0.02),
        ({"band": 0.5}, 0),
    ],
)
def test_orders_after_a_decision_keep_to_its_turnover_and_band(funds, terms, most):
    close = funds.close.copy()
    close.loc["2016-06-30":"2016-07-04", "A1"] = np.nan
    held = {"A0": 0.1, "A1": 0.7, "A2": 0.1, "A3": 0.1}
    for day in ("2016-07-01", "2016-07-05"):
        today = allocate(
            replace(funds, close=close),
            "equal",
            end=day,
            rebalance="month-end",
            holdings=held,
            wealth=1e5,
            **terms,
        )
        assert today.orders.value.abs().sum() <= 1e5 * most and today.orders.value.drop("A1").min() >= 0


def test_a_leaver_is_sold_whole_although_that_passes_a_limit(funds):
    spells = pd.DataFrame(
        {"ticker": funds.assets, "start_date": "2010-01-01", "end_date": ["2016-07-13", None, None, None]}
    )
    terms = {
        "universe": spells,
        "groups": GROUPS,
        "group_limits": "equity=0.3..",
        "rebalance": "month-end",
        "max_turnover": 0.1,
    }
    held = pd.DataFrame({"asset": funds.assets, "shares": 1000, "price": 100})
    assert allocate(funds, "equal", end="2016-07-13", holdings=held, **terms).orders.shares.tolist() == [
        -1000,
        0,
        0,
        0,
    ]
    breaches = backtest(funds, "equal", end="2016-07-20", **terms).breaches
    assert breaches.reset_index()[["limit", "start", "cause"]].to_numpy().tolist() == [
        ["equity", "2016-07-13", "universe"]
    ]


def test_the_last_bar_of_a_months_last_session_is_due():
    days = pd.bdate_range("2020-01-02", "2020-01-31")
    hours = pd.DatetimeIndex([day + pd.Timedelta(hours=hour) for day in days for hour in range(10, 17)])
    prices = random_prices(len(hours), 3).set_axis(hours)
    today, earlier = (allocate(own, "equal", rebalance="month-end") for own in (prices, prices.iloc[:-1]))
    assert today.due and today.next_rebalance == "2020-02-28 16:00:00"
    assert not earlier.due and earlier.next_rebalance == "2020-01-31 16:00:00"


def test_deciding_afresh_does_not_restart_the_benchmark(funds):
    terms = {"benchmark": "hold", "max_tracking_error": 1e-6, "start": funds.dates[100]}
    grown = funds.close.iloc[-1] / funds.close.iloc[99]
    np.testing.assert_allclose(
        allocate(funds, "equal", now=True, **terms).weights, grown / grown.sum(), atol=1e-4
    )


def test_allocate_says_when_an_account_lies_outside_a_limit(funds, caplog):
    terms = {"groups": GROUPS, "group_limits": "equity=..0.7", "rebalance": "month-end", "end": "2016-07-13"}
    assert (
        not allocate(funds, "equal", holdings={"A0": 0.98}, **terms).due
        and "outside equity by 28.00%" in caplog.text
    )
