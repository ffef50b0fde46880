import numpy as np
import pandas as pd
import pytest
from luck import NOISES, noise, on_noise, with_edge
from samples import random_prices

from foliogym.agents import train
from foliogym.cli.output.result_tables import print_result
from foliogym.evaluation import backtest
from foliogym.evaluation.statistics.significance import bootstrap_leads

TILT = "fixed:A0=0.6,A1=0.2,A2=0.2"


@pytest.fixture(scope="module")
def prices():
    """A0 is far better than the rest."""
    return random_prices(600, 3, drift=np.array([0.003, 0, 0]))


def everyone(leads):
    return np.ones(leads.shape[1], dtype=bool)


def test_noise_seldom_gives_a_winner():
    assert sum(bool(on_noise(seed).winners) for seed in range(200)) <= 16


@pytest.mark.parametrize("bars", [30, 60])
@pytest.mark.parametrize("kind", NOISES)
def test_short_noise_seldom_gives_a_winner(bars, kind):
    leads = (noise(np.random.default_rng(seed), (bars, 1 + seed % 2 * 9), kind) for seed in range(100))
    assert sum(bootstrap_leads(one, everyone(one)).p_value.min() <= 0.05 for one in leads) <= 6


def test_a_short_windows_winner_is_cautioned_and_its_deflated_sharpe_ratio_has_the_benchmarks_beside_it(
    prices, capsys
):
    result = backtest(prices, [TILT, "equal"])
    assert "crash that comes once in 5 years" in result.verdict.cautions[0]
    ratios = result.verdict.table.deflated_sharpe
    assert ratios["benchmark"] == pytest.approx(ratios["equal"])
    print_result(result)
    assert "benchmark" in capsys.readouterr().out.partition("DSR")[2].partition("Figures are")[0]


def test_a_planted_edge_is_found():
    assert sum("planted" in with_edge(seed).winners for seed in range(10)) >= 9


def test_p_values_and_intervals_match_the_normal_ones():
    draws = np.random.default_rng(1).standard_normal((4000, 10))
    draws = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    error = 1 / np.sqrt(len(draws))
    draws[:, 0] += 1.96 * error
    alone = bootstrap_leads(draws, np.arange(10) == 0)
    assert alone.p_value[0] == pytest.approx(0.025, abs=0.015)
    assert (alone.low[0] / error, alone.high[0] / error) == pytest.approx((0, 3.92), abs=0.35)
    assert bootstrap_leads(draws, everyone(draws)).p_value[0] == pytest.approx(1 - 0.975**10, abs=0.05)
    twins = np.tile(draws[:, :1], 10)
    np.testing.assert_allclose(bootstrap_leads(twins, everyone(twins)).p_value, alone.p_value[0])
    # Clear winners step aside, and no longer count against the rest.
    draws[:, 1:] += 10 * error
    assert bootstrap_leads(draws, everyone(draws)).p_value[0] == alone.p_value[0]


def test_leads_that_persist_get_wider_intervals():
    leads = np.random.default_rng(2).standard_normal((1000, 1)).repeat(4, axis=0)
    test = bootstrap_leads(leads, everyone(leads))
    assert (test.high - test.low)[0] == pytest.approx(3.92 / np.sqrt(1000), rel=0.15)


def test_a_lead_on_one_day_neither_wins_nor_hides_a_winner():
    leads = np.zeros((500, 3))
    leads[7, :2] = 0.01, -0.01
    leads[:, 2] = 0.3 + np.random.default_rng(0).standard_normal(500)
    assert list(bootstrap_leads(leads, everyone(leads)).p_value <= 0.05) == [False, False, True]


def test_copies_get_one_and_hindsight_gets_none(prices):
    result = backtest(prices, [TILT, "equal", "best-stock"])
    assert "verdict" not in vars(result)
    verdict = result.verdict
    assert verdict.winners == ["fixed"] and verdict.sentence.startswith("fixed (+")
    assert verdict.table.p_value["equal"] == 1
    assert verdict.table.p_value[["best-stock", "benchmark"]].isna().all()
    wealth = result.metrics.final_wealth
    lead = np.log(wealth["fixed"] / wealth["benchmark"]) * result.scenario.market.periods_per_year / 599
    assert verdict.table.lead["fixed"] == pytest.approx(lead)
    assert verdict.table.lead_low["fixed"] < lead < verdict.table.lead_high["fixed"]


def test_the_deflated_sharpe_ratio_agrees_with_skfolio(market):
    from skfolio.measures import deflated_sharpe_ratio

    result = backtest(market, ["eg", "ons", "pamr", "hold", "best-stock"], cash_rate=0.02)
    excess = result.returns.iloc[:, :4].sub(result.cash_returns, axis=0)
    expected = deflated_sharpe_ratio(excess.to_numpy(), excess.mean() / excess.std())
    np.testing.assert_allclose(result.verdict.table.deflated_sharpe.iloc[:4], expected, rtol=1e-9)


def test_earlier_trials_deflate_even_a_lone_policy(prices):
    verdicts = [backtest(prices, [TILT], trials=trials).verdict for trials in (0, 10, 1000)]
    assert [verdict.trials for verdict in verdicts] == [1, 11, 1001]
    assert (np.diff([verdict.table.deflated_sharpe["fixed"] for verdict in verdicts]) < 0).all()
    assert "trials" not in str(verdicts[0].cautions) and "1,000 earlier trials" in verdicts[2].cautions[0]


def test_the_lead_vanishes_at_the_break_even_cost(prices):
    rows = pd.DataFrame(np.tile([[0.7, 0.3, 0], [0.7, 0, 0.3]], (300, 1)), prices.index, prices.columns)
    policies = {"busy": rows, "hold": "hold", "behind": "fixed:A1=0.5,A2=0.5"}
    costs = backtest(prices, policies).verdict.table.break_even_bps
    assert (costs["hold"], costs["behind"]) == (np.inf, 0)
    wealth = backtest(prices, policies, cost_bps=costs["busy"]).metrics.final_wealth
    assert wealth["busy"] == pytest.approx(wealth["benchmark"], rel=1e-5)


@pytest.mark.parametrize("rebalance", ["daily", "monthly"])
def test_the_delayed_result_is_that_of_a_longer_lag(ragged_market, rebalance):
    now, later = (backtest(ragged_market, ["pamr", "hold"], lag=lag, rebalance=rebalance) for lag in (0, 1))
    np.testing.assert_allclose(now.verdict.table.delayed_lead[:2], later.verdict.table.lead[:2])
    np.testing.assert_allclose(now.verdict.table.delayed_sharpe[:2], later.metrics.sharpe[:2])


def test_a_still_agent_is_flagged_its_seeds_count_and_in_sample_never_wins(prices):
    run = train(prices, steps=64, lanes=4, seeds=2, lookback=20, batch_size=64, learning_rate=1e-6)
    run.record.trials = 5
    verdict = backtest(prices, {"ppo": run, "fixed": TILT}, in_sample=True).verdict
    assert verdict.table.static.to_dict() == {"ppo": True, "fixed": False, "benchmark": False}
    assert "ppo hardly move" in str(verdict)
    assert np.isnan(verdict.table.p_value["ppo"])
    assert verdict.trials == 2 + 2 + 5


@pytest.mark.parametrize(("bars", "policies"), [(2, ["eg"]), (12, [TILT]), (100, []), (100, ["best-stock"])])
def test_too_little_to_test_gives_no_winner(prices, bars, policies, tmp_path, capsys):
    result = backtest(prices[:bars], policies)
    print_result(result)
    result.save(tmp_path)
    assert not result.verdict.winners
    assert f"Verdict: {result.verdict.sentence}" in capsys.readouterr().out
    assert not (pd.read_csv(tmp_path / "metrics.csv").p_value < 1).any()


def test_a_ruined_policy_loses(prices):
    prices = prices.copy()
    prices.iloc[300:, 1] *= 3
    verdict = backtest(prices, ["fixed:A0=2,A1=-1"], jumps="real").verdict
    assert verdict.table.lead["fixed"] < 0 and verdict.table.p_value["fixed"] > 0.5
