"""Settling a whole plan with the ledger: all days at once, or in steps where each trade depends on the last."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ...core.compute.devices import shared_tensor
from .execution import OpenOrders, fill, left_open, trade_towards, weights_with_nothing_frozen
from .ledger import Ledger, total
from .simulator import Simulator
from .stepping import Trades, stepped_trades

_PIECE_VALUES = 2**16
_WEALTH_TOLERANCE = 1e-9
"""It moves a bar's cost by a like share of that cost."""


class Book(NamedTuple):
    """A settled plan, with a row for each bar of the window. Costs are shares of wealth."""

    growth: Tensor
    """Wealth at the bar's close over wealth at the close before, net of costs; 0 at ruin and 1 afterwards."""
    weights: Tensor
    """Held through the bar, after any trade at its start."""
    turnover: Tensor
    cost: Tensor
    """Of all kinds, with the three below."""
    impact: Tensor
    fees: Tensor
    borrowing: Tensor
    capped: Tensor
    """Whether too little volume cut a decision's first trade."""
    growth_between_trades: Tensor
    """As `growth`, but from open to open if trades are at the open."""
    may_short: bool


def replay(
    simulator: Simulator, trade_rows: np.ndarray, plan: np.ndarray, sizes: Sequence[float] = (1,)
) -> list[Book]:
    """Start in cash, and trade to each row of `plan` at its row in `trade_rows`. A book for each multiple of the capital."""
    may_short = bool(len(plan) and plan.min() < 0)
    ledger = simulator.ledger(np.abs(plan).sum(axis=1).max() if may_short else 1, may_short=may_short)
    targets, rows, follows = shared_tensor(plan, simulator.device), trade_rows, np.zeros(len(plan), bool)
    if not len(plan):
        return [_settled(simulator, Trades(rows, targets), ledger, size) for size in sizes]
    if simulator.status is not None:
        chosen = (plan != 0).any(axis=0) | (simulator.constraints is not None)
        rows = np.sort(np.concatenate([trade_rows, *simulator.fill_rows(trade_rows, chosen)]))
        # A fill, or a trade during a halt, depends on the trade before.
        follows = ~np.isin(rows, trade_rows) | simulator.frozen(rows)[:, chosen].any(axis=1)
    if simulator.has_memory or (follows.any() and (simulator.limits or not simulator.costs.is_linear)):
        stepped = stepped_trades(simulator, trade_rows, rows, targets, ledger, sizes)
        return [_settled(simulator, own, ledger, size) for own, size in zip(stepped, sizes, strict=True)]
    weights = simulator.allowed(targets, simulator.rows(trade_rows))
    if simulator.status is not None:
        weights = _around_halts(simulator, trade_rows, rows, follows, weights, ledger)
    return [_settled(simulator, Trades(rows, weights), ledger, size) for size in sizes]


def amounts_traded(simulator: Simulator, book: Book, rows: np.ndarray) -> np.ndarray:
    """What a settled book bought or sold of each asset at these rows, as shares of its wealth before."""
    bars = simulator.rows(rows - simulator.first)
    after = book.weights[bars] * (1 - book.cost + book.borrowing)[bars, None]
    return (
        after - simulator.holdings_at(rows, book.weights)
    ).abs().cpu().numpy() * simulator.quotes.tradable[rows]


def _around_halts(
    simulator: Simulator,
    trade_rows: np.ndarray,
    rows: np.ndarray,
    follows: np.ndarray,
    targets: Tensor,
    ledger: Ledger,
) -> Tensor:
    """The weights after the trades at `rows`, late fills among them."""
    assert simulator.status is not None
    decision = np.searchsorted(trade_rows, rows, side="right") - 1
    late, at = rows > trade_rows[decision], simulator.rows(rows)
    targets, status = targets[simulator.rows(decision)], simulator.status.at(at)
    weights = weights_with_nothing_frozen(targets, status.tradable, hedge=ledger.may_short)
    orders = left_open(targets.clone(), weights, status.tradable) if late.any() else None

    # Trades that follow one another form chains. The n-th of all chains go together.
    trades = np.arange(len(rows))
    depth = trades - np.maximum.accumulate(np.where(follows, 0, trades))
    order = np.argsort(turn := 2 * depth + late, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1)[1:]:
        now = simulator.rows(group)
        _, holdings = ledger.drift(weights[now - 1], simulator.periods.between(at[now - 1], at[now]))
        own, priced = status.at(now), ledger.at(at[now], None)
        if orders is not None and late[group[0]]:
            trade, after = fill(OpenOrders(*(part[now - 1] for part in orders)), holdings, own, priced)
        else:
            trade = trade_towards(
                targets[now], holdings, own.tradable, own.listed, priced, hedge=ledger.may_short
            )
            after = orders and left_open(targets[now], trade.weights, own.tradable)
        weights[now] = trade.weights
        for part, new in zip(orders or (), after or (), strict=True):
            part[now] = new
    return weights


def _settled(simulator: Simulator, trades: Trades, ledger: Ledger, size: float) -> Book:
    (trade_rows, after_trades, known), first = trades, simulator.first
    bars, assets = len(simulator.market) - 1 - first, len(simulator.market.assets)
    growth, to_close = after_trades.new_empty(2, bars, 1)
    charges = after_trades.new_zeros(bars, 5)
    if known is not None:
        charges[simulator.rows(trade_rows - first)] = known
    cost, turnover, impact, fees, capped = charges.split(1, -1)
    every_bar = len(trade_rows) == bars
    if not every_bar:  # The cash at the start counts as a trade, so that every bar follows one.
        trade_rows, after_trades = np.append(first - 1, trade_rows), pad(after_trades, (0, 0, 1, 0))

    # On a CPU, pieces that fit in the cache are several times quicker than the whole.
    length = max(_PIECE_VALUES // assets, 16) if simulator.device.type == "cpu" else bars
    weights, wealth = (
        after_trades if every_bar else after_trades.new_empty(bars, assets),
        growth.new_tensor([[size]]),
    )
    for start in range(0, bars, length):
        piece = slice(start, min(start + length, bars))
        # One bar more at the front supplies the holdings that the piece begins with.
        lead = min(start, 1)
        rows = np.arange(piece.start - lead, piece.stop) + first
        at = simulator.rows(rows)
        if every_bar:
            period = simulator.periods.between(at, at + 1)
            gross, holdings = ledger.drift(weights[piece.start - lead : piece.stop], period)
            before = holdings[:-1] if lead else _one_later(holdings)
        else:
            gross, before, held = _left_alone(simulator, rows, trade_rows, after_trades, ledger)
            before, weights[piece] = before[lead:], held[lead:]
        growth[piece], at = gross[lead:], at[lead:]
        if simulator.at_open:
            to_close[piece] = ledger.drift(
                weights[piece], simulator.periods.between(at, at + 1, to_close=True)
            )[0]
        if known is None and simulator.costs.is_linear:
            cost[piece], traded = ledger.at(at, None).trade(before, weights[piece])
            turnover[piece] = total(traded)
        elif known is None:
            charges[piece, :4], wealth = _swept(ledger, at, before, weights[piece], growth[piece], wealth)

    between_trades = growth = ledger.after_cost(growth, cost)
    if simulator.at_open:  # From one close over the night to the open, and from there to the next close.
        to_close = ledger.after_cost(to_close, cost)
        growth = to_close * pad((growth / to_close)[:-1], (0, 0, 1, 0), value=1)
    if simulator.status is not None:
        weights = weights * simulator.status.listed[first:-1]
    borrowing = torch.zeros_like(cost)
    if ledger.may_ruin:
        if simulator.costs.borrow_fee:
            borrowing = (cost - 1) * simulator.costs.borrow_fee * total(weights.clamp(max=0))
        growth = growth.masked_fill(_one_later(between_trades == 0), 0)
        ruined = _one_later(growth == 0).cumsum(0) > 0
        growth, between_trades = (part.masked_fill(ruined, 1) for part in (growth, between_trades))
        weights, cost, turnover, impact, fees, borrowing = (
            part.masked_fill(ruined, 0)
            for part in (weights, cost + borrowing, turnover, impact, fees, borrowing)
        )
    by_bar = growth, turnover, cost, impact, fees, borrowing, capped > 0, between_trades
    growth, *others = (part.squeeze(-1) for part in by_bar)
    return Book(growth, weights, *others, may_short=ledger.may_short)


def _swept(
    ledger: Ledger, rows: Tensor, before: Tensor, weights: Tensor, gross: Tensor, start: Tensor
) -> tuple[Tensor, Tensor]:
    """The charges of a stretch whose costs depend on wealth, and the wealth at its end.

    Each sweep costs all bars at the wealth that the last one found. It is exact for one bar more, and in practice
    for all after a few.
    """

    def wealth_after(cost: Tensor) -> Tensor:
        return torch.cat([start, ledger.after_cost(gross, cost).nan_to_num(0)]).cumprod(0)

    cost = (
        ledger.at(rows, wealth_after(torch.zeros_like(gross))[:-1])
        .costs.total((weights - before).abs())
        .clamp(max=1)
    )
    wealth, sweeps = wealth_after(cost), len(rows)
    while True:
        priced = ledger.at(rows, wealth[:-1], cost)
        cost, traded = priced.trade(before, weights)
        last, wealth, sweeps = wealth, wealth_after(cost), sweeps - 1
        if not sweeps or ((wealth - last).abs() <= _WEALTH_TOLERANCE * wealth).all():
            return torch.cat([cost, total(traded), *priced.costs.impact_and_fees(traded)], -1), wealth[-1:]


def _left_alone(
    simulator: Simulator, rows: np.ndarray, trade_rows: np.ndarray, after_trades: Tensor, ledger: Ledger
) -> tuple[Tensor, Tensor, Tensor]:
    """Each bar's growth, and its weights before and after any trade, from the last trade's weights."""
    last_trade = np.searchsorted(trade_rows, rows, side="right") - 1
    traded_on = trade_rows[last_trade]
    period = simulator.periods.between(
        simulator.rows(traded_on.clip(min=simulator.first)), simulator.rows(rows + 1)
    )
    weights = after_trades.index_select(0, simulator.rows(last_trade))
    since_trade, holdings = ledger.drift(weights, period)
    fresh = torch.tensor((traded_on == rows) | (rows == simulator.first), device=simulator.device).unsqueeze(
        -1
    )
    before = _one_later(holdings)
    return (
        since_trade / torch.where(fresh, 1, since_trade.roll(1, 0)),
        before,
        torch.where(fresh, weights, before),
    )


def _one_later(rows: Tensor) -> Tensor:
    """Each row moved down by one, with zeros first."""
    return pad(rows[:-1], (0, 0, 1, 0))
