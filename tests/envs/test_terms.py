"""Each of a mandate's terms against a closed form."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from mandate_samples import GROUPS, all_terms
from samples import random_prices

from foliogym import backtest, load_market
from foliogym.core import FoliogymError
from foliogym.envs.batch import make_batch

DATES = pd.bdate_range("2021-01-04", periods=400, name="date")


def steady(volume=1e6):
    """Four assets that go up and down by 1% in turn, and trade `volume` in money on each bar."""
    path = 100 * np.cumprod(1 + 0.01 * (-1) ** np.arange(len(DATES)))
    close = pd.DataFrame({f"A{number}": path for number in range(4)}, DATES)
    return replace(load_market(close), columns={"open": close.shift(), "volume": volume / close})


def first_weights(market, policy, **terms):
    return backtest(market, {"it": policy}, cost_bps=0, **terms).weights["it"].iloc[0].to_numpy()


def test_impact_and_fees_have_their_closed_forms():
    result = backtest(
        steady(), "fixed:A0=0.5", capital=2e5, impact=0.8, fee_per_trade=30, cost_bps=10, rebalance=1000
    )
    cost = float(result.books["fixed"].cost[0]) * 2e5
    bought = 0.5 * (2e5 - cost)
    assert cost == pytest.approx(0.001 * bought + 0.8 * 0.01 * bought**1.5 / 1e3 + 30, rel=1e-9)
    parts = (
        result.metrics.loc["fixed", ["linear_costs", "impact_costs", "trade_fees"]]
        * len(result.returns)
        / 261
    )
    assert (2e5 * parts).tolist() == pytest.approx([0.001 * bought, 8e-6 * bought**1.5, 30])


def test_only_traded_assets_pay_a_fee(funds):
    result = backtest(funds, ["fixed:A0=1", "equal"], capital=1e4, fee_per_trade=1, cost_bps=0)
    assert np.count_nonzero(result.books["fixed"].fees) == 1 and result.books["equal"].fees[
        0
    ] == pytest.approx(4e-4)


def test_a_capital_that_cannot_pay_its_fees_is_lost(funds):
    result = backtest(funds, "equal", capital=10, fee_per_trade=1)
    assert result.metrics.final_wealth["equal"] == 0 and "lost everything" in result.notes[-1]


def test_an_order_beyond_the_cap_is_filled_bar_by_bar():
    result = backtest(steady(), "fixed:A0=1", capital=2e5, max_participation=0.06, cost_bps=0, rebalance=1000)
    wealth = 2e5 * np.append(1, result.books["fixed"].growth.cumprod(0))[:-1]
    assert (result.books["fixed"].turnover.numpy() * wealth)[:6] == pytest.approx(
        [6e4, 6e4, 6e4, 2e4, 0, 0], abs=1e-4
    )
    assert result.limits.bound["fixed", "max-participation"] == 1


def test_at_the_open_the_night_belongs_to_the_old_book():
    close = pd.DataFrame({"A": [100.0, 110, 121, 121], "B": 100.0}, DATES[:4])
    market = replace(load_market(close), columns={"open": close.assign(A=[100, 105.0, 115, 133.1])})
    weights = pd.DataFrame({"A": [1, 0, 1], "B": [0, 1, 0]}, DATES[:3])
    for lag, expected in ((0, [110 / 105, 115 / 110, 121 / 133.1]), (1, [1, 121 / 115, 1.1])):
        returns = backtest(market, weights, trade_at="open", cost_bps=0, lag=lag).returns["weights"]
        assert (1 + returns).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("schedule", "days"),
    [
        ("month-end", ["01-04", "01-29", "02-26", "03-31"]),
        ("quarter-end", ["01-04", "03-31"]),
        ("year-end", ["01-04"]),
        (["2020-12-31", "2021-01-31", "2021-03-03", "2030-01-01"], ["01-04", "02-01", "03-03"]),
    ],
)
def test_schedules_decide_on_their_days(schedule, days):
    decided = backtest(steady(), "equal", rebalance=schedule, end="2021-04-10").decisions["equal"]
    assert decided.index.strftime("%m-%d").tolist() == days


def test_a_band_waits_for_drift_but_not_for_the_entry():
    close = pd.DataFrame({"A": 100 * 1.01 ** np.arange(30), "B": 100.0}, DATES[:30])
    result = backtest(close, "equal", band=0.02, cost_bps=0)
    # The weight passes 0.52 once A has gained 8.3%, which takes nine bars.
    assert np.flatnonzero(result.books["equal"].turnover).tolist() == [0, 9, 18, 27]
    assert first_weights(random_prices(5, 100), "equal", band=0.02).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("policy", "limits", "expected"),
    [
        ("fixed:A0=0.5,A1=0.3,A2=0.1,A3=0.1", "equity=0..0.7", [0.45, 0.25, 0.15, 0.15]),
        ("fixed:A0=1", "equity=0..0.7", [0.7, 0, 0, 0]),
        ("fixed:A0=1", "equity=..70%,bonds=0.2..", [0.7, 0, 0.1, 0.1]),
        ("fixed:A0=0.9,A2=0.1", "equity=0..0.7,bonds=0.2..", [0.7, 0, 0.3, 0]),
        ("fixed:A0=0.6,A1=-0.2,A2=0.1,A3=-0.5", "*=0..0", [0.4, -0.4, 0.3, -0.3]),
        ("fixed:A0=0.9,A1=-0.1,A2=-0.8", "*=0..0", [0.5, -0.5, 0, 0]),
        ("equal", {"equity": (0.6, None)}, [0.3, 0.3, 0.2, 0.2]),
    ],
)
def test_group_limits_move_weight_only_where_it_is_wanted(funds, policy, limits, expected):
    assert first_weights(funds, policy, groups=GROUPS, group_limits=limits) == pytest.approx(
        expected, abs=1e-10
    )


def test_neutrality_adds_no_leverage():
    groups = {"x": [f"A{n}" for n in range(5)], "y": [f"A{n}" for n in range(5, 10)]}
    weights = pd.DataFrame([[1, *[-0.01] * 4, -1, *[0.01] * 4]], DATES[:1], [*groups["x"], *groups["y"]])
    held = first_weights(
        random_prices(5, 10).set_axis(DATES[:5]), weights, groups=groups, group_limits="*=0..0"
    )
    assert np.abs(held).sum() == pytest.approx(2.08) and held[:5].sum() == pytest.approx(0, abs=1e-10)


def test_a_joiners_earlier_gain_is_not_earned_and_a_leaver_pays_to_go():
    close = pd.DataFrame({"AAA": 10.0, "BBB": [10, 16, 16, 16, 17.6, 17.6, 1]}, DATES[:7])
    spells = pd.DataFrame(
        {"ticker": ["AAA", "BBB"], "start_date": DATES[[0, 2]], "end_date": [None, DATES[5]]}
    )
    wealth = backtest(close, "equal", universe=spells, cost_bps=0, jumps="real").metrics.final_wealth
    assert wealth.tolist() == pytest.approx([1.05, 1.05])
    held = backtest(close, "hold", universe=spells, cost_bps="BBB=100,*=0", start=DATES[3], jumps="real")
    assert held.metrics.final_wealth["hold"] == pytest.approx((0.5 + 0.55 * 0.99) / 1.005)


def test_a_delisting_return_is_for_assets_that_have_none():
    rows = [(day, "A", 10.0, None) for day in DATES[:30]] + [(day, "B", 10.0, None) for day in DATES[:5]]
    rows += [(day, "C", 10.0, -0.6 if day == DATES[4] else None) for day in DATES[:5]]
    prices = pd.DataFrame(rows, columns=["date", "ticker", "close", "dlret"])
    result = backtest(prices, "hold", cost_bps=0, delisting_return="-30%")
    assert result.metrics.final_wealth["hold"] == pytest.approx((1 + 0.7 + 0.4) / 3)


def test_a_step_with_costs_and_caps_reads_nothing_from_the_device(funds):
    terms = all_terms(funds) | dict.fromkeys(["group_limits", "max_turnover", "max_tracking_error"])
    lanes = make_batch(funds, 3, lookback=30, **terms).lanes
    state, targets = lanes.starting_at(torch.tensor([1, 50, 104])), torch.eye(4, dtype=torch.float64)[:3]
    expected = lanes.step(state, targets)[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cpu", False)
        for name in ("item", "tolist", "numpy", "__bool__"):
            patch.setattr(torch.Tensor, name, None)
        found = lanes.step(state, targets)[0]
    torch.testing.assert_close(found, expected, atol=1e-9, rtol=0)


def test_tracking_error_waits_for_the_history_of_outside_prices(funds, tmp_path):
    (1 + funds.close.pct_change().mean(axis=1)).cumprod().iloc[300:].rename("index").to_csv(
        tmp_path / "index.csv"
    )
    terms = {"benchmark": f"{tmp_path / 'index.csv'}:index", "max_tracking_error": 0.03}
    weights = backtest(funds, "equal", **terms).weights["equal"]
    assert weights.index[0] == funds.dates[363] and np.allclose(weights, 0.25)
    with pytest.raises(FoliogymError, match="needs 63 returns of the benchmark"):
        backtest(funds, "equal", start=funds.dates[301], **terms)


def test_neutrality_holds_under_a_cap_on_many_stocks():
    market = load_market("synthetic:trend:assets=150,bars=330,volume=1e6")
    groups = {asset: f"sector {number % 11}" for number, asset in enumerate(market.assets)}
    terms = {
        "capital": 1e8,
        "impact": 1,
        "max_participation": 0.05,
        "rebalance": "week-end",
        "benchmark": "cash",
    }
    result = backtest(market, "momentum:long_short=true", groups=groups, group_limits="*=0..0", **terms)
    assert result.limits.bound["momentum", "max-participation"] == 1 and result.limits.worst.max() < 0.005
    assert result.verdict.capacity.notna().all(axis=None)
