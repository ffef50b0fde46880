"""Jobs that run in a peer's own environment. Each prints its result as JSON."""

import json
import sys
import time

import numpy as np
from harness import best_seconds

PUBLISHED = {"batch_size": 5120, "n_epochs": 10, "learning_rate": 1e-3, "clip_range": 0.3, "ent_coef": 0.01}
ROLLOUT = 20_480


def ppo_rate(algorithm, env, rollouts, **more):
    """Steps a second with the published settings, after one rollout that compiles and warms up."""
    from stable_baselines3.common.logger import Logger

    model = algorithm("MlpPolicy", env, n_steps=ROLLOUT // getattr(env, "num_envs", 1), **PUBLISHED, **more)
    model.set_logger(Logger(None, []))
    if rollouts > 1:
        model.learn(ROLLOUT)
    start = time.perf_counter()
    model.learn(rollouts * ROLLOUT, reset_num_timesteps=False)
    return rollouts * ROLLOUT / (time.perf_counter() - start)


def published_env(data):
    from foliogym.agents.rl.ppo.agent import PPOAgent
    from foliogym.envs.sb3_env import PortfolioVecEnv

    preset = PPOAgent.presets["published"]
    return PortfolioVecEnv(data, preset["lanes"], features=preset["features"])


def sbx(data):
    from sbx import PPO

    return ppo_rate(PPO, published_env(data), 8, policy_kwargs={"net_arch": [64, 64]})


def prices_and_weights(bars, assets):
    import pandas as pd

    rng, dates = np.random.default_rng(0), pd.date_range("2000-01-03", periods=bars, freq="h")
    prices = pd.DataFrame(100 * np.exp(np.cumsum(rng.normal(0, 0.002, (bars, assets)), axis=0)), dates)
    weights = pd.DataFrame(rng.dirichlet(np.full(assets, 1e4), bars), dates)
    return prices.rename(columns=str), weights.rename(columns=str)


def vectorbt(bars, assets):
    import vectorbt

    prices, weights = prices_and_weights(int(bars), int(assets))

    def run():
        return vectorbt.Portfolio.from_orders(
            prices,
            weights,
            size_type="targetpercent",
            fees=5e-4,
            cash_sharing=True,
            call_seq="auto",
            init_cash=1e6,
        ).returns()

    return best_seconds(run, 2), float((1 + run()).prod())


if __name__ == "__main__":
    print(json.dumps({"sbx": sbx, "vectorbt": vectorbt}[sys.argv[1]](*sys.argv[2:])))
