"""The ledger against closed forms, and against a count of shares and cash that shares no code with it."""

import numpy as np
import pandas as pd
import pytest
import torch
from samples import ragged, random_prices
from scipy.optimize import minimize
from share_count import count_shares

from foliogym.core import SettingError
from foliogym.core.settings import Terms
from foliogym.envs import Scenario
from foliogym.evaluation import backtest
from foliogym.markets import load_market


def flat(bars=12, assets=2):
    return random_prices(bars, assets, drift=0, noise=0)


def table(prices, rows):
    return pd.DataFrame(rows, prices.index[: len(rows)], prices.columns, dtype=float)


def test_swapping_the_whole_book_has_a_closed_form():
    prices, fee, swaps = flat(), 0.01, 10
    result = backtest(prices, [table(prices, [[1, 0], [0, 1]] * 5 + [[1, 0]])], cost_bps=100)
    assert result.metrics.final_wealth["weights"] == pytest.approx(
        ((1 - fee) / (1 + fee)) ** swaps / (1 + fee), rel=1e-11
    )


def test_cash_is_free_to_enter_and_leave():
    prices = flat(5)
    returns = backtest(prices, [table(prices, [[0, 0], [1, 0], [0, 1], [0, 0]])], cost_bps=100).returns[
        "weights"
    ]
    np.testing.assert_allclose(1 + returns, [1, 1 / 1.01, 0.99 / 1.01, 0.99], rtol=1e-12)


def test_buy_and_hold_drifts_and_never_trades_again(market):
    result = backtest(market, ["hold"], cost_bps=50)
    expected = (market.close / market.close.iloc[0]).mean(axis=1).iloc[1:] / 1.005
    np.testing.assert_allclose((1 + result.returns["hold"]).cumprod(), expected, rtol=1e-12)
    years = len(result.returns) / market.periods_per_year
    assert result.metrics.turnover["hold"] * years == pytest.approx(1 / 1.005)


@pytest.mark.parametrize(
    "options", [{}, {"max_weight": 0.3, "min_weight": 0.05, "lag": 2, "rebalance": "weekly"}]
)
def test_the_order_of_columns_changes_nothing(options):
    prices, policies = ragged(random_prices(200, 5)), ["random", "eg", "ons", "min-variance:lookback=30"]
    forwards, backwards = (backtest(p, policies, **options).returns for p in (prices, prices.iloc[:, ::-1]))
    pd.testing.assert_frame_equal(forwards, backwards, atol=1e-10, rtol=0)


def test_fixed_weights_are_held_exactly(market):
    weights = backtest(market, ["fixed:A0=0.7,A1=0.3"]).weights["fixed"]
    assert (weights.to_numpy() == [0.7, 0.3, 0, 0, 0]).all()


@pytest.mark.parametrize("seed", range(12))
def test_long_short_books_agree_with_a_count_of_shares(seed):
    rng = np.random.default_rng(seed)
    market = load_market(random_prices(60, 4, seed, noise=0.02))
    rates, lag, every = rng.uniform(0, 0.05, 4), seed % 3, [1, 1, 5, 7][seed % 4]
    targets = rng.normal(0.15, 0.4, (60, 4))
    result = backtest(
        market,
        [table(market.close, targets)],
        cost_bps=list(rates * 1e4),
        cash_rate=0.04,
        borrow_fee=0.1,
        lag=lag,
        rebalance=every,
    )
    periods = market.periods_per_year
    decided = {row + lag: targets[row] for row in range(0, 60, every)}
    expected = count_shares(market.prices, decided, rates, 1.04 ** (1 / periods) - 1, 0.1 / periods).wealth
    np.testing.assert_allclose((1 + result.returns["weights"]).cumprod(), expected, rtol=1e-10)


def test_a_halted_position_keeps_its_shares_and_nothing_is_bought_in_its_place():
    prices = random_prices(40, 4)
    prices.iloc[10:16, 2] = np.nan
    result = backtest(prices, ["random"], cost_bps=100)
    weights, returns = result.weights["random"], result.returns["random"].to_numpy()
    last_prices = prices.ffill().to_numpy()
    gross = 1 + (weights * (last_prices[1:] / last_prices[:-1] - 1)).sum(axis=1)
    after_cost = (1 + returns).cumprod() / gross
    shares = weights["A2"] * after_cost / last_prices[:-1, 2]
    np.testing.assert_allclose(shares.iloc[9:16], shares.iloc[9], rtol=1e-11)
    assert shares.iloc[16] != pytest.approx(shares.iloc[9])
    assert (weights - result.decisions["random"]).drop(columns="A2").max(axis=None) < 1e-12
    assert weights.sum(axis=1).max() <= 1 + 1e-12


def test_a_delisted_position_turns_to_cash_once_at_its_last_price():
    prices = flat(30)
    prices.iloc[4, 1], prices.iloc[5:, 1] = 200, np.nan
    result = backtest(prices, ["hold"], cost_bps=0, jumps="real")
    assert result.metrics.final_wealth["hold"] == pytest.approx(1.5)
    assert (result.weights["hold"]["A1"].iloc[4:14] == 2 / 3).all()
    assert not result.weights["hold"]["A1"].iloc[14:].any()
    assert "A1 on 2015-01-21" in result.notes[-1]


def test_ruin_ends_the_book():
    prices = flat(6)
    prices.iloc[3:, 1] = 400
    for schedule in ("daily", 4):
        result = backtest(prices, ["fixed:A0=1,A1=-1"], cost_bps=0, rebalance=schedule, jumps="real")
        assert list(result.returns["fixed"]) == [0, 0, -1, 0, 0]
        assert result.metrics.loc["fixed", ["final_wealth", "max_drawdown"]].tolist() == [0, 1]
        assert "lost everything" in result.notes[-1]


@pytest.mark.parametrize("seed", range(8))
def test_limits_give_the_nearest_allowed_weights(seed):
    rng = np.random.default_rng(seed)
    prices, target = flat(2, 6), rng.dirichlet(np.full(6, 0.3))
    least, most = rng.uniform(0, 0.1, 6), rng.uniform(0.2, 0.5, 6)
    held = backtest(prices, [table(prices, [target])], min_weight=list(least), max_weight=list(most)).weights[
        "weights"
    ]
    nearest = minimize(
        lambda w: ((w - target) ** 2).sum(),
        least,
        bounds=np.c_[least, np.where(target > 1e-3 / 6, most, np.maximum(least, target))],
        tol=1e-14,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    np.testing.assert_allclose(held.iloc[0], nearest.x, atol=1e-6)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_weight": 0.1}, "room for only 50%"),
        ({"min_weight": -5}, "fraction"),
        ({"min_weight": 0.3}, "adds up to 150%"),
        ({"min_weight": "A1=0.5", "max_weight": 0.4}, "below the minimum for A1"),
        ({"max_weight": 25}, "fraction"),
        ({"max_weight": 20}, "fraction"),
        ({"max_weight": "A9=0.5"}, "Unknown asset"),
    ],
)
def test_infeasible_limits_are_refused(market, limits, message):
    with pytest.raises(SettingError, match=message):
        backtest(market, ["equal"], **limits)


@pytest.mark.parametrize(
    "option",
    [
        {"cost_bps": 6},
        {"cost_bps": "A0=50"},
        {"lag": 1},
        {"rebalance": "monthly"},
        {"cash_rate": 0.02},
        {"borrow_fee": 0.01},
        {"min_weight": -0.1},
        {"max_weight": 0.5},
        {"start": "2015-06"},
        {"end": "2015"},
        {"benchmark": "A3"},
        {"seed": 1},
    ],
    ids=str,
)
def test_every_option_changes_the_result(market, option):
    policies = ["fixed:A0=0.8,A1=-0.3", "random"]
    assert not backtest(market, policies, **option).returns.equals(backtest(market, policies).returns)


@pytest.mark.parametrize("lag", [0, 1])
def test_a_one_bar_signal_earns_only_without_lag(lag):
    prices = flat(41)
    prices.iloc[:, 0] = 100 * 1.01 ** (np.arange(41) // 4)
    signal = table(prices, [[row % 4 == 3, 0] for row in range(41)])
    wealth = backtest(prices, [signal], cost_bps=0, lag=lag).metrics.final_wealth["weights"]
    assert wealth == pytest.approx(1 if lag else 1.01**10)


def test_a_schedule_trades_on_entry_and_at_each_first_close(market):
    weights = backtest(market, ["equal"], rebalance="monthly", start="2015-03-12", end="2015-06-15").weights[
        "equal"
    ]
    traded = weights.index[(weights == 0.2).all(axis=1)]
    assert list(traded.strftime("%m-%d")) == ["03-11", "04-01", "05-01", "06-01"]


def test_a_neutral_book_stays_neutral_through_a_halt_with_costs():
    prices = random_prices(30, 4)
    prices.iloc[10:16, 2] = np.nan
    sizes = np.random.default_rng(0).uniform(0.3, 0.7, (30, 2))
    targets = table(prices, np.c_[sizes[:, 0], 1 - sizes[:, 0], -sizes[:, 1], sizes[:, 1] - 1])
    np.testing.assert_allclose(
        backtest(prices, [targets], cost_bps=100).weights["weights"].sum(axis=1), 0, atol=1e-12
    )


@pytest.mark.parametrize(
    "terms", [{}, {"rebalance": "monthly", "lag": 2, "cash_rate": 0.05, "borrow_fee": 0.1}]
)
def test_settling_in_pieces_changes_nothing(ragged_market, terms, monkeypatch):
    policies = ["random", "hold", "fixed:A0=1,A2=-0.5"]
    whole = backtest(ragged_market, policies, **terms)
    monkeypatch.setattr("foliogym.envs.simulator.replay._PIECE_VALUES", 1)
    pd.testing.assert_frame_equal(
        backtest(ragged_market, policies, **terms).metrics, whole.metrics, atol=1e-12, rtol=0
    )


def test_the_costs_of_orders_add_up_to_what_the_ledger_charges(market):
    costs = Scenario.of(
        market, Terms(cost_bps={"A0": 100, "*": 10}), torch.device("cpu")
    ).simulator.costs.constant
    traded = torch.tensor([0.5, 0.25, 0, 0, 0.1], dtype=torch.float64)
    assert float(costs.total(traded)) == pytest.approx(0.005 + 0.00035) == float(costs.by_asset(traded).sum())
