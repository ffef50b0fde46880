import numpy as np
import pandas as pd
import pytest
from samples import ragged, random_prices

from foliogym.agents import train
from foliogym.cli import main
from foliogym.core.errors import DataError, FoliogymError
from foliogym.evaluation import allocate, backtest

PPO = "ppo:steps=256,lanes=16,rollout_steps=8,batch_size=64,lookback=24,validation=0"
PRICES = ragged(random_prices(380, 5, seed=2))
START = PRICES.index[340]


def contrarian(observation):
    weights = (1.1 - observation.holdings) / observation.prices.iloc[-1].to_numpy()
    return np.nan_to_num(weights / np.nansum(weights))


class Momentum:
    def plan(self, scenario):
        strength = (scenario.market.close / scenario.market.close.shift(5)) ** 20
        return strength.div(strength.sum(axis=1), axis=0)


POLICIES = {
    **{name: name for name in ("equal", "hold", "random", "eg", "ons", "min-variance", "corn")},
    "agent": f"{PPO},seeds=2",
    "tracker": "qd:steps=4,population=4",
    "acting plug-in": contrarian,
    "planning plug-in": Momentum,
    "table": pd.DataFrame(np.eye(5)[[0, 1, 2]], PRICES.index[[300, 350, 369]], PRICES.columns),
}


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("terms", [{"max_weight": 0.4}, {"lag": 2, "rebalance": "monthly"}, {"rebalance": 7}])
def test_data_cut_at_a_day_gives_the_backtests_decision(name, terms):
    result = backtest(PRICES, {"it": POLICIES[name]}, start=START, **terms)
    scenario, plan = result.scenario, result.plans["it"]
    day = scenario.days[-1]
    allocation = allocate(PRICES[: day + 1], POLICIES[name], start=START, **terms)
    assert allocation.due == (plan.trades is None or plan.trades[-1])
    if allocation.due or not terms.get("lag"):
        expected = result.weights["it"].loc[PRICES.index[day + terms.get("lag", 0)]]
        np.testing.assert_allclose(allocation.weights, expected, atol=1e-7)


def test_hedge_net_and_a_saved_run_give_the_backtests_decision(tmp_path):
    prices = random_prices(620, 6)
    train(prices, "hedge-net:epochs=2", end=prices.index[560], out=tmp_path)
    weights = backtest(prices, {"it": tmp_path}).weights["it"]
    for day in (561, 600):
        np.testing.assert_allclose(
            allocate(prices[: day + 1], tmp_path).weights, weights.loc[prices.index[day]]
        )


def test_between_rebalances_the_weights_drift_and_the_next_day_is_named():
    allocation = allocate(PRICES, "equal", end="2015-07-15", rebalance="monthly")
    growth = PRICES.loc["2015-07-15"] / PRICES.loc["2015-07-01"]
    np.testing.assert_allclose(allocation.weights, growth / growth.sum())
    assert (allocation.date, allocation.due, allocation.next_rebalance) == ("2015-07-15", False, "2015-08-03")


@pytest.mark.parametrize("lag", [0, 1])
def test_an_agent_sees_the_holdings(market, lag):
    kept = allocate(market, lambda seen: seen.holdings, holdings={"A3": 0.7}, lag=lag)
    assert kept.weights.to_dict() == {"A0": 0, "A1": 0, "A2": 0, "A3": 0.7, "A4": 0}
    run = train(market, f"{PPO},network=flat,seeds=2", lag=lag)
    plain, shown = (allocate(market, run, holdings=held).weights for held in (None, {"A3": 0.7}))
    reordered = allocate(market, run, holdings={"A3": 0.7}, assets=market.assets[::-1]).weights
    assert not np.allclose(plain, shown, atol=1e-7, rtol=0)
    np.testing.assert_allclose(reordered[::-1], shown)


def test_orders_are_whole_shares_at_the_quotes(tmp_path, capsys):
    PRICES.to_csv(tmp_path / "prices.csv")
    (tmp_path / "held.csv").write_text("asset,shares,price\nA0,100,50\nA1,0,30\n")
    files = {"data": "prices.csv", "holdings": "held.csv", "out": "orders.csv"}
    flags = [f"--{name}={tmp_path / file}" for name, file in files.items()]
    main(["allocate", "fixed:A0=0.25,A1=0.75", "--cash=1000", "--cost-bps=10", *flags])
    orders = pd.read_csv(tmp_path / "orders.csv", index_col="asset")
    # A 150th share of A1 would leave no cash for the costs.
    assert orders.order_shares.tolist() == [-70, 149, 0, 0, 0]
    assert orders.weight.tolist() == [0.25, 0.75, 0, 0, 0]
    assert "The orders cost 7.97, and leave 22.03 in cash." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("sep=;\r\nSymbol;Quantity;Price\r\nA0;1.200;50,25 €\r\nA1;0;1.030,5\r\n;;\r\n", "cp1252"),
        ('asset,shares,price,bought\nA0,"1,200",$50.25,2020-01-02\n\nA1,0,"$1,030.50",\n', "utf-8-sig"),
        ("asset\tshares\tprice\nA0\t1200\t50.25\nA1\t0\t1030.5\n", "utf-16"),
    ],
)
def test_holdings_are_read_as_spreadsheets_save_them(market, tmp_path, text, encoding):
    (file := tmp_path / "held.csv").write_bytes(text.encode(encoding))
    allocation = allocate(market, "fixed:A0=0.5,A1=0.5", holdings=file)
    assert allocation.wealth == 1200 * 50.25
    assert allocation.orders.price[:2].tolist() == [50.25, 1030.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("asset;value\nA0;1.200\n", "decimals or thousands"),
        ("asset,value\nA0,1,200\n", "Line 2 has more cells"),
        ("asset,shares,price\nA0,10,12%\n", "only the column weight"),
        ("asset,value\nA0,10\n\nSecond account\nasset,value\nA0,5\n", "more than once"),
        ("asset,value\nA0,$10\nA1,€10\n", "several currencies"),
        ("asset,value\nA0,lots\n", "'lots' in column value"),
    ],
)
def test_holdings_that_could_be_misread_are_refused(market, tmp_path, text, message):
    (file := tmp_path / "held.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        allocate(market, "equal", holdings=file)


def test_an_account_may_hold_only_cash(market, tmp_path):
    (tmp_path / "h.csv").write_text("asset,value\n")
    for held, money in (({}, {"wealth": 50}), (tmp_path / "h.csv", {"cash": 50})):
        assert allocate(market, "equal", holdings=held, cost_bps=0, **money).orders.value.tolist() == [10] * 5


def test_holdings_may_be_a_workbook(market, tmp_path):
    pd.DataFrame({"asset": ["A0"], "shares": [10], "price": [1.125]}).to_excel(
        tmp_path / "h.xlsx", index=False
    )
    assert allocate(market, "fixed:A0=1", holdings=tmp_path / "h.xlsx").wealth == 11.25


@pytest.mark.parametrize("out", ["prices.csv", "held.csv", "new.xlsx"])
def test_out_replaces_only_an_earlier_allocation(tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    (tmp_path / "held.csv").write_text("asset,weight\nA0,1\n")
    line = ["allocate", "equal", "--data", "prices.csv", "--holdings", "held.csv", "--out"]
    for _ in range(2):
        main([*line, "orders.csv"])
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(SystemExit):
        main([*line, out])
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("pace", "expected"), [("ME", "2021-03-31"), ("BME", "2021-03-26"), ("W-FRI", "2021-03-05")]
)
def test_the_next_day_follows_the_pace_of_the_data(pace, expected):
    prices = random_prices(26, 2).set_axis(pd.date_range(end="2021-02-28", periods=26, freq=pace))
    assert allocate(prices, "equal").next_rebalance == expected


def test_rounding_never_borrows_or_sells_short(market):
    rng = np.random.default_rng(0)
    for seed in range(20):
        held = pd.DataFrame({"shares": rng.random(5) * 9, "price": rng.random(5) * 400}, market.assets)
        allocation = allocate(market, "random", holdings=held, seed=seed, cost_bps=50)
        assert 0 <= allocation.cash_left < held.price.sum()
        assert (allocation.orders.shares + held.shares >= 0).all()


@pytest.mark.parametrize(
    ("holdings", "message"),
    [
        ({"ZZ": 1}, "Unknown asset"),
        ({"A0": 60, "A1": 40}, "Write 0.25"),
        (pd.DataFrame({"asset": ["A0"], "shares": [1]}), "not quotes"),
        (pd.DataFrame({"asset": ["A0"], "shares": [1], "price": [9]}), "no price for A1, A2, A4"),
        (pd.DataFrame({"asset": ["A0", "A0"], "value": [1, 2]}), "more than once"),
    ],
)
def test_bad_holdings_are_refused(holdings, message):
    with pytest.raises(FoliogymError, match=message):
        allocate(PRICES, "equal", holdings=holdings)


def test_an_order_without_a_price_stays_open_and_is_given_at_the_next_one(caplog):
    prices = random_prices(40, 2).set_axis(pd.date_range("2021-07-01", periods=40))
    prices.loc[prices.index.day_of_week > 4, "A0"] = np.nan
    terms = {"holdings": {"A0": 0.9, "A1": 0.1}, "rebalance": "monthly", "cost_bps": 0}
    sunday, monday, tuesday = (
        allocate(prices, "fixed:A0=0.5,A1=0.5", end=f"2021-08-0{day}", **terms) for day in (1, 2, 3)
    )
    assert "2021-08-01 has no price for A0" in caplog.text
    assert sunday.due and sunday.orders.value.tolist() == [0, 0] and sunday.off_target == pytest.approx(0.4)
    assert monday.due and monday.orders.value.tolist() == pytest.approx([-0.4, 0.4])
    assert not tuesday.due and not tuesday.orders.value.any()


def test_a_held_asset_with_no_price_funds_nothing():
    orders = allocate(PRICES, "fixed:A0=1", holdings={"A3": 0.7}, cost_bps=0).orders
    assert orders.value.tolist() == pytest.approx([0.3, 0, 0, 0, 0])


@pytest.mark.parametrize("policy", ["fixed:A0=0.7,A1=0.3", PPO])
def test_a_day_on_which_the_policy_does_not_trade_gives_no_orders_unless_asked_now(market, policy):
    terms = {"holdings": {"A0": 0.5, "A1": 0.5}, "rebalance": "yearly", "cost_bps": 0}
    waiting, now = (allocate(market, policy, now=now, **terms) for now in (False, True))
    assert not waiting.due and not waiting.orders.value.any() and waiting.off_target > 0.19
    assert now.due and now.off_target == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(now.orders.value, now.weights - [0.5, 0.5, 0, 0, 0], atol=1e-12)
    np.testing.assert_allclose(waiting.weights, now.weights)


@pytest.mark.parametrize(("end", "due"), [("2015-10-01", True), ("2015-10-15", False)])
def test_a_past_ruin_decides_nothing(end, due):
    prices = random_prices(260, 2, drift=0, noise=0)
    prices.iloc[30:, 0] = 350
    allocation = allocate(prices, "fixed:A0=-1,A1=1", rebalance="quarterly", end=end)
    assert (allocation.weights.tolist(), allocation.due) == ([-1, 1], due)


def test_parts_of_shares_and_the_distance_from_the_target(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random_prices(30, 2).to_csv("prices.csv")
    (tmp_path / "held.csv").write_text("asset,shares,price\nA0,0.2,40000\nA1,0,12000\n")
    line = [
        "allocate",
        "equal",
        "--data",
        "prices.csv",
        "--holdings",
        "held.csv",
        "--cash",
        "2000",
        "--cost-bps",
        "0",
    ]
    main(line)
    assert "The book ends 50.00% from its target" in capsys.readouterr().out
    main([*line, "--fractional", "--out", "orders.csv"])
    assert "The book ends 0.00% from its target" in capsys.readouterr().out
    assert pd.read_csv("orders.csv").order_shares.tolist() == pytest.approx([-0.075, 5000 / 12000])


def test_rounding_passes_no_cap(market):
    held = pd.DataFrame({"shares": 0, "price": [200, 1, 1, 1, 1]}, market.assets)
    orders = allocate(
        market, "fixed:A0=0.6,A1=0.4", holdings=held, cash=1000, max_weight=0.35, cost_bps=0
    ).orders
    assert orders.shares.tolist() == [1, 350, 0, 0, 0]


def beside_a_coin(bars=130):
    """A0 and A1 close at weekends. The last of these days is Sunday 2021-08-01, and one more is a Monday."""
    prices = random_prices(bars + 1, 3).set_axis(pd.date_range(end="2021-08-02", periods=bars + 1))
    prices.loc[prices.index.day_of_week > 4, ["A0", "A1"]] = np.nan
    return prices


def test_under_a_lag_a_closed_asset_is_ordered_with_the_decision():
    terms = {"holdings": {"A0": 0.8, "A2": 0.2}, "rebalance": "monthly", "cost_bps": 0, "lag": 1}
    orders = allocate(beside_a_coin(), "fixed:A0=0.5,A1=0.3,A2=0.2", end="2021-08-01", **terms).orders
    assert orders.value.tolist() == pytest.approx([-0.3, 0.3, 0])


@pytest.mark.parametrize("policy", ["fixed:A0=1,A1=-1", PPO])
def test_mondays_orders_come_after_a_past_ruin_and_for_an_agent_that_was_just_fitted(policy):
    prices = beside_a_coin()
    prices.iloc[20:, 1] *= 4.5
    allocation = allocate(prices, policy, holdings={"A0": 0.9, "A1": 0.1}, rebalance="monthly", cost_bps=0)
    assert allocation.due and allocation.off_target == pytest.approx(0, abs=1e-9)


def test_a_late_fill_leaves_the_other_positions_alone():
    held = {"A0": 0.2, "A1": 0.2, "A2": 0.55}
    allocation = allocate(
        beside_a_coin(), "fixed:A0=0.22,A1=0.22,A2=0.5", holdings=held, rebalance="monthly", cost_bps=0
    )
    assert allocation.orders.value.tolist() == pytest.approx([0.02, 0.02, 0])
