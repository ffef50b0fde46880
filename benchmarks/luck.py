"""How often the verdict is wrong.

python benchmarks/luck.py noise | edge
"""

import argparse

import numpy as np
import pandas as pd

from foliogym.evaluation import backtest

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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["noise", "edge"])
    parser.add_argument("--markets", type=int, default=200)
    arguments = parser.parse_args()
    seeds = range(arguments.markets)
    if arguments.what == "noise":
        print(
            f"A winner in {sum(bool(on_noise(seed).winners) for seed in seeds)} of {len(seeds)} noise markets"
        )
    else:
        found = sum("planted" in with_edge(seed).winners for seed in seeds)
        print(f"The planted edge was found in {found} of {len(seeds)} markets")
