"""How much of the oracle's edge the default agents capture, on markets whose optimum is known.

python benchmarks/ladder.py [RUNG ...] [--agents ppo direct] [--seeds 5]

Seed n has its own path to train on, and is scored on a new one. Defaults were chosen on paths 100 and up.
"""

import argparse
import contextlib
import io
import logging
import tempfile
import time
import warnings
from pathlib import Path

import finrl_peer
import numpy as np
import pandas as pd
from harness import hardware
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from foliogym.agents import train
from foliogym.evaluation import backtest
from foliogym.evaluation.edge import edge_captured, expected_growth
from foliogym.markets.datasets.synthetic import read_process

SCORED_BARS = 5000
RUNGS = {
    "trend": ("trend:", {}),
    "reversal": ("reversal:", {}),
    "regimes": ("regimes:", {}),
    "trend-30": ("trend:assets=30,", {}),
    "trend-other": ("trend:assets=12,persistence=0.95,strength=0.003,noise=0.02,", {}),
    "trend-lag-weekly": ("trend:", {"lag": 1, "rebalance": "weekly"}),
    "trend-costs": ("trend:", {"cost_bps": 5}),
    "trend-25bp": ("trend:", {"cost_bps": 25}),
    "trend-50bp": ("trend:", {"cost_bps": 50}),
    "trend-100bp": ("trend:", {"cost_bps": 100}),
    "noise": ("noise:", {"cost_bps": 5}),
    "kelly": ("kelly:", {"reward": "log-return"}),
}
ON_REQUEST = {"echo": ("echo:", {})}


def finrl_weights(data, seconds=60):
    """FinRL's env and stock PPO with FinRL's settings, trained on the same days, as weights on the new path."""

    def featured(close):
        table = close.rename_axis(columns="tic").stack().rename("close").reset_index()
        return finrl_peer.with_features(
            table.assign(open=table.close, high=table.close, low=table.close, volume=1.0)
        )

    process = read_process(data)
    env = finrl_peer.make_env(featured(process.market().close.iloc[:5253]))
    model = PPO(
        "MlpPolicy", env, n_steps=2048, ent_coef=0.01, learning_rate=0.00025, batch_size=64, seed=process.seed
    )
    model.set_logger(Logger(None, []))
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        Path("results").mkdir()
        deadline = time.perf_counter() + seconds
        model.learn(10**9, callback=lambda *_: time.perf_counter() < deadline)
    table = featured(process.another_path(SCORED_BARS + 253).market().close)
    states = [
        np.vstack([day.cov_list.iloc[0], day[finrl_peer.INDICATORS].T]) for _, day in table.groupby(level=0)
    ]
    actions = model.predict(np.array(states), deterministic=True)[0].astype(float)
    return pd.DataFrame(finrl_peer.weights_of(actions), table.date.unique(), table.tic.unique())


def climb(rung, agent, seed):
    market, options = (RUNGS | ON_REQUEST)[rung]
    data, options = f"synthetic:{market}seed={seed}", {"cost_bps": 0} | options
    start = time.perf_counter()
    policy = (
        finrl_weights(data) if agent == "finrl" else train(data, agent, seed=seed, device="cpu", **options)
    )
    figures = {"seconds": time.perf_counter() - start}
    if rung not in ("noise", "kelly"):
        terms = {name: value for name, value in options.items() if name != "reward"}
        scores = edge_captured(data, {"it": policy}, bars=SCORED_BARS, **terms).loc["it"]
        return {"share": scores.share, "turnover": scores.turnover} | figures
    result = backtest(data, {"it": policy})
    weights = result.weights["it"]
    if rung == "noise":
        return {
            "turnover": result.metrics.turnover["it"],
            "effective_assets": (1 / (weights**2).sum(axis=1)).mean(),
            "percent_given_up": 100 * -expected_growth(result, read_process(data)).diff(-1)["it"],
        } | figures
    errors = weights - read_process(data).weights
    return {
        "l1_of_mean": errors.mean().abs().sum(),
        "mean_daily_l1": errors.abs().sum(axis=1).mean(),
    } | figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rungs", nargs="*", help=", ".join(RUNGS | ON_REQUEST))
    parser.add_argument(
        "--agents",
        nargs="+",
        default=["ppo", "direct"],
        help="any agents, such as direct:network=lstm,window=8, or finrl",
    )
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    print(f"{hardware()}; median (least to most)")
    for rung in arguments.rungs or RUNGS:
        for agent in arguments.agents:
            runs = pd.DataFrame([climb(rung, agent, seed) for seed in range(arguments.seeds)])
            cells = (
                f"{name} {runs[name].median():.2f} ({runs[name].min():.2f} to {runs[name].max():.2f})"
                for name in runs
            )
            print(f"{rung:17} {agent:7}", ", ".join(cells), flush=True)
