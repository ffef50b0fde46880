"""The growth-optimal policy for a synthetic market, before costs."""

import numpy as np

from ...core.errors import SettingError
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.simplex import minimise_quadratic


@settings
class Oracle(Policy):
    """For synthetic markets: maximises expected log growth from the true parameters and past prices.

    The Kelly (1956) criterion, in its mean-variance approximation.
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
        # The mean fraction of today's signal that is left over the holding period.
        held = np.diff(days, prepend=days[0] - 1)
        left = process.decay**lag * (1 - process.decay**held) / (1 - process.decay) / held
        means = process.drift + left[:, None] * process.signals(market.relatives - 1)[days]

        scale = process.variances.mean()
        covariance = np.diag(process.variances / scale)
        weights, targets = np.zeros(assets), np.zeros(means.shape)
        for decision, day in enumerate(days):
            minimise_quadratic(covariance, means[decision] / scale, market.investable[day], weights)
            targets[decision] = weights
        return Plan(targets)
