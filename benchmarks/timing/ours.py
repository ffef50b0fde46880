"""foliogym's jobs. Each starts from a DataFrame or a file, as a user does."""

import gymnasium as gym

from foliogym import agents, envs, evaluation, markets

from . import inputs
from .playing import random_steps

ID = "foliogym.envs:Portfolio-v0"
TWENTY = [
    *("hold", "eg", "eg:eta=0.5", "ons", "pamr", "olmar"),
    *(f"random:seed={seed}" for seed in range(14)),
]


def single_env(size, steps):
    return random_steps(gym.make(ID, market=inputs.bars(size)), steps)


def vector_env(size, steps, lanes):
    return random_steps(gym.make_vec(ID, lanes, market=inputs.bars(size), episode_length=252), steps, lanes)


def sb3_env(size, steps, lanes):
    from foliogym.envs.sb3_env import PortfolioVecEnv

    return random_steps(PortfolioVecEnv(inputs.bars(size), lanes), steps, lanes)


def features(size, **options):
    table = inputs.bars(size)
    return lambda: envs.make_batch(table, **options)


def train(size, agent, steps, **options):
    """A whole call, with features, validation and checkpoints."""
    table = inputs.bars(size)
    agents.train(table, agent, steps=1, **options)  # Imports the libraries.
    return lambda: agents.train(table, agent, steps=steps, device="cpu", **options) and {"steps": steps}


def fit(size, agent, **options):
    close = inputs.closes(size)
    return lambda: agents.train(close, agent, device="cpu", **options)


def given_weights(size):
    close, weights = inputs.closes(size), inputs.weights(size)
    return lambda: {"wealth": float((1 + evaluation.backtest(close, [weights]).returns.weights).prod())}


def backtest(size, policy, **options):
    close = inputs.closes(size)
    evaluation.backtest(close.iloc[:300, :5], policy, **options)  # Loads the libraries and kernels.
    return lambda: evaluation.backtest(close, policy, device="cpu", **options).metrics


def trained_agent(size, **options):
    table = inputs.bars(size)
    run = agents.train(table, steps=1, **options)
    return lambda: evaluation.backtest(table, run, in_sample=True, device="cpu").metrics


def read(name):
    return lambda: markets.load_market(name)


def verdict(size):
    from foliogym.evaluation.statistics.verdict import judge

    result = evaluation.backtest(inputs.closes(size), TWENTY)
    return lambda: judge(result)


def save(size):
    result = evaluation.backtest(inputs.closes(size), TWENTY)
    print(result.verdict)
    return lambda: result.save("results")
