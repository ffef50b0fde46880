"""Putting tables on one calendar, with each value dated when it was known."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import DataError
from ..calendar import day_text
from .assets import names_of_ids
from .dates import has_times, without_zone
from .layouts import Part
from .table import refuse_size

_PERIODS = {"Y": "year", "Q": "quarter", "M": "month", "W": "week", "D": "day"}


def joined(parts: list[Part], *, keep_times: bool = False) -> Part:
    """All parts on the union of their dates. `keep_times` leaves daily bars their time of day."""
    parts = [_daily(part, keep_times) for part in parts]
    if len(parts) == 1:
        return replace(parts[0], dates=without_zone(parts[0].dates).rename("date"))
    parts = _named_alike(parts)
    zoned = len({getattr(part.dates, "tz", None) for part in parts}) > 1
    for part in parts:
        if not isinstance(part.dates, pd.DatetimeIndex):
            raise DataError(f"{part.origin} has no dates, so it cannot be matched with the other files.")
        if zoned and part.dates.tz is None and has_times(part.dates):
            raise DataError(f"The times in {part.origin} have no time zone, and those in other files do.")
    calendars = [pd.to_datetime(part.dates, utc=True) if zoned else part.dates for part in parts]
    dates = calendars[0].append(calendars[1:]).unique().sort_values()
    assets = {
        name: at for at, name in enumerate(dict.fromkeys(name for part in parts for name in part.assets))
    }
    keys = dict.fromkeys(key for part in parts for key in part.fields)
    refuse_size(len(dates) * len(assets) * len(keys))
    fields = {key: np.full((len(dates), len(assets)), np.nan, order="F") for key in keys}
    whole, seen = Part(without_zone(dates).rename("date"), list(assets), fields), set()
    for part, calendar in zip(parts, calendars, strict=True):
        rows, is_new = dates.searchsorted(calendar), seen.isdisjoint(part.assets)
        for column, asset in enumerate(part.assets):
            for key, values in part.fields.items():
                grid, new = fields[key][:, assets[asset]], values[:, column]
                if key == "close" and not is_new:
                    for row in np.flatnonzero(np.abs(grid[rows] - new) > 1e-9 * np.abs(new))[:1]:
                        whole.faults[asset] = (
                            f"{asset} has two prices for {day_text(calendar[row])}: "
                            f"{new[row]:g} in {part.origin}, and {grid[rows[row]]:g} before it."
                        )
                grid[rows] = new if is_new else np.where(np.isnan(new), grid[rows], new)
        whole.adjusted = (whole.adjusted - set(part.assets)) | (part.adjusted - (seen - whole.adjusted))
        whole.has_vendors_returns |= part.has_vendors_returns
        whole.unused += part.unused
        whole.faults |= part.faults
        whole.currencies |= part.currencies
        seen.update(part.assets)
    return whole


def dated_when_known(part: Part, choice: str | None) -> Part:
    """Deal with slow series among faster ones whose dates open a period, as vendors' monthly bars do."""
    close = part.fields["close"]
    if choice == "as-written" or not isinstance(part.dates, pd.DatetimeIndex) or not np.isnan(close.min()):
        return part
    priced: Any = ~np.isnan(close)
    moved, dates = [], part.dates[priced.any(axis=1)]
    for column in np.flatnonzero(2 * priced.sum(axis=0) <= len(dates)):
        asset, own = part.assets[column], part.dates[priced[:, column]]
        if (period := opened_period(own, dates)) is None:
            continue
        if choice is None:
            part.faults[asset] = (
                f"{asset} is dated at the start of each {_PERIODS[period]}, among faster series. If those are "
                f"the {_PERIODS[period]}s' closes, give --slow-dates period-end; if each was known on its date, "
                "--slow-dates as-written."
            )
            continue
        ends = own.to_period(period).to_timestamp(how="end").floor("s" if has_times(dates) else "D")
        if (dates.difference(own).day_of_week < 5).all():
            ends -= pd.to_timedelta(np.maximum(ends.day_of_week - 4, 0), unit="D")
        fields = {key: grid[priced[:, column], column, None] for key, grid in part.fields.items()}
        moved.append(Part(ends.as_unit("us"), [asset], fields, adjusted=part.adjusted & {asset}))
    return (
        joined([without(part, [slow.assets[0] for slow in moved]), *moved], keep_times=True)
        if moved
        else part
    )


def without(part: Part, assets: Collection[str]) -> Part:
    """The part with gaps in place of these assets' values."""
    blank = np.isin(part.assets, list(assets))
    return replace(part, fields={key: np.where(blank, np.nan, grid) for key, grid in part.fields.items()})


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


def _named_alike(parts: list[Part]) -> list[Part]:
    """The parts with one name for each permanent id, whichever files it is in."""
    tickers: dict[str, str] = {}
    for part in sorted((part for part in parts if part.tickers), key=lambda part: part.dates[-1]):
        tickers |= {id: ticker or tickers.get(id, "") for id, ticker in part.tickers.items()}
    names = names_of_ids(tickers)

    def renamed(part: Part) -> Part:
        new = {name: names[id] for id, name in names_of_ids(part.tickers).items()}
        return replace(
            part,
            assets=[new[asset] for asset in part.assets],
            faults={new[asset]: fault for asset, fault in part.faults.items()},
            currencies={(new[asset], unit) for asset, unit in part.currencies},
            adjusted={new[asset] for asset in part.adjusted},
        )

    return [renamed(part) if part.tickers else part for part in parts]


def _daily(part: Part, keep_times: bool) -> Part:
    """Drop the time of day where no asset has two prices in a day."""
    if not isinstance(part.dates, pd.DatetimeIndex) or not has_times(part.dates):
        return part
    local = part.dates.tz_localize(None)
    days, priced = local.normalize(), pd.DataFrame(~np.isnan(part.fields["close"]))
    if keep_times if days.is_unique else priced.groupby(days).sum().to_numpy().max() > 1:
        return part
    # Midnights east of Greenwich, written in UTC, fall on the day before.
    if str(part.dates.tz) == "UTC" and len(days) >= 10 and set(days.day_of_week) == {6, 0, 1, 2, 3}:
        days = days + pd.Timedelta(days=1) if (local.hour >= 13).all() else days
    fields = {key: pd.DataFrame(grid).groupby(days).first().to_numpy() for key, grid in part.fields.items()}
    return replace(part, dates=days.unique().sort_values(), fields=fields)
