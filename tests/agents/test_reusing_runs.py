"""A saved run, used later from another folder, with other files or edited plug-ins."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from samples import random_prices

from foliogym.agents import train
from foliogym.core import PluginError, RunError, SettingError
from foliogym.evaluation import backtest

QUICK = {"steps": 256, "lanes": 16, "rollout_steps": 8, "lookback": 30, "validation": 0}
PRICES = random_prices(200, 4)
PLUGINS = """
SHIFT = {}
def move(market, bars=1, sign=1):
    return sign * market.close.pct_change(bars).shift(SHIFT)
def cautious(step, penalty=0.01):
    return step.portfolio_return - penalty * step.turnover
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PRICES.to_csv("prices.csv")
    Path("my.py").write_text(PLUGINS.format(0))


def test_a_feature_needs_its_settings_and_may_not_peek_after_an_edit():
    train("prices.csv", out="run", features="my.py:move:bars=5,sign=-1,macd", **QUICK)
    for features in ((), "my.py:move"):
        with pytest.raises(RunError, match=r"`features='.*my.py:move:bars=5,sign=-1'`$"):
            backtest(policies="run", features=features)
    Path("my.py").write_text(PLUGINS.format(-1))
    with pytest.raises(PluginError, match="looks ahead"):
        backtest(policies="run", features="my.py:move:bars=5,sign=-1")


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, step):
        return self.factor * step.portfolio_return


def test_a_reward_with_other_settings_neither_refits_nor_resumes():
    train("prices.csv", out="run", reward="my.py:cautious:penalty=0.5", **QUICK)
    with pytest.raises(RunError, match=r"penalty=0\.5"):
        backtest(policies="run", walk_forward=True, folds=2, reward="my.py:cautious")
    train("prices.csv", out="object", reward=Scaled(1), **QUICK)
    with pytest.raises(RunError, match="`reward` differs"):
        train(out="object", resume=True, reward=Scaled(-1))


def test_a_reward_for_an_unfitted_agent_is_not_ignored():
    with pytest.raises(SettingError, match="ppo:reward="):
        backtest(PRICES, "ppo", reward="my.py:cautious")


def test_chosen_assets_hold_for_a_newer_file_and_other_assets_get_a_note(caplog):
    train("prices.csv", assets="A3,A1", out="run", **QUICK)
    PRICES.to_csv("today.csv")
    assert backtest("today.csv", "run").scenario.market.assets == ("A3", "A1")
    assert "other assets" not in caplog.text
    backtest(PRICES[["A0", "A1"]], "run")
    assert "differs in A0, A3" in caplog.text


def test_outside_series_are_found_from_another_folder(monkeypatch):
    random_prices(200, 1, seed=5, noise=1e-4).to_csv("outside.csv")
    train("prices.csv", out="run", benchmark="outside.csv:A0", cash_rate="outside.csv:A0", **QUICK)
    here = backtest(policies="run").metrics
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    PRICES.to_csv("outside.csv")
    pd.testing.assert_frame_equal(backtest(policies="../run").metrics, here)


def test_an_overwrite_that_fails_midway_keeps_the_finished_run():
    train("prices.csv", out="run", **QUICK)
    before, calls = backtest(policies="run").returns, iter(range(1000))

    def breaks_late(step):
        return step.portfolio_return * (np.nan if next(calls) > 20 else 1)

    with pytest.raises(PluginError):
        train("prices.csv", out="run", overwrite=True, reward=breaks_late, **QUICK | {"steps": 1024})
    pd.testing.assert_frame_equal(backtest(policies="run").returns, before)


def test_resuming_heeds_a_spec_and_refuses_a_preset_or_fewer_steps():
    train("prices.csv", out="run", **QUICK)
    assert train(agent="ppo:steps=512", out="run", resume=True).policy.log[-1]["steps"] == 512
    with pytest.raises(RunError, match="differs"):
        train(out="run", resume=True, preset="published")
    with pytest.raises(RunError, match="512 steps already"):
        train(out="run", resume=True, steps=100)


def test_fitting_starts_once_a_late_cash_fund_exists():
    prices = PRICES.assign(BIL=np.where(np.arange(200) < 70, np.nan, 1.0))
    run = train(prices, assets="A0,A1", cash_rate="BIL", **QUICK)
    assert run.record.data.start == str(prices.index[71].date())


def test_long_short_with_shorts_forbidden_is_refused():
    with pytest.raises(SettingError, match="negative `min_weight`"):
        train(PRICES, long_short=True, min_weight=0, **QUICK)


def test_a_policy_that_reads_features_waits_for_them_and_forgets_between_backtests(market, caplog):
    class BuysOnce:
        bought = False

        def act(self, observation):
            choice = np.eye(5)[observation["rsi_30"].argmax()]
            weights, self.bought = observation.holdings if self.bought else choice, True
            return weights

    policy = BuysOnce()
    first, second = (backtest(market, {"it": policy}).weights["it"] for _ in range(2))
    assert first.sum(axis=1).round().tolist() == [0] * 252 + [1] * 147 and first.equals(second)
    assert "holds cash until" in caplog.text


def test_the_seed_keyword_seeds_the_first_reset(market):
    options = {"market": market, "episode_length": 5, "seed": 3}
    for make in (gym.make, gym.make_vec):
        first, second = (make("foliogym.envs:Portfolio-v0", **options).reset()[0] for _ in range(2))
        np.testing.assert_array_equal(first, second)
