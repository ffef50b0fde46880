"""The days after a market's last close."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .calendar import usual_step
from .market import Market

_RECENT_BARS = 30


def with_coming_dates(dates: pd.Index, bars: int) -> pd.Index:
    """The dates, and `bars` more at their recent pace. Holidays are not known."""
    if not isinstance(dates, pd.DatetimeIndex):
        return dates.append(pd.Index(dates[-1] + np.arange(1, bars + 1)))
    days = dates.normalize()
    if days.has_duplicates and len(recent := days.unique()[-_RECENT_BARS:]) > 1:
        # Within days, bars come at the times of the last few sessions.
        times, step = np.unique((dates - days)[days >= recent[-6:][0]]), usual_step(recent)
        coming = pd.DatetimeIndex([days[-1] + step * count for count in range(bars // len(times) + 2)])
        stamps = pd.DatetimeIndex(np.add.outer(coming.to_numpy(), times).ravel())
        return dates.append(stamps[stamps > dates[-1]][:bars])
    step = usual_step(dates[-_RECENT_BARS:])
    return dates.append(pd.DatetimeIndex([dates[-1] + step * count for count in range(1, bars + 1)]))


def pad_with_last_bar(market: Market, bars: int, coming: pd.Index) -> Market:
    """The market, followed by `bars` copies of its last row, on the first of the `coming` dates."""
    coming = coming[:bars].rename(market.dates.name)

    def extended(part: Market) -> Market:
        def longer(frame: pd.DataFrame) -> pd.DataFrame:
            past = frame.loc[: market.dates[-1]]
            return pd.concat([past, past.iloc[[-1] * bars].set_axis(coming)])

        columns = {name: longer(frame) for name, frame in part.columns.items()}
        if "open" in columns:  # No price moves overnight.
            columns["open"] = pd.concat([columns["open"].iloc[:-bars], longer(part.close).iloc[-bars:]])
        return replace(
            part, close=longer(part.close), columns=columns, whole=part.whole and extended(part.whole)
        )

    return extended(market)
