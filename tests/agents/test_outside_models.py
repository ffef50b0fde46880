"""A model from Stable-Baselines3 or sb3-contrib is backtested as it was trained, or refused."""

import gymnasium as gym
import numpy as np
import pytest
from samples import random_prices
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import VecNormalize

from foliogym.agents import ModelPolicy
from foliogym.core import SettingError
from foliogym.envs import PortfolioEnv
from foliogym.envs.sb3_env import PortfolioVecEnv
from foliogym.evaluation import backtest

PRICES = random_prices(200, 3)
EARLY = {"lookback": 24, "end": "2015-05-29"}
SMALL = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}


def reloaded(model, folder, **options):
    model.save(folder / "model")
    return type(model).load(folder / "model", **options)


def played(act, **terms):
    env, returns, done = PortfolioEnv(PRICES, lookback=24, start="2015-06-01", **terms), [], False
    observation, _ = env.reset()
    while not done:
        observation, _, _, done, info = env.step(act(observation))
        returns.append(info["portfolio_return"])
    return np.prod(1 + np.array(returns))


def wealth(model, **options):
    return backtest(PRICES, {"it": model}, **options).metrics.final_wealth["it"]


def test_a_model_brings_its_envs_terms(tmp_path):
    terms = {"cost_bps": 80, "rebalance": "monthly", "max_weight": 0.34, "lag": 1}
    model = reloaded(PPO("MlpPolicy", PortfolioEnv(PRICES, **EARLY, **terms), **SMALL).learn(16), tmp_path)
    assert wealth(model) == pytest.approx(
        played(lambda seen: model.predict(seen, deterministic=True)[0], **terms)
    )
    assert backtest(PRICES, model, cost_bps=1).scenario.terms.cost_bps == 1


def test_a_recurrent_model_keeps_its_memory():
    model = RecurrentPPO(
        "MlpLstmPolicy", PortfolioEnv(PRICES, **EARLY), policy_kwargs={"lstm_hidden_size": 8}, **SMALL
    )
    model.learn(16).policy.action_net.weight.data *= 100
    memory = None

    def act(observation):
        nonlocal memory
        action, memory = model.predict(observation, state=memory, deterministic=True)
        return action

    expected, forgetful = played(act), played(lambda seen: model.predict(seen, deterministic=True)[0])
    assert wealth(model) == pytest.approx(expected) != pytest.approx(forgetful, abs=1e-4)


def small(algorithm, env):
    return algorithm("MlpPolicy", env, **(SMALL if algorithm is PPO else {"buffer_size": 99})).learn(32)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_normalised_model_needs_its_normaliser(algorithm, tmp_path):
    env = VecNormalize(PortfolioVecEnv(PRICES, 2, **EARLY))
    model = small(algorithm, env)
    expected = played(lambda seen: model.predict(env.normalize_obs(seen), deterministic=True)[0])
    assert [wealth(model), wealth(reloaded(model, tmp_path, env=env))] == pytest.approx([expected] * 2)
    for options in ({}, {"env": env.venv}):
        with pytest.raises(SettingError, match="VecNormalize"):
            wealth(reloaded(model, tmp_path, **options))
    for raw in (env.venv, VecNormalize(env.venv, norm_obs=False)):
        model = small(algorithm, raw)
        assert wealth(reloaded(model, tmp_path)) == wealth(model)


def test_a_model_behind_a_wrapper_is_refused(tmp_path):
    env = PortfolioEnv(PRICES, **EARLY)
    rescaled = small(PPO, gym.wrappers.RescaleAction(env, np.float32(0), np.float32(1)))
    negated = small(PPO, gym.wrappers.TransformAction(env, np.negative, None))
    for model in (rescaled, reloaded(rescaled, tmp_path), negated):
        with pytest.raises(SettingError, match="wrapper"):
            wealth(model)
    with pytest.raises(SettingError, match="normalised"):
        ModelPolicy(reloaded(small(PPO, gym.wrappers.NormalizeObservation(env)), tmp_path), env)


def test_days_that_a_model_went_on_training_on_are_no_test(tmp_path):
    def first_day(model):
        return str(backtest(PRICES, model).returns.index[0].date())

    model, later = (
        small(PPO, PortfolioEnv(PRICES, **EARLY)),
        PortfolioEnv(PRICES, lookback=24, end="2015-07-31"),
    )
    assert first_day(reloaded(model, tmp_path, env=later)) == "2015-06-01"
    model.set_env(later)
    assert first_day(model) == "2015-06-01"
    model.learn(16)
    assert first_day(model) == first_day(reloaded(model, tmp_path)) == "2015-08-03"


def test_what_a_model_cannot_do_is_refused():
    model = small(PPO, PortfolioEnv(PRICES, **EARLY))
    with pytest.raises(SettingError, match="cannot fit it again"):
        wealth(model, walk_forward=True)
    with pytest.raises(SettingError, match="261 bars a year, and this data has 52"):
        backtest(random_prices(900, 3).iloc[::5], model)
    with pytest.raises(SettingError, match="not its policy"):
        wealth(model.policy)


def test_another_models_later_env_changes_no_terms(tmp_path):
    env = PortfolioEnv(PRICES, cost_bps=50, **EARLY)
    small(PPO, env).set_env(PortfolioEnv(PRICES, lookback=24, end="2015-07-31", cost_bps=0))
    model = small(PPO, env)
    result = backtest(PRICES, model)
    assert (result.scenario.terms.cost_bps, result.returns.index[0].month) == (50, 6)
    with pytest.raises(SettingError, match="different terms"):
        wealth(reloaded(model, tmp_path))
    assert ModelPolicy(reloaded(model, tmp_path), env).terms.cost_bps == 50
