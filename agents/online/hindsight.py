"""Hindsight benchmarks, which read the whole window in advance."""

from typing import ClassVar

import numpy as np
import torch

from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.log_optimal import Returns, log_optimal


@settings
class BestStock(Policy):
    """In hindsight: buy and hold the asset with the highest return over the window."""

    hindsight: ClassVar[bool] = True

    def plan(self, scenario: Scenario) -> Plan:
        relatives, available = _window(scenario)
        best = np.where(available, np.log(relatives).sum(axis=0), -np.inf).argmax()
        return _constant(np.arange(len(available)) == best, scenario)


@settings
class BCRP(Policy):
    """In hindsight: the best constant rebalanced portfolio over the window, before costs.

    Cover (1991).
    """

    hindsight: ClassVar[bool] = True

    def plan(self, scenario: Scenario) -> Plan:
        relatives, available = _window(scenario)
        if not available.any():
            return _constant(available, scenario)
        returns = torch.tensor(relatives, device=scenario.device).sub_(1)
        days = torch.arange(1, len(returns), device=scenario.device)
        allowed = torch.tensor(available[None], device=scenario.device)
        weights, _ = log_optimal(Returns(returns), days, days.new_zeros(1), days[-1:], allowed)
        return _constant(weights[0, 0].cpu().numpy(), scenario)


def _window(scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """A row of ones, then the price relatives from the first trade on; and which assets can be bought."""
    market, entry = scenario.market, scenario.first + scenario.terms.lag
    relatives, prices = market.relatives[entry:].copy(), market.prices[entry:]
    bought = np.maximum.accumulate((market.tradable & market.investable)[entry:-1])
    if not market.complete:  # A position held across a long gap earns the return over it.
        np.divide(
            prices[1:],
            prices[:-1],
            out=relatives[1:],
            where=bought & ~market.listed[entry:-1] & (prices[1:] > 0),
        )
    relatives[0], relatives[1:][~bought] = 1, 1
    return relatives, bought[-1]


def _constant(weights: np.ndarray, scenario: Scenario) -> Plan:
    """The weight of an asset with no price stays in cash, as the optimisation assumed."""
    return Plan(np.tile(weights.astype(float), (len(scenario.days), 1)))
