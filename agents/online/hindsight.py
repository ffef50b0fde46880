"""Yardsticks that know the whole window in advance."""

from typing import ClassVar

import numpy as np
import torch

from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.log_optimal import Returns, log_optimal


@settings
class BestStock(Policy):
    """In hindsight: everything in the one asset that gains most over the window."""

    hindsight: ClassVar[bool] = True

    def plan(self, scenario: Scenario) -> Plan:
        relatives, available = _window(scenario)
        best = np.where(available, np.log(relatives).sum(axis=0), -np.inf).argmax()
        return _constant(np.arange(len(available)) == best, scenario)


@settings
class BCRP(Policy):
    """In hindsight: the constant weights that gain most over the window, if restored each bar at no cost."""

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
    """A row of ones and the relatives from the first trade on; and the assets that can be bought in that time."""
    market, entry = scenario.market, scenario.first + scenario.terms.lag
    relatives, prices = market.relatives[entry:].copy(), market.prices[entry:]
    bought = np.maximum.accumulate(market.tradable[entry:-1])
    if not market.complete:  # What is held across a long gap takes its move.
        np.divide(
            prices[1:],
            prices[:-1],
            out=relatives[1:],
            where=bought & ~market.listed[entry:-1] & (prices[1:] > 0),
        )
    relatives[0], relatives[1:][~bought] = 1, 1
    return relatives, bought[-1]


def _constant(weights: np.ndarray, scenario: Scenario) -> Plan:
    """The share of an asset with no price waits in cash, as it did when the weights were chosen."""
    return Plan(np.tile(weights.astype(float), (len(scenario.days), 1)))
