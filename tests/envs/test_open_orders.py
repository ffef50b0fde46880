"""Books on awkward calendars: closed days, halts, delistings and total losses."""

import numpy as np
import pandas as pd
import pytest
import torch
from samples import awkward_prices
from share_count import count_shares

from foliogym.core import DataError
from foliogym.core.settings.shared import Terms
from foliogym.envs import Scenario
from foliogym.envs.lanes import Lanes
from foliogym.evaluation import backtest
from foliogym.markets import load_market

BARS, ASSETS, FIRST = 150, 7, 3
SEEDS = range(60)


class Case:
    """A random market, terms and plan."""

    def __init__(self, seed, bars=BARS):
        self.rng = rng = np.random.default_rng(seed)
        self.market = load_market(awkward_prices(BARS, ASSETS, seed).iloc[:bars])
        self.rates = rng.uniform(0, 0.02, ASSETS)
        self.limited, self.shorts = rng.random() < 0.4, rng.random() < 0.3
        self.terms = Terms(
            cost_bps=list(self.rates * 1e4),
            lag=rng.choice([0, 0, 1, 2, 9]),
            rebalance=["daily", "weekly", "monthly", "monthly", 3, 40][rng.integers(6)],
            cash_rate=rng.choice([0, 0.2]),
            borrow_fee=0.2,
            **({"min_weight": {"A1": 0.1}, "max_weight": 0.4} if self.limited else {}),
        )
        self.scenario = Scenario.of(self.market, self.terms, torch.device("cpu")).window(FIRST)
        targets = rng.random((BARS, ASSETS)) * (rng.random((BARS, ASSETS)) < 0.6)
        targets /= np.maximum(targets.sum(axis=1, keepdims=True), 1e-9) * rng.choice([1, 1, 1.2])
        self.targets = (targets - self.shorts * 0.2 * (rng.random((BARS, ASSETS)) < 0.3))[self.scenario.days]
        self.trade_rows = self.scenario.days + self.terms.lag
        self.book = self.scenario.replay(self.targets)

    def count(self):
        simulator, periods = self.scenario.simulator, self.scenario.periods_per_year
        allowed = simulator.allowed(torch.tensor(self.targets), simulator.rows(self.trade_rows)).numpy()
        return count_shares(
            self.market.close.to_numpy()[FIRST:],
            dict(zip(self.trade_rows - FIRST, allowed, strict=True)),
            self.rates,
            (1 + self.terms.cash_rate) ** (1 / periods) - 1,
            0.2 / periods,
            self.market.listed[FIRST:],
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_the_books_equal_a_count_of_shares_and_cash(seed):
    case = Case(seed)
    count = case.count()
    np.testing.assert_allclose(case.book.growth.cumprod(0), count.wealth, rtol=1e-9)
    np.testing.assert_allclose(case.book.weights, count.after[:-1], atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_trade_buys_beyond_the_target_unless_a_limit_requires_it(seed):
    case = Case(seed)
    weights, bought = case.book.weights.numpy(), case.count().bought[:-1]
    latest = np.searchsorted(case.trade_rows, FIRST + np.arange(len(weights)), side="right") - 1
    wanted = case.targets[latest].clip(min=0)  # A short position may be bought back.
    if case.limited:  # A cap's excess may go to the policy's other choices.
        wanted = np.where(wanted > 0, 0.4, 0)
        wanted[:, 1] = np.maximum(wanted[:, 1], 0.1)
    assert bought.any() and (weights <= wanted + 1e-9)[bought].all()


@pytest.mark.parametrize("seed", SEEDS)
def test_replay_equals_stepping(seed):
    case = Case(seed)
    scenario, book, count = case.scenario, case.book, case.count()
    wealth, trades = np.append(1, book.growth.cumprod(0)), case.trade_rows - FIRST
    lanes = Lanes(scenario, gross_exposure=3 if case.shorts else 1)
    state = lanes.start(1, case.rng)
    for decision, (row, until) in enumerate(zip(trades, [*trades[1:], len(wealth) - 1], strict=True)):
        if wealth[until] == 0:
            break
        seen = count.before[scenario.days[decision] - FIRST]
        np.testing.assert_allclose(lanes.seen_holdings(state)[0], seen, atol=1e-9)
        state, step = lanes.step(state, torch.tensor(case.targets[decision : decision + 1]))
        np.testing.assert_allclose(step.weights[0], book.weights[row], atol=1e-10)
        assert step.wealth.item() == pytest.approx(wealth[until] / wealth[trades[0]], rel=1e-9)
        assert step.turnover.item() == pytest.approx(book.turnover[row:until].sum().item(), abs=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_cutting_the_data_changes_nothing_before_the_cut(seed):
    whole, part = Case(seed).book, Case(seed, bars=60 + seed).book
    bars = len(part.growth)
    np.testing.assert_allclose(part.growth, whole.growth[:bars], rtol=1e-11)
    np.testing.assert_allclose(part.weights, whole.weights[:bars], atol=1e-11)


@pytest.mark.parametrize("seed", range(20))
def test_hold_is_the_mean_of_the_prices_whatever_gaps_lie_between(seed):
    prices = awkward_prices(BARS, ASSETS, seed)
    prices.iloc[0] = prices.bfill().iloc[0]
    result = backtest(prices, "hold", cost_bps=0, rebalance=["daily", "monthly"][seed % 2])
    expected = (prices.ffill() / prices.iloc[0]).mean(axis=1)
    np.testing.assert_allclose((1 + result.returns["hold"]).cumprod(), expected[result.returns.index])


def steps(bars=40, **moves):
    """Prices of 100 on every day from Monday 2021-03-01, each of which jumps once: STOCK=(row, price)."""
    dates = pd.date_range("2021-03-01", periods=bars)
    columns = {name: np.where(np.arange(bars) < row, 100.0, to) for name, (row, to) in moves.items()}
    prices = pd.DataFrame(columns, dates)
    prices.loc[dates.day_of_week > 4, [name for name in moves if name in ("STOCK", "BOND")]] = np.nan
    return prices


def wealth(prices, policy, **options):
    return backtest(prices, {"it": policy}, cost_bps=0, jumps="real", **options).metrics.final_wealth


def test_an_entry_on_a_closed_day_is_completed_when_the_market_opens():
    weights = "STOCK=0.8,COIN=0.2"
    found = wealth(
        steps(STOCK=(16, 110), COIN=(20, 300)),
        f"fixed:{weights}",
        benchmark=weights,
        start="2021-03-07",
        rebalance="quarterly",
        end="2021-03-31",
    )
    assert found.tolist() == pytest.approx([0.8 * 1.1 + 0.2 * 3] * 2)


@pytest.mark.parametrize(("into", "expected"), [("BOND", 1.2), ("COIN", 2)])
def test_a_switch_on_a_closed_day_is_made_on_the_next_open_one(into, expected):
    table = pd.DataFrame({"STOCK": [1, 0], into: [0, 1]}, pd.to_datetime(["2021-03-01", "2021-03-13"]))
    prices = steps(STOCK=(22, 50), BOND=(22, 120), COIN=(22, 200))
    result = backtest(prices, {"it": table}, cost_bps=0, jumps="real")
    assert result.metrics.final_wealth["it"] == pytest.approx(expected)
    assert result.weights["it"][into]["2021-03-13":"2021-03-15"].tolist() == pytest.approx([0, 0, 1])


@pytest.mark.parametrize("schedule", ["daily", "monthly"])
def test_a_move_across_a_long_halt_is_booked_when_the_price_resumes(schedule):
    prices = steps(70, A=(50, 20), B=(0, 100))
    prices.iloc[20:50, 0] = np.nan
    result = backtest(prices, ["fixed:A=1", "hold", "equal"], cost_bps=0, rebalance=schedule, jumps="real")
    assert result.metrics.final_wealth.tolist() == pytest.approx([0.2, 0.6, 0.6, 0.6])
    assert not result.returns.iloc[:49].to_numpy().any()
    assert result.weights["hold"]["A"].iloc[-1] == pytest.approx(0.1 / 0.6)
    assert result.weights["equal"].sum(axis=1).max() <= 1 + 1e-12


def test_hindsight_sees_a_move_across_a_long_halt():
    prices = steps(70, A=(10, 150), B=(30, 110))
    prices.iloc[20:50, 0], prices.iloc[50:, 0] = np.nan, 30
    assert wealth(prices, "best-stock")["it"] == pytest.approx(1.1)


@pytest.mark.parametrize("gap", [slice(0, 1), slice(0, 4), np.arange(90) % 30 != 29])
def test_hold_waits_for_an_asset_that_only_opens_a_little_late(gap):
    prices = steps(90, A=(45, 300), B=(0, 100))
    prices.iloc[gap, 0] = np.nan
    assert wealth(prices, "hold")["it"] == pytest.approx(2)


def test_the_target_of_an_unlisted_asset_waits_in_cash_and_the_default_window_waits_for_it():
    prices = steps(60, OLD=(10, 200), NEW=(50, 150))
    prices.iloc[:30, 1] = np.nan
    assert backtest(prices, "fixed:OLD=0.6,NEW=0.4", jumps="real").returns.index[0] == prices.index[31]
    early = backtest(prices, "fixed:OLD=0.6,NEW=0.4", start="2021-03-02", cost_bps=0, jumps="real")
    assert early.metrics.final_wealth["fixed"] == pytest.approx(1.6 * 1.2)
    assert any("NEW" in note and "cash" in note for note in early.notes)


def test_a_window_that_starts_before_a_policy_has_its_history_is_reported(market):
    notes = backtest(market, "min-variance:lookback=100", start="2015-02").notes
    assert any("min-variance" in note and market.day(100) in note for note in notes)


@pytest.mark.parametrize("as_returns", [False, True])
def test_a_holding_can_lose_everything(as_returns):
    prices = steps(A=(15, 0), B=(25, 140))
    data, reading = (prices.pct_change().iloc[1:], {"values": "returns"}) if as_returns else (prices, {})
    result = backtest(data, ["hold", "equal", "fixed:A=1", "fixed:A=-1"], cost_bps=0, **reading)
    assert result.metrics.final_wealth.tolist() == pytest.approx([0.7, 0.7, 0, 2, 0.7])
    assert any("total loss: A on 2021-03-16" in note for note in result.notes)


def test_a_zero_among_prices_is_no_total_loss():
    prices = steps(A=(0, 100), B=(0, 100))
    prices.iloc[5, 0] = 0
    with pytest.raises(DataError, match="A has the price 0 on 2021-03-06"):
        load_market(prices)
    with pytest.raises(DataError, match="after one of -100%"):
        load_market(pd.DataFrame({"A": [0.1, -1, 0.2]}), values="returns")


def test_a_caps_excess_goes_to_the_policys_other_choices_or_to_cash(market):
    policies = {
        "two": "fixed:A0=0.6,A1=0.4",
        "three": "fixed:A0=0.6,A1=0.1,A2=0.1",
        "short": "fixed:A0=1,A1=-1",
    }
    weights = backtest(market, policies, max_weight=0.3).weights
    specks = backtest(market, "fixed:A0=0.9,A1=0.000002,A2=-0.000001", max_weight=0.3).weights["fixed"]
    np.testing.assert_allclose(specks.iloc[0], [0.3, 0, 0, 0, 0], atol=3e-6)
    np.testing.assert_allclose(weights["two"].iloc[0], [0.3, 0.3, 0, 0, 0])
    np.testing.assert_allclose(weights["three"].iloc[0], [0.3, 0.25, 0.25, 0, 0])
    np.testing.assert_allclose(weights["short"].iloc[0], [0.3, -0.3, 0, 0, 0])


@pytest.mark.parametrize("benchmark", ["B=0.5,A=0.5,C=0", "C=0,B=0.5,A=0.5", "B=1"])
def test_a_long_halt_is_noted_if_the_benchmark_holds_that_asset(benchmark):
    def notes(halted):
        prices = steps(70, A=(0, 100), B=(0, 100), C=(0, 100))
        prices.loc[prices.index[20:50], halted] = np.nan
        return str(backtest(prices, "fixed:A=1", benchmark=benchmark).notes)

    assert "without one: B on" in notes("B") and "Turned to cash" not in notes("C")
