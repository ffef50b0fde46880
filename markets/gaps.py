"""Telling a series' ordinary pauses from its end, by its own past alone."""

import numpy as np
import pandas as pd

DELISTING_BARS = 10
"""An asset counts as delisted after this many bars without a price. Only hindsight could tell sooner."""

SLOWEST_DAILY_BARS = 100
"""In a year. Fewer are weekly or slower."""

_UNEVENNESS_DAYS = 4  # Of the waits between a series' values: long weekends, short months.
_FIRST_WAIT_DAYS = 95
_REPEATS_OF_SLOW_BARS = 3
_LONGEST_HOLIDAY = 5


def not_overdue(present: np.ndarray, dates: pd.Index, waits: float = 1) -> np.ndarray:
    """Whether each column's last value is still current: (bars, columns), like the mask `present`.

    The next value is due after `waits` times the column's usual wait, and overdue `DELISTING_BARS` later.
    Among intraday bars those count in days, so that a night or a weekend ends nothing.
    """
    dated = isinstance(dates, pd.DatetimeIndex)
    days = dates.to_numpy().astype("datetime64[D]").astype(np.int64) if dated else np.arange(len(dates))
    calendar, clock = np.unique(days, return_inverse=True)
    current = present.copy()
    for column in np.flatnonzero(present.any(axis=0) & ~present.all(axis=0)):
        rows = np.flatnonzero(present[:, column])
        # Of the last two waits, the shorter: one halt does not make a series slow.
        usual = np.diff(days[rows], prepend=days[rows[0]])
        usual[3:] = np.minimum(usual[3:], usual[2:-1])
        due = days[rows] + np.maximum(waits * usual - _UNEVENNESS_DAYS, 0)
        overdue = calendar.searchsorted(due, side="right") - 1 + DELISTING_BARS
        if dated:  # A monthly series may open mid-month, so its first two values show no pace yet.
            overdue[:2] = np.maximum(overdue[:2], calendar.searchsorted(days[rows[:2]] + _FIRST_WAIT_DAYS))
        current[rows[0] :, column] = clock[rows[0] :] < np.repeat(overdue, np.diff(rows, append=len(dates)))
    return current


def stopped_prices(prices: np.ndarray, priced: np.ndarray, periods_per_year: float) -> np.ndarray:
    """Whether a price has been repeated for too long to be real, as when a dead stock is filled forward.

    Too long is `DELISTING_BARS` days, or three weekly or monthly bars. A bill fund or a monthly index often
    stands still, so an asset is allowed three times its longest earlier pause, up to five times that limit.
    """
    slow = periods_per_year < SLOWEST_DAILY_BARS
    limit = _REPEATS_OF_SLOW_BARS if slow else DELISTING_BARS * max(round(periods_per_year / 365), 1)
    repeated = np.pad((prices[1:] == prices[:-1]) & priced[1:], ((1, 0), (0, 0)))
    stopped = np.zeros(prices.shape, dtype=bool)
    for column in np.flatnonzero(repeated.sum(axis=0) >= limit):
        moved, repeats = priced[:, column] & ~repeated[:, column], repeated[:, column].cumsum()
        pause = repeats - np.maximum.accumulate(repeats * moved)
        longest_before = np.maximum.accumulate(np.roll(pause, 1) * (moved & (repeats > 0)))
        stopped[:, column] = pause >= np.clip(3 * longest_before, limit, 5 * limit)
    return stopped


def count_in_window(mask: np.ndarray, bars: int) -> np.ndarray:
    """How many of each row's last `bars` rows, itself included, are true."""
    counts = mask.cumsum(axis=0, dtype=np.int32)
    counts[bars:] -= counts[:-bars].copy()
    return counts


def run_lengths(mask: np.ndarray) -> np.ndarray:
    """For how many rows, up to and including each, the mask has been true without a break."""
    counts = mask.cumsum(axis=0, dtype=np.int32)
    return counts - np.maximum.accumulate(counts * ~mask)


def standing_too_long(
    moved: np.ndarray, priced: np.ndarray, bars: int, periods_per_year: float
) -> np.ndarray:
    """Whether the wait for the next move has taken so much of a window of `bars` that its risk looks too low.

    A long weekend is allowed, and so is a closure like earlier ones, such as a night among hourly bars.
    """
    allowed = max(
        bars / 8, _REPEATS_OF_SLOW_BARS - 1 if periods_per_year < SLOWEST_DAILY_BARS else _LONGEST_HOLIDAY
    )
    if not priced.all():
        closed_for = run_lengths(~priced & np.maximum.accumulate(priced))
        closures = np.maximum.accumulate(np.pad(closed_for[:-1], ((1, 0), (0, 0))) * priced)
        allowed = np.maximum(allowed, np.minimum(closures, bars / 2))
    return run_lengths(~moved) > allowed
