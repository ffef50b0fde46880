"""The long-only portfolios of Markowitz: minimum variance, and mean-variance."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ...core.settings import settings
from ..solvers.simplex import minimise_quadratic
from .risk_based import RiskBased, Sample

# Makes the solution unique when the covariance is singular, and moves it by about this fraction.
_RIDGE = 1e-9
_FEW = 32


@settings
class MinVariance(RiskBased):
    """Long-only minimum variance, from the covariance of a trailing window.

    Markowitz (1952).
    """

    def improve(self, weights: np.ndarray, sample: Sample) -> None:
        _minimise(weights, sample, np.zeros(len(weights)))


@settings
class MeanVariance(RiskBased):
    """Long-only and fully invested: maximises mean - risk_aversion / 2 x variance over a trailing window.

    Markowitz (1952).
    """

    risk_aversion: Annotated[float, Field(ge=1e-3)] = 5.0
    """Relative risk aversion: a pure number, with returns as fractions, and the same for any length of bar. 1 is
    about the Kelly criterion."""

    def improve(self, weights: np.ndarray, sample: Sample) -> None:
        _minimise(weights, sample, sample.returns.mean(axis=0) / (self.risk_aversion * sample.variance))


def _minimise(weights: np.ndarray, sample: Sample, means: np.ndarray) -> None:
    """Minimise w'Cw / 2 - means'w in place. The solution is sparse, so only assets that lower it are added."""
    window, eligible, _, scale, shrinkage = sample
    weights *= eligible
    chosen = eligible.copy() if len(weights) <= _FEW else weights > 0
    chosen[eligible.argmax()] = True
    while True:
        centred, own = window[:, chosen], weights[chosen]
        centred -= centred.mean(axis=0)
        scatter = centred.T @ centred / scale
        scatter.flat[:: len(own) + 1] += _RIDGE + shrinkage
        minimise_quadratic(scatter, means[chosen], np.ones(len(own), dtype=bool), own)
        weights[chosen] = own
        if not len(others := np.flatnonzero(eligible & ~chosen)):
            return
        gains = own @ scatter @ own - (centred @ own @ window)[others] / scale
        gains += means[others] - own @ means[chosen]
        if gains.max() <= 0:
            return
        chosen[others[np.argsort(-gains)[:_FEW]]] = True
