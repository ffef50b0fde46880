"""A user's signal as a feature: dated values, each placed on the first close at which it was known."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from ..core.errors import DataError, some_of
from ..core.notes import note
from ..markets import Market
from ..markets.calendar import day_text
from ..markets.gaps import not_overdue
from ..markets.io.dates import has_times
from .panels import known_dates

Layout = Literal["wide", "long", "market"]
"""A table of its own with a column for each asset; a column of a long table; or one series for all assets."""

_WAITS_BEFORE_EXPIRY = 2  # Reports come at uneven times, so one may be late.


def until_expiry(table: pd.DataFrame) -> pd.DataFrame:
    """Each value carried forward until the next is overdue."""
    return table.ffill().where(not_overdue(table.notna().to_numpy(), table.index, waits=_WAITS_BEFORE_EXPIRY))


@dataclass(frozen=True, eq=False)
class Signal:
    """A function of the market, like any feature."""

    name: str
    layout: Layout
    table: pd.DataFrame = field(repr=False)
    """By date, oldest first. A column for each asset, or the only one of a market-wide series."""
    file: str | None

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" in {self.file}" if self.file else "")

    def __call__(self, market: Market) -> np.ndarray:
        if not isinstance(bars := market.dates, pd.DatetimeIndex):
            raise DataError(f"The signal {self} cannot be matched to prices that have no dates.")
        table = self._for_assets(market)
        table = table.set_axis(_known_from(table.index, market)).sort_index(kind="stable").loc[: bars[-1]]
        # Values from before the prices age on a calendar of weekdays.
        start = bars[0].normalize()
        earlier = pd.bdate_range(table.index[0] if len(table) else start, start)
        calendar = earlier[earlier < start].append(bars)
        latest = table.groupby(calendar.searchsorted(table.index)).last().reindex(range(len(calendar)))
        values = until_expiry(latest.set_axis(calendar)).to_numpy()[-len(bars) :]
        return values[:, 0] if self.layout == "market" else values

    def digest(self, until: str) -> str:
        """Identifies the values up to a day. Later rows and columns do not change it, nor does the file's format."""
        past = self.table.loc[:until].dropna(how="all").dropna(how="all", axis=1).sort_index(axis=1)
        labels = repr(list(past.columns)).encode() + past.index.to_numpy("datetime64[us]").tobytes()
        return hashlib.sha256(labels + past.to_numpy(np.float32, na_value=np.inf).tobytes()).hexdigest()

    def check_coverage(self, market: Market, rows: np.ndarray) -> None:
        """An unknown value is observed as the mean, so say where that happens on these rows."""
        known = ~np.isnan(self(market)[rows].reshape(len(rows), -1))
        if not known.any():
            dates = self._for_assets(market).dropna(how="all").index
            span = f"runs from {day_text(dates[0])} to {day_text(dates[-1])}" if len(dates) else "is empty"
            raise DataError(
                f"The signal {self} has no value from {market.day(rows[0])} to {market.day(rows[-1])}: "
                f"it {span}. Give --features a table that covers those days."
            )
        if known_dates(dates := pd.DatetimeIndex(self.table.index), market)[0] != dates[0]:
            note(f"The signal {self} is dated on the 1st of each month, so it counts from that month's end.")
        if (lacking := market.investable[rows].any(axis=0) & ~known.any(axis=0)).any():
            assets = some_of(np.array(market.assets)[lacking], 5)
            note(f"The signal {self} has no values for {assets}. Its mean stands in.")
        first, last = np.flatnonzero(known.any(axis=1))[[0, -1]]
        if first:
            note(f"The signal {self} has no values before {market.day(rows[first])}. Its mean stands in.")
        if last < len(rows) - 1:
            note(f"The signal {self} is out of date after {market.day(rows[last])}. Its mean stands in.")

    def _for_assets(self, market: Market) -> pd.DataFrame:
        if self.layout == "market":
            return self.table
        names = market.spelt(self.table.columns.tolist())
        if set(names).isdisjoint(market.assets):
            raise DataError(
                f"The signal {self} has none of the assets {some_of(market.assets, 5)}: "
                f"it has {some_of(names, 5)}. Spell them as the data does."
            )
        return self.table.set_axis(names, axis=1).reindex(columns=market.assets)


def _known_from(dates: pd.Index, market: Market) -> pd.DatetimeIndex:
    dates = known_dates(pd.DatetimeIndex(dates), market)
    untimed = dates == dates.normalize()
    # During a day, that day's value is not known yet. Among times of day, midnight is a time too.
    if has_times(market.dates) and untimed.mean() > 0.5:
        return dates.where(~untimed, dates + pd.Timedelta(days=1))
    return dates
