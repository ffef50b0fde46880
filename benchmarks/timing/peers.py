"""The peers' jobs. Each imports its own library, since they live in different environments."""

from pathlib import Path

import finrl_peer
import pandas as pd

from . import inputs
from .playing import random_steps

PUBLISHED = {"batch_size": 5120, "n_epochs": 10, "learning_rate": 1e-3, "clip_range": 0.3, "ent_coef": 0.01}
ROLLOUT = 20_480


def _finrl_env(size):
    Path("results").mkdir(exist_ok=True)
    return finrl_peer.make_env(finrl_peer.with_features(inputs.bars(size)))


def _learning(model, steps, warm=True):
    from stable_baselines3.common.logger import Logger

    model.set_logger(Logger(None, []))
    if warm:
        model.learn(1)
    return lambda: model.learn(steps, reset_num_timesteps=False) and {"steps": steps}


def _published_on_our_env(algorithm, size, **more):
    from foliogym.agents.rl.ppo.agent import PPOAgent
    from foliogym.envs.sb3_env import PortfolioVecEnv

    preset = PPOAgent.presets["published"]
    env = PortfolioVecEnv(inputs.bars(size), preset["lanes"], features=preset["features"])
    model = algorithm("MlpPolicy", env, n_steps=preset["rollout_steps"], **PUBLISHED, **more)
    return _learning(model, 12 * ROLLOUT)


def finrl_steps(size, steps):
    return random_steps(_finrl_env(size), steps)


def finrl_training(size):
    from stable_baselines3 import PPO

    return _learning(PPO("MlpPolicy", _finrl_env(size), n_steps=ROLLOUT, **PUBLISHED), ROLLOUT, warm=False)


def finrl_prediction(size):
    """The loop of its DRL_prediction, on features that are there already."""
    from stable_baselines3 import PPO

    env = _finrl_env(size)
    model = PPO("MlpPolicy", env)

    def play():
        observation, _ = env.reset()
        for _ in range(len(env.df.index.unique()) - 1):
            observation, *_ = env.step(model.predict(observation, deterministic=True)[0])

    return play


def finrl_features(size):
    table = inputs.bars(size)
    return lambda: finrl_peer.with_features(table)


def sb3_published(size):
    from stable_baselines3 import PPO

    return _published_on_our_env(PPO, size)


def sbx_published(size):
    from sbx import PPO

    return _published_on_our_env(PPO, size, policy_kwargs={"net_arch": [64, 64]})


def sb3_default(size, steps):
    """Stock PPO's own network, with rollouts and minibatches that suit it, on our env."""
    from stable_baselines3 import PPO

    from foliogym.envs.sb3_env import PortfolioVecEnv

    env = PortfolioVecEnv(inputs.bars(size), 512, covariance="summary")
    return _learning(PPO("MlpPolicy", env, n_steps=16, batch_size=2048, n_epochs=1), steps)


def vectorbt(size):
    from vectorbt import Portfolio

    close, weights = inputs.closes(size), inputs.weights(size)
    terms = {"fees": 5e-4, "cash_sharing": True, "call_seq": "auto", "init_cash": 1e6}

    def run(rows=None):
        book = Portfolio.from_orders(close[:rows], weights[:rows], size_type="targetpercent", **terms)
        return {"wealth": float((1 + book.returns()).prod())}

    run(10)  # Compiles.
    return run


def universal(size, name):
    from universal import algos

    close = inputs.closes(size).reset_index(drop=True)

    def run(rows=None):
        return getattr(algos, name)().run(close.iloc[:rows], log_progress=False).total_wealth

    run(70)
    return run


def skfolio_rolling(size, optimiser, bars_between_fits):
    from skfolio import optimization
    from skfolio.model_selection import WalkForward, cross_val_predict

    returns = inputs.closes(size).pct_change().iloc[1:]
    folds = WalkForward(train_size=252, test_size=bars_between_fits)
    return lambda: cross_val_predict(getattr(optimization, optimiser)(), returns, cv=folds).returns


def skfolio_tracker(size):
    from skfolio.optimization import BenchmarkTracker

    returns = inputs.closes(size).pct_change().iloc[1:]
    returns = returns.iloc[: round(0.8 * len(returns))]
    return lambda: BenchmarkTracker().fit(returns.drop(columns="S0"), returns.S0)


def stockstats(size):
    """The six indicators alone, with no scaling, covariance or env."""
    from stockstats import wrap

    table = inputs.bars(size)
    return lambda: [wrap(own.drop(columns="tic"))[finrl_peer.INDICATORS] for _, own in table.groupby("tic")]


def read_csv(name):
    """Tables by date and asset, from a form that is known in advance, with nothing checked."""

    def read(file):
        return pd.read_csv(file, index_col="date", parse_dates=True)

    return {
        "closes": lambda: read(name),
        "bars": lambda: read(name).pivot(columns="tic"),
        "files": lambda: pd.concat({file.stem: read(file) for file in Path(name).iterdir()}, axis=1),
    }[name.partition("-")[0]]
