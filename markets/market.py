"""The Market: checked prices, and what follows from them without looking ahead."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
import pandas as pd

from ..core.errors import SettingError, unknown
from .calendar import day_text, periods_per_year

DELISTING_BARS = 10
"""A position turns to cash on this many bars without a price. Only hindsight could tell sooner."""

_UNEVENNESS_DAYS = 4  # Of the waits between a series' prices: long weekends, short months.
_FIRST_WAIT_DAYS = 95


@dataclass(frozen=True, eq=False, repr=False)
class Market:
    """Prices by date and asset. Make one with `load_market`. Arrays are (bars, assets) and read-only."""

    close: pd.DataFrame
    """Closes, NaN where an asset has no price."""
    periods_per_year: float
    columns: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The data's other numeric columns (open, high, low, volume, ...), each shaped like `close`."""
    source: str | None = None
    """What `load_market` needs to read the data again; None for a DataFrame."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """The options that the source was read with."""
    whole: "Market | None" = None
    """The market that this one's assets were selected from."""
    unused: tuple[str, ...] = ()
    """The data's columns that were left out."""

    def __len__(self) -> int:
        return len(self.close)

    def __repr__(self) -> str:
        return f"{len(self.assets):,} assets, {len(self):,} bars, {self.day(0)} to {self.day(-1)}"

    @property
    def dates(self) -> pd.Index:
        return self.close.index

    @cached_property
    def assets(self) -> tuple[str, ...]:
        return tuple(self.close.columns.tolist())

    @property
    def known_assets(self) -> tuple[str, ...]:
        """All assets in the data, also those that are not traded."""
        return self.assets if self.whole is None else self.whole.assets

    def day(self, row: SupportsIndex) -> str:
        return day_text(self.dates[row.__index__()])

    @cached_property
    def tradable(self) -> np.ndarray:
        """Whether the asset has a price at this close."""
        return _frozen(~np.isnan(self.close.to_numpy()))

    @cached_property
    def complete(self) -> bool:
        """Whether every asset has a price at every close."""
        return bool(self.tradable.all())

    @cached_property
    def prices(self) -> np.ndarray:
        """The last known price; NaN before the first."""
        return _frozen((self.close if self.complete else self.close.ffill()).to_numpy())

    @cached_property
    def listed(self) -> np.ndarray:
        """Whether a position can exist: the asset has a price, or is in a gap too short to be a delisting.

        The gap of a slow series counts from when its next price was due, going by its past. Among
        intraday bars a gap counts in days, so that a night or a weekend is no delisting.
        """
        if self.complete:
            return self.tradable
        dated = isinstance(self.dates, pd.DatetimeIndex)
        days = (
            self.dates.to_numpy().astype("datetime64[D]").astype(np.int64) if dated else np.arange(len(self))
        )
        calendar, clock = np.unique(days, return_inverse=True)
        listed = self.tradable.copy()
        for asset in np.flatnonzero(listed.any(axis=0) & ~listed.all(axis=0)):
            rows = np.flatnonzero(listed[:, asset])
            # Of the last two waits for a price, the shorter: one halt does not make a series slow.
            waits = np.diff(days[rows], prepend=days[rows[0]])
            waits[3:] = np.minimum(waits[3:], waits[2:-1])
            due = days[rows] + np.maximum(waits - _UNEVENNESS_DAYS, 0)
            cashed = calendar.searchsorted(due, side="right") - 1 + DELISTING_BARS
            if dated:  # A monthly series may open mid-month, so its first two prices show no pace yet.
                cashed[:2] = np.maximum(cashed[:2], calendar.searchsorted(days[rows[:2]] + _FIRST_WAIT_DAYS))
            listed[rows[0] :, asset] = clock[rows[0] :] < np.repeat(cashed, np.diff(rows, append=len(self)))
        return _frozen(listed)

    @cached_property
    def relatives(self) -> np.ndarray:
        """Each close over the one before; 1 on the first row, and where no position could have been held."""
        relatives = np.ones(self.prices.shape)
        np.divide(self.prices[1:], self.prices[:-1], out=relatives[1:], where=self.listed[:-1])
        return _frozen(relatives)

    def periods_from(self, first: int) -> float:
        """Bars a year from row `first` on: `periods_per_year`, unless the calendar changes, as when crypto joins."""
        dates = self.dates[first:]
        if not isinstance(dates, pd.DatetimeIndex) or len(dates) < 2:
            return self.periods_per_year
        own, days = periods_per_year(dates), dates.normalize().nunique()
        # A short window can hold more or fewer holidays than its share.
        return own if abs(own / self.periods_per_year - 1) > 0.04 + 2 / days else self.periods_per_year

    def seasoned(self, bars: int) -> np.ndarray:
        """Whether the asset is listed, and had its first price at least `bars` bars ago."""
        return self.listed & (np.arange(len(self))[:, None] >= self.tradable.argmax(axis=0) + bars)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.assets).encode() + self.close.to_numpy().tobytes()).hexdigest()

    def until(self, row: int) -> "Market":
        """The market as it was known at the close of `row`."""
        if row >= len(self) - 1:
            return self
        columns = {name: frame.iloc[: row + 1] for name, frame in self.columns.items()}
        whole = self.whole and self.whole.until(int(self.whole.dates.get_indexer(self.dates[[row]])[0]))
        return replace(self, close=self.close.iloc[: row + 1], columns=columns, whole=whole)

    def select(self, assets: Sequence[str]) -> "Market":
        """These assets, in this order, on the same dates. They may be any of `known_assets`."""
        whole, known = self.whole or self, set(self.known_assets)
        for asset in assets:
            if asset not in known:
                raise unknown("asset", asset, self.known_assets)
        if not assets or len(set(assets)) < len(assets):
            raise SettingError("Name at least one asset, and each only once.")

        def pick(frame: pd.DataFrame) -> pd.DataFrame:
            return frame[list(assets)].reindex(self.dates)

        columns = {name: pick(frame) for name, frame in whole.columns.items()}
        return replace(self, close=pick(whole.close), columns=columns, whole=whole)


def _frozen(array: np.ndarray) -> np.ndarray:
    array = np.ascontiguousarray(array).view()
    array.flags.writeable = False
    return array
