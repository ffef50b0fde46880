"""Dates as people write them. pandas parses; what it would guess is settled here."""

import datetime
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.errors import DataError, UnsettledError

_MONTH_NAMES = [
    "jan|ene|gen",
    "feb|fev|fév",
    "mar|mär|mrz",
    "apr|abr|avr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ago|aoû",
    "sep|set",
    "oct|okt|out|ott",
    "nov",
    "dec|dez|dic|déc",
]
_MONTH = f"(?:{'|'.join(_MONTH_NAMES)})[a-zà-û]*"
_WEEKDAY = r"'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = (
    r"(?:[ t,]+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(?:[a-z]{1,3}t|utc|z)? ?(?:[-+]\d\d(?::?\d\d)?)?)?"
)
_DAY = (
    r"\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?[.日]?|\d\d?[-/.] ?\d\d?[-/.] ?\d{2,4}|\d{4}(?:[-/m]|[- ]?q)\d\d?|\d\d?[-/]\d{4}"
    rf"|(?:\d+\w?\w?\W*)?{_MONTH}\W*(?:\d\d?\w?\w?\W+)?\d{{2,4}}|\d{{4}}\W{_MONTH}|\d{{8}}(?=\D)"
)
_WRITTEN = re.compile(f"{_WEEKDAY}(?:{_DAY}){_CLOCK}", re.IGNORECASE)
_DIGITS = re.compile(r"(?:18|19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?|\d{10}(?:\d{3}){0,3}")

# With spaces between the parts, and a month's name as `m` and its number. Some belong to a --date-order.
_FORMATS = {
    **dict.fromkeys(("%Y %m %d", "%d m%m %Y", "%d m%m %y", "m%m %d %Y", "m%m %d %y", "%Y m%m %d"), ""),
    **dict.fromkeys(("%Y %m", "%m %Y", "m%m %Y", "m%m %y", "%Y m%m", "%Y"), ""),
    **{"%d %m %Y": "dmy", "%d %m %y": "dmy", "%m %d %Y": "mdy", "%m %d %y": "mdy", "%y %m %d": "ymd"},
}
_EPOCH_UNITS: dict[Any, float] = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_date(cell: str, *, digits: bool = False) -> bool:
    """Whether the text looks like a date. Bare digits, such as 20191231 or Unix time, count only if `digits`."""
    if cell.replace(".", "", 1).isdigit():
        return digits and bool(_DIGITS.fullmatch(cell))
    return bool(_WRITTEN.fullmatch(cell))


def as_dates(labels: pd.Index, order: str | None = None) -> pd.Index:
    """The labels as dates, or as they are if they count rows. Only times of day keep a time zone."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp(how="end").normalize()
    if labels.hasnans:
        raise DataError(f"Row {int(labels.isna().argmax()) + 1} of the table has no date.")
    with suppress(pa.ArrowInvalid):  # Plain ISO dates are cast, which is ten times as quick.
        if labels.dtype == "str":
            labels = pd.DatetimeIndex(np.asarray(pa.array(labels.array).cast(pa.timestamp("us"))), copy=False)
    if not isinstance(labels, pd.DatetimeIndex):
        rows, distinct = pd.factorize(labels)
        labels = _parsed(pd.Index(distinct).astype(str).str.strip().str.removesuffix(".0"), order)[rows]
    if not isinstance(labels, pd.DatetimeIndex):
        return labels
    local = labels.tz_localize(None) if labels.tz else labels
    if (days := local.to_numpy()).min() < np.datetime64("1678") or days.max() > np.datetime64("2262"):
        raise DataError(f"The dates run from {labels.min()} to {labels.max()}, which cannot be right.")
    labels = labels if labels.tz and has_times(local) else local
    return labels if labels.unit == "us" else labels.as_unit("us")


def has_times(dates: pd.Index) -> bool:
    return isinstance(dates, pd.DatetimeIndex) and not dates.is_normalized


def without_zone(dates: pd.Index) -> pd.Index:
    """Local times; or UTC where the clocks went back among them, so that their order is kept."""
    if not isinstance(dates, pd.DatetimeIndex) or dates.tz is None:
        return dates
    local = dates.unique().sort_values().tz_localize(None)
    in_order = local.is_unique and local.is_monotonic_increasing
    return dates.tz_localize(None) if in_order else dates.tz_convert(None)


def _parsed(texts: pd.Index, order: str | None) -> pd.Index:
    if (
        texts.str.fullmatch(r"-?\d{1,19}(?:\.\d+)?").all()
        and (dates := _counted(texts.astype(float))) is not None
    ):
        return dates
    parts = texts.str.lower().str.extract(f"^{_WEEKDAY}(.*?){_CLOCK}$").fillna("")
    dates = _days(parts[0], texts, order)
    clock = parts[1].str.replace(r"^(\d*:\d*)$", r"\1:00", regex=True).replace("", "0:00:00")
    times = pd.TimedeltaIndex(pd.to_timedelta(clock, errors="coerce"))
    half = pd.Timedelta(hours=12)
    times = times.where(parts[2] == "", times % half + half * (parts[2] == "pm").to_numpy(int))
    dates = _valid(dates + times, texts)

    zones = texts.str.lower().str.extract(r":\d\d.*?(z|utc|gmt|[-+](?:0\d|1[0-5]):?(?:\d\d)?)$")[0]
    zones = zones.str.replace(r"^\D+$", "+00", regex=True).str.replace(":", "").str.ljust(5, "0")
    if not zones.count() or not has_times(dates) or (zones.nunique() > 1 and dates.normalize().is_unique):
        return dates
    if zones.hasnans:
        raise DataError("Some times have a time zone, and some have none.")
    zoned = pd.to_datetime(dates.astype(str) + pd.Index(zones), format="ISO8601", utc=zones.nunique() > 1)
    return pd.DatetimeIndex(zoned)


def _counted(numbers: pd.Index) -> pd.Index | None:
    """Row numbers, Excel's day numbers or Unix time; None for years and other numbers."""
    least, most, whole = numbers.min(), numbers.max(), bool((numbers.to_numpy() % 1 == 0).all())
    if whole and 0 <= least < 18_000 and most - least < 300 * len(numbers):
        return None if least >= 1800 and most <= 2100 else numbers.astype(int)
    if least >= 2e4 and most < 8e4:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s")
    if len(numbers) > 2 and np.diff(np.sort(numbers)).max() > 0.99 * most:  # Two units in one column.
        return None
    for unit, per_second in _EPOCH_UNITS.items():
        if 3e8 < most / per_second < 4e9 and least / per_second > -2e9 and np.abs(numbers).min() > most / 1e5:
            return pd.to_datetime(numbers, unit=unit, utc=True).round("ms")
    return None


def _days(days: pd.Series, texts: pd.Index, order: str | None) -> pd.DatetimeIndex:
    """The days under the one format that fits all of them."""
    if days.str.fullmatch(r"\D+\d\d").all() and (days.str[:3] == days.str[:3].shift()).any():
        raise DataError(f"In '{texts[0]}', the number could be a day or a year. Write the year in full.")
    days = days.mask(days.str.fullmatch(r"\d+\.\d+"), "?")  # In 1871.1, is the month January or October?
    days = days.str.replace(r"^(\d{4})(\d\d)(\d\d)?$", r"\1 \2 \3", regex=True)
    days = days.str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    for number, names in enumerate(_MONTH_NAMES, 1):
        days = days.str.replace(f"(?:{names})[a-zà-û]*", f" m{number} ", regex=True)
        days = days.str.replace(f"q{number}", f" m{3 * number}") if number <= 4 else days
    days = (
        days.str.replace(r"(\d)m", r"\1 m", regex=True)
        .str.replace("[-/., 年月日]+", " ", regex=True)
        .str.strip()
    )

    forms = [form for form, its in _FORMATS.items() if not its or order in (None, its)]
    forms = [form for form in forms if _in_format(days[:1], form).notna().all()]
    readings = {_FORMATS[form]: _in_format(days, form) for form in forms or ["%Y %m %d"]}
    fitting = {name: dates for name, dates in readings.items() if not dates.hasnans}
    if not fitting:
        how = " in the same order as the others" if forms else f" in the order {order}" if order else ""
        _valid(max(readings.values(), key=lambda dates: len(dates.dropna())), texts, how)
    if "ymd" in fitting and len(days) > 1:
        # 15/01/20 nearly always fits both ways, but days taken for years lie far apart.
        steps = {name: np.median(np.abs(np.diff(dates.to_numpy()))) for name, dates in fitting.items()}
        by_year, by_day = steps.pop("ymd"), min(steps.values(), default=np.timedelta64(0))
        if steps and max(by_year, by_day) > 5 * min(by_year, by_day):
            fitting = {
                name: dates for name, dates in fitting.items() if (name == "ymd") == (by_year < by_day)
            }
    dates, *others = fitting.values()
    if any(not other.equals(dates) for other in others):
        raise UnsettledError(
            f"The dates are ambiguous: none shows whether '{texts[0]}' has the day or the month first.",
            f"Settle it with {' or '.join(f'--date-order {name}' for name in fitting)}.",
        )
    return dates


def _in_format(days: pd.Series, form: str) -> pd.DatetimeIndex:
    dates = pd.DatetimeIndex(pd.to_datetime(days, format=form, errors="coerce"))
    if "%y" in form:
        dates = dates.where(dates.year <= datetime.date.today().year + 1, dates - pd.DateOffset(years=100))
    # What is said of a month or a year is known at its end.
    return (
        dates if "%d" in form else dates + (pd.offsets.MonthEnd(0) if "%m" in form else pd.offsets.YearEnd(0))
    )


def _valid(dates: pd.DatetimeIndex, texts: pd.Index, how: str = "") -> pd.DatetimeIndex:
    if dates.hasnans:
        text = texts[int(dates.isna().argmax())]
        advice = "A spreadsheet may have swapped day and month in some. " if is_date(text) and how else ""
        raise DataError(f"{text[:40]!r} is not a date{how}. {advice}The surest form is 2019-12-31.")
    return dates
