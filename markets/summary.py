"""What was read, and what in it looks wrong."""

import numpy as np
import pandas as pd

from ..core.errors import some_of
from .gaps import DELISTING_BARS
from .market import Market

_BAR_DAYS = {
    "daily": (1, 4),
    "weekly": (5, 9),
    "monthly": (27, 33),
    "quarterly": (88, 94),
    "yearly": (360, 370),
}


def bar_size(dates: pd.Index) -> str:
    if not isinstance(dates, pd.DatetimeIndex):
        return "undated"
    minutes = float(np.median(np.diff(dates.to_numpy())) / np.timedelta64(1, "m"))
    for name, (least, most) in _BAR_DAYS.items():
        if least <= minutes / 1440 <= most:
            return name
    units = (("day", 1440), ("hour", 60), ("minute", 1))
    unit, length = next((pair for pair in units if minutes >= pair[1]), ("second", 1 / 60))
    return f"{minutes / length:g}-{unit}"


def particulars(market: Market) -> list[str]:
    """Late starts, early ends, gaps and other columns, a phrase for each."""
    priced, assets = market.tradable, np.array(market.assets)
    counts, first, after = priced.sum(axis=0), priced.argmax(axis=0), priced[::-1].argmax(axis=0)
    gaps = np.where(counts > 0, len(market) - first - after - counts, 0)
    ended = (counts > 0) & ~market.listed[-1]
    lists = {
        "Late starts": [f"{assets[at]} ({market.day(first[at])})" for at in np.flatnonzero(first)],
        "Early ends": [f"{assets[at]} ({market.day(-1 - after[at])})" for at in np.flatnonzero(ended)],
        "Bars with no price": [
            f"{assets[at]} ({gaps[at]:,})" for at in np.argsort(-gaps, kind="stable") if gaps[at]
        ],
        "Other columns": list(market.columns),
        "Unused columns": market.unused,
    }
    return [
        f"{title}: {some_of(items, 6 if 'columns' in title else 3)}."
        for title, items in lists.items()
        if items
    ]


def doubts(market: Market) -> list[str]:
    """Assets with next to no prices, total losses, and gaps that were filled in."""
    unpriced, lone, worthless, filled, stopped = [], [], [], [], []
    close = market.close.to_numpy()
    for column in _unusual(close):
        asset, rows = market.assets[column], np.flatnonzero(close[:, column] > 0)
        if (zero := close[:, column] == 0).any():
            worthless.append(f"{asset} on {market.day(zero.argmax())}")
        if len(rows) + zero.any() < 2:
            (lone if len(rows) else unpriced).append(asset)
            continue
        prices = close[rows, column]
        moves = prices[1:] / prices[:-1]
        if 3 <= np.count_nonzero(moves != 1) < 0.25 * len(moves):
            filled.append(asset)
        elif len(moves) > DELISTING_BARS and (moves[-DELISTING_BARS:] == 1).all() and (moves != 1).any():
            stopped.append(f"{asset} after {market.day(rows[1 + np.flatnonzero(moves != 1)[-1]])}")
    notes = {
        "No prices at all for {}, which will never be held.": unpriced,
        "Only one price for {}. Is the name mistyped in one row?": lone,
        "A price falls to zero, which counts as a total loss: {}.": worthless,
        "The price of {} repeats on most bars, and is traded there. If those are filled gaps, "
        "name the asset in --stale.": filled,
        "A price stops moving, and is still traded: {}. If it was filled forward, name the asset in --stale.": stopped,
    }
    return [note.format(some_of(names, 5)) for note, names in notes.items() if names]


def _unusual(close: np.ndarray) -> list[int]:
    """The assets that start or end with no price, or may have many repeats."""
    at_rest = (close[-DELISTING_BARS - 1 :] == close[-1]).all(axis=0)
    moving = (np.abs(close[1::7] - close[:-1:7]) > 0).mean(axis=0) > 0.5
    return np.flatnonzero(~(close[0] > 0) | ~(close[-1] > 0) | at_rest | ~moving).tolist()
