"""One decision's trades, for a batch of books: the band, the limits, and the orders that stay open.

The env calls it for many lanes. A backtest calls it where each trade depends on the one before.
"""

from functools import cached_property, partial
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

UNLIMITED = 1e3
"""A turnover. Infinity would make gradients NaN."""


class Working(NamedTuple):
    """A decision that is not yet all traded."""

    orders: OpenOrders
    turnover: Tensor
    """What its limit has left for the rest."""


class Executed(NamedTuple):
    trade: Trade
    ledger: Ledger
    """With the costs of this trade."""
    working: Any
    """A `Working`, if fills can follow."""
    capped: Tensor | None = None
    """By asset, whether too little volume cut the order."""


class Goal:
    """Where a decision leads if all of it can be traded at once.

    A book that has not `entered` yet is free of the band and of the limit on turnover.
    """

    def __init__(
        self,
        simulator: Simulator,
        ledger: Ledger,
        targets: Tensor | Projection,
        holdings: Tensor,
        rows: Tensor,
        entered: Tensor,
    ) -> None:
        """`targets` may be a projection that has found their nearest weights already."""
        self._ledger, self._holdings = ledger, holdings
        self.status = status = _status(simulator, rows, holdings)
        self.held = held = holdings if simulator.status is None else holdings * status.listed
        self.projection = projection = (
            targets if isinstance(targets, Projection) else simulator.projection(rows)
        )
        if isinstance(targets, Projection):
            aim = targets.aim
        else:
            aim = simulator.allowed(targets, rows) if projection is None else projection.nearest(targets)
        self.aim = self.weights = aim
        """The first is within all limits but that on turnover."""
        self.moving: Tensor | None = None
        """By book, whether it is beyond the band."""
        self.ordered: Tensor | None = None
        """The assets that get an order, if not all do."""
        self.turnover = torch.full_like(held[:, :1], UNLIMITED)
        """The most that is allowed."""

        if simulator.band is not None:
            gaps = (self.aim * status.listed - held).detach()
            self.moving = ~entered | (gaps.abs().amax(-1, True).maximum(total(gaps).abs()) >= simulator.band)
            self.weights = torch.where(self.moving, self.aim, held * ~status.barred)
            self.ordered = self.moving | (status.barred & (holdings != 0))
        if simulator.max_turnover is not None and projection is not None:
            self.turnover.masked_fill_(entered, simulator.max_turnover)
            self.trade = ledger.settle(held, partial(self._within_turnover, projection))
            self.weights, changed = self.trade.weights, self.trade.traded > DUST
            changed = changed if held is holdings else changed | (holdings != held)
            self.ordered = changed if self.ordered is None else changed & self.ordered
            # Where the other limits need more than the limit, that much is allowed.
            self.turnover = self.turnover.maximum(total(self.trade.traded).detach())

    @cached_property
    def trade(self) -> Trade:
        return Trade(self.weights, *self._ledger.trade(self._holdings, self.weights))

    def _within_turnover(self, projection: Projection, left: Tensor) -> Tensor:
        values = left * self.weights
        too_far = total((values - self.held).abs()) > self.turnover
        too_far = too_far if self.moving is None else too_far & self.moving
        if not too_far.numpy(force=True).any():
            return values
        return torch.where(
            too_far, left * projection.within_reach(self.held / left, self.turnover / left, too_far), values
        )


class Trader:
    """Holdings are (books, assets). `wealth`, as a multiple of the capital, and masks by book are (books, 1)."""

    def __init__(
        self, simulator: Simulator, ledger: Ledger, *, meets_halts: bool = True, fills: bool = True
    ) -> None:
        """The switches spare work where no decision falls in a halt, or none is followed by `fills`."""
        self._simulator, self._ledger, self._meets_halts, self._fills = simulator, ledger, meets_halts, fills
        self._is_simple = not (simulator.has_memory or simulator.limits)

    def for_learning(self) -> "Trader":
        ledger = self._ledger.for_learning()
        return Trader(self._simulator, ledger, meets_halts=self._meets_halts, fills=self._fills)

    def rebalance(
        self,
        targets: Tensor | Projection,
        holdings: Tensor,
        rows: Tensor,
        wealth: Tensor,
        entered: Tensor,
        guess: Tensor | None = None,
    ) -> Executed:
        """A decision's first trade."""
        ledger = self._ledger.at(rows, wealth, guess)
        if (
            self._is_simple
            and isinstance(targets, Tensor)
            and (done := self._at_once(targets, holdings, rows, ledger))
        ):
            return done
        goal = Goal(self._simulator, ledger, targets, holdings, rows, entered)
        weights, (tradable, listed, _, _), cut = goal.weights, goal.status, self._cut(goal, holdings, ledger)
        if cut.is_cpu and not cut.any():
            orders = OpenOrders(weights, none := torch.zeros_like(tradable), none, none)
            return Executed(
                goal.trade, ledger, self._fills and Working(orders, goal.turnover - total(goal.trade.traded))
            )

        trading = tradable if goal.ordered is None else tradable & goal.ordered
        trim = within_limits(goal.projection, goal.held, listed, goal.turnover, cut)
        trade = trade_towards(weights, holdings, trading, listed, ledger, hedge=ledger.may_short, trim=trim)
        capped, working = beyond_caps(weights, holdings, trade, ledger) & trading, None
        if self._fills:
            _, waiting, unfunded, due = left_open(weights, trade.weights, tradable)
            if goal.ordered is not None:
                waiting, unfunded = waiting & goal.ordered, unfunded & goal.ordered
            working = Working(
                OpenOrders(weights, waiting | capped, unfunded, due), goal.turnover - total(trade.traded)
            )
        return Executed(trade, ledger, working, capped)

    def fill(
        self, working: Working, holdings: Tensor, rows: Tensor, wealth: Tensor, books: Tensor
    ) -> Executed:
        """A later trade of the same decision, in the mask `books`."""
        ledger, turnover = self._ledger.at(rows, wealth), working.turnover.clamp(min=0)
        tradable, listed, relisted, barred = _status(self._simulator, rows, holdings)
        status = Status(tradable & books, listed, relisted & books, barred & books)
        trim = within_limits(self._simulator.projection(rows), holdings * listed, listed, turnover, books)
        trade, orders = fill(working.orders, holdings, status, ledger, trim)
        return Executed(trade, ledger, Working(orders, turnover - total(trade.traded)))

    def _cut(self, goal: Goal, holdings: Tensor, ledger: Ledger) -> Tensor:
        """By book, whether a missing price, a cap or a forced sale keeps it from trading to its goal."""
        status, caps = goal.status, ledger.costs.caps
        if self._simulator.status is None:
            cut = status.barred[:, :1]
        else:
            stuck = ~status.tradable & ((goal.weights != 0) | (holdings != 0))
            if goal.moving is not None:
                stuck = stuck | (~goal.moving & status.barred & (holdings != 0))
            cut = stuck.any(-1, keepdim=True)
        if caps is None:
            return cut
        # The mask says which books to trim. If it need not be exact, the cost of the whole trade need not be known.
        likely = ((goal.weights - holdings).abs() > caps).any(-1, keepdim=True)
        if likely.is_cpu and (likely.any() if goal.projection is None else likely.all()):
            return likely
        return cut | (goal.trade.traded > caps).any(-1, keepdim=True)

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
                    left_open(targets, weights, tradable), torch.full_like(weights[:, :1], UNLIMITED)
                )
        return Executed(Trade(weights, *ledger.trade(holdings, weights)), ledger, working)


def _status(simulator: Simulator, rows: Tensor, holdings: Tensor) -> Status:
    if simulator.status is not None:
        return simulator.status.at(rows)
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
        weights = projection.cut_back(values * listed / left, held / left, turnover / left, active)
        return torch.where(listed & active, left * weights, values)

    return trim
