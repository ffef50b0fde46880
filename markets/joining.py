"""Putting tables on one calendar, with each value dated when it was known."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import DataError
from .calendar import day_text
from .dates import has_times, without_zone
from .layouts import Part
from .market import MONEY_VOLUME

Frames = dict[str, pd.DataFrame]

_PERIODS = {"Y": "year", "Q": "quarter", "M": "month", "W": "week", "D": "day"}


def joined(parts: list[Part], *, keep_times: bool = False) -> Frames:
    """All parts' frames on the union of their dates. `keep_times` leaves daily bars their time of day."""
    tables = [_daily(_adjusted(part.frames), keep_times) for part in parts]
    calendars = _on_one_clock([frames["close"].index for frames in tables], parts)
    if len(parts) == 1:
        return {name: frame.set_axis(without_zone(calendars[0])) for name, frame in tables[0].items()}
    if not all(isinstance(dates, pd.DatetimeIndex) for dates in calendars):
        undated = next(p for p, dates in zip(parts, calendars, strict=True) if dates.dtype.kind != "M")
        raise DataError(f"{undated.origin} has no dates, so it cannot be matched with the other files.")

    dates = calendars[0].append(calendars[1:]).unique().sort_values()
    names = dict.fromkeys(asset for frames in tables for asset in frames["close"].columns)
    assets = {name: place for place, name in enumerate(names)}
    grids: dict[str, np.ndarray] = {}
    for part, frames, calendar in zip(parts, tables, calendars, strict=True):
        cells = dates.searchsorted(calendar)[:, None], [assets[name] for name in frames["close"].columns]
        for name, frame in frames.items():
            if name not in grids:
                grids[name] = np.full((len(dates), len(assets)), np.nan, order="F")
            old, new = grids[name][cells], frame.to_numpy()
            if name == "close" and len(clashes := np.argwhere(np.abs(old - new) > 1e-9 * np.abs(old))):
                row, column = clashes[0]
                raise DataError(
                    f"{frame.columns[column]} has two prices for {day_text(calendar[row])}: "
                    f"{new[row, column]:g} in {part.origin}, and {old[row, column]:g} before it."
                )
            grids[name][cells] = np.where(np.isnan(new), old, new)
    return {
        name: pd.DataFrame(grid, without_zone(dates), list(assets), copy=False)
        for name, grid in grids.items()
    }


def dated_when_known(frames: Frames, choice: str | None) -> Frames:
    """Deal with slow series among faster ones whose dates open a period, as vendors' monthly bars do."""
    close = frames["close"]
    if choice == "as-written" or not isinstance(close.index, pd.DatetimeIndex):
        return frames
    if not np.isnan(close.to_numpy().min()):
        return frames
    priced: Any = ~np.isnan(close.to_numpy())
    parts, dates = [], close.index[priced.any(axis=1)]
    for column in np.flatnonzero(2 * priced.sum(axis=0) <= len(dates)):
        asset, own = close.columns[int(column)], close.index[priced[:, column]]
        if (period := opened_period(own, dates)) is None:
            continue
        if choice is None:
            raise DataError(
                f"{asset} is dated at the start of each {_PERIODS[period]}, among faster series. If those are "
                f"the {_PERIODS[period]}s' closes, give --slow-dates period-end; if each was known on its date, "
                "--slow-dates as-written."
            )
        ends = own.to_period(period).to_timestamp(how="end").floor("s" if has_times(dates) else "D")
        if (dates.difference(own).day_of_week < 5).all():
            ends -= pd.to_timedelta(np.maximum(ends.day_of_week - 4, 0), unit="D")
        moved = {name: frame.loc[own, [asset]].set_axis(ends.as_unit("us")) for name, frame in frames.items()}
        parts.append(Part(moved, asset))
    if not parts:
        return frames
    slow = close.columns.isin([part.origin for part in parts])
    rest = {name: frame.mask(np.broadcast_to(slow, frame.shape)) for name, frame in frames.items()}
    return joined([Part(rest, ""), *parts], keep_times=True)


def opened_period(own: pd.Index, dates: pd.Index) -> str | None:
    """The code of the period that each of `own` opens, if `dates` has several bars in such a period."""
    if not isinstance(own, pd.DatetimeIndex) or len(own) < 3 or has_times(own):
        return None
    step = np.median(np.diff(own.to_numpy())) / np.timedelta64(1, "D")
    period = "Y" if step > 300 else "Q" if step > 80 else "M" if step > 25 else "W" if step > 5 else "D"
    within = dates.searchsorted(own[-1]) - dates.searchsorted(own[0])
    if within < 2 * (len(own) - 1) or (period == "D" and not has_times(dates)):
        return None
    return period if (own.to_period(period).to_timestamp() == own).all() else None


def _adjusted(frames: Frames) -> Frames:
    """Use the adjusted close of each asset that has one, and scale its open, high and low to match.

    Money volume is kept from the unadjusted pair: an adjusted price knows of later splits and dividends.
    """
    if "adjusted" not in frames:
        return frames
    frames = dict(frames)
    close, adjusted = frames["close"], frames.pop("adjusted")
    if "volume" in frames:
        frames.setdefault(MONEY_VOLUME, close * frames["volume"])
    raw, better = close.to_numpy(), adjusted.to_numpy()
    better = np.where(np.isnan(better).all(axis=0), raw, better)
    with np.errstate(all="ignore"):
        scale = better / raw
        for name in frames.keys() & {"open", "high", "low"}:
            frames[name] = pd.DataFrame(frames[name].to_numpy() * scale, close.index, close.columns)
    return frames | {"close": pd.DataFrame(better, close.index, close.columns)}


def _daily(frames: Frames, keep_times: bool) -> Frames:
    """Drop the time of day where no asset has two prices in a day."""
    close = frames["close"]
    if not isinstance(close.index, pd.DatetimeIndex) or not has_times(close.index):
        return frames
    days = close.index.tz_localize(None).normalize()
    if keep_times if days.is_unique else close.notna().groupby(days).sum().to_numpy().max() > 1:
        return frames
    if str(close.index.tz) == "UTC" and len(days) >= 10 and set(days.day_of_week) == {6, 0, 1, 2, 3}:
        # Midnights east of Greenwich, written in UTC, fall on the day before.
        local = close.index.tz_localize(None)
        days = days + pd.Timedelta(days=1) if (local.hour >= 13).all() else days
    return {name: frame.groupby(days).first() for name, frame in frames.items()}


def _on_one_clock(calendars: list[pd.Index], parts: list[Part]) -> list[pd.Index]:
    zones = [getattr(dates, "tz", None) for dates in calendars]
    if len(set(zones)) == 1:
        return calendars
    for part, dates, zone in zip(parts, calendars, zones, strict=True):
        if zone is None and has_times(dates):
            raise DataError(f"The times in {part.origin} have no time zone, and those in other files do.")
    return [pd.DatetimeIndex(pd.to_datetime(dates, utc=True)) for dates in calendars]
