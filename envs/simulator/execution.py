"""Trading towards target weights when some assets have no price, or too little volume.

An asset trades only where it has a price, and only up to its cap. Its order stays open until it is filled, or until
a newer decision replaces it, and a purchase that lacks cash waits for the orders that bring some. Nothing else is
bought in their place. As in the ledger, leading axes broadcast and nothing is read back from a device.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .ledger import Ledger, Trade, total

_SLACK = 1e-9

Trim = Callable[[Tensor, Tensor], Tensor]
"""From positions and the wealth that is left to the positions that limits allow."""


class Status(NamedTuple):
    """Masks by asset, at one row or at many."""

    tradable: Tensor
    listed: Tensor
    """A position in any other asset has been paid out as cash."""
    relisted: Tensor
    """The asset has its first price since it was delisted."""
    barred: Tensor
    """It is outside the universe."""

    def at(self, rows: Tensor) -> "Status":
        return Status(*(mask.index_select(0, rows) for mask in self))


class OpenOrders(NamedTuple):
    """What is left of one decision. All but `targets` are masks by asset."""

    targets: Tensor
    waiting: Tensor
    """The asset has had no price since, or too little volume."""
    unfunded: Tensor
    """The order was cut for lack of cash or of its hedge, or by a limit."""
    due: Tensor
    """To be tried again at the asset's next price."""

    def are_open(self) -> Tensor:
        return (self.waiting | self.due).any(-1)


def hedged(targets: Tensor, frozen: Tensor, tradable: Tensor) -> Tensor:
    """The targets of the assets with a price. A book with shorts keeps its net exposure by holding less of one leg."""
    priced = targets * tradable
    return _without(priced, total(frozen + priced - targets) * (targets < 0).any(-1, keepdim=True))


def weights_with_nothing_frozen(targets: Tensor, tradable: Tensor, *, hedge: bool) -> Tensor:
    """What `trade_towards` comes to if no asset without a price is held. It needs no holdings."""
    return hedged(targets, torch.zeros_like(targets), tradable) if hedge else targets * tradable


def trade_towards(
    targets: Tensor,
    holdings: Tensor,
    trading: Tensor,
    listed: Tensor,
    ledger: Ledger,
    *,
    hedge: bool = False,
    trim: Trim | None = None,
) -> Trade:
    """Move the assets in `trading` to their targets, or to those of `hedged`, and leave the others' shares alone.

    Sales are made in full, up to their caps. Purchases shrink in proportion where they would borrow more than the
    targets do.
    """
    invested, frozen, caps = total(targets).clamp(min=1), holdings * ~trading, ledger.costs.caps
    has_shorts = (targets < 0).any(-1, keepdim=True) if caps is not None and ledger.may_short else None

    own, least = targets * trading, None if caps is None else -caps

    def positions(left: Tensor) -> Tensor:
        if hedge:
            wanted = frozen + hedged(left * targets, frozen * listed, trading)
        else:
            wanted = torch.addcmul(frozen, left, own)
        orders = wanted - holdings
        if caps is not None:
            orders, whole = orders.clamp(least, caps), orders
            if has_shorts is not None:  # The quicker leg waits for the slower.
                orders = _without(orders, total(orders - whole) * has_shorts)
            wanted = holdings + orders
        purchases, lacking = orders.relu(), torch.addcmul(total(wanted * listed), left, invested, value=-1)
        values = torch.addcmul(wanted, purchases, _share(lacking, total(purchases)), value=-1)
        return values if trim is None else trim(values, left)

    return ledger.settle(holdings, positions)


def beyond_caps(targets: Tensor, holdings: Tensor, trade: Trade, ledger: Ledger) -> Tensor:
    """Where this trade's order was larger than the asset's volume allows."""
    if ledger.costs.caps is None:
        return torch.zeros_like(holdings, dtype=torch.bool)
    return ((1 - trade.cost) * targets - holdings).abs() > ledger.costs.caps


def left_open(targets: Tensor, weights: Tensor, tradable: Tensor) -> OpenOrders:
    """The orders that remain after a decision's first trade has led to `weights`."""
    waiting = ~tradable & ((targets != 0) | (weights != 0))
    unfunded = tradable & ((weights - targets).abs() > _SLACK)
    return OpenOrders(targets, waiting, unfunded, torch.zeros_like(waiting))


def fill(
    orders: OpenOrders, holdings: Tensor, status: Status, ledger: Ledger, trim: Trim | None = None
) -> tuple[Trade, OpenOrders]:
    """The trade at a later row, and the orders that are still open then. What has left the universe is sold."""
    (targets, waiting, unfunded, due), (tradable, listed, relisted, barred) = orders, status
    targets, waiting = targets * ~barred, waiting | (barred & (holdings != 0))
    # A position that comes back repays the cash that it had become. If that is spent, all is traded again.
    overdrawn = total(holdings * listed) > total(targets).clamp(min=1) + _SLACK
    due = due | (overdrawn & (relisted & (holdings != 0)).any(-1, keepdim=True))
    due = due | (unfunded & (waiting & tradable).any(-1, keepdim=True))
    trading = (waiting | due) & tradable
    trade = trade_towards(targets, holdings, trading, listed, ledger, trim=trim)
    unfunded = torch.where(trading, (trade.weights - targets).abs() > _SLACK, unfunded)
    waiting = torch.where(trading, beyond_caps(targets, holdings, trade, ledger), waiting)
    return trade, OpenOrders(targets, waiting, unfunded, due & ~trading)


def fill_rows(tradable: np.ndarray, events: np.ndarray, row: int, until: int) -> np.ndarray:
    """The rows between a trade at `row` and `until` at which `fill` could have something to do.

    `events` are the rows at which an asset is relisted or leaves the universe.
    """

    def reopenings(closed_on: int) -> set[int]:
        later = tradable[closed_on + 1 : until, ~tradable[closed_on]]
        return set(closed_on + 1 + later.argmax(axis=0)[later.any(axis=0)]) if later.size else set()

    first = reopenings(row).union(events[(events > row) & (events < until)])
    # An order may fall due on a day when its own asset is closed.
    return np.array(sorted(first.union(*map(reopenings, first))), dtype=np.int64)


def _without(amounts: Tensor, excess: Tensor) -> Tensor:
    """The amounts, with those on the side of a net `excess` shrunk in proportion to take it away."""
    longs, shorts = amounts.clamp(min=0), amounts.clamp(max=0)
    return amounts - longs * _share(excess, total(longs)) - shorts * _share(-excess, -total(shorts))


def _share(part: Tensor, whole: Tensor) -> Tensor:
    return (part / whole.clamp(min=_SLACK**2)).clamp(0, 1)
