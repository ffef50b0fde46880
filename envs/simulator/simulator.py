"""The simulator: it owns the costs and constraints, and settles a whole plan with the ledger, all days at once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ...core.compute.devices import shared_tensor
from ...core.settings import Terms
from ...markets import Market
from .constraints import apply_constraints, read_constraints
from .costs import read_costs
from .execution import (
    OpenOrders,
    Status,
    fill,
    fill_rows,
    left_open,
    weights_after_trade,
    weights_with_nothing_frozen,
)
from .holding_periods import HoldingPeriods
from .ledger import Ledger, total

_PIECE_VALUES = 2**16


class Book(NamedTuple):
    """A settled plan, with a row for each bar of the window."""

    growth: Tensor
    """Wealth at the bar's end over wealth at its start, net of costs; 0 at ruin and 1 afterwards."""
    weights: Tensor
    """Held through the bar, after any trade at its start."""
    turnover: Tensor
    cost: Tensor
    """Trading cost and borrow fee, as a share of wealth."""


class Simulator:
    """Trades a market's assets on given terms, from the close of row `first` to the market's last close."""

    def __init__(
        self, market: Market, terms: Terms, first: int, cash_index: np.ndarray, device: torch.device
    ) -> None:
        self.market, self.terms, self.first, self.device = market, terms, first, device
        self.cash_index, self.costs = cash_index, read_costs(terms, market, first, device)
        self.periods = HoldingPeriods(market, cash_index, self.costs.borrow_fee, device)
        self.constraints = read_constraints(terms, market, device)
        self.status = None
        """By row; None if every asset always has a price."""
        if not market.complete:
            masks = market.tradable, market.listed, market.relisted
            self.status = Status(*(torch.tensor(mask, device=device) for mask in masks))
        self.can_ruin = not market.complete and bool((market.prices[-1] == 0).any() or market.relisted.any())
        """Whether a book without shorts can lose all: by a total loss, or when a delisted asset returns."""

    def ledger(self, gross_exposure: float, *, may_short: bool) -> Ledger:
        return Ledger(self.costs, gross_exposure, may_short=may_short, can_ruin=self.can_ruin)

    def rows(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(rows, dtype=torch.int64, device=self.device)

    def replay(self, trade_rows: np.ndarray, plan: np.ndarray) -> Book:
        """Start in cash, and trade to each row of `plan` at the close of its row in `trade_rows`."""
        may_short = bool(len(plan) and plan.min() < 0)
        ledger = self.ledger(np.abs(plan).sum(axis=1).max() if may_short else 1, may_short=may_short)
        after_trades = self.allowed(shared_tensor(plan, self.device), self.rows(trade_rows))
        if self.status is not None and len(plan):
            chosen = (plan != 0).any(axis=0) | (self.constraints is not None)
            trade_rows, after_trades = self._executed(trade_rows, after_trades, chosen, ledger)
        bars, assets = len(self.market) - 1 - self.first, len(self.market.assets)
        every_bar = len(trade_rows) == bars
        if not every_bar:  # The cash at the start counts as a trade, so that every bar follows one.
            trade_rows, after_trades = np.append(self.first - 1, trade_rows), pad(after_trades, (0, 0, 1, 0))

        # On a CPU, pieces that fit in the cache are several times quicker than the whole.
        size = max(_PIECE_VALUES // assets, 16) if self.device.type == "cpu" else bars
        weights = after_trades if every_bar else after_trades.new_empty(bars, assets)
        growth, turnover, cost = after_trades.new_empty(3, bars, 1)
        for start in range(0, bars, size):
            piece = slice(start, min(start + size, bars))
            # One bar more at the front supplies the holdings that the piece begins with.
            lead = min(start, 1)
            rows = np.arange(piece.start - lead, piece.stop) + self.first
            if every_bar:
                period = self.periods.between(self.rows(rows), self.rows(rows + 1))
                gross, holdings = ledger.drift(weights[piece.start - lead : piece.stop], period)
                before = holdings[:-1] if lead else _one_later(holdings)
            else:
                gross, before, held = self._left_alone(rows, trade_rows, after_trades, ledger)
                before, weights[piece] = before[lead:], held[lead:]
            cost[piece], traded = ledger.trade(before, weights[piece])
            growth[piece], turnover[piece] = gross[lead:], total(traded)

        growth = ledger.after_cost(growth, cost)
        if self.status is not None:
            weights = weights * self.status.listed[self.first : -1]
        if ledger.may_ruin:
            cost = cost - (1 - cost) * self.costs.borrow_fee * total(weights.clamp(max=0))
            ruined = _one_later(growth == 0).cumsum(0) > 0
            growth = growth.masked_fill(ruined, 1)
            weights, turnover, cost = (part.masked_fill(ruined, 0) for part in (weights, turnover, cost))
        return Book(growth.squeeze(-1), weights, turnover.squeeze(-1), cost.squeeze(-1))

    def allowed(self, targets: Tensor, rows: Tensor) -> Tensor:
        """The targets of trades at these rows, within the constraints."""
        if self.constraints is None:
            return targets
        return apply_constraints(
            targets, None if self.status is None else self.status.listed[rows], self.constraints
        )

    def frozen(self, rows: np.ndarray) -> np.ndarray:
        """By row and asset, whether a position could exist and have no price."""
        return self.periods.can_be_held[rows] & ~self.market.tradable[rows]

    def fill_rows(self, trade_rows: np.ndarray, assets: np.ndarray | slice = slice(None)) -> list[np.ndarray]:
        """For each trade, the rows before the next at which its open orders in these assets could be filled."""
        fills, market = [trade_rows[:0]] * len(trade_rows), self.market
        if not market.complete:
            tradable, ends = market.tradable[:, assets], np.append(trade_rows[1:], len(market) - 1)
            relistings = np.flatnonzero(market.relisted[:, assets].any(axis=1))
            for at in np.flatnonzero(ends > trade_rows + 1):
                fills[at] = fill_rows(tradable, relistings, trade_rows[at], ends[at])
        return fills

    def holdings_at(self, rows: np.ndarray, weights: Tensor) -> Tensor:
        """What a book with these `weights` by bar holds at the closes of `rows`, before any trade."""
        opens = self.rows(np.maximum(rows - 1, self.first))
        period = self.periods.between(opens, self.rows(rows))
        holdings = self.ledger(1, may_short=True).drift(weights[opens - self.first], period)[1]
        return holdings * (self.rows(rows) > self.first).unsqueeze(-1)

    def _left_alone(
        self, rows: np.ndarray, trade_rows: np.ndarray, after_trades: Tensor, ledger: Ledger
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each bar's growth, and its weights before and after any trade, from the last trade's weights."""
        last_trade = np.searchsorted(trade_rows, rows, side="right") - 1
        traded_on = trade_rows[last_trade]
        period = self.periods.between(self.rows(traded_on.clip(min=self.first)), self.rows(rows + 1))
        weights = after_trades.index_select(0, self.rows(last_trade))
        since_trade, holdings = ledger.drift(weights, period)
        fresh = torch.tensor((traded_on == rows) | (rows == self.first), device=self.device).unsqueeze(-1)
        before = _one_later(holdings)
        return (
            since_trade / torch.where(fresh, 1, since_trade.roll(1, 0)),
            before,
            torch.where(fresh, weights, before),
        )

    def _executed(
        self, trade_rows: np.ndarray, targets: Tensor, chosen: np.ndarray, ledger: Ledger
    ) -> tuple[np.ndarray, Tensor]:
        """The rows of all trades in the `chosen` assets, late fills among them, and the weights after each."""
        assert self.status is not None
        rows = np.sort(np.concatenate([trade_rows, *self.fill_rows(trade_rows, chosen)]))
        decision = np.searchsorted(trade_rows, rows, side="right") - 1
        late, at = rows > trade_rows[decision], self.rows(rows)
        targets, status = targets[self.rows(decision)], self.status.at(at)
        tradable, listed, _ = status
        weights = weights_with_nothing_frozen(targets, tradable, hedge=ledger.may_short)
        orders = left_open(targets, weights, tradable) if late.any() else None

        # A fill, or a trade during a halt, depends on the trade before. The n-th of all such chains go together.
        follows = late | self.frozen(rows)[:, chosen].any(axis=1)
        trades = np.arange(len(rows))
        depth = trades - np.maximum.accumulate(np.where(follows, 0, trades))
        order = np.argsort(turn := 2 * depth + late, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1)[1:]:
            now = self.rows(group)
            _, holdings = ledger.drift(weights[now - 1], self.periods.between(at[now - 1], at[now]))
            if orders is not None and late[group[0]]:
                before = OpenOrders(*(part[now - 1] for part in orders))
                weights[now], after = fill(before, holdings, status.at(now), ledger)
            else:
                weights[now] = weights_after_trade(
                    targets[now], holdings, tradable[now], listed[now], ledger, hedge=ledger.may_short
                )
                after = orders and left_open(targets[now], weights[now], tradable[now])
            for part, new in zip(orders or (), after or (), strict=True):
                part[now] = new
        return rows, weights


def _one_later(rows: Tensor) -> Tensor:
    """Each row moved down by one, with zeros first."""
    return pad(rows[:-1], (0, 0, 1, 0))
