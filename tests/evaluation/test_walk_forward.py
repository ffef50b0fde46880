import numpy as np
import pandas as pd
import pytest
import torch
from samples import random_prices

from foliogym.agents import train
from foliogym.core.errors import RunError, SettingError
from foliogym.evaluation import backtest

PPO = "ppo:steps=256,lanes=16,rollout_steps=8,batch_size=64,lookback=24,validation=0"


class LastWinner:
    """Holds the asset that rose most in its training window."""

    def fit(self, scenario):
        close = scenario.market.close
        self.window = scenario.first, len(close) - 1
        self.weights = np.eye(close.shape[1])[(close.iloc[-1] / close.iloc[scenario.first]).argmax()]

    def plan(self, scenario):
        return np.tile(self.weights, (len(scenario.days), 1))


class Keeper:
    """Keeps what it finds, and in cash buys an asset that depends on the fold."""

    def fit(self, scenario):
        self.first_buy = np.eye(5)[scenario.last % 5]

    def act(self, observation):
        return observation.holdings if observation.holdings.any() else self.first_buy


def test_the_joined_book_pays_for_each_switch():
    prices = pd.DataFrame(1.0, range(31), ["A", "B"])
    prices.loc[5:, "A"] = 2
    prices.loc[15:, "B"] = 3
    result = backtest(prices, LastWinner, start=11, walk_forward=True, folds=2, cost_bps=100, jumps="real")
    assert [fold[:2] for fold in result.policies["LastWinner"].folds] == [("11", "20"), ("21", "30")]
    assert result.metrics.final_wealth["LastWinner"] == pytest.approx(1 / 1.01 * 0.99 / 1.01, rel=1e-12)


@pytest.mark.parametrize(("years", "firsts"), [(None, [0, 0]), (0.25, [134, 234])])
def test_windows_expand_or_roll(market, years, firsts):
    options = {"start": market.day(200), "walk_forward": True, "folds": 2, "train_years": years}
    folds = backtest(market, LastWinner, **options).policies["LastWinner"].folds
    assert [fold.policy.policy.code.window for fold in folds] == list(zip(firsts, [199, 299], strict=True))


@pytest.mark.parametrize("terms", [{}, {"lag": 2, "rebalance": "monthly"}, {"lag": 1, "rebalance": 7}])
def test_a_fold_takes_over_the_holdings_and_the_schedule(market, terms):
    result = backtest(market, [Keeper, LastWinner], walk_forward=True, folds=3, **terms)
    assert result.weights["Keeper"].to_numpy().any(axis=0).sum() == 1
    assert len(result.plans["LastWinner"].targets) == len(result.scenario.days)


def test_corrupting_a_fold_changes_nothing_that_was_fitted_for_it():
    prices = random_prices(240, 3)
    corrupt = prices.copy()
    corrupt.iloc[180:] = random_prices(60, 3, seed=1, noise=0.05).to_numpy()
    clean, spoilt = (
        backtest(data, f"{PPO},seeds=2", start=prices.index[150], walk_forward=True, folds=3)
        for data in (prices, corrupt)
    )

    def parameters(result, fold):
        return torch.cat(
            [t.flatten() for t in result.policies["ppo"].folds[fold].policy.to_record()[1].values()]
        )

    assert [torch.equal(parameters(clean, k), parameters(spoilt, k)) for k in range(3)] == [True, True, False]
    pd.testing.assert_frame_equal(clean.weights["ppo"][:31], spoilt.weights["ppo"][:31])
    assert clean.seeds.final_wealth["ppo"].nunique() == 2


def test_a_saved_run_is_refitted_from_its_settings(market, tmp_path):
    def timid(step):
        return -step.turnover

    train(market, PPO, reward=timid, seed=3, out=tmp_path / "run")
    options = {"walk_forward": True, "folds": 1}
    with pytest.raises(RunError, match="Add `reward"):
        backtest(market, tmp_path / "run", **options)
    refitted = backtest(market, tmp_path / "run", reward=timid, **options)
    direct = train(market, PPO, reward=timid, seed=3, end=market.day(refitted.scenario.first))
    np.testing.assert_array_equal(refitted.returns["run"], backtest(market, direct).returns["ppo"])


def test_folds_that_cannot_be_meant_are_refused(market):
    with pytest.raises(SettingError, match="`folds` needs `walk_forward=True`"):
        backtest(market, LastWinner, folds=3)
    with pytest.raises(SettingError, match="exceeds the window"):
        backtest(market, LastWinner, walk_forward=True, folds=999)
