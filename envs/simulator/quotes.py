"""The prices at which each row's trades fill, and which assets can be traded there."""

from typing import NamedTuple

import numpy as np

from ...core.errors import DataError, some_of
from ...markets import Market

_LEAST_PAYOUT = 1e-12
_FEWEST_TO_JUDGE, _ENOUGH_TO_JUDGE = 20, 200


class Quotes(NamedTuple):
    """By row and asset, at the row's close or else at the open that follows it.

    A delisted position counts as cash and earns what cash does. But nobody knows yet whether its price will
    return, so it stays in the books, unseen, and the move across the gap is booked if it does.
    """

    values: np.ndarray
    """The last known prices, with interest from the day on which an asset was delisted."""
    tradable: np.ndarray
    listed: np.ndarray
    relisted: np.ndarray | None
    can_be_held: np.ndarray | None
    """Whether a position can be in the books. One whose price never returns is dropped, which changes no figure.
    Like `relisted`, it is None if every asset always has a price."""


def closing_quotes(market: Market, cash_index: np.ndarray, delisting_return: float) -> Quotes:
    if market.complete:
        return Quotes(market.prices, market.tradable, market.listed, None, None)
    values, rows = market.prices, np.arange(len(market))[:, None]
    if np.ptp(cash_index):
        delisted_on = np.maximum.accumulate(np.where(market.listed, rows, 0)) + 1
        values = values * cash_index[rows] / cash_index[np.minimum(delisted_on, rows)]
    if delisting_return:
        lacks_one = ~market.listed & ~np.isin(market.assets, list(market.paid_out))
        values = np.where(lacks_one, values * max(1 + delisting_return, _LEAST_PAYOUT), values)
    priced_later = np.maximum.accumulate(~np.isnan(market.close.to_numpy())[::-1])[::-1]
    can_be_held = market.listed | ((market.prices > 0) & priced_later)
    return Quotes(values, market.tradable, market.listed, market.relisted, can_be_held)


def opening_quotes(market: Market, closing: Quotes) -> Quotes:
    """An asset with no open keeps its last close, and is not traded. The last row has only its close."""
    closes = market.close.to_numpy()
    opens, closed = (
        np.vstack([_checked_opens(market)[1:], closes[-1:]]),
        np.ascontiguousarray(~np.isnan(closes)),
    )
    tradable = (opens > 0) & (opens < np.inf) & np.vstack([closed[1:], closed[-1:]])
    values, listed = np.where(tradable, opens, closing.values), closing.listed | tradable
    if closing.can_be_held is None:
        return Quotes(values, tradable, listed, None, None)
    was_delisted = np.pad((~listed & (values > 0))[:-1], ((1, 0), (0, 0)))
    relisted = was_delisted & (tradable | closed)
    return Quotes(values, tradable, listed, relisted, closing.can_be_held | tradable)


def _checked_opens(market: Market) -> np.ndarray:
    if "open" not in market.columns:
        raise DataError("--trade-at open needs opens, and the data has none. Give prices with a column open.")
    opens, assets = np.ascontiguousarray(market.columns["open"].to_numpy(float)), np.array(market.assets)
    usable = (opens > 0) & market.tradable
    if (lacking := ~usable.any(axis=0) & market.investable.any(axis=0)).any():
        raise DataError(f"--trade-at open needs opens, and there are none for {some_of(assets[lacking], 5)}.")
    # Raw opens beside adjusted closes would lose by day what they gain by night, or the reverse.
    rows = np.arange(1, len(opens), max(len(opens) // _ENOUGH_TO_JUDGE, 1))
    usable, judged = usable[rows] & market.tradable[rows - 1], opens[rows]
    with np.errstate(all="ignore"):
        ratios = judged / market.prices[rows - 1], market.prices[rows] / judged
        night, day = (np.where(usable, np.log(ratio), 0) for ratio in ratios)
    apart = np.abs(night - day).sum(axis=0) > 5 * np.abs(night + day).sum(axis=0) + 2e-3 * usable.sum(axis=0)
    if (apart := apart & (usable.sum(axis=0) >= _FEWEST_TO_JUDGE)).any():
        raise DataError(
            f"The opens of {some_of(assets[apart], 5)} lie far from the closes on either side. For --trade-at open, "
            "both must be adjusted alike: give the unadjusted close too, or adjusted opens."
        )
    return opens
