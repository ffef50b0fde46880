"""Trading towards target weights when some assets have no price.

An asset trades only where it has a price. Its order stays open until then, or until a newer decision
replaces it, and a purchase that lacks cash waits for the orders that bring some. Nothing else is bought in
their place. As in the ledger, leading axes broadcast and nothing is read back to the host.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .ledger import Ledger, total

_SLACK = 1e-9


class Status(NamedTuple):
    """Masks by asset, at one close or at many."""

    tradable: Tensor
    listed: Tensor
    """A position in any other asset has been paid out as cash."""
    relisted: Tensor
    """The asset has its first price since it was delisted."""

    def at(self, rows: Tensor) -> "Status":
        return Status(*(mask.index_select(0, rows) for mask in self))


class OpenOrders(NamedTuple):
    """What is left of one decision. All but `targets` are masks by asset."""

    targets: Tensor
    waiting: Tensor
    """The asset has had no price since."""
    unfunded: Tensor
    """The order was cut for lack of cash, or of its hedge."""
    due: Tensor
    """To be tried again at the asset's next price."""


def hedged(targets: Tensor, frozen: Tensor, tradable: Tensor) -> Tensor:
    """The targets of the assets with a price. A book with shorts keeps its net exposure by holding less of one leg."""
    priced = targets * tradable
    longs, shorts = priced.clamp(min=0), priced.clamp(max=0)
    excess = total(frozen + priced - targets) * (targets < 0).any(-1, keepdim=True)
    return priced - longs * _share(excess, total(longs)) - shorts * _share(-excess, -total(shorts))


def weights_with_nothing_frozen(targets: Tensor, tradable: Tensor, *, hedge: bool) -> Tensor:
    """What `weights_after_trade` comes to if no asset without a price is held. It needs no holdings."""
    return hedged(targets, torch.zeros_like(targets), tradable) if hedge else targets * tradable


def weights_after_trade(
    targets: Tensor, holdings: Tensor, trading: Tensor, listed: Tensor, ledger: Ledger, *, hedge: bool = False
) -> Tensor:
    """Move the assets in `trading` to their targets, or to those of `hedged`, and leave the others' shares alone.

    Sales are made in full. Purchases shrink in proportion where they would borrow more than the targets do.
    """
    invested, frozen = total(targets).clamp(min=1), holdings * ~trading
    # Weights are shares of what the cost leaves, and the cost depends on them: a fixed point, as in `Ledger.trade`.
    values, left = holdings, holdings.new_ones(())
    for _ in range(ledger.rounds + 3):
        left = (1 - ledger.costs.total((values - holdings).abs())).clamp(min=_SLACK)
        wanted = frozen + (
            hedged(left * targets, frozen * listed, trading) if hedge else left * targets * trading
        )
        purchases = (wanted - holdings).clamp(min=0)
        values = wanted - purchases * _share(total(wanted * listed) - left * invested, total(purchases))
    return values / left


def left_open(targets: Tensor, weights: Tensor, tradable: Tensor) -> OpenOrders:
    """The orders that remain after a decision's first trade has led to `weights`."""
    waiting = ~tradable & ((targets != 0) | (weights != 0))
    unfunded = tradable & ((weights - targets).abs() > _SLACK)
    return OpenOrders(targets, waiting, unfunded, torch.zeros_like(waiting))


def fill(orders: OpenOrders, holdings: Tensor, status: Status, ledger: Ledger) -> tuple[Tensor, OpenOrders]:
    """The weights after a later close, and the orders that are still open then."""
    (targets, waiting, unfunded, due), (tradable, listed, relisted) = orders, status
    # A position that comes back repays the cash that it had become. If that is spent, all is traded again.
    overdrawn = total(holdings * listed) > total(targets).clamp(min=1) + _SLACK
    due = due | (overdrawn & (relisted & (holdings != 0)).any(-1, keepdim=True))
    due = due | (unfunded & (waiting & tradable).any(-1, keepdim=True))
    trading = (waiting | due) & tradable
    weights = weights_after_trade(targets, holdings, trading, listed, ledger)
    unfunded = torch.where(trading, (weights - targets).abs() > _SLACK, unfunded)
    return weights, OpenOrders(targets, waiting & ~trading, unfunded, due & ~trading)


def fill_rows(tradable: np.ndarray, relistings: np.ndarray, row: int, until: int) -> np.ndarray:
    """The rows between a trade at `row` and `until` at which `fill` could have something to do."""

    def reopenings(closed_on: int) -> set[int]:
        later = tradable[closed_on + 1 : until, ~tradable[closed_on]]
        return set(closed_on + 1 + later.argmax(axis=0)[later.any(axis=0)]) if later.size else set()

    first = reopenings(row).union(relistings[(relistings > row) & (relistings < until)])
    # An order may fall due on a day when its own asset is closed.
    return np.array(sorted(first.union(*map(reopenings, first))), dtype=np.int64)


def _share(part: Tensor, whole: Tensor) -> Tensor:
    return (part / whole.clamp(min=_SLACK**2)).clamp(0, 1)
