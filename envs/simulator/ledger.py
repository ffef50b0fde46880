"""The only bookkeeping in foliogym: what a trade costs, and what a book becomes.

Everything is per unit of wealth. Assets are the last axis, which totals keep with length 1;
any leading axes (lanes, days) broadcast. Nothing here reads a tensor back to the host.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ...core.errors import SettingError
from .costs import Costs

_COST_TOLERANCE = 1e-13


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


class Ledger:
    """The arithmetic for books of up to `gross_exposure` times wealth.

    A book that is long only, in a market where nothing `can_ruin` it, skips the operations that guard against ruin.
    """

    def __init__(self, costs: Costs, gross_exposure: float, *, may_short: bool, can_ruin: bool) -> None:
        self.costs, self.may_short, self.may_ruin = costs, may_short, may_short or can_ruin
        # Each round of `trade` shrinks its error by this factor, or more.
        shrink = costs.highest_rate * max(gross_exposure, 1)
        if shrink >= 0.9:
            raise SettingError(
                f"Costs of {costs.highest_rate:.0%} would consume a book of {gross_exposure:.1f}x wealth."
            )
        self.rounds = math.ceil(math.log(_COST_TOLERANCE, shrink)) - 2 if shrink > _COST_TOLERANCE else 0

    def trade(self, holdings: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The cost of moving from `holdings` to `weights`, and the amount traded in each asset.

        Weights are shares of the wealth that is left, m = 1 - cost, so cost = C(|m w - h|) is a fixed point.
        """
        charge, gap = self.costs.total, weights - holdings
        cost = charge(traded := gap.abs())
        for _ in range(self.rounds):
            cost = charge(traded := torch.addcmul(gap, cost, weights, value=-1).abs_())
        return cost, traded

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


def total(values: Tensor) -> Tensor:
    return values.sum(-1, True)
