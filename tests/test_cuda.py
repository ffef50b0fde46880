"""On a GPU, everything gives the CPU's results within rounding."""

import numpy as np
import pandas as pd
import pytest
import torch
from samples import awkward_prices, random_prices
from stable_baselines3.common.logger import Logger

from foliogym.agents import train
from foliogym.agents.rl.ppo.algorithm import TensorPPO
from foliogym.agents.rl.ppo.policy import PortfolioPolicy
from foliogym.core import PluginError
from foliogym.envs import PortfolioEnv, PortfolioVectorEnv
from foliogym.envs.sb3_env import PortfolioVecEnv
from foliogym.evaluation import backtest

pytestmark = pytest.mark.cuda

VARIANTS = [
    {"episode_length": 7},
    {"episode_length": 5, "lag": 2, "with_cash": True, "max_weight": 0.4, "reward": "differential-sharpe"},
    {"long_short": True, "borrow_fee": 0.02, "rebalance": "monthly", "reward": "drawdown"},
]


@pytest.mark.parametrize("covariance", ["full", "summary"])
@pytest.mark.parametrize("options", VARIANTS)
def test_stepping(ragged_market, options, covariance):
    cpu, gpu = (
        PortfolioVectorEnv(16, ragged_market, device=device, tensors=True, covariance=covariance, **options)
        for device in ("cpu", "cuda")
    )
    cpu.reset(seed=0), gpu.reset(seed=0)
    for _ in range(30):
        actions = torch.tensor(cpu.action_space.sample()) / 4
        on_gpu = actions.cuda()
        torch.cuda.set_sync_debug_mode("error")
        try:
            observations, *rest, _ = gpu.step(on_gpu)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        expected = cpu.step(actions)
        torch.testing.assert_close(observations.cpu(), expected[0], atol=1e-3, rtol=0)
        torch.testing.assert_close([part.cpu() for part in rest], expected[1:4], atol=1e-10, rtol=0)


def test_the_numpy_faces(market):
    outcomes = []
    for device in ("cpu", "cuda"):
        single, sb3 = PortfolioEnv(market, device=device), PortfolioVecEnv(market, 2, device=device)
        single.reset(), sb3.reset()
        outcomes.append([single.step(np.linspace(0, 1, 5))[1], *sb3.step(np.eye(2, 5))[1]])
    np.testing.assert_allclose(*outcomes, atol=1e-9)


@pytest.mark.parametrize(
    "terms", [{}, {"lag": 1, "rebalance": "weekly", "max_weight": 0.5, "borrow_fee": 0.1}]
)
def test_backtest(ragged_market, terms):
    policies = [
        "eg",
        "random",
        "hold",
        "fixed:A0=1,A2=-0.5",
        lambda observation: observation.holdings / 2 + 0.1,
    ]
    cpu, gpu = (backtest(ragged_market, policies, device=device, **terms) for device in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(cpu.returns, gpu.returns, atol=1e-12, rtol=0)
    pd.testing.assert_frame_equal(cpu.metrics, gpu.metrics, atol=1e-8, rtol=0)


@pytest.mark.parametrize("seed", range(4))
def test_open_orders(seed):
    policies = ["random", "fixed:A0=1,A2=-0.5", lambda observation: observation.holdings / 2 + 0.05]
    cpu, gpu = (
        backtest(
            awkward_prices(150, 7, seed),
            policies,
            device=device,
            rebalance="monthly",
            lag=seed,
            start="2020-01-10",
        )
        for device in ("cpu", "cuda")
    )
    pd.testing.assert_frame_equal(cpu.returns, gpu.returns, atol=1e-10, rtol=0)


@pytest.mark.parametrize("network", ["flat", "shared"])
@pytest.mark.parametrize("options", VARIANTS)
def test_recorded_rollouts_and_updates_equal_the_cpus(ragged_market, network, options, monkeypatch):
    models = []
    for device in ("cpu", "cuda"):
        env = PortfolioVecEnv(ragged_market, 8, device=device, covariance="summary", **options)
        settings = {"n_steps": 16, "batch_size": 48, "n_epochs": 2, "learning_rate": lambda left: 1e-3 * left}
        with pytest.warns(UserWarning, match="truncated mini-batch"):
            model = TensorPPO(PortfolioPolicy, env, policy_kwargs={"network": network}, seed=0, **settings)
        model.set_logger(Logger(None, []))
        rng = np.random.default_rng(0)
        with monkeypatch.context() as patch:
            patch.setattr(
                torch.Tensor, "normal_", lambda t, rng=rng: t.copy_(torch.tensor(rng.normal(size=t.shape)))
            )
            patch.setattr(
                torch, "randperm", lambda n, device, rng=rng: torch.tensor(rng.permutation(n), device=device)
            )
            models.append(model.learn(512))
    cpu, gpu = models
    assert torch.equal(cpu.buffer.dones, gpu.buffer.dones.cpu())
    torch.testing.assert_close(cpu.buffer.actions, gpu.buffer.actions.cpu(), atol=2e-3, rtol=0)
    torch.testing.assert_close(cpu.policy.state_dict(), gpu.policy.cpu().state_dict(), atol=5e-4, rtol=0)


@pytest.mark.parametrize("reward", ["relative-return", lambda step: step.portfolio_return])
def test_a_run_trained_on_a_gpu_learns_and_opens_on_a_cpu(reward, tmp_path):
    prices = random_prices(1500, 30, drift=np.where(np.arange(30) == 11, 0.005, 0))
    train(prices, steps=250_000, reward=reward, device="cuda", out=tmp_path / "run")
    cpu, gpu = (
        backtest(prices, [tmp_path / "run"], device=device).weights["run"] for device in ("cpu", "cuda")
    )
    assert cpu["A11"].mean() > 0.8
    np.testing.assert_allclose(cpu, gpu, atol=1e-3)


def test_a_reward_of_nan_is_still_caught(market):
    with pytest.raises(PluginError, match="NaN"):
        train(market, steps=100, reward=lambda step: step.wealth * torch.nan, device="cuda")


@pytest.mark.parametrize("reward", ["relative-return", "differential-sharpe"])
def test_recorded_direct_training_equals_the_cpus(ragged_market, reward):
    options = {
        "steps": 2048,
        "lanes": 16,
        "rollout_steps": 8,
        "lookback": 40,
        "episode_length": 20,
        "validation": 0,
    }
    runs = {
        device: train(ragged_market, "direct:network=shared", device=device, reward=reward, **options)
        for device in ("cpu", "cuda")
    }
    weights = backtest(ragged_market, runs).weights
    np.testing.assert_allclose(weights["cpu"], weights["cuda"], atol=2e-3)
    assert weights["cuda"].std().max() > 0.01


@pytest.mark.parametrize("agent", ["ppo", "direct", "a2c", "sac", "td3"])
def test_a_run_resumes_on_either_device(market, agent, tmp_path):
    options = {"lanes": 16, "rollout_steps": 8, "lookback": 40, "reward": "differential-sharpe"}
    train(market, agent, steps=1024, out=tmp_path, device="cuda", **options)
    for steps, device in ((2048, "cuda"), (3072, "cpu"), (4096, "cuda")):
        run = train(market, out=tmp_path, resume=True, steps=steps, device=device)
        assert run.policy.log[-1]["steps"] == steps


@pytest.mark.parametrize("agent", ["ppo", "direct"])
@pytest.mark.parametrize("network", ["mlp", "risk", "eiie", "lstm", "attention", "shared"])
def test_every_network_trains_on_a_gpu_and_decides_there_as_on_a_cpu(ragged_market, agent, network):
    options = {"steps": 2000, "lanes": 12, "lookback": 24, "window": 3, "lag": 1, "device": "cuda"}
    run = train(ragged_market, agent, network=network, **options)
    run.policy.share = 1.0
    on_cpu, on_gpu = (
        backtest(ragged_market, {"it": run}, device=one).weights["it"] for one in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-3)


@pytest.mark.parametrize("agent", ["ppo", "direct", "ppo:network=shared"])
@pytest.mark.parametrize("limits", [{}, {"max_turnover": 0.2, "max_tracking_error": 0.04}], ids=str)
def test_a_mandate_trains_on_a_gpu_and_binds_there_as_on_a_cpu(agent, limits):
    data = "synthetic:trend:assets=5,bars=700,volume=1e6"
    terms = {
        "capital": 1e6,
        "impact": 1,
        "max_participation": 0.05,
        "fee_per_trade": 1,
        "band": 0.01,
        **limits,
    }
    run = train(
        data,
        agent,
        steps=3000,
        lanes=12,
        validation=0,
        device="cuda",
        trade_at="open",
        rebalance="week-end",
        **terms,
    )
    cpu, gpu = (backtest(data, {"it": run, "eg": "eg"}, device=one).returns for one in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=1e-4)
    np.testing.assert_allclose(gpu.eg, cpu.eg, atol=1e-9)
