"""The long-only minimum-variance portfolio."""

import numpy as np
import pandas as pd

from ...core.progress import progress
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Trailing
from ..solvers.simplex import minimise_quadratic

# Makes the solution unique when the covariance is singular, and moves it by about this fraction.
_RIDGE = 1e-9
_FEW = 32


@settings
class MinVariance(Trailing):
    """Long-only minimum variance, from the sample covariance of a trailing window.

    Markowitz (1952).
    """

    def plan(self, scenario: Scenario) -> Plan:
        market, lookback = scenario.market, self.history(scenario.market)
        eligible = market.risk_is_known(lookback)
        targets, weights = np.zeros((len(scenario.days), len(market.assets))), np.zeros(len(market.assets))
        returns = market.relatives - 1
        variances = pd.DataFrame(returns).rolling(lookback).var(ddof=0).to_numpy()
        with progress("min-variance", len(scenario.days)) as advance:
            for decision, day in enumerate(scenario.days):
                if eligible[day].any():
                    scale = lookback * variances[day, eligible[day]].mean() or 1
                    _improve(weights, returns[day - lookback + 1 : day + 1], eligible[day], scale)
                    targets[decision] = weights
                advance(1)
        return Plan(targets)


def _improve(weights: np.ndarray, window: np.ndarray, eligible: np.ndarray, scale: float) -> None:
    """Minimise in place. The solution is sparse, so only assets that lower the variance are added."""
    weights *= eligible
    chosen = eligible.copy() if len(weights) <= _FEW else weights > 0
    chosen[eligible.argmax()] = True
    while True:
        centred, own = window[:, chosen], weights[chosen]
        centred -= centred.mean(axis=0)
        scatter = centred.T @ centred / scale
        scatter.flat[:: len(own) + 1] += _RIDGE
        minimise_quadratic(scatter, np.zeros(len(own)), np.ones(len(own), dtype=bool), own)
        weights[chosen] = own
        if not len(others := np.flatnonzero(eligible & ~chosen)):
            return
        gains = own @ scatter @ own - (centred @ own @ window)[others] / scale
        if gains.max() <= 0:
            return
        chosen[others[np.argsort(-gains)[:_FEW]]] = True
