"""Speed on an NVIDIA GPU. `benchmarks/gpu.sh` runs the CUDA tests first.

python benchmarks/gpu.py [JOB ...]
"""

import logging
import sys
import time

import torch
from harness import best_seconds, data_file

from foliogym.agents import train
from foliogym.envs import PortfolioVectorEnv
from foliogym.evaluation import backtest
from foliogym.markets import load_market

MARKET = "synthetic:trend:bars=3500"


def synchronised(work):
    return lambda: (work(), torch.cuda.synchronize())


def stepping():
    for lanes in (4096, 65_536, 1_048_576):
        envs = PortfolioVectorEnv(lanes, MARKET, device="cuda", tensors=True, episode_length=252)
        envs.reset(seed=0)
        actions = torch.rand(lanes, 8, device="cuda") * 2 - 1
        seconds = best_seconds(synchronised(lambda: [envs.step(actions) and None for _ in range(100)]))  # noqa: B023
        print(f"stepping, {lanes:,} lanes: {100 * lanes / seconds / 1e6:,.1f}M steps a second")


def training():
    """Whole calls of `train`, with features, validation and the recording of graphs."""
    market = load_market(MARKET)
    jobs = {
        "PPO, published": {"preset": "published", "steps": 10_240_000},
        "PPO, default": {"steps": 1_000_000},
        "PPO, preset gpu": {"preset": "gpu", "steps": 50_000_000},
        "direct, default": {"agent": "direct", "steps": 1_000_000},
    }
    train(market, steps=50_000, device="cuda")
    for name, options in jobs.items():
        start = time.perf_counter()
        train(market, device="cuda", **options)
        seconds = time.perf_counter() - start
        print(
            f"{name}: {options['steps']:,} steps in {seconds:.1f} s, {options['steps'] / seconds / 1e6:.2f}M a second"
        )


def on_both_devices(name, work):
    seconds = {device: best_seconds(synchronised(lambda d=device: work(d))) for device in ("cuda", "cpu")}
    print(f"{name}: {seconds['cuda']:.2f} s; on this machine's CPU {seconds['cpu']:.2f} s")


def backtests():
    market = load_market("synthetic:noise:assets=2000,bars=3774")
    on_both_devices("backtest of EG, 3,774 x 2,000", lambda d: backtest(market, ["eg"], device=d).metrics)


def pattern_matching():
    data_file("olps/nyse_o.csv")
    market = load_market("olps:nyse_o")
    on_both_devices("CORN-K on NYSE(O)", lambda d: backtest(market, ["corn-k"], device=d).metrics)


def generator():
    market = load_market("synthetic:noise:assets=2134,bars=3774")
    on_both_devices(
        "published QD generator, 2,134 assets", lambda d: train(market, "qd", preset="published", device=d)
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {torch.get_num_threads()} CPU threads")
    jobs = {job.__name__: job for job in (stepping, training, backtests, pattern_matching, generator)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
