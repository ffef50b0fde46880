"""One decision's trades, for a batch of books: the band, the limits, and the orders that stay open.

The env calls it for many lanes. A backtest calls it where each trade depends on the one before.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .costs import DUST
from .execution import (
    OpenOrders,
    Status,
    Trim,
    beyond_caps,
    fill,
    left_open,
    trade_towards,
    weights_with_nothing_frozen,
)
from .ledger import Ledger, Trade, total
from .limits.joint import Projection
from .simulator import Simulator


class Working(NamedTuple):
    """A decision that is not yet all traded."""

    orders: OpenOrders
    turnover: Tensor
    """What its limit has left for the rest."""


class Goal(NamedTuple):
    """Where a decision leads if all of it can be traded at once."""

    aim: Tensor
    """The targets within all limits but that on turnover."""
    weights: Tensor
    moving: Tensor
    """By book, whether it is beyond the band."""
    ordered: Tensor | None
    """The assets that get an order, if not all do."""
    turnover: Tensor
    """The most that is allowed."""
    trade: Trade


class Executed(NamedTuple):
    trade: Trade
    ledger: Ledger
    """With the costs of this trade."""
    working: Any
    """A `Working`, if fills can follow."""
    capped: Tensor | None = None
    """By asset, whether too little volume cut the order."""


class Trader:
    """Holdings are (books, assets). `wealth`, as a multiple of the capital, and masks by book are (books, 1)."""

    def __init__(
        self, simulator: Simulator, ledger: Ledger, *, meets_halts: bool = True, fills: bool = True
    ) -> None:
        """The switches spare work where no decision falls in a halt, or none is followed by `fills`."""
        self._simulator, self._ledger, self._meets_halts, self._fills = simulator, ledger, meets_halts, fills

    def rebalance(
        self, targets: Tensor, holdings: Tensor, rows: Tensor, wealth: Tensor, entered: Tensor
    ) -> Executed:
        """A decision's first trade. A book that has not `entered` yet is free of the band and of the limit on turnover."""
        simulator, ledger = self._simulator, self._ledger.at(rows, wealth)
        if not (simulator.has_memory or simulator.limits) and (
            done := self._at_once(targets, holdings, rows, ledger)
        ):
            return done
        status, projection = self._status(rows, holdings), simulator.projection(rows)
        _, goal, moving, ordered, turnover, trade = self._goal(
            targets, holdings, rows, entered, ledger, status, projection
        )
        cut = ~status.tradable & ((goal != 0) | (holdings != 0))
        if simulator.band is not None and simulator.status is not None:
            cut = cut | (~moving & status.barred & (holdings != 0))
        if ledger.costs.caps is not None:
            cut = cut | (trade.traded > ledger.costs.caps)
        if cut.is_cpu and not cut.any():
            orders = OpenOrders(goal, cut, cut, cut)
            return Executed(trade, ledger, Working(orders, turnover - total(trade.traded)))

        trading = status.tradable if ordered is None else status.tradable & ordered
        trim = within_limits(
            projection, holdings * status.listed, status.listed, turnover, cut.any(-1, keepdim=True)
        )
        trade = trade_towards(
            goal, holdings, trading, status.listed, ledger, hedge=ledger.may_short, trim=trim
        )
        orders, capped = (
            left_open(goal, trade.weights, status.tradable),
            beyond_caps(goal, holdings, trade, ledger),
        )
        waiting, unfunded = orders.waiting | capped, orders.unfunded
        if ordered is not None:
            waiting, unfunded = waiting & ordered, unfunded & ordered
        working = Working(orders._replace(waiting=waiting, unfunded=unfunded), turnover - total(trade.traded))
        return Executed(trade, ledger, working, capped & trading)

    def fill(
        self, working: Working, holdings: Tensor, rows: Tensor, wealth: Tensor, books: Tensor
    ) -> Executed:
        """A later trade of the same decision, in the mask `books`."""
        ledger, (tradable, listed, relisted, barred) = (
            self._ledger.at(rows, wealth),
            self._status(rows, holdings),
        )
        status = Status(tradable & books, listed, relisted & books, barred & books)
        turnover = working.turnover.clamp(min=0)
        trim = within_limits(self._simulator.projection(rows), holdings * listed, listed, turnover, books)
        trade, orders = fill(working.orders, holdings, status, ledger, trim)
        return Executed(trade, ledger, Working(orders, turnover - total(trade.traded)))

    def goal(self, targets: Tensor, holdings: Tensor, rows: Tensor, wealth: Tensor, entered: Tensor) -> Goal:
        status, projection = self._status(rows, holdings), self._simulator.projection(rows)
        return self._goal(targets, holdings, rows, entered, self._ledger.at(rows, wealth), status, projection)

    def _goal(
        self,
        targets: Tensor,
        holdings: Tensor,
        rows: Tensor,
        entered: Tensor,
        ledger: Ledger,
        status: Status,
        projection: Projection | None,
    ) -> Goal:
        simulator, moving, ordered = self._simulator, torch.ones_like(entered), None
        held = holdings if simulator.status is None else holdings * status.listed
        weights = aim = (
            simulator.allowed(targets, rows) if projection is None else projection.nearest(targets)
        )
        if simulator.band is not None:
            gaps = (aim * status.listed - held).detach()
            moving = ~entered | (gaps.abs().amax(-1, True).maximum(total(gaps).abs()) >= simulator.band)
            weights, ordered = (
                torch.where(moving, aim, held * ~status.barred),
                moving | (status.barred & (holdings != 0)),
            )

        turnover = torch.full_like(aim[:, :1], torch.inf)
        if simulator.max_turnover is None or projection is None:
            return Goal(
                aim, weights, moving, ordered, turnover, Trade(weights, *ledger.trade(holdings, weights))
            )
        turnover = turnover.masked_fill(entered, simulator.max_turnover)
        trade = self._within_turnover(projection, weights, held, turnover, moving, ledger)
        changed = (trade.traded > DUST) | (holdings != held)
        # Where the other limits need more than the limit, that much is allowed.
        turnover = turnover.maximum(total(trade.traded).detach())
        return Goal(
            aim, trade.weights, moving, changed if ordered is None else changed & ordered, turnover, trade
        )

    def _at_once(self, targets: Tensor, holdings: Tensor, rows: Tensor, ledger: Ledger) -> Executed | None:
        """The short way, for weights that do not depend on the holdings. None if a position is frozen."""
        simulator, working = self._simulator, None
        weights = targets = simulator.allowed(targets, rows)
        if simulator.status is not None:
            tradable = simulator.status.tradable.index_select(0, rows)
            if self._meets_halts and (not holdings.is_cpu or (holdings * ~tradable).any()):
                return None
            weights = weights_with_nothing_frozen(targets, tradable, hedge=ledger.may_short)
            if self._fills:
                working = Working(
                    left_open(targets, weights, tradable), torch.full_like(weights[:, :1], torch.inf)
                )
        return Executed(Trade(weights, *ledger.trade(holdings, weights)), ledger, working)

    @staticmethod
    def _within_turnover(
        projection: Projection, aim: Tensor, held: Tensor, turnover: Tensor, moving: Tensor, ledger: Ledger
    ) -> Trade:
        def positions(left: Tensor) -> Tensor:
            values = left * aim
            too_far = moving & (total((values - held).abs()) > turnover)
            if not too_far.any():
                return values
            return left * projection.within_reach(aim, held / left, _over(turnover, left), too_far)

        return ledger.settle(held, positions)

    def _status(self, rows: Tensor, holdings: Tensor) -> Status:
        if self._simulator.status is not None:
            return self._simulator.status.at(rows)
        always = torch.ones_like(holdings, dtype=torch.bool)
        return Status(always, always, never := ~always, never)


def within_limits(
    projection: Projection | None, held: Tensor, listed: Tensor, turnover: Tensor, books: Tensor
) -> Trim | None:
    """An order that is filled only in part could pass a limit that the whole would meet."""
    if projection is None:
        return None

    def trim(values: Tensor, left: Tensor) -> Tensor:
        # A book whose orders are all in hand is left to drift.
        active = books & (((values - held) * listed).abs() > DUST).any(-1, keepdim=True)
        if not active.any():
            return values
        weights = projection.cut_back(values * listed / left, held / left, _over(turnover, left), active)
        return torch.where(listed & active, left * weights, values)

    return trim


def _over(turnover: Tensor, left: Tensor) -> Tensor:
    """A limit of infinity would make the gradient NaN."""
    return turnover.clamp(max=1e3) / left
