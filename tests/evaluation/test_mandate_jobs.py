"""Whole jobs under a mandate: no look-ahead, saved runs, capacity, and what agents learn."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from mandate_samples import QUICK, all_terms, with_bars
from samples import random_prices

from foliogym import audit, backtest, load_market, train, tune
from foliogym.cli import main
from foliogym.core import FoliogymError
from foliogym.evaluation.report.provenance import config_text


def test_the_lead_is_gone_at_the_capacity():
    data, terms = (
        "synthetic:reversal:assets=4,bars=800,volume=1e7,autocorrelation=-0.3",
        {"impact": 1, "cost_bps": 1},
    )
    verdict = backtest(data, "oracle", capital=1e5, **terms).verdict
    at_capacity = backtest(data, "oracle", capital=verdict.table.capacity["oracle"], **terms).verdict
    assert abs(at_capacity.table.lead["oracle"]) < 0.01 * verdict.table.lead["oracle"]
    assert verdict.capacity.oracle[1e5] == pytest.approx(verdict.table.lead["oracle"])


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


def test_nothing_resumes_on_a_changed_table(funds, tmp_path):
    (file := tmp_path / "members.csv").write_text(
        "ticker,start_date,end_date\nA0,2010-01-01,\nA1,2010-01-01,\n"
    )
    search = partial(tune, funds, "eg", {"eta": "0.1..1"}, batch=1, out=tmp_path / "study", universe=file)
    resume = partial(train, funds, out=tmp_path / "run", resume=True)
    train(funds, out=tmp_path / "run", universe=file, **QUICK)
    search(trials=1)
    assert len(search(trials=2).trials) == 2 and resume(steps=1000).policy.log[-1]["steps"] >= 1000
    file.write_text(file.read_text() + "A2,2010-01-01,\n")
    for job in (partial(search, trials=3), partial(resume, steps=2000)):
        with pytest.raises(FoliogymError, match=r"universe.* differs|differs in its file for universe"):
            job()
