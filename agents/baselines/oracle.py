"""The best policy for a synthetic market, before costs."""

import numpy as np

from ...core.errors import SettingError
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.simplex import minimise_quadratic


@settings
class Oracle(Policy):
    """For synthetic markets: knows their parameters, sees only past prices, and maximises expected growth."""

    process: str | None = None
    """Assume this process, with its default parameters. Default: the data's own."""

    def plan(self, scenario: Scenario) -> Plan:
        from ...markets.datasets.synthetic import process_of, read_process

        market, days, lag = scenario.market, scenario.days, scenario.terms.lag
        process = (
            read_process(f"{self.process}:assets={len(market.assets)}")
            if self.process
            else process_of(market)
        )
        if process is None:
            raise SettingError(
                "The oracle needs all assets of a synthetic market, such as --data synthetic:trend."
            )
        # The mean share of today's signal that is left on the bars for which the trade is held.
        held = np.diff(days, prepend=days[0] - 1)
        left = process.fading**lag * (1 - process.fading**held) / (1 - process.fading) / held
        means = process.drift + left[:, None] * process.signals(market.relatives - 1)[days]

        scale = process.variances.mean()
        risk, weights, targets = (
            np.diag(process.variances / scale),
            np.zeros(len(market.assets)),
            np.zeros(means.shape),
        )
        for decision, day in enumerate(days):
            minimise_quadratic(risk, means[decision] / scale, market.investable[day], weights)
            targets[decision] = weights
        return Plan(targets)
