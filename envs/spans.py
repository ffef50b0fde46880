"""Prices turned into the ledger's spans, between any two closes at once."""

import numpy as np
import torch
from torch import Tensor

from ..core.devices import shared_tensor
from ..markets import Market
from .ledger import Span


class Spans:
    """Running totals of a market, from which a span of any length is a few ratios."""

    def __init__(
        self, market: Market, cash_index: np.ndarray, fee_per_bar: float, device: torch.device
    ) -> None:
        self._prices = shared_tensor(market.prices, device)
        self._cash = torch.tensor(cash_index, device=device).unsqueeze(-1)
        self._complete = market.complete

        self._cashed_on = None
        delisted = market.listed[:-1] & ~market.listed[1:]
        if delisted.any():
            rows = np.where(delisted, np.arange(1, len(market))[:, None], len(market))
            rows = np.pad(rows, ((0, 1), (0, 0)), constant_values=len(market))
            # For a position opened at each row, the next row at which it would turn to cash.
            self._cashed_on = torch.tensor(np.minimum.accumulate(rows[::-1])[::-1].copy(), device=device)

        self._fees_so_far = None
        if fee_per_bar:
            fees = self._prices[:-1].nan_to_num() * fee_per_bar / self._cash[1:]
            self._fees_so_far = torch.nn.functional.pad(fees.cumsum(0), (0, 0, 1, 0))

    def between(self, opens: Tensor, closes: Tensor) -> Span:
        """The spans from the closes of the rows `opens` to those of the rows `closes`."""
        open_prices, cash_at_close = self._prices.index_select(0, opens), self._cash.index_select(0, closes)
        cash = cash_at_close / self._cash.index_select(0, opens)
        held_until = closes.unsqueeze(-1).expand_as(open_prices)
        if self._cashed_on is None:
            value = position = self._prices.index_select(0, closes) / open_prices
        else:
            cashed_on = self._cashed_on.index_select(0, opens)
            still_held, held_until = cashed_on > held_until, torch.minimum(cashed_on, held_until)
            interest = cash_at_close / self._cash.squeeze(-1)[held_until]
            value = self._prices.gather(0, held_until) / open_prices * interest
            position = value * still_held
        if not self._complete:  # Before its listing, an asset has no price and no weight.
            value, position = value.nan_to_num(1), position.nan_to_num(0)

        borrow = None
        if self._fees_so_far is not None:
            fees = self._fees_so_far.gather(0, held_until) - self._fees_so_far.index_select(0, opens)
            borrow = (fees * cash_at_close / open_prices).nan_to_num(0)
        return Span(value - cash, position, cash, borrow)
