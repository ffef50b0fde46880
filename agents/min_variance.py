"""The long-only portfolio of least variance."""

import numpy as np

from ..core.options import option, settings
from ..core.progress import progress
from ..envs import Scenario
from ..features.covariance import default_lookback
from ..markets import Market
from .policy import Plan, Policy
from .simplex import minimise_quadratic

# Makes the answer unique with more assets than days, or with twins, and moves it by about this share.
_RIDGE = 1e-9


@settings
class MinVariance(Policy):
    """Long-only minimum variance, from the sample covariance of a trailing window."""

    lookback: int | None = option(None, "Bars in the window. Default: a year of bars, from 24 to 252.", ge=2)

    def history(self, market: Market) -> int:
        return self.lookback or default_lookback(market)

    def plan(self, scenario: Scenario) -> Plan:
        market, lookback = scenario.market, self.history(scenario.market)
        assets = len(market.assets)
        eligible = market.seasoned(lookback)
        targets, weights, no_return = (
            np.zeros((len(scenario.days), assets)),
            np.zeros(assets),
            np.zeros(assets),
        )
        with progress("min-variance", len(scenario.days)) as advance:
            for decision, day in enumerate(scenario.days):
                if eligible[day].any():
                    window = market.relatives[day - lookback + 1 : day + 1]
                    window = window - window.mean(axis=0)
                    scatter = window.T @ window
                    scatter /= scatter.diagonal()[eligible[day]].mean() or 1
                    scatter.flat[:: assets + 1] += _RIDGE
                    minimise_quadratic(scatter, no_return, eligible[day], weights)
                    targets[decision] = weights
                advance(1)
        return Plan(targets)
