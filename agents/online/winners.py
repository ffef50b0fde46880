"""Follow the winner: exponentiated gradient and the online Newton step.

Row t of a kernel's result is the portfolio chosen at close t. An unlisted asset gets the portfolio's
return, so it starts with a neutral score when it lists.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from ...core.compute.kernels import kernel
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.simplex import minimise_quadratic


@settings
class EG(Policy):
    """Exponentiated gradient: a multiplicative update towards the assets that just did best.

    Helmbold, Schapire, Singer and Warmuth (1998).
    """

    eta: Annotated[float, Field(ge=0)] = 0.05
    """Learning rate."""

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        return Plan(_exponentiated_gradient(market.relatives, market.investable, self.eta)[scenario.days])


@settings
class ONS(Policy):
    """Online Newton step: follow the gradient of log wealth, scaled by its curvature.

    Agarwal, Hazan, Kale and Schapire (2006).
    """

    beta: Annotated[float, Field(gt=0)] = 1.0
    """Weight of curvature against gradient."""
    delta: Annotated[float, Field(gt=0)] = 0.125
    """Step size."""
    eta: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Shrinkage towards equal weights, from 0 to 1."""

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        step = self.delta * (1 + 1 / self.beta)
        return Plan(_online_newton_step(market.relatives, market.investable, step, self.eta)[scenario.days])


@kernel
def _exponentiated_gradient(relatives: np.ndarray, listed: np.ndarray, eta: float) -> np.ndarray:
    bars, assets = relatives.shape
    portfolios, scores = np.zeros((bars, assets)), np.zeros(assets)
    for t in range(bars):
        if t > 0:
            scores += eta * (_gradient(relatives[t], listed[t - 1], portfolios[t - 1]) - 1)
        # Scores are log weights, so a weight that underflows to zero can recover.
        highest, total = -np.inf, 0.0
        for i in range(assets):
            highest = max(highest, scores[i]) if listed[t, i] else highest
        for i in range(assets):
            portfolios[t, i] = np.exp(scores[i] - highest) if listed[t, i] else 0.0
            total += portfolios[t, i]
        portfolios[t] /= max(total, 1.0)
    return portfolios


@kernel
def _online_newton_step(relatives: np.ndarray, listed: np.ndarray, step: float, eta: float) -> np.ndarray:
    bars, assets = relatives.shape
    portfolios, curvature, linear = np.zeros((bars, assets)), np.eye(assets), np.zeros(assets)
    best = np.ones(assets)
    for t in range(bars):
        if t > 0:
            gradient = _gradient(relatives[t], listed[t - 1], portfolios[t - 1])
            for i in range(assets):
                linear[i] += step * gradient[i]
                for j in range(assets):
                    curvature[i, j] += gradient[i] * gradient[j]
        minimise_quadratic(curvature, linear, listed[t], best)
        equal_share = eta / max(listed[t].sum(), 1)
        for i in range(assets):
            portfolios[t, i] = (1 - eta) * best[i] + equal_share * listed[t, i]
    return portfolios


@kernel
def _gradient(relatives: np.ndarray, listed: np.ndarray, portfolio: np.ndarray) -> np.ndarray:
    """The gradient of the day's log growth."""
    growth, gradient = 0.0, np.ones(len(portfolio))
    for i in range(len(portfolio)):
        growth += portfolio[i] * relatives[i]
    for i in range(len(portfolio)):
        if listed[i]:
            gradient[i] = relatives[i] / growth
    return gradient
