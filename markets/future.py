"""The days after a market's last close."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .market import Market

_RECENT_BARS = 30
_DAYS_IN_A_MONTH = 30.44


def with_coming_dates(dates: pd.Index, bars: int) -> pd.Index:
    """The dates, and `bars` more at their recent pace. Holidays are not known."""
    if not isinstance(dates, pd.DatetimeIndex):
        return dates.append(pd.Index(dates[-1] + np.arange(1, bars + 1)))
    recent = pd.Series(dates[-_RECENT_BARS:])
    gap = pd.Timedelta(recent.diff().median())
    if gap.days >= 28:
        step = pd.DateOffset(months=round(gap.days / _DAYS_IN_A_MONTH))
    elif 1 <= gap.days < 4 and (recent.dt.day_of_week < 5).all():
        step = pd.offsets.BDay()
    else:
        step = gap
    return dates.append(pd.DatetimeIndex([dates[-1] + step * count for count in range(1, bars + 1)]))


def standing_still(market: Market, bars: int) -> Market:
    """The market, followed by `bars` copies of its last row."""
    coming = with_coming_dates(market.dates, bars)[-bars:].rename(market.dates.name)

    def extended(part: Market) -> Market:
        def longer(frame: pd.DataFrame) -> pd.DataFrame:
            past = frame.loc[: market.dates[-1]]
            return pd.concat([past, past.iloc[[-1] * bars].set_axis(coming)])

        columns = {name: longer(frame) for name, frame in part.columns.items()}
        return replace(
            part, close=longer(part.close), columns=columns, whole=part.whole and extended(part.whole)
        )

    return extended(market)
