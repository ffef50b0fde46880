"""Prices turned into the ledger's periods, between any two closes at once."""

import numpy as np
import torch
from torch import Tensor

from ...core.compute.devices import shared_tensor
from ...markets import Market
from .ledger import HoldingPeriod


class HoldingPeriods:
    """Running totals of a market, from which a period of any length is a few ratios.

    A delisted position counts as cash and earns what cash does. But nobody knows yet whether its price will
    return, so it stays in the books, unseen, and the move across the gap is booked if it does.
    """

    def __init__(
        self, market: Market, cash_index: np.ndarray, fee_per_bar: float, device: torch.device
    ) -> None:
        self._cash = torch.tensor(cash_index, device=device).unsqueeze(-1)
        self._prices = shared_tensor(_valued(market, cash_index), device)

        self.can_be_held = market.listed
        """Whether a position can be in the books. One whose price never returns is dropped, which changes no figure."""
        self._can_be_held = None
        if not market.complete:
            priced_later = np.maximum.accumulate(~np.isnan(market.close.to_numpy())[::-1])[::-1]
            self.can_be_held = market.listed | ((market.prices > 0) & priced_later)
            self._can_be_held = torch.tensor(self.can_be_held, device=device)

        self._fees_so_far = None
        if fee_per_bar:
            borrowed = torch.tensor(np.where(market.listed, market.prices, 0)[:-1], device=device)
            fees = borrowed * fee_per_bar / self._cash[1:]
            self._fees_so_far = torch.nn.functional.pad(fees.cumsum(0), (0, 0, 1, 0))

    def between(self, opens: Tensor, closes: Tensor) -> HoldingPeriod:
        """The periods from the closes of the rows `opens` to those of the rows `closes`."""
        open_prices, cash_at_close = self._prices.index_select(0, opens), self._cash.index_select(0, closes)
        cash = cash_at_close / self._cash.index_select(0, opens)
        value = position = self._prices.index_select(0, closes) / open_prices
        if self._can_be_held is not None:  # Before its listing, an asset has no price and no weight.
            value = value.nan_to_num(1)
            position = value * self._can_be_held.index_select(0, closes)

        borrow = None
        if self._fees_so_far is not None:
            fees = self._fees_so_far.index_select(0, closes) - self._fees_so_far.index_select(0, opens)
            borrow = (fees * cash_at_close / open_prices).nan_to_num(0)
        return HoldingPeriod(value - cash, position, cash, borrow)


def _valued(market: Market, cash_index: np.ndarray) -> np.ndarray:
    """The last known prices, with interest from the day on which an asset was delisted."""
    if market.complete or not np.ptp(cash_index):
        return market.prices
    rows = np.arange(len(market))[:, None]
    delisted_on = np.maximum.accumulate(np.where(market.listed, rows, 0)) + 1
    return market.prices * cash_index[rows] / cash_index[np.minimum(delisted_on, rows)]
