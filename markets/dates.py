"""Dates as people write them."""

import calendar
import datetime
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import DataError

_MONTH_NAMES = (
    "jan ene gen|feb fev fév|mar mär mrz|apr abr avr|may mai mag mei|jun juin giu|jul juil lug|aug ago aoû|"
    "sep set|oct okt out ott|nov|dec dez dic déc"
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}
_WORD = r"[^\W\d_]{3,10}"
_MOMENT = re.compile(
    r"'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?(?P<day>.{4,30}?)"
    r"(?:[ t,]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[a-z]{1,3}t)? ?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)
_DAYS = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[.日]?",
        r"(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?(?P<y>\d{4}|\d\d)",
        r"(?P<y>(?:18|19|20)\d\d)(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d)?",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<m>{_WORD})[-/ .,]*(?P<y>\d{{4}}|\d\d)",
        rf"(?P<m>{_WORD})[-/ .]+(?P<d>\d\d?)(?:st|nd|rd|th)?[-/ ,]+(?P<y>\d{{4}}|\d\d)",
        rf"(?P<y>\d{{4}})[-/ ](?P<m>{_WORD})(?:[-/ ](?P<d>\d\d?))?",
        r"(?P<y>\d{4})[-/m](?P<m>\d\d?)",
        r"(?P<m>\d\d?)[-/](?P<y>\d{4})",
        rf"(?P<m>{_WORD})[-/ .,]*(?P<y>\d{{4}}|\d\d)",
        r"(?P<y>\d{4})[- ]?q(?P<q>[1-4])",
    )
]
_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_EPOCH_UNITS: dict[Any, float] = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


class _Written(NamedTuple):
    days: dict[str, str]
    """The day in ISO form, for each order in which it can be read; under "" if it has only one."""
    time: str
    offset: int | None
    """Minutes ahead of UTC."""


def is_date(cell: str, *, digits: bool = False) -> bool:
    """Whether the text is a date. Bare digits, such as 20191231 or Unix time, count only if `digits`."""
    if cell.isdigit():
        return digits and (len(cell) in (10, 13, 16, 19) or _written(cell) is not None)
    return _written(cell) is not None


def as_dates(labels: pd.Index, order: str | None = None) -> pd.Index:
    """The labels as dates, or as they are if they count rows. Only times of day keep a time zone."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp(how="end").normalize()
    if labels.hasnans:
        raise DataError(f"Row {int(labels.isna().argmax()) + 1} of the table has no date.")
    if not isinstance(labels, pd.DatetimeIndex):
        rows, distinct = pd.factorize(labels)
        labels = _parsed(pd.Index(distinct).astype(str).str.strip(), order)[rows]
    if isinstance(labels, pd.DatetimeIndex):
        if labels.min().year < 1678 or labels.max().year > 2261:
            raise DataError(f"The dates run from {labels.min()} to {labels.max()}, which cannot be right.")
        local = labels.tz_localize(None)
        labels = (labels if has_times(local) else local).as_unit("us")
    return labels.rename("date")


def has_times(dates: pd.Index) -> bool:
    if not isinstance(dates, pd.DatetimeIndex):
        return False
    return not dates.is_normalized


def without_zone(dates: pd.Index) -> pd.Index:
    """Local times; or UTC where the clocks went back among them, so that their order is kept."""
    if not isinstance(dates, pd.DatetimeIndex) or dates.tz is None:
        return dates
    local = dates.unique().sort_values().tz_localize(None)
    return (
        dates.tz_localize(None)
        if local.is_unique and local.is_monotonic_increasing
        else dates.tz_convert(None)
    )


def _parsed(texts: pd.Index, order: str | None) -> pd.Index:
    if texts.str.fullmatch(_ISO).all():
        return _valid(_from_iso(texts), texts)
    if texts.str.fullmatch(r"-?\d{1,19}(?:\.\d+)?").all():
        if (counted := _from_counts(texts.astype(float))) is not None:
            return counted
        texts = texts.str.removesuffix(".0")
    if texts.str.fullmatch(r"[A-Za-z]+[-/ ]\d\d").all() and (texts.str[:3][1:] == texts.str[:3][:-1]).any():
        raise DataError(f"In '{texts[0]}', the number could be a day or a year. Write the year in full.")
    written = []
    for text in texts.tolist():
        if (cell := _written(text)) is None:
            raise _not_a_date(text)
        written.append(cell)
    dates = _in_order(written, texts, order)
    offsets = [cell.offset for cell in written if cell.offset is not None]
    if not offsets or not has_times(dates) or (len(set(offsets)) > 1 and dates.normalize().is_unique):
        return dates
    if len(offsets) < len(written):
        raise DataError("Some times have a time zone, and some have none.")
    if len(set(offsets)) == 1:
        return dates.tz_localize(datetime.timezone(datetime.timedelta(minutes=offsets[0])))
    return (dates - pd.to_timedelta(offsets, unit="min")).tz_localize("UTC")


def _from_counts(numbers: pd.Index) -> pd.Index | None:
    """Years, row numbers, Excel's day numbers or Unix time; None for other numbers."""
    least, most, whole = numbers.min(), numbers.max(), bool((numbers.to_numpy() % 1 == 0).all())
    if whole and least >= 1800 and most <= 2100:
        return _from_iso([f"{year:.0f}-12-31" for year in numbers])
    if whole and 0 <= least < 1e4 and most < 1e7 and most - least < 300 * len(numbers):
        return numbers.astype(int)
    if least >= 2e4 and most < 8e4:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s")
    for unit, per_second in _EPOCH_UNITS.items():
        if 3e8 < most / per_second < 4e9 and least / per_second > -2e9 and np.abs(numbers).min() > most / 1e5:
            return pd.to_datetime(numbers, unit=unit, utc=True).round("ms")
    return None


def _in_order(written: list[_Written], texts: pd.Index, order: str | None) -> pd.DatetimeIndex:
    """The dates under the one order of day, month and year that fits all of them."""

    def read(order: str) -> pd.DatetimeIndex:
        return _from_iso([(cell.days.get("") or cell.days.get(order, "?")) + cell.time for cell in written])

    doubtful = [place for place, cell in enumerate(written) if "" not in cell.days]
    if order or not doubtful:
        return _valid(read(order or ""), texts, f" in the order {order}" if doubtful else "")
    readings = {name: read(name) for name in written[doubtful[0]].days}
    misfits = {name: np.isnat(dates.to_numpy()).sum() for name, dates in readings.items()}
    fewest = min(misfits.values())
    fitting = {name: dates for name, dates in readings.items() if misfits[name] == fewest}
    if fewest:
        _valid(next(iter(fitting.values())), texts, " in the same order as the others")
    if "ymd" in fitting and len(fitting) > 1 and len(written) > 1:
        # 15/01/20 nearly always fits both ways, but days taken for years lie far apart.
        steps = {name: np.median(np.abs(np.diff(dates.to_numpy()))) for name, dates in fitting.items()}
        by_year, by_day = steps.pop("ymd"), min(steps.values())
        if by_year > 5 * by_day:
            del fitting["ymd"]
        elif by_day > 5 * by_year:
            fitting = {"ymd": fitting["ymd"]}
    dates, *others = fitting.values()
    if any(not other.equals(dates) for other in others):
        raise DataError(
            f"The dates are ambiguous: none shows whether '{texts[doubtful[0]]}' has the day or the month first. "
            f"Settle it with {' or '.join(f'--date-order {name}' for name in fitting)}."
        )
    if len(doubtful) < len(written) and not (dates.is_monotonic_increasing or dates.is_monotonic_decreasing):
        raise DataError(
            f"Only some dates are written like '{texts[doubtful[0]]}', and the rows are out of order: a "
            "spreadsheet may have swapped day and month in the others. If not, give --date-order."
        )
    return dates


@lru_cache(maxsize=2**16)  # The files of a folder share their dates.
def _written(text: str) -> _Written | None:
    moment = _MOMENT.fullmatch(text.lower())
    day = moment and next(filter(None, (form.fullmatch(moment["day"]) for form in _DAYS)), None)
    if not moment or not day or not (days := _readings(day.groupdict())):
        return None
    if moment["hour"] is None:
        return _Written(days, "", None)
    hour = int(moment["hour"])
    if moment["half"]:
        hour = hour % 12 + 12 * (moment["half"] == "pm")
    offset = 0 if moment["zone"] in ("z", "utc", "gmt") else None
    if ahead := moment["offset"]:
        offset = int(ahead[:3]) * 60 + int(ahead[0] + (ahead[3:].lstrip(":") or "0"))
        if abs(offset) > 15 * 60:
            return None
    return _Written(days, f" {hour:02}{moment['rest']}", offset)


def _readings(parts: dict[str, str]) -> dict[str, str]:
    if "a" in parts:
        first, second, last = parts["a"], parts["b"], parts["y"]
        days = {"dmy": _iso(last, second, first), "mdy": _iso(last, first, second)}
        return days | ({"ymd": _iso(first, second, last)} if len(last) == len(first) == 2 else {})
    month = parts.get("m") or str(3 * int(parts["q"]))
    number = int(month) if month.isdigit() else _MONTHS.get(month[:4]) or _MONTHS.get(month[:3], 0)
    if not parts.get("d") and not 1 <= number <= 12:
        return {}
    # What is said of a month or a quarter is known at its end.
    day = parts.get("d") or calendar.monthrange(_year(parts["y"]), number)[1]
    return {"": _iso(parts["y"], number, day)} if number else {}


def _iso(year: str, month: str | int, day: str | int) -> str:
    return f"{_year(year):04}-{int(month):02}-{int(day):02}"


def _year(digits: str) -> int:
    if len(digits) > 2:
        return int(digits)
    return int(digits) + (2000 if 2000 + int(digits) <= datetime.date.today().year + 1 else 1900)


def _from_iso(texts: Any) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(pd.to_datetime(texts, format="ISO8601", errors="coerce", cache=False))


def _valid(dates: pd.DatetimeIndex, texts: pd.Index, how: str = "") -> pd.DatetimeIndex:
    if dates.hasnans:
        raise _not_a_date(texts[int(dates.isna().argmax())], how)
    return dates


def _not_a_date(text: str, how: str = "") -> DataError:
    return DataError(f"{text[:40]!r} is not a date{how}. The surest form is 2019-12-31.")
