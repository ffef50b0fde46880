"""Each of a mandate's terms against a closed form, and what is refused."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from mandate_case import with_bars
from samples import random_prices

from foliogym import allocate, audit, backtest, load_market, train, tune
from foliogym.cli import main
from foliogym.core import FoliogymError
from foliogym.envs.batch import make_batch
from foliogym.evaluation.report.provenance import config_text

DATES = pd.bdate_range("2021-01-04", periods=400, name="date")
GROUPS = "equity=A0,A1,bonds=A2,A3"
QUICK = {"steps": 500, "lanes": 12, "rollout_steps": 8, "lookback": 30}


def steady(volume=1e6, **opens):
    """Four assets that go up and down by 1% in turn, and trade `volume` in money on each bar."""
    path = 100 * np.cumprod(1 + 0.01 * (-1) ** np.arange(len(DATES)))
    close = pd.DataFrame({f"A{number}": path for number in range(4)}, DATES)
    return replace(
        load_market(close), columns={"open": close.shift().assign(**opens), "volume": volume / close}
    )


@pytest.fixture(scope="module")
def funds():
    return with_bars(random_prices(600, 4), np.random.default_rng(0))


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


def test_every_form_of_a_table_gives_the_same_result(funds, tmp_path):
    def returns(**terms):
        return backtest(funds, "random", **terms).returns

    table = pd.DataFrame(
        {"Ticker": ["A0", "A1", "a2", "A3", "XYZ"], "kind": ["equity", "equity", "bonds", "bonds", "fx"]}
    )
    table.assign(region="US").to_csv(tmp_path / "groups.csv", sep=";", index=False, encoding="utf-8-sig")
    table.to_excel(tmp_path / "groups.xlsx", index=False)
    forms = [
        table,
        table.set_index("Ticker"),
        tmp_path / "groups.csv",
        str(tmp_path / "groups.xlsx"),
        "A0=equity,A1=equity,*=bonds",
    ]
    expected = returns(groups=GROUPS, group_limits="equity=..0.4")
    for groups in forms:
        pd.testing.assert_frame_equal(returns(groups=groups, group_limits="equity=..0.4"), expected)

    wide = pd.DataFrame(
        {"A0": [50, 20], "*": [10, None]}, pd.to_datetime(["2014-01-01", "2016-01-02"]).rename("date")
    )
    (tmp_path / "long.csv").write_text(
        "date,ticker,cost\n2014-01-01,A0,0.5%\n2016-01-02,A0,20\n2014-01-01,*,10\n"
    )
    expected = returns(cost_bps=wide)
    pd.testing.assert_frame_equal(returns(cost_bps=tmp_path / "long.csv"), expected)
    np.testing.assert_allclose(
        expected[:"2016-01-01"], returns(cost_bps="A0=50,*=10")[:"2016-01-01"], atol=1e-13
    )
    np.testing.assert_allclose(
        expected["2016-01-05":], returns(cost_bps="A0=20,*=10")["2016-01-05":], atol=1e-13
    )

    (tmp_path / "dates.csv").write_text("2015-03-02\n2016-02-01\n")
    pd.testing.assert_frame_equal(
        returns(rebalance=tmp_path / "dates.csv"), returns(rebalance=["2015-03-02", "2016-02-01"])
    )
    (tmp_path / "members.csv").write_text(
        "Symbol,Start,End\nA0,1/31/2010,12/31/9999\nA1,1/31/2010,6/15/2015\nA2,3/16/2015,\n"
    )
    spells = (
        "ticker,start_date,end_date\nA0,2010-01-31,\nA1,2010-01-31,2015-06-15\nA2,2015-03-16,9999-12-31\n"
    )
    pd.testing.assert_frame_equal(returns(universe=tmp_path / "members.csv"), returns(universe=spells))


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


@pytest.mark.parametrize("policy", ["min-variance:lookback=60", "hold", "momentum:long_short=true"])
def test_a_policy_as_the_benchmark_equals_that_policy(funds, policy):
    terms = {"rebalance": "week-end", "trade_at": "open", "capital": 1e6, "impact": 1, "benchmark": policy}
    result = backtest(funds, {"it": policy}, **terms)
    np.testing.assert_allclose(result.returns["it"], result.returns["benchmark"], atol=1e-14)
    tracked = backtest(funds, "random", max_tracking_error=0.02, min_weight=-1, **terms)
    assert tracked.metrics.tracking_error["random"] == pytest.approx(0.02, rel=0.2)


def test_an_agent_without_evidence_holds_the_policy_that_is_its_benchmark(funds):
    run = train(funds, benchmark="min-variance:lookback=60", **QUICK)
    run.policy.share = 0.0
    returns = backtest(funds, {"it": run}).returns
    np.testing.assert_allclose(returns["it"], returns["benchmark"], atol=1e-12)


def test_cash_is_the_benchmark_of_a_long_short_agent(funds):
    result = backtest(funds, train(funds, long_short=True, cash_rate=0.03, **QUICK))
    assert result.metrics.cagr["benchmark"] == pytest.approx(0.03)
    assert train(funds, long_short=True, benchmark="equal", **QUICK).terms.benchmark == "equal"


def test_a_run_never_imports_its_benchmark(funds, tmp_path):
    (tmp_path / "my.py").write_text("def first(observation):\n    return {'A0': 1}\n")
    spec = f"{tmp_path / 'my.py'}:first"
    train(funds, benchmark=spec, out=tmp_path / "run", **QUICK)
    assert backtest(funds, tmp_path / "run", benchmark=spec).weights["benchmark"].A0.eq(1).all()
    (tmp_path / "my.py").write_text("raise SystemExit")
    with pytest.raises(FoliogymError, match="never imports"):
        backtest(funds, tmp_path / "run")
    assert "is not at hand" in "".join(backtest(funds, tmp_path / "run", benchmark="equal").notes)


def test_the_lead_is_gone_at_the_capacity():
    data, terms = (
        "synthetic:reversal:assets=4,bars=800,volume=1e7,autocorrelation=-0.3",
        {"impact": 1, "cost_bps": 1},
    )
    verdict = backtest(data, "oracle", capital=1e5, **terms).verdict
    at_capacity = backtest(data, "oracle", capital=verdict.table.capacity["oracle"], **terms).verdict
    assert abs(at_capacity.table.lead["oracle"]) < 0.01 * verdict.table.lead["oracle"]
    assert verdict.capacity.oracle[1e5] == pytest.approx(verdict.table.lead["oracle"])


def all_terms(market):
    dates = market.dates
    return {
        "capital": 1e6, "impact": 1, "max_participation": 0.05, "fee_per_trade": 1, "trade_at": "open", "band": 0.005,
        "cost_bps": pd.DataFrame({"*": [5, 9]}, dates[[0, 540]]), "rebalance": "week-end", "delisting_return": -0.3,
        "groups": GROUPS, "group_limits": "equity=..0.6", "max_turnover": 0.2, "max_tracking_error": 0.05,
        "universe": pd.DataFrame({"ticker": market.assets, "start_date": dates[0], "end_date": [None, None, None, dates[560]]}),
    }  # fmt: skip


@pytest.mark.parametrize("policy", ["eg:eta=1", "momentum", "ppo", "direct"])
def test_no_later_price_volume_rate_or_spell_changes_a_trade(funds, policy):
    cut, terms = 520, all_terms(funds)
    other = with_bars(random_prices(600, 4, seed=1), np.random.default_rng(1))

    def spliced(ours, theirs, first):
        return pd.concat(
            [ours.iloc[:first], theirs.iloc[first:] * ours.iloc[first - 1] / theirs.iloc[first - 1]]
        )

    # The trade that follows the close of `cut` may use the next open, and nothing else of that bar.
    columns = {
        name: spliced(funds.columns[name], other.columns[name], cut + 1 + (name == "open"))
        for name in funds.columns
    }
    changed = replace(funds, close=spliced(funds.close, other.close, cut + 1), columns=columns)
    changed.columns["open"].iloc[cut + 2 :] = changed.close.iloc[cut + 2 :]
    later = {
        "cost_bps": terms["cost_bps"].replace(9, 90),
        "universe": terms["universe"].assign(end_date=[None, funds.dates[cut + 1], None, None]),
    }
    spec = policy + ":steps=500,lanes=12,lookback=30,validation=0" * (policy in ("ppo", "direct"))
    ours, theirs = (
        backtest(
            market, {"it": spec}, start=funds.dates[450], benchmark="inverse-volatility:lookback=30", **own
        ).weights["it"]
        for market, own in ((funds, terms), (changed, terms | later))
    )
    pd.testing.assert_frame_equal(ours[: funds.dates[cut]], theirs[: funds.dates[cut]], atol=1e-9, rtol=0)
    assert not np.allclose(ours, theirs)


def test_the_audit_finds_a_policy_that_reads_next_months_members(funds):
    class Peeks:
        def plan(self, scenario):
            return np.roll(scenario.market.investable, -20, axis=0)[scenario.days] / 4

    universe = all_terms(funds)["universe"]
    assert audit(funds, Peeks, universe=universe) and not audit(funds, "equal", universe=universe, cuts=3)


def test_a_run_remembers_every_term_and_its_report_repeats_it(funds, tmp_path, capsys):
    table = pd.concat({"close": funds.close, **funds.columns}, axis=1).stack().rename_axis(["date", "ticker"])
    table.to_csv(tmp_path / "funds.csv")
    run = train(tmp_path / "funds.csv", "direct", out=tmp_path / "run", **QUICK, **all_terms(funds))
    result = backtest(policies=tmp_path / "run")
    assert result.scenario.terms == run.terms and result.metrics.impact_costs["run"] > 0
    train(out=tmp_path / "run", resume=True, steps=1000)
    with pytest.raises(FoliogymError, match="max_turnover"):
        train(out=tmp_path / "run", resume=True, steps=2000, max_turnover=0.3)
    assert backtest(policies=tmp_path / "run", max_turnover="none").scenario.terms.max_turnover is None

    (tmp_path / "again.toml").write_text(config_text(result))
    main(["evaluate", "equal", "--config", str(tmp_path / "again.toml"), "--out", str(tmp_path / "again")])
    returns = pd.read_csv(tmp_path / "again" / "returns.csv")
    np.testing.assert_allclose(returns.benchmark, result.returns.benchmark, atol=1e-14)
    assert {"limits.csv", "capacity.csv"} <= {file.name for file in (tmp_path / "again").iterdir()}
    tune(
        tmp_path / "funds.csv",
        "eg",
        {"eta": "0.1..1"},
        trials=1,
        batch=1,
        out=tmp_path / "study",
        **all_terms(funds),
    )
    assert json.loads((tmp_path / "study" / "study.json").read_text())["max_turnover"] == 0.2
    main(["allocate", "--config", str(tmp_path / "study" / "best.toml")])
    assert "Next rebalancing day" in capsys.readouterr().out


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
    ("terms", "message"),
    [
        ({"impact": 1}, "`impact` needs `capital`"),
        ({"fee_per_trade": 1}, "needs `capital`"),
        ({"max_participation": 5, "capital": 1}, "write 0.05 or 5%"),
        ({"max_tracking_error": 3}, "write 0.05 or 5%"),
        ({"delisting_return": -30}, "write 0.05 or 5%"),
        ({"group_limits": "equity=..0.7"}, "needs `groups`"),
        ({"groups": GROUPS, "group_limits": "equity=0.7"}, "Write a range"),
        ({"groups": GROUPS, "group_limits": "equity=0..70"}, "fractions"),
        ({"groups": GROUPS, "group_limits": "equity=0.7..0.2"}, "ends below"),
        ({"groups": GROUPS, "group_limits": "equty=..0.7"}, "Did you mean 'equity'"),
        (
            {"groups": "asset,kind\nA0,equity\nA1,Equity\n", "group_limits": "equity=..0.7"},
            "spell them alike",
        ),
        ({"groups": "A0=x,A9=y", "group_limits": "x=..0.7"}, "Unknown asset"),
        ({"groups": "A0=x,A1=y", "group_limits": "*=..0.7"}, "A2, A3 have none"),
        (
            {"groups": GROUPS, "group_limits": "equity=0.7..,bonds=0.4.."},
            "equity at least 0.7; bonds at least 0.4; a book of at most 100%",
        ),
        (
            {"groups": GROUPS, "group_limits": "bonds=0.7..", "max_weight": 0.3},
            "bonds at least 0.7; `max_weight`",
        ),
        (
            {"groups": GROUPS, "group_limits": "bonds=..0.1", "min_weight": 0.1},
            "bonds at most 0.1; `min_weight`",
        ),
        ({"groups": GROUPS, "group_limits": "bonds=..-0.1"}, "need a negative `min_weight`"),
        ({"groups": GROUPS, "group_limits": "*=..0.4"}, "room for only 80%"),
        (
            {"groups": GROUPS, "group_limits": "bonds=..0.1", "max_tracking_error": 0.01},
            "bonds at most 0.1; .*The least tracking error is",
        ),
        ({"cost_bps": "date,A0\n2010-01-01,5\n"}, "no rate for A1, A2, A3"),
        ({"cost_bps": "date,*\n2010-01-01,0.0005\n"}, "basis points"),
        ({"cost_bps": "date,ticker,Cost (%)\n2010-01-01,*,0.1\n"}, "seems to be in percent"),
        ({"groups": "A0,x\nA1,x\n", "group_limits": "x=..0.1"}, "needs a header"),
        ({"groups": "asset,kind\nA0,x\nA1,#N/A\n*,\n", "group_limits": "*=..0.7"}, "A1, A2, A3 have none"),
        ({"rebalance": "2015-03-16,2015-06-22,2015-09-21\n"}, "one column of dates"),
        ({"rebalance": "Date\nMar 16, 2015\nJun 22, 2015\n"}, "parts its dates from their years"),
        ({"capital": "1,000"}, "valid number"),
        ({"cost_bps": "missing.csv"}, "There is no file"),
        ({"universe": "ticker,start_date,end_date\nZ,2010-01-01,\n"}, "none of the assets"),
        (
            {"universe": "ticker,start_date,end_date\nA0,2010-01-01,2016-01-01\n"},
            "No asset is in the `universe` on 2016-01-01",
        ),
        ({"universe": "ticker,start_date,end_date\nA0,2016-01-01,2010-01-01\n"}, "its end before its start"),
        ({"universe": "ticker,sector\nA0,x\n"}, "needs the columns"),
        ({"benchmark": "ppo"}, "must be trained first"),
        ({"benchmark": "bcrp"}, "reads the future"),
        ({"benchmark": "min-varience"}, "Did you mean 'min-variance'"),
        ({"rebalance": "monthend"}, "month-end"),
    ],
    ids=str,
)
def test_what_cannot_be_meant_is_refused(funds, terms, message):
    with pytest.raises(FoliogymError, match=message):
        backtest(funds, "equal", **terms)


def test_missing_or_unadjusted_opens_and_volumes_are_refused(funds):
    closes, size = load_market(funds.close), {"capital": 1e6, "impact": 1}
    raw = replace(
        funds,
        columns={
            "open": funds.columns["open"] * [1, 1.2, 1, 1],
            "volume": funds.columns["volume"] * [1, 1, 0, 1],
        },
    )
    for market, terms, message in (
        (closes, size, "needs volumes, and the data has none"),
        (closes, {"trade_at": "open"}, "needs opens"),
        (raw, size, "A2 has none"),
        (raw, {"trade_at": "open"}, "The opens of A1 lie far"),
    ):
        with pytest.raises(FoliogymError, match=message):
            backtest(market, "equal", **terms)


def test_an_agent_at_a_larger_capital_trades_less_and_keeps_more():
    market = load_market("synthetic:trend:volume=100e6,bars=4000")
    runs = {
        "small": train(market, steps=250_000),
        "large": train(market, steps=250_000, capital=300e6, impact=1),
    }
    metrics = backtest(market, runs, capital=300e6, impact=1).metrics
    assert (
        metrics.turnover["large"] < metrics.turnover["small"] / 2
        and metrics.cagr["large"] > metrics.cagr["small"]
    )


def test_a_groups_name_stays_text_in_the_files(funds, tmp_path):
    backtest(
        funds, "equal", groups={"=1+1": ["A0"], "<b>": ["*"]}, group_limits="*=..0.75", rebalance=50
    ).save(tmp_path)
    assert pd.read_csv(tmp_path / "limits.csv").limit.tolist() == ["'=1+1", "<b>"]
    assert "equal: &lt;b&gt;" in (tmp_path / "report.html").read_text()


def test_a_benchmark_that_peeks_is_refused(funds, tmp_path):
    code = "class Peek:\n    def plan(self, scenario):\n        return (scenario.market.relatives[scenario.days + 1] > 1) / 4\n"
    (tmp_path / "my.py").write_text(code)
    for job in (backtest, train):
        with pytest.raises(FoliogymError, match="looks ahead"):
            job(funds, "ppo", benchmark=f"{tmp_path / 'my.py'}:Peek")


def test_tracking_error_waits_for_the_history_of_outside_prices(funds, tmp_path):
    (1 + funds.close.pct_change().mean(axis=1)).cumprod().iloc[300:].rename("index").to_csv(
        tmp_path / "index.csv"
    )
    terms = {"benchmark": f"{tmp_path / 'index.csv'}:index", "max_tracking_error": 0.03}
    weights = backtest(funds, "equal", **terms).weights["equal"]
    assert weights.index[0] == funds.dates[363] and np.allclose(weights, 0.25)
    with pytest.raises(FoliogymError, match="needs 63 returns of the benchmark"):
        backtest(funds, "equal", start=funds.dates[301], **terms)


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


def test_tables_that_miss_the_data_are_noted_or_refused(funds):
    assert (
        "name AX, which the data lacks"
        in backtest(funds, "equal", cost_bps="date,AX,*\n2010-01-01,500,5\n").notes[0]
    )
    assert "only the entry" in backtest(funds, "equal", rebalance=["2015-03-02"], start="2016").notes[0]
    with pytest.raises(FoliogymError, match="None of the dates"):
        backtest(funds, "equal", rebalance=["1999-01-04"])


@pytest.mark.parametrize(
    "text",
    [
        "Date\n3/16/2015 16:00\n6/22/2015 16:00\n",
        "42079\n42177\n",
        "Date\n2015-03-16\n2015-06-22,after the vote\n",
        "Rebalancing days\n\nDate\n2015-03-16\n2015-06-22\n",
        "Quarter;Effective\nQ1;16.03.2015\nQ2;22.06.2015\n",
    ],
)
def test_a_file_of_dates_loses_none(funds, text):
    decided = backtest(funds, "equal", rebalance=text, end="2015-08").decisions["equal"]
    assert decided.index.strftime("%m-%d").tolist() == ["01-01", "03-16", "06-22"]


def test_money_and_weights_are_read_as_people_type_them(funds):
    for capital in ("50M", "$50m", "50,000,000", "50e6", "0.05B"):
        terms = backtest(funds, "equal", capital=capital, benchmark={"A0": "60%", "A1": 0.4}).scenario.terms
        assert terms.capital == 5e7 and terms.benchmark == {"A0": 0.6, "A1": 0.4}


def test_allocate_says_when_an_account_lies_outside_a_limit(funds, caplog):
    terms = {"groups": GROUPS, "group_limits": "equity=..0.7", "rebalance": "month-end", "end": "2016-07-13"}
    assert (
        not allocate(funds, "equal", holdings={"A0": 0.98}, **terms).due
        and "outside equity by 28.00%" in caplog.text
    )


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
