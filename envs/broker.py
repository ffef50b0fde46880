"""Settling a whole plan with the ledger, all days at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.errors import SettingError
from ..core.settings import DEFAULT_COST_BPS, Terms
from ..markets import Market
from .ledger import Fees, after_cost, drift, rounds_needed, trade
from .limits import holdable, per_asset, read_limits
from .spans import Spans


class Book(NamedTuple):
    """A settled plan, with a row for each bar of the window."""

    growth: Tensor
    """Wealth at the bar's end over wealth at its start, net of costs; 0 at ruin and 1 afterwards."""
    weights: Tensor
    """Held through the bar, after any trade at its start."""
    holdings: Tensor
    """Those weights drifted to the bar's end."""
    turnover: Tensor
    cost: Tensor
    """Trading cost and borrow fee, as a share of wealth."""


class Broker:
    """Trades a market's assets on given terms, from the close of row `first` to the market's last close."""

    def __init__(
        self, market: Market, terms: Terms, first: int, cash_index: np.ndarray, device: torch.device
    ) -> None:
        self.market, self.first, self.device = market, first, device
        self.spans = Spans(market, cash_index, terms.borrow_fee, device)
        self.limits = read_limits(terms, market, device)
        self.tradable = None if market.complete else torch.tensor(market.tradable, device=device)
        self.halted = np.asarray((market.listed & ~market.tradable).any(axis=1))
        """Rows on which some position could be frozen."""
        rates = per_asset(terms.cost_bps, market, DEFAULT_COST_BPS, "--cost-bps") / 1e4
        if rates.min() < 0 or rates.max() > 0.2:
            raise SettingError("--cost-bps must be from 0 to 2000.")
        self._rates, self._highest_rate = torch.tensor(rates, device=device).unsqueeze(-1), float(rates.max())
        self._fee_per_bar = terms.borrow_fee / market.periods_per_year

    def fees(self, gross_exposure: float) -> Fees:
        return Fees(self._rates, rounds_needed(self._highest_rate, max(gross_exposure, 1)))

    def rows(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(rows, dtype=torch.int64, device=self.device)

    def replay(self, trade_rows: np.ndarray, plan: np.ndarray) -> Book:
        """Start in cash, and trade to each row of `plan` at the close of its row in `trade_rows`."""
        may_short = bool(len(plan) and plan.min() < 0)
        fees = self.fees(np.abs(plan).sum(axis=1).max() if may_short else 1)
        targets = torch.tensor(plan, dtype=torch.float64, device=self.device)
        weights = self._weights_after_trades(trade_rows, targets, fees, may_short)
        bars = np.arange(self.first, len(self.market) - 1)

        if len(trade_rows) == len(bars):
            growth, holdings = drift(
                weights, self.spans.between(self.rows(bars), self.rows(bars + 1)), may_short=may_short
            )
            before = _one_later(holdings)
        else:
            # Each bar's book is the last trade's weights, left alone since. Trade 0 is the cash at the start.
            last_trade = np.searchsorted(trade_rows, bars, side="right")
            traded_on = np.concatenate([[self.first], trade_rows])[last_trade]
            span = self.spans.between(self.rows(traded_on), self.rows(bars + 1))
            weights = torch.nn.functional.pad(weights, (0, 0, 1, 0)).index_select(0, self.rows(last_trade))
            since_trade, holdings = drift(weights, span, may_short=may_short)
            fresh = torch.tensor(traded_on == bars, device=self.device).unsqueeze(-1)
            growth = since_trade / torch.where(fresh, 1, since_trade.roll(1, 0))
            before = _one_later(holdings)
            weights = torch.where(fresh, weights, before)

        cost, traded = trade(before, weights, fees)
        turnover = traded.sum(-1, keepdim=True)
        growth = after_cost(growth, cost, may_short=may_short)
        if may_short:
            cost = cost - (1 - cost) * self._fee_per_bar * weights.clamp(max=0).sum(-1, keepdim=True)
            ruined = _one_later(growth == 0).cumsum(0) > 0
            growth = growth.masked_fill(ruined, 1)
            weights, holdings, turnover, cost = (
                part.masked_fill(ruined, 0) for part in (weights, holdings, turnover, cost)
            )
        return Book(growth.squeeze(-1), weights, holdings, turnover.squeeze(-1), cost.squeeze(-1))

    def _weights_after_trades(self, rows: np.ndarray, targets: Tensor, fees: Fees, may_short: bool) -> Tensor:
        if self.tradable is None:
            return holdable(targets, None, None, self.limits, fees)
        trade_rows = self.rows(rows)
        tradable = self.tradable.index_select(0, trade_rows)
        weights = holdable(targets, None, tradable, self.limits, fees)

        # A trade during a halt depends on the one before. The n-th trades of all halts are settled together.
        trades = np.arange(len(rows))
        depth = trades - np.maximum.accumulate(np.where(self.halted[rows], 0, trades))
        order = np.argsort(depth, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(depth[order])) + 1)[1:]:
            now = self.rows(group)
            span = self.spans.between(trade_rows[now - 1], trade_rows[now])
            _, holdings = drift(weights[now - 1], span, may_short=may_short)
            weights[now] = holdable(targets[now], holdings, tradable[now], self.limits, fees)
        return weights


def _one_later(rows: Tensor) -> Tensor:
    """Each row moved down by one, with zeros first."""
    return torch.nn.functional.pad(rows[:-1], (0, 0, 1, 0))
