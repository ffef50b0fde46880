"""What holds for all online strategies, and answers that can be worked out by hand."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from samples import ragged, random_prices

from foliogym.agents import POLICIES, make_policy
from foliogym.agents.catalogue import GROUPS, label_policies
from foliogym.agents.online import NAMES
from foliogym.cli.output.listing import print_listing
from foliogym.core.errors import SettingError
from foliogym.core.progress import shown_on
from foliogym.core.settings.declaring import options_of
from foliogym.evaluation import backtest

CAUSAL = [name for name in NAMES if name not in GROUPS["hindsight"]]
PRICES = random_prices(70, 5, noise=0.03)
# Cover's example: cash, and a stock that doubles and halves by turns.
SEESAW = pd.DataFrame({"CASH": 1.0, "STOCK": [1.0, 2.0] * 10 + [1.0]})


def weights_of(policy, prices=PRICES, **options):
    return backtest(prices, {"it": policy}, **options).weights["it"]


def wealth_of(policy, prices, **options):
    return backtest(prices, {"it": policy}, cost_bps=0, jumps="real", **options).metrics.final_wealth["it"]


@pytest.mark.parametrize("name", CAUSAL)
def test_a_late_listing_leaves_earlier_results_unchanged(name):
    prices = PRICES.copy()
    prices.iloc[:25, 1] = np.nan
    weights = weights_of(name, prices)
    without = weights_of(name, prices.drop(columns="A1").iloc[:26])
    np.testing.assert_allclose(weights.drop(columns="A1").iloc[:25], without, atol=1e-9)
    assert weights.A1.any()


@pytest.mark.parametrize("name", CAUSAL)
def test_the_order_of_assets_and_the_start_change_nothing_and_the_book_stays_invested(name):
    prices = ragged(PRICES)
    result = backtest(prices, name)
    weights, targets = result.weights[name], result.policies[name].plan(result.scenario).targets
    np.testing.assert_allclose((targets * result.scenario.market.listed[:-1]).sum(axis=1), 1)
    other = weights_of(name, prices.iloc[:, ::-1], start=prices.index[20])
    np.testing.assert_allclose(other[weights.columns], weights.iloc[19:], atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_the_smallest_and_dullest_markets_work(name):
    alone, flat = PRICES.iloc[:12, :1], PRICES.iloc[:12] * 0 + 1
    assert wealth_of(name, alone) == pytest.approx(alone.A0.iloc[-1] / alone.A0.iloc[0])
    assert wealth_of(name, flat) == pytest.approx(1)
    assert weights_of(name, PRICES.iloc[:2]).to_numpy().sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "spec",
    [
        *("up:samples=50", "up:seed=1", "eg:eta=1", "ons:beta=0.5", "ons:delta=0.5", "ons:eta=0.5"),
        *("anticor:window=5", "anticor2:window=5", "pamr:epsilon=1", "pamr2:c=1", "cwmr:epsilon=1.5"),
        *("cwmr:phi=0.1", "olmar:window=3", "olmar:epsilon=1", "olmar2:alpha=0.2", "olmar2:epsilon=1"),
    ],
)
def test_each_setting_changes_the_result(spec):
    assert not np.allclose(weights_of(spec), weights_of(spec.partition(":")[0]))


def test_bcrp_and_up_on_the_seesaw():
    np.testing.assert_allclose(weights_of("bcrp", SEESAW), 0.5, atol=1e-7)
    share = np.linspace(0, 1, 2001)
    integral = np.trapezoid(((1 + share) * (1 - share / 2)) ** 10, share)
    assert wealth_of("up", SEESAW) == pytest.approx(integral, rel=0.01)


@pytest.mark.parametrize("lag", [0, 1])
def test_hindsight_is_for_the_days_that_are_earned(lag):
    prices = pd.DataFrame({"EARLY": [1, 9, 9, 9, 9], "NEXT": [1, 1, 5, 5, 5], "LATE": [np.nan] * 3 + [1, 2]})
    assert wealth_of("best-stock", prices, start=2, lag=lag) == pytest.approx([5, 2][lag])
    assert wealth_of("bcrp", prices, start=2, lag=lag) >= [5, 2][lag] - 1e-9


@pytest.mark.parametrize("name", ["up", "anticor", "anticor2", "corn-k"])
def test_long_strategies_report_progress_to_the_end(name):
    totals, done = [], []
    with shown_on(lambda _, total: totals.append(total) or nullcontext(done.append)):
        backtest(PRICES, name)
    assert totals == [sum(done)]


def test_a_group_adds_its_members_once():
    assert list(label_policies(["ons", "follow-winner", "hindsight", "follow-winner"])) == [
        *("ons", "up", "eg", "best-stock", "bcrp")
    ]
    assert len(label_policies(["online"])) == 16
    assert not GROUPS.keys() & set(POLICIES.names())


@pytest.mark.parametrize(
    ("spec", "message"),
    [("online", "is a group"), ("online:eta=1", "is a group"), ("onlin", "mean 'online'")],
)
def test_a_group_is_not_one_policy(spec, message):
    with pytest.raises(SettingError, match=message):
        make_policy(spec)


def test_the_listing_has_every_strategy_setting_and_group(capsys):
    print_listing("policies")
    text = capsys.readouterr().out
    for name in NAMES:
        assert all(f" {word}" in text for word in [name, *options_of(POLICIES.load(name))])
    assert all(group in text for group in GROUPS)
