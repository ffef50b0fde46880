"""Prices turned into the ledger's periods, between any two trades at once."""

import numpy as np
import torch
from torch import Tensor

from ...core.compute.devices import shared_tensor
from .ledger import HoldingPeriod
from .quotes import Quotes


class HoldingPeriods:
    """Running totals of a market, from which a period of any length is a few ratios.

    A bar's interest and borrow fee fall on the book that its trade leaves, also if that trade is at its open.
    """

    def __init__(
        self,
        quotes: Quotes,
        closing: Quotes,
        cash_index: np.ndarray,
        fee_per_bar: float,
        device: torch.device,
    ) -> None:
        def on_device(own: Quotes) -> tuple[Tensor, Tensor | None]:
            held = None if own.can_be_held is None else torch.tensor(own.can_be_held, device=device)
            return shared_tensor(own.values, device), held

        self._cash = torch.tensor(cash_index, device=device).unsqueeze(-1)
        self._at_trades = on_device(quotes)
        self._at_closes = self._at_trades if closing.values is quotes.values else on_device(closing)
        self._fees_so_far = None
        if fee_per_bar:
            borrowed = torch.tensor(np.where(quotes.listed, quotes.values, 0)[:-1], device=device)
            fees = borrowed * fee_per_bar / self._cash[1:]
            self._fees_so_far = torch.nn.functional.pad(fees.cumsum(0), (0, 0, 1, 0))

    def between(self, starts: Tensor, ends: Tensor, *, to_close: bool = False) -> HoldingPeriod:
        """The periods from the trades of the rows `starts` to those of the rows `ends`, or to their closes."""
        end_prices, can_be_held = self._at_closes if to_close else self._at_trades
        start_prices, cash_at_end = (
            self._at_trades[0].index_select(0, starts),
            self._cash.index_select(0, ends),
        )
        cash = cash_at_end / self._cash.index_select(0, starts)
        value = position = end_prices.index_select(0, ends) / start_prices
        if can_be_held is not None:  # Before its listing, an asset has no price and no weight.
            value = value.nan_to_num(1)
            position = value * can_be_held.index_select(0, ends)

        borrow = None
        if self._fees_so_far is not None:
            fees = self._fees_so_far.index_select(0, ends) - self._fees_so_far.index_select(0, starts)
            borrow = (fees * cash_at_end / start_prices).nan_to_num(0)
        return HoldingPeriod(value - cash, position, cash, borrow)
