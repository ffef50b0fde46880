"""The Gymnasium and Stable-Baselines3 contracts."""

import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from samples import awkward_prices, random_prices
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.vec_env import VecNormalize

from foliogym.core import SettingError
from foliogym.envs import make_batch
from foliogym.envs.sb3_env import PortfolioVecEnv
from foliogym.evaluation import backtest
from foliogym.markets import load_market

ID = "foliogym.envs:Portfolio-v0"
VARIANTS = [
    {},
    {"episode_length": 20, "lag": 2, "with_cash": True, "max_weight": 0.4, "reward": "differential-sharpe"},
    {
        "long_short": True,
        "borrow_fee": 0.02,
        "rebalance": "weekly",
        "covariance": "summary",
        "reward": "drawdown",
    },
]


@pytest.mark.parametrize("options", VARIANTS)
def test_both_checkers_pass_without_a_warning(ragged_market, options):
    env = gym.make(ID, market=ragged_market, **options).unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env)
        sb3_check_env(env)


@pytest.mark.parametrize("options", VARIANTS)
def test_the_vector_env_equals_single_envs(ragged_market, options):
    options = options | {"episode_length": None, "start": "2015-09-20", "end": "2015-11-10", "lookback": 60}
    native = gym.make_vec(ID, num_envs=2, market=ragged_market, **options)
    looped = gym.make_vec(ID, num_envs=2, vectorization_mode="sync", market=ragged_market, **options)
    np.testing.assert_allclose(native.reset(seed=0)[0], looped.reset(seed=0)[0], atol=1e-6)
    native.action_space.seed(0)
    endings = 0
    for _ in range(80):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), looped.step(actions)
        assert native.observation_space.contains(ours[0])
        for left, right in zip(ours[:4], theirs[:4], strict=True):
            np.testing.assert_allclose(left, right, atol=1e-5)
        endings += ours[3].sum()
    assert endings >= 4


def test_same_step_autoreset_and_the_sb3_face_keep_the_final_observation(market):
    options = {"market": market, "start": "2016-07-01"}
    single, sb3 = gym.make(ID, **options), PortfolioVecEnv(**options)
    vector = gym.make_vec(ID, num_envs=1, autoreset_mode="SameStep", **options)
    first, action, ended = single.reset()[0], np.linspace(0, 0.2, 5, dtype=np.float32), False
    vector.reset(), sb3.reset()
    while not ended:
        final, _, ruined, ended, _ = single.step(action)
        (observation, *_, info), (sb3_observation, _, done, infos) = (
            vector.step(action[None]),
            sb3.step(action[None]),
        )
    assert done[0] and infos[0]["TimeLimit.truncated"] and not ruined
    np.testing.assert_array_equal([info["final_obs"][0], infos[0]["terminal_observation"]], [final, final])
    np.testing.assert_array_equal([observation[0], sb3_observation[0]], [first, first])
    with pytest.raises(gym.error.ResetNeeded):
        single.step(action)


@pytest.mark.parametrize("assets", [30, 500])
def test_an_action_in_the_space_can_take_nearly_the_whole_book(assets):
    env = gym.make(ID, market=random_prices(12, assets), features="holdings", lookback=2)
    env.reset()
    action = np.where(np.arange(assets) == 7, 1, -1).astype(np.float32)
    assert env.action_space.contains(action)
    assert env.step(action)[4]["weights"][7] > 0.99


def test_cash_and_long_short_actions(market):
    action = np.float32([0.3, 0.1, 0, -0.1, -0.2])
    neutral, with_cash = (gym.make(ID, market=market, **{name: True}) for name in ("long_short", "with_cash"))
    neutral.reset(), with_cash.reset()
    weights = neutral.step(action)[4]["weights"]
    assert abs(weights.sum()) < 1e-15 and weights[0] > 0.5 and weights[-1] < -0.5
    assert with_cash.step(np.float32([*action, 1]))[4]["weights"].sum() < 0.01


def test_ruin_terminates():
    prices = random_prices(12, 2, drift=0, noise=0)
    prices.iloc[3:, 1] = 400
    env = gym.make(
        ID, market=load_market(prices, jumps="real"), long_short=True, lookback=2, reward="log-return"
    )
    env.reset()
    observation, reward, terminated, truncated, _ = env.step(np.float32([1, -1]))
    assert (
        terminated and not truncated and np.isfinite(reward) and env.observation_space.contains(observation)
    )


def test_random_starts_repeat_with_the_seed_and_begin_from_the_benchmark(market):
    envs = gym.make_vec(ID, num_envs=64, market=market, episode_length=10, benchmark="A1=0.6,A3=0.4")
    observations = envs.reset(seed=1)[0]
    assert (observations == envs.reset(seed=1)[0]).all() and len(np.unique(observations, axis=0)) > 40
    holdings = envs.unpack(observations)["holdings"]
    np.testing.assert_allclose(holdings[holdings.any(axis=1)] - [0, 0.6, 0, 0.4, 0], 0, atol=0.02)
    assert [envs.step(envs.action_space.sample())[3].all() for _ in range(10)] == [False] * 9 + [True]


def test_the_benchmark_played_as_an_action_earns_no_relative_reward(market):
    env = gym.make(ID, market=market, cost_bps=50, lag=1, rebalance="monthly", episode_length=3)
    for seed in range(4):
        env.reset(seed=seed)
        assert max(abs(env.step(np.zeros(5, np.float32))[1]) for _ in range(3)) < 1e-12


def test_pending_targets_are_observed_until_they_are_traded(market):
    env = gym.make(ID, market=market, lag=2).unwrapped
    env.reset()
    seen = [env.unpack(env.step(np.where(np.arange(5) == i, 1, -1))[0]) for i in range(3)]
    np.testing.assert_allclose(seen[0]["pending"], [[1, 0, 0, 0, 0], [0] * 5], atol=1e-6)
    np.testing.assert_allclose(seen[2]["pending"], np.eye(5)[[2, 1]], atol=1e-6)
    np.testing.assert_allclose([fields["holdings"][0] for fields in seen], [0, 0, 1], atol=1e-6)


def test_tensors_on_request_can_be_trained_on(market):
    envs = gym.make_vec(ID, num_envs=3, market=market, tensors=True)
    envs.reset()
    observations, rewards, *_ = envs.step(torch.zeros(3, 5))
    layer = torch.nn.Linear(observations.shape[1], 1)
    (layer(observations).squeeze() * rewards.float()).sum().backward()
    assert (observations.dtype, rewards.dtype) == (
        torch.float32,
        torch.float64,
    ) and layer.weight.grad is not None


def test_an_env_survives_pickling_mid_episode(market):
    env = gym.make(ID, market=market, reward="differential-sharpe", features="default,atr_14").unwrapped
    env.reset(seed=0)
    env.step(action := env.action_space.sample())
    assert pickle.loads(pickle.dumps(env)).step(action)[1] == env.step(action)[1]


@pytest.mark.parametrize(("action", "message"), [([0, 0], r"shape \(2,\)"), ([np.nan] * 5, "NaN")])
def test_a_bad_action_is_refused(market, action, message):
    env = gym.make(ID, market=market).unwrapped
    env.reset()
    with pytest.raises(SettingError, match=message):
        env.step(action)


@pytest.mark.parametrize("options", VARIANTS)
def test_a_step_reads_nothing_back_from_the_device(ragged_market, options):
    env = make_batch(ragged_market, 4, device="meta", **options)
    reward, terminated, truncated, _ = env.step(
        env.targets(torch.zeros(4, *env.interface.action_space().shape, device="meta"))
    )
    env.restart(terminated | truncated)
    assert reward.is_meta and env.observe().shape == (4, *env.interface.observation_space().shape)


def test_open_orders_read_nothing_back_and_pass_gradients():
    options = {"lookback": 20, "rebalance": "monthly", "lag": 2, "benchmark": "A0", "long_short": True}
    prices = awkward_prices(200, 7, seed=1)
    for device in ("meta", "cpu"):
        env = make_batch(prices, 4, device=device, **options)
        actions = (
            torch.randn(4, 7, generator=torch.Generator().manual_seed(0)).div(8).to(device).requires_grad_()
        )
        sum(env.step(env.targets(actions))[0].sum() + env.observe().sum() for _ in range(5)).backward()
    assert actions.grad.isfinite().all() and actions.grad.any()


def test_stock_ppo_trains_and_its_model_is_backtested_as_it_acts(market, tmp_path):
    options = {"features": "default,atr_14", "lookback": 60, "with_cash": True}
    training = gym.make(ID, market=market, end="2015-12-31", **options)
    PPO("MlpPolicy", training, n_steps=64, n_epochs=2, learning_rate=0.01, seed=0).learn(128).save(
        tmp_path / "model"
    )
    model = PPO.load(tmp_path / "model")

    test = gym.make(ID, market=market, start="2016-01-01", scaling=training.unwrapped.scaling, **options)
    observation, ended, returns = test.reset()[0], False, []
    while not ended:
        observation, _, _, ended, info = test.step(model.predict(observation, deterministic=True)[0])
        returns.append(info["portfolio_return"])
    result = backtest(market, [model])
    np.testing.assert_allclose(result.returns["ppo"], returns, atol=1e-9)
    assert result.weights["ppo"].std().min() > 1e-3


def test_stock_ppo_trains_on_the_sb3_face_with_its_wrappers(market):
    env = VecNormalize(PortfolioVecEnv(market, 8, end="2016-03-31", episode_length=5))
    model = PPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(128)
    normalised = backtest(market, [model]).weights["ppo"]
    env.norm_obs = False
    assert not np.allclose(normalised, backtest(market, [model]).weights["ppo"])
