"""The only bookkeeping in foliogym: what a trade costs, and what a book becomes.

Everything is per unit of wealth. Assets are the last axis, which totals keep with length 1;
any leading axes (lanes, days) broadcast. Nothing here reads a tensor back from a device.
"""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.errors import SettingError
from .costs import CostModel

_COST_TOLERANCE = 1e-13
_LEAST_LEFT = 1e-9
_ONE = torch.tensor(1, dtype=torch.float64)  # Saves converting a Python number in every round.
_MOST_ROUNDS, _ROUNDS_ON_A_DEVICE = 30, 8


class HoldingPeriod(NamedTuple):
    """What a unit of each holding becomes between two closes."""

    excess: Tensor
    """The value of a unit in the asset, less that of a unit in cash."""
    position: Tensor
    """The part of that value that is still in the asset: all of it, or none after a delisting for good."""
    cash: Tensor
    borrow: Tensor | None
    """The fee on a unit sold short."""

    def at(self, rows: Tensor) -> "HoldingPeriod":
        excess, position, cash, borrow = self
        return HoldingPeriod(
            excess.index_select(0, rows),
            position.index_select(0, rows),
            cash.index_select(0, rows),
            None if borrow is None else borrow.index_select(0, rows),
        )


class Trade(NamedTuple):
    weights: Tensor
    """After it, as shares of the wealth that its cost leaves."""
    cost: Tensor
    traded: Tensor
    """Bought or sold of each asset. Like the cost, it is a share of the wealth before."""


class Ledger:
    """The arithmetic for books of up to `gross_exposure` times wealth.

    A book that is long only, in a market where nothing `can_ruin` it, skips the operations that guard against ruin.
    """

    def __init__(self, model: CostModel, gross_exposure: float, *, may_short: bool, can_ruin: bool) -> None:
        self.model, self.costs, self.may_short = model, model.constant, may_short
        self._is_exact, self._guess = True, None
        # The cost that `settle` gives is always that of its trade. A miss only scales the weights.
        self._tolerance = _COST_TOLERANCE if model.is_linear else 1e-10
        self.may_ruin = may_short or can_ruin or not model.is_linear
        # Each round of `trade` shrinks its error by this factor, or more.
        shrink = model.highest_rate * max(gross_exposure, 1)
        if shrink >= 0.9:
            raise SettingError(
                f"Costs of {model.highest_rate:.0%} would consume a book of {gross_exposure:.1f}x wealth."
            )
        self.rounds = math.ceil(math.log(_COST_TOLERANCE, shrink)) - 2 if shrink > _COST_TOLERANCE else 0

    def for_learning(self) -> "Ledger":
        """One that sizes a trade on the wealth before its cost, where `settle` would search.

        Limits hold as exactly, and the cost is off by the order of its own square.
        """
        ledger = copy.copy(self)
        ledger._is_exact = False
        return ledger

    def at(self, rows: Tensor, wealth: Tensor | None, guess: Tensor | None = None) -> "Ledger":
        """For trades at these rows, by books with `wealth` times the capital. A `guess` of their cost saves a round."""
        if self.model.is_constant:
            return self
        ledger = object.__new__(Ledger)  # A tenth of the time of a copy.
        vars(ledger).update(vars(self), costs=self.model.at(rows, wealth), _guess=guess)
        return ledger

    def trade(self, holdings: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The cost of moving from `holdings` to `weights`, and the amount traded in each asset.

        Weights are shares of the wealth that is left, m = 1 - cost, so cost = C(|m w - h|) is a fixed point.
        """
        if not self.model.is_linear:
            return self.settle(holdings, weights.mul)[1:]
        charge, gap = self.costs.total, weights - holdings
        cost = charge(traded := gap.abs())
        for _ in range(self.rounds):
            cost = charge(traded := torch.addcmul(gap, cost, weights, value=-1).abs_())
        return cost, traded

    def settle(self, holdings: Tensor, positions: Callable[[Tensor], Tensor]) -> Trade:
        """The trade to `positions(m)`, which are shares of the wealth before it, where m is what its own cost leaves.

        Impact has no bound on its marginal cost, so this fixed point is found by the secant method.
        """
        if not self._is_exact:
            traded = ((values := positions(holdings.new_ones(()))) - holdings).abs()
            return Trade(values, self.costs.total(traded).clamp(max=1), traded)
        cost = holdings.new_zeros(()) if self._guess is None else self._guess
        last, rounds = None, _MOST_ROUNDS if holdings.is_cpu else _ROUNDS_ON_A_DEVICE
        while True:
            traded = ((values := positions(_left_by(cost))) - holdings).abs()
            charged = self.costs.total(traded).clamp(max=1)
            miss, rounds = charged - cost, rounds - 1
            if not rounds or (holdings.is_cpu and not np.abs(miss.numpy(force=True)).max() > self._tolerance):
                return Trade(values / _left_by(charged), charged, traded)
            if last is not None:
                slope = ((last[1] - miss) / (cost - last[0])).detach().nan_to_num(1, 1, 1).clamp(0.1, 20)
                charged = cost + miss / slope
            last, cost = (cost, miss), charged

    def drift(self, weights: Tensor, period: HoldingPeriod) -> tuple[Tensor, Tensor]:
        """The growth of a book left alone over `period`, and its holdings then. A ruined book has neither."""
        growth = total(weights * period.excess).add_(period.cash)
        positions = weights * period.position
        if not self.may_ruin:
            return growth, positions.div_(growth)
        if period.borrow is not None:
            growth = growth + total(weights.clamp(max=0) * period.borrow)
        return growth.clamp(min=0), positions / torch.where(growth > 0, growth, torch.inf)

    def after_cost(self, growth: Tensor, cost: Tensor) -> Tensor:
        """Growth net of a trade's cost, which can be more than a book has."""
        net = torch.addcmul(growth, growth, cost, value=-1)
        return net.clamp(min=0) if self.may_ruin else net


def _left_by(cost: Tensor) -> Tensor:
    return (_ONE - cost).clamp(min=_LEAST_LEFT)


def total(values: Tensor) -> Tensor:
    return values.sum(-1, True)
