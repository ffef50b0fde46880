"""How often the verdict is wrong.

python benchmarks/luck.py noise | edge | short | alphas
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from foliogym.evaluation import backtest
from foliogym.evaluation.factor_models import factor_regressions

TEN = [
    *("hold", "eg", "eg:eta=0.5", "ons", "pamr", "olmar", "random:seed=1", "random:seed=2"),
    *("fixed:A0=0.4,A1=0.3,A2=0.1,A3=0.1,A4=0.1", "fixed:A0=0.18,A1=0.18,A2=0.2,A3=0.22,A4=0.22"),
]


def noise_prices(seed, bars, assets=5):
    """Independent returns with fat tails, and the same mean for every asset."""
    returns = 0.0003 + 0.008 * np.random.default_rng(seed).standard_t(5, (bars + 1, assets))
    dates = pd.bdate_range("1995-01-02", periods=bars + 1, name="date")
    return pd.DataFrame(np.cumprod(1 + returns, axis=0), dates, [f"A{i}" for i in range(assets)])


def on_noise(seed, bars=1260):
    """Trading is free, since costs would hold the policies back and flatter the test."""
    return backtest(noise_prices(seed, bars), TEN, cost_bps=0, seed=seed).verdict


def with_edge(seed, bars=5040):
    """A0 is given the drift at which the tilt towards it has a true information ratio of 1."""
    prices, tilt = noise_prices(seed, bars), np.array([0.2, -0.05, -0.05, -0.05, -0.05])
    drift = 0.008 * np.sqrt(5 / 3) * np.linalg.norm(tilt) / np.sqrt(252) / tilt[0]
    prices["A0"] = (1 + prices.A0.pct_change().fillna(0) + drift).cumprod()
    planted = "fixed:" + ",".join(f"A{i}={0.2 + extra:g}" for i, extra in enumerate(tilt))
    policies = {"planted": planted} | {f"random-{n}": f"random:seed={n}" for n in range(9)}
    return backtest(prices, policies, cost_bps=0, seed=seed).verdict


NOISES = {"normal": (np.inf, 0), "fat tails": (3, 0), "autocorrelated": (np.inf, 0.2)}
"""Student's degrees of freedom, and the correlation of each return with the one before."""


def noise(rng, shape, kind):
    freedom, memory = NOISES[kind]
    draws = rng.standard_normal((shape[0] + 20, shape[1]))
    if np.isfinite(freedom):
        draws /= np.sqrt(rng.chisquare(freedom, draws.shape) / (freedom - 2))
    return lfilter([1], [1, -memory], draws, axis=0)[20:]


def wins_on_short_noise(seed, bars, kind, policies):
    """Each policy holds one asset, and the benchmark another. All have the same expected growth."""
    growth = 0.01 * noise(np.random.default_rng([seed, bars]), (bars + 1, policies + 1), kind)
    prices = pd.DataFrame(100 * np.exp(growth.cumsum(axis=0))).add_prefix("A")
    rivals = [f"fixed:A{n + 1}=1" for n in range(policies)]
    return bool(backtest(prices, rivals, benchmark="A0", cost_bps=0, seed=seed).verdict.winners)


def false_alphas(seed, months, kind, funds=10):
    """By model, the share of funds with no alpha whose t-value passes 1.96 in size."""
    rng, dates = np.random.default_rng([seed, months]), pd.date_range("2000-01", periods=months, freq="ME")
    names = ["Mkt-RF", "SMB", "HML", "RMW", "CMA", "Mom"]
    factors = pd.DataFrame(0.005 + 0.03 * rng.standard_t(5, (months, 6)), dates, names)
    factors.iloc[0, 0] = -0.02  # A market that never falls is taken for prices.
    returns = pd.DataFrame(0.02 * noise(rng, (months, funds), kind), dates).add(factors["Mkt-RF"], axis=0)
    return (factor_regressions(returns, factors, excess=True).alpha_t.abs() > 1.96).groupby("model").mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["noise", "edge", "short", "alphas"])
    parser.add_argument("--markets", type=int, default=1000)
    arguments = parser.parse_args()
    seeds = range(arguments.markets)
    if arguments.what == "noise":
        print(
            f"A winner in {sum(bool(on_noise(seed).winners) for seed in seeds)} of {len(seeds)} noise markets"
        )
    elif arguments.what == "edge":
        found = sum("planted" in with_edge(seed).winners for seed in seeds)
        print(f"The planted edge was found in {found} of {len(seeds)} markets")
    elif arguments.what == "short":
        for case in itertools.product((30, 60, 250), NOISES, (1, 10)):
            share = np.mean([wins_on_short_noise(seed, *case) for seed in seeds])
            print("{} bars, {}, {} policies:".format(*case), f"a winner in {share:.1%}", flush=True)
    else:
        for case in itertools.product((12, 24, 36, 120), NOISES):
            shares = pd.concat([false_alphas(seed, *case) for seed in seeds[::2]], axis=1).mean(axis=1)
            print(
                "{} months, {}:".format(*case),
                f"{shares.min():.1%} to {shares.max():.1%} by model",
                flush=True,
            )
