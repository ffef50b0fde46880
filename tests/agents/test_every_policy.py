"""What must hold for every registered policy, so that a new one is covered by its registration."""

import numpy as np
import pandas as pd
import pytest
from samples import ragged, random_prices

from foliogym.agents import POLICIES, make_policy
from foliogym.core.settings.declaring import options_of
from foliogym.evaluation import backtest

BARS, ASSETS, START, CUT = 760, 8, 560, 680
QUICK = {"steps": 600, "lanes": 16, "rollout_steps": 8, "batch_size": 64}
NAMES = list(POLICIES.built_in)


def quick(name):
    """The policy, with training cut short where it has such settings."""
    if name == "fixed":
        return make_policy("fixed:A0=0.3,A1=0.2,A2=0.2,A3=0.2")[1]
    if name == "oracle":
        return make_policy("oracle:process=trend")[1]
    settings = {key: value for key, value in QUICK.items() if key in options_of(POLICIES.load(name))}
    return make_policy(name, settings=settings)[1]


def run(name, prices, **options):
    return backtest(prices, {"it": quick(name)}, start=prices.index[START], **options)


@pytest.fixture(scope="module")
def prices():
    prices = ragged(random_prices(BARS, ASSETS, seed=3))
    prices.iloc[400:, 5] = prices.iloc[640:, 6] = 0  # Total losses, in training and in the test.
    return prices


@pytest.fixture(scope="module", params=NAMES)
def case(request, prices):
    return request.param, run(request.param, prices)


def test_the_future_changes_no_decision(case, prices):
    name, result = case
    scrambled = prices.copy()
    scrambled.iloc[CUT + 1 :] = random_prices(BARS - CUT - 1, ASSETS, seed=4, noise=0.03).to_numpy()
    scrambled = scrambled.mask(prices == 0, 0)
    known = result.weights["it"].loc[: prices.index[CUT]]
    if result.metrics.hindsight["it"]:
        assert not np.allclose(run(name, scrambled).weights["it"].loc[known.index], known)
        return
    for changed in (scrambled, scrambled.iloc[: CUT + 2]):
        pd.testing.assert_frame_equal(
            run(name, changed).weights["it"].loc[known.index], known, atol=1e-7, rtol=0
        )


def test_ragged_prices_give_a_sound_book(case, prices):
    _, result = case
    weights, market = result.weights["it"].to_numpy(), result.scenario.market
    assert np.isfinite(result.returns["it"]).all()
    assert np.abs(weights).sum() > 0
    assert not weights[~market.listed[START - 1 : -1]].any()
    if weights.min() >= 0:
        assert weights.sum(axis=1).max() <= 1 + 1e-12


@pytest.mark.parametrize("name", NAMES)
def test_only_members_are_chosen_and_a_joiner_needs_no_new_history(name):
    prices = random_prices(START + 60, ASSETS, seed=3)
    dates, joins = prices.index, START + 20
    spells = pd.DataFrame({"ticker": prices.columns, "start_date": dates[0], "end_date": pd.NaT})
    spells.loc[6, "start_date"], spells.loc[7, "end_date"] = dates[joins], dates[START + 30]
    result = run(name, prices, universe=spells)
    decided, held = result.decisions["it"], result.weights["it"]
    assert (
        not held.A6.loc[: dates[joins - 1]].any()
        and not held.A7.loc[dates[START + 30] :].any()
        and held.any(axis=None)
    )
    if not result.metrics.hindsight["it"] and name != "hold":
        assert not decided.A6.loc[: dates[joins - 1]].any() and not decided.A7.loc[dates[START + 30] :].any()
    if name in ("equal", "ppo", "hrp", "risk-parity", "eg"):
        assert held.A6[dates[joins]] > 0.02
