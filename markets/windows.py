"""From days, as users and saved runs write them, to rows."""

import pandas as pd

from ..core.errors import SettingError
from ..core.settings import Window
from .calendar import period_of
from .market import Market

_EARLIEST_YEAR = 1700


def window_rows(market: Market, window: Window, earliest: int = 0) -> tuple[int, int]:
    """The rows of a window's first decision and last close. With no start, the first is `earliest`."""
    first = (
        earliest if window.start is None else max(_rows_of(market, str(window.start), "start").start - 1, 0)
    )
    last = len(market) - 1 if window.end is None else last_row_by(market, window.end)
    if first >= last:
        if window.start is None and last > 0:
            raise SettingError(
                f"No days are left: {earliest} bars are needed as history, and the data up to "
                f"{market.day(last)} has {last + 1}. Give more data, a later --end or a shorter --lookback."
            )
        raise SettingError(
            f"There are no days from {window.start or 'the start'} to {window.end or 'the end'}: "
            f"the data runs from {market.day(0)} to {market.day(-1)}."
        )
    return first, last


def last_row_by(market: Market, day: object, option: str = "end") -> int:
    """The last row on or before `day`; -1 if the data starts later."""
    return _rows_of(market, str(day), option).stop - 1


def is_comparable(market: Market, own_day: str) -> bool:
    """Whether this day, which some `Market.day` gave, and the market's are both dates or both row numbers."""
    return own_day.isdigit() != isinstance(market.dates, pd.DatetimeIndex)


def _rows_of(market: Market, day: str, option: str) -> slice:
    """The rows within a day, or within a month or year such as 2019-12 or 2019."""
    dated = isinstance(market.dates, pd.DatetimeIndex)
    try:
        if not dated:
            return slice(*map(int, market.dates.slice_locs(int(day), int(day))))
        if (period := period_of(day)).year < _EARLIEST_YEAR:
            raise ValueError("a row number")
        return slice(*map(int, market.dates.slice_locs(period.start_time, period.end_time)))
    except (ValueError, TypeError):
        form = "a date such as 2019-12-31" if dated else "a row number, as the data has no dates"
        raise SettingError(f"--{option} must be {form}, not '{day}'.") from None
