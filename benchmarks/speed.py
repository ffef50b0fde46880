"""The env, training, backtest, features and CLI, each beside its fastest peer in one run.

python benchmarks/speed.py [JOB ...] [--data LONG_OHLCV.csv]

With no --data, prices are made up: speed does not depend on them.
"""

import argparse
import contextlib
import io
import json
import logging
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import finrl_peer
import gymnasium as gym
import numpy as np
import pandas as pd
import peer_jobs
from harness import best_seconds, hardware, peer_python
from stable_baselines3 import PPO

from foliogym.agents import train
from foliogym.envs import make_batch
from foliogym.envs.sb3_env import PortfolioVecEnv
from foliogym.evaluation import backtest
from foliogym.markets import load_market

ID = "foliogym.envs:Portfolio-v0"


def show(job, ours, unit, **peers):
    """One line per peer. The unit is a rate if it ends in /s, and else a time."""
    for peer, theirs in peers.items():
        ratio = ours / theirs if unit.endswith("/s") else theirs / ours
        form = ",.0f" if unit.endswith("/s") else ".3f"
        print(f"{job:44} {ours:>12{form}} {unit:8} {peer:10} {theirs:>10{form}} {ratio:>9,.1f}x", flush=True)


def long_table(assets, bars):
    close = load_market(f"synthetic:noise:assets={assets},bars={bars}").close
    table = close.rename_axis(columns="tic").stack().rename("close").reset_index()
    return table.assign(open=table.close, high=table.close * 1.01, low=table.close * 0.99, volume=1e6)


@cache
def finrl_table(data):
    return finrl_peer.with_features(pd.read_csv(data))


def in_peer(python, *arguments):
    done = subprocess.run(
        [python, peer_jobs.__file__, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def step_rate(env, steps, lanes=1):
    shape = env.action_space.shape if lanes == 1 else (lanes, env.action_space.shape[-1])
    actions = np.random.default_rng(0).random((10, *shape), np.float32)

    def play():
        env.reset()
        for step in range(steps):
            env.step(actions[step % 10])

    return steps * lanes / best_seconds(play)


def stepping(data):
    finrl = step_rate(finrl_peer.make_env(finrl_table(data)), 2000)
    show("Gymnasium env", step_rate(gym.make(ID, market=data), 2000), "steps/s", FinRL=finrl)
    for lanes in (256, 4096):
        envs = gym.make_vec(ID, num_envs=lanes, market=data, episode_length=252)
        show(f"vector env, {lanes} lanes", step_rate(envs, 600, lanes), "steps/s", FinRL=finrl)
    show("SB3 VecEnv, 4096 lanes", step_rate(PortfolioVecEnv(data, 4096), 600, 4096), "steps/s", FinRL=finrl)


def training(data):
    with contextlib.redirect_stdout(io.StringIO()):
        Path("results").mkdir(exist_ok=True)
        peers = {"FinRL": peer_jobs.ppo_rate(PPO, finrl_peer.make_env(finrl_table(data)), 1)}
    peers["stock SB3"] = peer_jobs.ppo_rate(PPO, peer_jobs.published_env(data), 8)
    peers["SBX"] = in_peer(peer_python("sbx", "sbx-rl", beside_foliogym=True), "sbx", data)
    steps = 50 * peer_jobs.ROLLOUT
    for name, precision in (("", None), (", float32", False)):
        start = time.perf_counter()
        train(data, preset="published", steps=steps, bfloat16=precision, device="cpu")
        show(f"train, published settings{name}", steps / (time.perf_counter() - start), "steps/s", **peers)


def backtests(_):
    python = peer_python("vectorbt", "vectorbt")
    for bars, assets in ((5651, 36), (3774, 500), (500_000, 10)):
        prices, weights = peer_jobs.prices_and_weights(bars, assets)
        ours = best_seconds(lambda: backtest(prices, [weights]).returns)  # noqa: B023
        theirs, wealth = in_peer(python, "vectorbt", bars, assets)
        np.testing.assert_allclose(
            backtest(prices, [weights]).metrics.final_wealth["weights"], wealth, rtol=0.01
        )
        show(f"backtest of given weights, {bars:,} x {assets}", ours, "s", vectorbt=theirs)


def features(_):
    table = long_table(30, 3780)
    start = time.perf_counter()
    finrl_peer.with_features(table.assign(date=table.date.astype(str)))
    finrl = time.perf_counter() - start
    show("features and env, 30 assets x 15 years", best_seconds(lambda: make_batch(table)), "s", FinRL=finrl)


def commands(data):
    def seconds(*arguments):
        return best_seconds(
            lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 2
        )

    print(f"import torch, pandas: {seconds('-c', 'import torch, pandas'):.2f} s")
    for arguments in (["--help"], ["evaluate", "eg", "ons", "--data", data, "--out", "results"]):
        print(f"foliogym {' '.join(arguments[:3])}: {seconds('-m', 'foliogym.cli', *arguments):.2f} s")


def main():
    jobs = {job.__name__: job for job in (stepping, training, backtests, features, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    parser.add_argument("--data", type=lambda path: str(Path(path).resolve()))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        data = arguments.data or str(Path("prices.csv").resolve())
        if not arguments.data:
            long_table(8, 3200).to_csv(data, index=False)
        for name in arguments.jobs or jobs:
            jobs[name](data)


if __name__ == "__main__":
    main()
