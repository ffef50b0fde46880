"""Follow the loser: mean-reversion strategies.

Row t of a kernel's result is the portfolio chosen at close t. Each step works on the assets listed then.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from ...core.compute.kernels import kernel
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from .absent import filled_relatives

# Equal relatives that were derived from different prices differ in their last digits.
_SAME = 1e-12


@settings
class PAMR(Policy):
    """Passive-aggressive mean reversion: the nearest portfolio that would have earned at most epsilon.

    Li, Zhao, Hoi and Gopalkrishnan (2012).
    """

    epsilon: Annotated[float, Field(ge=0)] = 0.5
    """Threshold: the weights change when a bar's gross return (1 is flat) is above this."""

    @property
    def slack(self) -> float:
        return 0.0

    def plan(self, scenario: Scenario) -> Plan:
        relatives, listed = filled_relatives(scenario.market), scenario.market.investable
        return Plan(_passive_aggressive(relatives, listed, self.epsilon, -1.0, self.slack)[scenario.days])


@settings
class PAMR2(PAMR):
    """PAMR with a quadratic slack penalty, which shortens its step.

    PAMR-2 of Li, Zhao, Hoi and Gopalkrishnan (2012).
    """

    c: Annotated[float, Field(gt=0)] = 500.0
    """Aggressiveness: the larger, the closer to pamr."""

    @property
    def slack(self) -> float:
        return 1 / (2 * self.c)


@settings
class CWMR(Policy):
    """Confidence-weighted mean reversion: like PAMR, but the weights with the most variance move most.

    The standard-deviation form of Li, Hoi, Zhao and Gopalkrishnan (2013).
    """

    epsilon: Annotated[float, Field(ge=0)] = 0.5
    """Threshold: the weights change when a bar's gross return (1 is flat) is above this."""
    phi: Annotated[float, Field(ge=0)] = 2.0
    """Confidence, in standard deviations."""

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        portfolios = _confidence_weighted(filled_relatives(market), market.investable, self.epsilon, self.phi)
        return Plan(portfolios[scenario.days])


@settings
class OLMAR(Policy):
    """Online moving-average reversion: buy the assets furthest below their moving average.

    Li and Hoi (2012).
    """

    window: Annotated[int, Field(ge=2)] = 5
    """Length of the moving average, in bars."""
    epsilon: Annotated[float, Field(ge=0)] = 10.0
    """Threshold: the weights change when the forecast gross return (1 is flat) is below this."""

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        forecasts = _moving_average(filled_relatives(market), self.window)
        return Plan(_passive_aggressive(forecasts, market.investable, self.epsilon, 1.0, 0.0)[scenario.days])


@settings
class OLMAR2(Policy):
    """OLMAR with an exponential moving average.

    Li and Hoi (2012); this variant is in Li, Hoi, Sahoo and Liu (2015).
    """

    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """Smoothing factor: the weight of the latest price in the average."""
    epsilon: Annotated[float, Field(ge=0)] = 10.0
    """Threshold: the weights change when the forecast gross return (1 is flat) is below this."""

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        forecasts = _exponential_average(filled_relatives(market), self.alpha)
        return Plan(_passive_aggressive(forecasts, market.investable, self.epsilon, 1.0, 0.0)[scenario.days])


@kernel
def _passive_aggressive(
    relatives: np.ndarray, listed: np.ndarray, epsilon: float, sign: float, slack: float
) -> np.ndarray:
    """Step towards a gross return of at least `epsilon` (`sign` 1, OLMAR) or at most that (-1, PAMR)."""
    portfolios, centred = np.zeros(relatives.shape), np.empty(relatives.shape[1])
    for t in range(len(relatives)):
        before = portfolios[max(t - 1, 0)]
        squares = _centre(relatives[t], listed[t], centred)
        step = max(sign * (epsilon - _dot(before, relatives[t])), 0.0) / (squares + slack) if squares else 0.0
        _project_step(before, sign * step, centred, listed[t], portfolios[t])
    return portfolios


@kernel
def _moving_average(relatives: np.ndarray, window: int) -> np.ndarray:
    """The moving average over the latest price. Warm-up follows OLPS: ones, then the last relative."""
    forecasts = np.ones(relatives.shape)
    for t in range(2, len(relatives)):
        if t > window:
            for day in range(t - window + 2, t + 1):
                for i in range(relatives.shape[1]):
                    forecasts[t, i] = 1 + forecasts[t, i] / relatives[day, i]
        for i in range(relatives.shape[1]):
            forecasts[t, i] = forecasts[t, i] / window if t > window else relatives[t, i]
    return forecasts


@kernel
def _exponential_average(relatives: np.ndarray, alpha: float) -> np.ndarray:
    forecasts = np.ones(relatives.shape)
    for t in range(1, len(relatives)):
        for i in range(relatives.shape[1]):
            forecasts[t, i] = alpha + (1 - alpha) * forecasts[t - 1, i] / relatives[t, i]
    return forecasts


@kernel
def _confidence_weighted(relatives: np.ndarray, listed: np.ndarray, epsilon: float, phi: float) -> np.ndarray:
    bars, assets = relatives.shape
    portfolios, variances, direction = np.zeros((bars, assets)), np.zeros(assets), np.empty(assets)
    for t in range(bars):
        x, before, count = relatives[t], portfolios[max(t - 1, 0)], listed[t].sum()
        for i in range(assets):
            variances[i] = (variances[i] or 1 / count**2) if listed[t, i] else 0.0
        if not _centre(x, listed[t], direction):
            _project_step(before, 0.0, direction, listed[t], portfolios[t])
            continue

        centre, risk, spread = _dot(variances, x) / variances.sum(), 0.0, 0.0
        for i in range(assets):
            direction[i] = variances[i] * (x[i] - centre)
            risk += variances[i] * x[i] ** 2
            spread += direction[i] * (x[i] - centre)
        room, margin = epsilon - _dot(before, x), phi**2 * risk
        a, b, c = spread * (spread + margin), 2 * room * (spread + margin / 2), room**2 - margin
        discriminant = b * b - 4 * a * c
        step = max((np.sqrt(discriminant) - b) / (2 * a), 0.0) if discriminant > 0 and a > 0 else 0.0
        _project_step(before, -step, direction, listed[t], portfolios[t])

        pull = step * phi * risk
        deviation = 2 * risk / (pull + np.sqrt(pull**2 + 4 * risk))
        for i in range(assets):
            if listed[t, i]:
                variances[i] = 1 / (1 / variances[i] + step * phi * x[i] ** 2 / deviation) + 2.2e-16
        variances /= variances.sum() * count
    return portfolios


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _centre(values: np.ndarray, listed: np.ndarray, centred: np.ndarray) -> float:
    """Write the listed values less their mean. Gives the sum of squares, or 0 if the values are all equal."""
    mean, squares = _dot(values, listed) / max(listed.sum(), 1), 0.0
    for i in range(len(values)):
        centred[i] = (values[i] - mean) * listed[i]
        squares += centred[i] ** 2
    return squares if squares > _SAME**2 else 0.0


@kernel
def _project_step(
    start: np.ndarray, step: float, direction: np.ndarray, listed: np.ndarray, end: np.ndarray
) -> None:
    """Write to `end` the projection of `start + step * direction` onto the listed assets' simplex."""
    highest = -np.inf
    for i in range(len(start)):
        end[i] = start[i] + step * direction[i] if listed[i] else -np.inf
        highest = max(highest, end[i])
    if highest == -np.inf:
        end[:] = 0
        return
    end -= highest  # The step can be huge.
    # Raise the cut until what lies above it adds up to 1. Each pass but the last drops an asset.
    cut, above = -1.0, len(end) + 1
    while True:
        total, count = 0.0, 0
        for value in end:
            if value > cut:
                total, count = total + value, count + 1
        if count >= above:
            break
        cut, above = (total - 1) / count, count
    for i in range(len(end)):
        end[i] = max(end[i] - cut, 0.0)
