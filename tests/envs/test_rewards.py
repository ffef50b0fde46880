import gymnasium as gym
import numpy as np
import pytest
import torch
from samples import random_prices

from foliogym.core import FoliogymError, PluginError
from foliogym.envs import REWARDS


def play(prices, reward, steps=30, **options):
    """Rewards, and the returns of the book and the benchmark, for a book that is nearly all in A0."""
    env = gym.make(
        "foliogym.envs:Portfolio-v0", market=prices, reward=reward, features="holdings", lookback=2, **options
    )
    env.reset(seed=0)
    outcomes = [env.step(np.float32([1, -1])) for _ in range(steps)]
    return np.array([[o[1], o[4]["portfolio_return"], o[4]["benchmark_return"]] for o in outcomes]).T


def deepening(returns):
    wealth = np.cumprod(1 + returns)
    return np.diff(1 - wealth / np.maximum.accumulate(np.maximum(wealth, 1)), prepend=0).clip(min=0)


FORMULAS = {
    "relative-return": lambda r, b: r - b,
    "relative-log-return": lambda r, b: np.log((1 + r) / (1 + b)),
    "return": lambda r, b: r,
    "log-return": lambda r, b: np.log(1 + r),
    "portfolio-value": lambda r, b: np.cumprod(1 + r),
    "tracking-error": lambda r, b: -((r - b) ** 2),
    "drawdown": lambda r, b: r - deepening(r),
    "drawdown:penalty=3": lambda r, b: r - 3 * deepening(r),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_rewards_follow_their_formulas(name):
    rewards, returns, benchmark = play(random_prices(40, 2), name)
    np.testing.assert_allclose(rewards, FORMULAS[name](returns, benchmark), atol=1e-14)


@pytest.mark.parametrize(
    ("name", "mean", "risk"), [("variance", 0, 1), ("mean-variance:risk_aversion=8", 1, 4)]
)
def test_the_rewards_about_variance_follow_their_formulas(name, mean, risk):
    rewards, returns, _ = play(random_prices(40, 2), name, cost_bps=0)
    np.testing.assert_allclose(rewards, mean * returns - risk * returns**2, atol=1e-14)


def test_every_reward_is_tested():
    assert set(REWARDS.built_in) <= {*FORMULAS, "differential-sharpe", "variance", "mean-variance"}


def test_the_differential_sharpe_ratio_is_the_change_in_a_running_one():
    rewards, returns, _ = play(random_prices(400, 2, drift=0.004), "differential-sharpe:horizon=1000", 390)
    mean, second, ratios = 0.0, 1e-4, [0.0]
    for value in returns:
        mean, second = mean + (value - mean) / 1000, second + (value**2 - second) / 1000
        ratios.append(mean / np.sqrt(second - mean**2))
    np.testing.assert_allclose(rewards[20:], 1000 * np.diff(ratios)[20:], rtol=0.03, atol=0.01)


def test_the_differential_sharpe_ratio_never_pays_for_losing_and_does_not_spike():
    rewards, returns, _ = play(random_prices(600, 2, drift=-0.004, noise=0.004), "differential-sharpe", 590)
    assert (rewards[returns < 0] < 0).all()
    assert np.abs(rewards[:10]).max() < 2


def test_a_reward_from_a_file_sees_the_step(tmp_path):
    file = tmp_path / "my rewards.py"
    file.write_text(
        "def rebuilt(step):\n"
        "    gross = 1 + (step.weights * step.asset_returns).sum(-1) + (1 - step.weights.sum(-1)) * step.cash_return\n"
        "    return gross * (1 - step.turnover * 0.01) - 1 + (step.cost - step.turnover * 0.01)\n"
    )
    rewards, returns, _ = play(random_prices(40, 2), f"{file}:rebuilt", cost_bps=100)
    np.testing.assert_allclose(rewards, returns, atol=1e-12)


def test_a_reward_with_memory_is_reset_lane_by_lane():
    class Age:
        def reset(self, mask):
            self.age = torch.where(mask, 0, getattr(self, "age", 0))

        def __call__(self, step):
            self.age = self.age + 1
            return self.age

    envs = gym.make_vec(
        "foliogym.envs:Portfolio-v0", 2, market=random_prices(40, 2), reward=Age, lookback=2, episode_length=2
    )
    envs.reset()
    assert [envs.step(np.zeros((2, 2)))[1][0] for _ in range(5)] == [1, 2, 0, 1, 2]


def wrong_shape(step):
    return step.weights


def not_a_number(step):
    return step.portfolio_return * torch.nan


def a_float(step):
    return 1.0


def crashes(step):
    return step.profit


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (wrong_shape, r"shape \(1, 2\)"),
        (not_a_number, "NaN"),
        (a_float, "a float"),
        (crashes, r"test_rewards.py:\d+.*profit"),
    ],
)
def test_a_broken_reward_is_named(reward, message):
    with pytest.raises(PluginError, match=f"'{reward.__name__}'.*{message}"):
        play(random_prices(40, 2), reward)


@pytest.mark.parametrize(
    ("reward", "message"),
    [("log-retrun", "'log-return'"), ("drawdown:penalti=2", "'penalty'"), ("absent.py:f", "no file")],
)
def test_a_mistyped_reward_gets_a_suggestion(reward, message):
    with pytest.raises(FoliogymError, match=message):
        play(random_prices(40, 2), reward)
