"""The Market: checked prices, and what follows from them without looking ahead."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError, unknown
from .calendar import day_text, periods_per_year
from .gaps import SLOWEST_DAILY_BARS, count_in_window, not_overdue, standing_too_long, stopped_prices
from .universe import membership

MONEY_VOLUME = "money_volume"
"""The column of the money traded on each bar, where the data tells it better than close times volume."""
UNADJUSTED_CLOSE = "unadjusted_close"
"""The column of the closes as they were quoted, where `close` is adjusted."""
JUMPS_SETTLED = "foliogym_jumps_settled"
"""The key in `attrs` that marks closes of our own making, whose jumps are not questioned again."""

_LEAST_RELATIVE = 1e-6
_LEAST_SHARE_OF_HISTORY = 0.9
_FEWEST_MOVES = 6


@dataclass(frozen=True, eq=False, repr=False)
class Market:
    """Prices by date and asset. Make one with `load_market`. Arrays are (bars, assets) and read-only."""

    close: pd.DataFrame
    """Closes, NaN where an asset has no price. A last close of 0 is a total loss."""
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
    notes: tuple[str, ...] = ()
    """What looked doubtful when the data was read."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """Why some of the data's assets cannot be used. They have no prices, and selecting one is refused."""
    paid_out: frozenset[str] = frozenset()
    """The assets whose delisting return is in the data."""
    universe: pd.DataFrame | None = None
    """Spells of membership, with `asset`, `start` and `end`. A scenario sets them from its terms."""

    def __post_init__(self) -> None:
        self.close.attrs[JUMPS_SETTLED] = True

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

    def spelt(self, names: Sequence[str]) -> list[str]:
        """The names in the letter case of `assets`, where that leaves no doubt."""
        if set(names) <= set(self.assets):
            return list(names)
        ours, theirs = (Counter(name.casefold() for name in each) for each in (self.assets, names))
        spelling = {key: asset for asset in self.assets if ours[key := asset.casefold()] == theirs[key] == 1}
        return [spelling.get(name.casefold(), name) for name in names]

    def day(self, row: SupportsIndex) -> str:
        return day_text(self.dates[row.__index__()])

    @cached_property
    def tradable(self) -> np.ndarray:
        """Whether the asset has a price at this close."""
        return _frozen(self.close.to_numpy() > 0)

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
        """Whether a position in the asset is live: it has a price, or is in a gap too short for a delisting."""
        if self.complete:
            return self.tradable
        return _frozen(not_overdue(self.tradable, self.dates) & (self.prices > 0))

    @cached_property
    def members(self) -> np.ndarray | None:
        """Whether the asset is in the universe, if there is one."""
        return None if self.universe is None else _frozen(membership(self.universe, self.dates, self.assets))

    @cached_property
    def investable(self) -> np.ndarray:
        """Whether a policy may choose the asset: it is listed, and in any universe."""
        return self._of_members(self.listed)

    def _of_members(self, mask: np.ndarray) -> np.ndarray:
        return mask if self.members is None else _frozen(mask & self.members)

    @property
    def money_volume(self) -> np.ndarray | None:
        """The money traded on each bar, NaN where it is not known; None if the data has no volumes."""
        known = self.columns[MONEY_VOLUME].to_numpy(float) if MONEY_VOLUME in self.columns else None
        if "volume" not in self.columns:
            return known
        estimate = np.multiply(self.columns["volume"].to_numpy(float), self.prices, order="C")
        return estimate if known is None else np.where(np.isnan(known), estimate, known)

    @property
    def in_benchmark(self) -> np.ndarray:
        """Whether the equal-weight benchmark holds the asset. It holds all that a policy may choose."""
        return self.investable

    @property
    def recently_priced(self) -> np.ndarray:
        """Whether the last price is days old at most. A monthly decision may fall on a Sunday or a holiday."""
        return self._of_members(self.listed if self.periods_per_year >= SLOWEST_DAILY_BARS else self.tradable)

    @cached_property
    def relisted(self) -> np.ndarray:
        """Whether this is the asset's first price since it was taken for delisted."""
        was_delisted = np.pad((~self.listed & (self.prices > 0))[:-1], ((1, 0), (0, 0)))
        return _frozen(was_delisted & ~np.isnan(self.close.to_numpy()))

    @cached_property
    def active(self) -> np.ndarray:
        """Whether the asset is investable and its price has not stopped. One that never moved stands for cash."""
        return self._of_members(self._alive)

    @cached_property
    def _alive(self) -> np.ndarray:
        if not self._stopped.any():
            return self.listed
        has_moved = np.maximum.accumulate(self.relatives != 1)
        return _frozen(self.listed & ~(self._stopped & has_moved))

    @cached_property
    def _stopped(self) -> np.ndarray:
        return stopped_prices(self.prices, self.tradable, self.periods_per_year)

    @cached_property
    def relatives(self) -> np.ndarray:
        """Each close over the one before, for policies to learn from. The books use `prices`.

        It is 1 on the first row and where the asset was not listed, and just above 0 at a total loss, so
        that logarithms stay finite.
        """
        relatives = np.ones(self.prices.shape)
        np.divide(self.prices[1:], self.prices[:-1], out=relatives[1:], where=self.listed[:-1])
        return _frozen(relatives if self.complete else relatives.clip(min=_LEAST_RELATIVE))

    def periods_from(self, first: int) -> float:
        """Bars a year from row `first` on: `periods_per_year`, unless the calendar changes, as when crypto joins."""
        dates = self.dates[first:]
        if not isinstance(dates, pd.DatetimeIndex) or len(dates) < 2:
            return self.periods_per_year
        own, days = periods_per_year(dates), dates.normalize().nunique()
        # A short window can hold more or fewer holidays than its share.
        return own if abs(own / self.periods_per_year - 1) > 0.04 + 2 / days else self.periods_per_year

    def has_history(self, bars: int) -> np.ndarray:
        """Whether the asset is active, had its first price `bars` bars ago, and was active on nearly all since.

        Its prices from before it joined a universe count.
        """
        return self._with_history(self._alive, bars)

    def risk_is_known(self, bars: int) -> np.ndarray:
        """As `has_history`, for policies that seek low risk: a price that stands still is no evidence of it."""
        moved = self.relatives != 1
        if moved[1:].all():
            return self._with_history(self.listed, bars)
        # Before its first move, a price may have been filled backwards.
        moving = self.listed & ~self._stopped & np.maximum.accumulate(moved)
        first_prices = self.tradable.argmax(axis=0), np.arange(len(self.assets))
        moving[first_prices] = self.tradable[first_prices]
        return (
            self._with_history(moving, bars)
            & (count_in_window(moved, bars) >= min(bars / 2, _FEWEST_MOVES))
            & ~standing_too_long(moved, self.tradable, bars, self.periods_per_year)
        )

    def _with_history(self, active: np.ndarray, bars: int) -> np.ndarray:
        old_enough = np.arange(len(self))[:, None] >= self.tradable.argmax(axis=0) + bars
        if active.all():
            return self._of_members(old_enough)
        returns_seen = count_in_window(np.pad(active[:-1], ((1, 0), (0, 0))), bars)
        return self._of_members(active & old_enough & (returns_seen >= _LEAST_SHARE_OF_HISTORY * bars))

    @cached_property
    def digest(self) -> str:
        """Identifies the assets, their closes and the dates."""
        closes = hashlib.sha256(repr(self.assets).encode() + self.close.to_numpy().tobytes())
        dates = self.dates.as_unit("us") if isinstance(self.dates, pd.DatetimeIndex) else self.dates
        return f"{closes.hexdigest()}-{hashlib.sha256(dates.to_numpy().tobytes()).hexdigest()[:16]}"

    def has_digest(self, stored: str) -> bool:
        """Whether a run or study was made on this data. Those of format 1 stored only the part for the closes."""
        return stored in (self.digest, self.digest.partition("-")[0])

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
            if asset in self.faults:
                raise DataError(self.faults[asset])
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
