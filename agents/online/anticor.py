"""Anticor: mean reversion from the lagged cross-correlation of returns."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from ...core.compute.kernels import kernel
from ...core.progress import progress
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from .absent import filled_relatives

# Tolerance for tied means, constant columns and zero correlations.
_ROUNDING = 1e-12
_PAIRS_PER_BLOCK = 2**22


@settings
class Anticor(Policy):
    """Anticor experts, weighted by wealth: shift weight from winners to the losers that lag them.

    Borodin, El-Yaniv and Gogan (2004).
    """

    window: Annotated[int, Field(ge=2, le=1000)] = 30
    """Experts use windows of 2 to this many bars."""

    def plan(self, scenario: Scenario) -> Plan:
        portfolios, log_wealth = np.empty(scenario.market.relatives.shape), np.zeros(self.window - 1)
        for days, weights, earned in _run_experts("anticor", scenario, self.window, drift=False):
            portfolios[days] = _mix(weights, _wealth_shares(earned, log_wealth))
        return Plan(portfolios[scenario.days])


@settings
class Anticor2(Anticor):
    """Anticor on Anticor: a second grid of experts trades the first grid's as if they were assets.

    ANTICOR(ANTICOR) of Borodin, El-Yaniv and Gogan (2004).
    """

    def plan(self, scenario: Scenario) -> Plan:
        portfolios, log_wealth = np.empty(scenario.market.relatives.shape), np.zeros(self.window - 1)
        growth = np.ones((len(portfolios), self.window - 1))
        logs, listed = np.zeros(growth.shape), np.ones(growth.shape, dtype=bool)
        upper = np.zeros((self.window - 1, self.window - 1))
        for days, weights, earned in _run_experts("anticor2", scenario, self.window, drift=True):
            growth[days], logs[days] = earned, np.log(earned)
            upper_weights, upper_earned = _advance(upper, growth, logs, listed, days.start, days.stop, True)
            portfolios[days] = _mix(weights, _mix(upper_weights, _wealth_shares(upper_earned, log_wealth)))
        return Plan(portfolios[scenario.days])


def _run_experts(
    name: str, scenario: Scenario, window: int, *, drift: bool
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Blocks of days, with the experts' portfolios at each close and their growth up to it."""
    relatives, listed = filled_relatives(scenario.market).copy(), scenario.market.investable.copy()
    (bars, assets), logs = relatives.shape, np.log(relatives)
    experts, size = np.zeros((window - 1, assets)), max(_PAIRS_PER_BLOCK // (window * (assets + 30) ** 2), 1)
    with progress(name, bars) as advance:
        for start in range(0, bars, size):
            stop = min(start + size, bars)
            yield slice(start, stop), *_advance(experts, relatives, logs, listed, start, stop, drift)
            advance(stop - start)


def _wealth_shares(earned: np.ndarray, log_wealth: np.ndarray) -> np.ndarray:
    """Each expert's share of total wealth on each day. Updates `log_wealth` in place."""
    history = log_wealth + np.log(earned).cumsum(axis=0)
    log_wealth[:] = history[-1]
    wealth = np.exp(history - history.max(axis=1, keepdims=True))
    return wealth / wealth.sum(axis=1, keepdims=True)


def _mix(weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (shares[:, None] @ weights)[:, 0]


@kernel
def _advance(
    experts: np.ndarray,
    relatives: np.ndarray,
    logs: np.ndarray,
    listed: np.ndarray,
    start: int,
    stop: int,
    drift: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Step the experts' portfolios through some closes. Expert e has the window e + 2."""
    count, assets = experts.shape
    weights, earned = np.empty((stop - start, count, assets)), np.ones((stop - start, count))
    for t in range(start, stop):
        for e in range(count):
            portfolio, window, total = experts[e], e + 2, 0.0
            for i in range(assets):
                earned[t - start, e] += portfolio[i] * (relatives[t, i] - 1)
                portfolio[i] *= listed[t, i] * (relatives[t, i] if drift else 1.0)
                total += portfolio[i]
            if total > 0:
                portfolio /= total
            else:
                portfolio += listed[t] / max(listed[t].sum(), 1)
            if t >= 2 * window:
                _transfer(portfolio, logs[t - 2 * window + 1 : t + 1], listed[t])
            for i in range(assets):  # Numba takes seconds longer to compile an assignment to a slice.
                weights[t - start, e, i] = portfolio[i]
    return weights, earned


@kernel(fastmath={"reassoc"})
def _transfer(portfolio: np.ndarray, logs: np.ndarray, listed: np.ndarray) -> None:
    """One Anticor step, on the log relatives of two windows."""
    earlier, _ = _standardise(logs[: len(logs) // 2], listed)
    later, means = _standardise(logs[len(logs) // 2 :], listed)
    correlations = earlier.T @ later
    reversal, moved = np.empty(len(portfolio)), np.zeros(len(portfolio))
    for i in range(len(portfolio)):
        reversal[i] = max(-correlations[i, i], 0.0)
    for i in range(len(portfolio)):
        if portfolio[i] == 0:
            continue
        claims, total, own, most = correlations[i], 0.0, reversal[i], means[i] + _ROUNDING
        for j in range(len(claims)):
            claims[j] = (claims[j] + own + reversal[j]) * ((means[j] <= most) & (claims[j] > _ROUNDING))
            total += claims[j]
        if total > 0:
            share = portfolio[i] / total
            for j in range(len(claims)):
                moved[j] += share * claims[j]
        else:
            moved[i] += portfolio[i]
    for i in range(len(portfolio)):
        portfolio[i] = moved[i]


@kernel
def _standardise(logs: np.ndarray, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns with mean 0 and unit norm, or all 0 if constant or not listed; and the means."""
    days, assets = logs.shape
    columns, means, scales = np.empty((days, assets)), np.zeros(assets), np.zeros(assets)
    for day in range(days):
        for i in range(assets):
            means[i] += logs[day, i]
    means /= days
    for day in range(days):
        for i in range(assets):
            columns[day, i] = logs[day, i] - means[i]
            scales[i] += columns[day, i] ** 2
    for i in range(assets):
        scales[i] = 1 / np.sqrt(scales[i]) if listed[i] and scales[i] > _ROUNDING**2 else 0.0
    for day in range(days):
        for i in range(assets):
            columns[day, i] *= scales[i]
    return columns, means
