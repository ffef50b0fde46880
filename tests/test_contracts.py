"""What Gymnasium, Stable-Baselines3, Numba and the calling process may count on."""

import gc
import os
import random
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from samples import random_prices
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecMonitor

from foliogym.agents import train
from foliogym.agents.rl.ppo.algorithm import TensorPPO
from foliogym.core import SettingError
from foliogym.envs import BatchedEnv, PortfolioEnv, PortfolioVectorEnv
from foliogym.envs.sb3_env import PortfolioVecEnv
from foliogym.evaluation import allocate, backtest

PRICES = random_prices(90, 3)
QUICK = {"steps": 64, "lanes": 4, "rollout_steps": 8, "lookback": 24}


def python(code, **variables):
    line = [sys.executable, "-c", code]
    return subprocess.run(
        line, env=os.environ | variables, capture_output=True, text=True, timeout=120, check=True
    ).stdout


def test_forked_envs_do_not_wait_for_the_parents_threads():
    code = """
import gymnasium as gym, torch
torch.set_num_threads(2)
envs = gym.make_vec("foliogym.envs:Portfolio-v0", 2, "async", market="synthetic:noise:bars=2000")
envs.reset(seed=0)
print(envs.step(envs.action_space.sample())[1].shape, torch.get_num_threads())
"""
    assert python(code) == "(2,) 2\n"


def test_kernels_run_where_nothing_can_be_written():
    code = """
from numba.core import caching
caching.CacheImpl._locator_classes = []
from foliogym.evaluation import backtest
print(len(backtest("synthetic:noise:bars=50", "eg").returns))
"""
    assert python(code) == "49\n"


@pytest.mark.parametrize("wrapper", [lambda env: env, VecMonitor])
def test_evaluate_policy_scores_whole_episodes_in_every_lane(wrapper):
    one, several = (PortfolioVecEnv(PRICES, lanes, lookback=24) for lanes in (1, 4))
    model, several = PPO("MlpPolicy", one, seed=0), wrapper(several)
    expected, _ = evaluate_policy(model, one, 1, warn=False)
    for _ in range(2):
        assert evaluate_policy(model, several, 8, warn=False) == pytest.approx((expected, 0), abs=1e-6)


def test_the_vector_env_resets_chosen_lanes_and_takes_a_seed_for_each():
    options = {"lookback": 24, "episode_length": 3}
    envs = PortfolioVectorEnv(3, PRICES, autoreset_mode="Disabled", **options)
    assert envs.autoreset_mode is envs.metadata["autoreset_mode"] is gym.vector.AutoresetMode.DISABLED
    singles = [PortfolioEnv(PRICES, **options).reset(seed=seed)[0] for seed in (5, 6, 7)]
    np.testing.assert_allclose(envs.reset(seed=[5, 6, 7])[0], singles)
    stepped = envs.step(np.zeros((3, 3)))[0]
    seen, _ = envs.reset(seed=[7, 7, 7], options={"reset_mask": np.array([True, False, False])})
    np.testing.assert_allclose(seen, [singles[2], *stepped[1:]])
    assert [envs.step(np.zeros((3, 3)))[3].tolist() for _ in range(2)] == [[False] * 3, [False, True, True]]
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(np.zeros((3, 3)))
    envs.reset(options={"reset_mask": np.array([False, True, True])})
    assert envs.step(np.zeros((3, 3)))[3].tolist() == [True, False, False]


@pytest.mark.parametrize("agent", ["ppo", "direct", "a2c", "sac", "td3"])
def test_training_leaves_the_callers_random_numbers_and_frees_its_env(agent):
    def draws():
        return random.random(), np.random.random(), torch.rand(1).item()

    def seed_all():
        random.seed(9), np.random.seed(9), torch.manual_seed(9)

    def envs_alive():
        return sum(type(thing) is BatchedEnv for thing in gc.get_objects())

    train(PRICES, agent, **QUICK)  # First imports leave garbage of their own.
    seed_all()
    expected = draws()
    seed_all()
    gc.collect()
    before = envs_alive()
    gc.disable()
    try:
        train(PRICES, agent, **QUICK)
        assert envs_alive() == before
    finally:
        gc.enable()
    assert draws() == expected


@pytest.mark.parametrize(
    "arguments",
    [
        {"policy": "MlpPolicy"},
        {"policy_kwargs": None},
        {"policy_kwargs": {"optimizer_class": torch.optim.RMSprop}},
        {"policy_kwargs": {"optimizer_class": torch.optim.SGD}},
    ],
    ids=str,
)
def test_tensor_ppo_takes_stock_arguments_and_callbacks(arguments, tmp_path):
    env = PortfolioVecEnv(PRICES, 4, lookback=24, episode_length=20)
    model = TensorPPO(env=env, n_steps=8, batch_size=16, seed=0, **arguments)
    before = model.policy.parameters_to_vector()
    assert 120 <= model.learn(10_000, StopTrainingOnMaxEpisodes(2)).num_timesteps <= 160
    assert (model.policy.parameters_to_vector() != before).any()
    model.save(tmp_path / "model")
    loaded = TensorPPO.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.policy.parameters_to_vector(), model.policy.parameters_to_vector())


@pytest.mark.parametrize(
    "ignored", [{"net_arch": [8]}, {"features_extractor_class": FlattenExtractor}], ids=str
)
def test_tensor_ppo_refuses_a_network_that_it_would_not_use(ignored):
    with pytest.raises(SettingError, match=f"cannot use {next(iter(ignored))}"):
        TensorPPO(env=PortfolioVecEnv(PRICES, 2, lookback=24), policy_kwargs=ignored)


@pytest.mark.parametrize(
    "job",
    [
        lambda: train(PRICES, lookback=24, hidden=200_000),
        lambda: train(PRICES, lookback=24, lanes=10**9),
        lambda: train(PRICES, lookback=24, seeds=50_000),
        lambda: backtest(PRICES, "qd:population=5000000"),
        lambda: backtest(PRICES, "qd:layers=100000-100000"),
        lambda: allocate(PRICES, "eg", lag=10**8),
    ],
)
def test_a_job_past_a_limit_is_refused_before_it_starts(job):
    with pytest.raises(SettingError, match=r"would take|less than or equal"):
        job()


def test_importing_and_calling_the_library_leaves_the_process_as_it_was(tmp_path):
    (tmp_path / "beside.py").write_text("PENALTY = 0.01")
    (tmp_path / "my.py").write_text("import beside\ndef calm(step): return -beside.PENALTY * step.turnover")
    code = """
import ctypes, gc, os, pickle, random, sys
import numpy as np, torch
torch.set_num_threads(2)

def mapped_blocks():
    class Info(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in "arena a b mapped c d e f g h".split()]
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "mallinfo2"):
        return 1
    libc.mallinfo2.restype = Info
    before = libc.mallinfo2().mapped
    mapped_blocks.kept = bytes(30 * 2**20)  # It is mapped, unless glibc's threshold has been raised.
    return libc.mallinfo2().mapped - before

def state():
    generators = random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()
    return generators, torch.get_num_threads(), gc.get_threshold(), gc.isenabled(), gc.get_freeze_count(), [*sys.path]

before = state()
from foliogym import allocate, audit, backtest, load_market, load_run, train, tune
assert mapped_blocks() == 1
os.chdir(os.environ["FOLDER"])
market = load_market("synthetic:trend:assets=4,bars=800")
train(market, reward="my.py:calm", steps=1, seeds=2, lanes=8, out="run")
train(market, network="flat", steps=1, lanes=128, epochs=1)
policies = [load_run("run"), "eg", "corn", "qd:steps=2", "hedge-net:epochs=1", "random", "td3:steps=1"]
backtest(market, policies).save("result")
allocate(market, "run"), audit(market, "eg", cuts=2), tune(market, "eg", {"eta": "0.1..1"}, trials=1, batch=1)
print([now == then for now, then in zip(state(), before)])
"""
    assert python(code, FOLDER=str(tmp_path)) == f"{[True] * 6}\n"
