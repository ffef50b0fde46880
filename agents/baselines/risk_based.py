"""What the policies share that solve for their weights from a trailing covariance, at each decision."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import SettingError
from ...core.progress import progress
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Trailing

_MOST_SHRINKAGE = 1 - 1e-9


class Sample(NamedTuple):
    """A window of returns. With X centred, X'X / scale + shrinkage I is the covariance in units of `variance`."""

    returns: np.ndarray
    eligible: np.ndarray
    variance: float
    """The mean of the eligible assets' sample variances."""
    scale: float
    shrinkage: float


@settings
class RiskBased(Trailing):
    shrinkage: Literal["ledoit-wolf"] | None = None
    """ledoit-wolf shrinks the covariance towards a multiple of the identity. Default: the sample covariance."""

    def improve(self, weights: np.ndarray, sample: Sample) -> None:
        """Move the last decision's weights to this one's, in place."""
        raise NotImplementedError

    def plan(self, scenario: Scenario) -> Plan:
        market, lookback = scenario.market, self.history(scenario.market)
        eligible = market.risk_is_known(lookback)
        targets, weights = np.zeros((len(scenario.days), len(market.assets))), np.zeros(len(market.assets))
        returns = market.relatives - 1
        variances = pd.DataFrame(returns).rolling(lookback).var(ddof=0).to_numpy()
        with progress(type(self).__name__, len(scenario.days)) as advance:
            for decision, day in enumerate(scenario.days):
                if (chosen := eligible[day]).any():
                    window = returns[day - lookback + 1 : day + 1]
                    squares = lookback * variances[day, chosen].mean() or 1
                    share = _ledoit_wolf(window[:, chosen]) if self.shrinkage else 0.0
                    sample = Sample(window, chosen, squares / (lookback - 1), squares / (1 - share), share)
                    try:
                        self.improve(weights, sample)
                    except ArithmeticError as error:
                        raise SettingError(
                            f"{type(self).__name__} has no solution on {market.day(day)}. {error} "
                            "Give it shrinkage=ledoit-wolf, or a longer lookback."
                        ) from error
                    targets[decision] = weights
                advance(1)
        return Plan(targets)


def _ledoit_wolf(returns: np.ndarray) -> float:
    from sklearn.covariance import ledoit_wolf_shrinkage

    return float(np.clip(ledoit_wolf_shrinkage(returns), 0, _MOST_SHRINKAGE))
