"""The growth-optimal policy for a synthetic market."""

from typing import Any

import numpy as np

from ...core.compute.kernels import kernel
from ...core.errors import SettingError
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.simplex import minimise_quadratic

_SIMULATED_VALUES = 400_000


@settings
class Oracle(Policy):
    """For synthetic markets: maximises expected log growth from the true parameters and past prices.

    The Kelly (1956) criterion, in its mean-variance approximation. Under costs it is the best switching rule: hold
    the asset with the highest expected return, and change only when another leads it by a threshold.
    """

    process: str | None = None
    """Assume this process, with its default parameters. Default: the data's own."""

    def plan(self, scenario: Scenario) -> Plan:
        from ...markets.datasets.synthetic import process_of, read_process

        market, days, lag = scenario.market, scenario.days, scenario.terms.lag
        assets = len(market.assets)
        process = read_process(f"{self.process}:assets={assets}") if self.process else process_of(market)
        if process is None:
            raise SettingError(
                "The oracle needs all assets of a synthetic market, such as --data synthetic:trend."
            )
        signals = process.signals(market.relatives - 1)
        means = _expected_returns(process, signals, days, lag)
        if (cost := scenario.simulator.costs.highest_rate) and np.ptp(signals):
            # The threshold is chosen on another path, with the usual time between decisions.
            bars = max(_SIMULATED_VALUES // assets, 2000)
            other = process.another_path(min(bars, 50_000))
            spacing = min(int(np.median(np.diff(days, append=scenario.last))), other.bars // 10)
            rows = np.arange(1, other.bars - 1, spacing)
            signals = other.signals(other.returns(np.random.default_rng(other.seed)))
            simulated = _expected_returns(other, signals, rows, lag)
            means = np.where(market.investable[days], means, -np.inf)
            return Plan(np.eye(assets)[_held(means, _best_threshold(simulated, 2 * cost / spacing))])

        scale = process.variances.mean()
        covariance = np.diag(process.variances / scale)
        weights, targets = np.zeros(assets), np.zeros(means.shape)
        for decision, day in enumerate(days):
            minimise_quadratic(covariance, means[decision] / scale, market.investable[day], weights)
            targets[decision] = weights
        return Plan(targets)


def _expected_returns(process: Any, signals: np.ndarray, days: np.ndarray, lag: int) -> np.ndarray:
    """Per bar of each holding period, over which today's signal decays."""
    held = np.diff(days, prepend=days[0] - 1)
    left = process.decay**lag * (1 - process.decay**held) / (1 - process.decay) / held
    return process.drift + left[:, None] * signals[days]


def _best_threshold(means: np.ndarray, switching_cost: float) -> float:
    def growth(threshold: float) -> float:
        held = _held(means, threshold)
        return means[np.arange(len(held)), held].sum() - switching_cost * np.count_nonzero(np.diff(held))

    return max([*means.std() * np.geomspace(0.01, 10, 60), np.inf], key=growth)


@kernel
def _held(means: np.ndarray, threshold: float) -> np.ndarray:
    held = means.argmax(axis=1)
    for day in range(1, len(held)):
        if means[day, held[day]] - means[day, held[day - 1]] <= threshold:
            held[day] = held[day - 1]
    return held
