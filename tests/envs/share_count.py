"""The books as a clerk would keep them: shares and cash, a day at a time, with no code from the ledger."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq


class Count(NamedTuple):
    wealth: np.ndarray
    """At each close after the first, before any trade there."""
    before: np.ndarray
    after: np.ndarray
    """Weights by row, before and after any trade."""
    bought: np.ndarray
    """By row and asset, whether shares were added."""
    targets: np.ndarray
    """Those of the latest trade, by row."""


def count_shares(close, targets_by_row, rates, cash_rate=0.0, borrow_fee=0.0, listed=None):
    """`targets_by_row` are by the row of their trade, and the rates are per bar."""
    bars, assets = close.shape
    listed = np.ones(close.shape, bool) if listed is None else listed
    shares, last, cash = np.zeros(assets), np.zeros(assets), 1.0
    paid_out = {}  # For delisted assets: the shares, and the cash that they became, with its interest.
    target, waiting, unfunded, due = np.zeros(assets), set(), set(), set()
    days = []
    for row in range(bars):
        priced = set(np.flatnonzero(close[row] > 0))
        last = np.where(np.isnan(close[row]), last, close[row])
        returned = set(paid_out) & priced
        for asset in [asset for asset in paid_out if not np.isnan(close[row, asset])]:
            shares[asset], owed = paid_out.pop(asset)
            cash -= owed
        for asset in np.flatnonzero(~listed[row] & (shares != 0)):
            if last[asset]:
                paid_out[asset] = shares[asset], shares[asset] * last[asset]
            cash, shares[asset] = cash + shares[asset] * last[asset], 0
        values = shares * last
        wealth = cash + values.sum()
        if wealth <= 0:
            days += [(0, *np.zeros((4, assets)))] * (bars - row)
            break

        if row in targets_by_row:
            target, trading, unfunded, due = targets_by_row[row], priced, set(), set()
            waiting = {
                a for a in range(assets) if a not in priced and (target[a] or shares[a] or a in paid_out)
            }
        else:
            if returned and cash < min(1 - target.sum(), 0) * wealth - 1e-9:
                due = set(range(assets))
            if waiting & priced:
                due |= unfunded
            trading = (waiting | due) & priced
            waiting, due = waiting - trading, due - trading

        new, left = _trade(values, wealth, target, sorted(trading), rates, row in targets_by_row)
        unfunded = (unfunded - trading) | {
            asset for asset in trading if abs(new[asset] / left - target[asset]) > 1e-9
        }
        days.append((wealth, values / wealth, new / left, new > values + 1e-9 * wealth, target))
        for asset in trading:
            shares[asset] = new[asset] / last[asset]
        cash = (left - new.sum()) * (1 + cash_rate) + borrow_fee * np.minimum(new, 0).sum()
        paid_out = {asset: (count, owed * (1 + cash_rate)) for asset, (count, owed) in paid_out.items()}
    wealth, before, after, bought, targets = map(np.array, zip(*days, strict=True))
    return Count(wealth[1:], before, after, bought.astype(bool), targets)


def _trade(values, wealth, target, trading, rates, first_try):
    """The money in each asset after the trade, and the wealth that its cost leaves."""

    def positions(left):
        goal = values.copy()
        goal[trading] = left * target[trading]
        if first_try and target.min() < 0:
            too_long = goal.sum() - left * target.sum()
            if heavy := [asset for asset in trading if goal[asset] * too_long > 0]:
                goal[heavy] *= max(1 - too_long / goal[heavy].sum(), 0)
        new = np.minimum(values, goal)
        wishes = goal - new
        cash = left * max(target.sum(), 1) - new.sum()
        return new + wishes * np.clip(cash / wishes.sum(), 0, 1) if wishes.any() else new

    left = brentq(lambda m: m + rates @ np.abs(positions(m) - values) - wealth, 0, 2 * wealth, xtol=1e-15)
    return positions(left), left
