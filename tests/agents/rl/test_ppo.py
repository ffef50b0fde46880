import copy

import numpy as np
import pytest
import torch
from samples import random_prices
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import Logger, configure
from stable_baselines3.common.vec_env import VecMonitor

from foliogym.agents import train
from foliogym.agents.rl.ppo import updates
from foliogym.agents.rl.ppo.algorithm import TensorPPO
from foliogym.agents.rl.ppo.policy import PortfolioPolicy
from foliogym.agents.rl.ppo.rollouts import Collector, TensorBuffer
from foliogym.envs import make_batch
from foliogym.envs.sb3_env import PortfolioVecEnv
from foliogym.evaluation import backtest


def model_of(cls, market, network="flat", **settings):
    env = PortfolioVecEnv(market, 8, episode_length=5, covariance="summary", reward="portfolio-value")
    model = cls(PortfolioPolicy, env, n_steps=16, policy_kwargs={"network": network}, seed=0, **settings)
    model.set_logger(Logger(None, []))
    return model


@pytest.mark.parametrize("network", ["flat", "shared"])
def test_a_rollout_and_its_update_equal_those_of_stock_ppo(market, network, monkeypatch):
    settings = {"batch_size": 32, "n_epochs": 3, "ent_coef": 0.01, "learning_rate": 0.01, "clip_range": 0.05}
    ours, stock = (
        model_of(TensorPPO, market, network, scale_reward=False, **settings),
        model_of(PPO, market, network, **settings),
    )
    stock.policy.load_state_dict(copy.deepcopy(ours.policy.state_dict()))
    # The same noise and the same minibatches for both. Stock PPO orders its samples lane by lane.
    noise, order = torch.randn(16, 8, 5), np.random.default_rng(0).permutation(128)
    draws = iter(noise)
    monkeypatch.setattr(torch.Tensor, "normal_", lambda tensor: tensor.copy_(noise))
    monkeypatch.setattr(
        torch.distributions.Normal, "rsample", lambda normal: normal.loc + normal.scale * next(draws)
    )
    monkeypatch.setattr(np.random, "permutation", lambda size: order)
    monkeypatch.setattr(torch, "randperm", lambda size, device: torch.tensor(order % 16 * 8 + order // 16))
    ours.learn(128), stock.learn(128)

    assert isinstance(stock.rollout_buffer, RolloutBuffer) and ours.buffer.dones.any()
    np.testing.assert_allclose(
        ours.buffer.advantages.T.flatten(), stock.rollout_buffer.advantages.flatten(), atol=1e-4
    )
    torch.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), atol=2e-4, rtol=0)
    for name in ("policy_gradient_loss", "value_loss", "entropy_loss", "clip_fraction", "explained_variance"):
        assert ours.logger.name_to_value[f"train/{name}"] == pytest.approx(
            stock.logger.name_to_value[f"train/{name}"], abs=1e-3
        )
    assert ours.logger.name_to_value["train/clip_fraction"] > 0.1


def test_callbacks_logger_saving_and_loading_work(market, tmp_path):
    model = model_of(TensorPPO, market, "shared", batch_size=64)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    evaluation = EvalCallback(
        VecMonitor(PortfolioVecEnv(market, episode_length=5, covariance="summary")), eval_freq=16, verbose=0
    )
    model.learn(384, callback=[CheckpointCallback(32, str(tmp_path)), evaluation])

    log = np.genfromtxt(tmp_path / "progress.csv", delimiter=",", names=True, deletechars="")
    assert (
        np.nanmax(log["rollout/ep_len_mean"]) == pytest.approx(5, abs=0.5)
        and np.nanmax(log["train/approx_kl"]) > 0
    )
    assert np.isfinite(evaluation.last_mean_reward)
    resumed = TensorPPO.load(tmp_path / "rl_model_256_steps.zip", env=model.env)
    resumed.set_logger(Logger(None, []))
    assert resumed.learn(128, reset_num_timesteps=False).num_timesteps == 384


@pytest.mark.parametrize("network", ["flat", "shared"])
def test_a_rollout_reads_nothing_back_from_the_device(ragged_market, network):
    env = make_batch(
        ragged_market,
        4,
        device="meta",
        covariance="summary",
        lag=1,
        episode_length=3,
        reward=lambda step: -step.drawdown,
    )
    spaces = env.interface.observation_space(), env.interface.action_space()
    policy = PortfolioPolicy(*spaces, lambda _: 1e-3, network=network).to("meta")
    collector = Collector(
        env, policy, TensorBuffer(4, *spaces, device=env.device, gamma=0.9, gae_lambda=0.9, n_envs=4)
    )
    collector.begin()
    for _ in range(4):
        collector.step()
    collector.finish()
    assert collector.buffer.advantages.is_meta and collector.finished_episodes().shape == (3,)


def opposite(step):
    return step.benchmark_return - step.portfolio_return


def test_ppo_finds_the_one_asset_that_gains_and_a_plug_in_turns_it_away():
    prices = random_prices(1500, 30, drift=np.where(np.arange(30) == 11, 0.005, 0))
    seeks, avoids = (train(prices, steps=500_000, reward=reward) for reward in ("relative-return", opposite))
    weights = backtest(prices, {"seeks": seeks, "avoids": avoids}).weights
    assert weights["seeks"]["A11"].mean() > 0.8
    assert weights["avoids"]["A11"].mean() < 0.005


def test_the_critic_on_its_own_thread_gives_the_same_update(market, monkeypatch):
    def trained(least_batch):
        monkeypatch.setattr(updates, "_WORTH_A_THREAD", least_batch)
        model = model_of(TensorPPO, market, batch_size=32, clip_range_vf=0.1).learn(256)
        assert torch.get_num_threads() == 2
        return model.policy.state_dict()

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        torch.testing.assert_close(trained(1), trained(10**9))
    finally:
        torch.set_num_threads(threads)
