"""The only bookkeeping in foliogym: what a trade costs, and what a book becomes.

Everything is per unit of wealth. Assets are the last axis, which totals keep with length 1;
any leading axes (lanes, days) broadcast. Nothing here reads a tensor back to the host.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ...core.errors import SettingError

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


class Fees(NamedTuple):
    rates: Tensor
    """Cost per unit traded: (assets, 1)."""
    rounds: int
    """Refinements that make `trade` exact."""


def rounds_needed(highest_rate: float, gross_exposure: float) -> int:
    """Each round of `trade` shrinks its error by the rate times the gross exposure, or more."""
    shrink = highest_rate * gross_exposure
    if shrink >= 0.9:
        raise SettingError(
            f"Costs of {highest_rate:.0%} would consume a book of {gross_exposure:.1f}x wealth."
        )
    return math.ceil(math.log(_COST_TOLERANCE) / math.log(shrink)) - 2 if shrink > _COST_TOLERANCE else 0


def total(values: Tensor) -> Tensor:
    return values.sum(-1, True)


def trade(holdings: Tensor, weights: Tensor, fees: Fees) -> tuple[Tensor, Tensor]:
    """The cost of moving from `holdings` to `weights`, and the amount traded in each asset.

    Weights are shares of the wealth that is left, m = 1 - cost, so cost = sum(c |m w - h|) is a fixed point.
    """
    (rates, rounds), gap = fees, weights - holdings
    traded = gap.abs()
    cost = traded @ rates
    for _ in range(rounds):
        traded = torch.addcmul(gap, cost, weights, value=-1).abs_()
        cost = traded @ rates
    return cost, traded


def drift(weights: Tensor, period: HoldingPeriod, *, may_ruin: bool) -> tuple[Tensor, Tensor]:
    """The growth of a book left alone over `period`, and its holdings then. A ruined book has neither."""
    growth = total(weights * period.excess).add_(period.cash)
    positions = weights * period.position
    if not may_ruin:
        return growth, positions.div_(growth)
    if period.borrow is not None:
        growth = growth + total(weights.clamp(max=0) * period.borrow)
    return growth.clamp(min=0), positions / torch.where(growth > 0, growth, torch.inf)


def after_cost(growth: Tensor, cost: Tensor, *, may_ruin: bool) -> Tensor:
    """Growth net of a trade's cost. A book that `may_ruin` can owe more than it has."""
    net = torch.addcmul(growth, growth, cost, value=-1)
    return net.clamp(min=0) if may_ruin else net
