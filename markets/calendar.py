"""What the dates say: how long a bar is, and where periods begin."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import SettingError

_UNDATED_PERIODS = 252.0
_DAYS_IN_A_MONTH = 30.44
_MOST_CALENDAR_RATIO = 1.6
_USUAL_PERIODS = np.array([1, 2, 4, 12, 26, 52, 252, 261, 365])
_PERIOD_STARTS = {"weekly": "W", "monthly": "M", "quarterly": "Q", "yearly": "Y"}
_PERIOD_ENDS = {"week-end": "W", "month-end": "M", "quarter-end": "Q", "year-end": "Y"}


def periods_per_year(dates: pd.Index) -> float:
    """Bars in a year, counted from the dates and rounded to a usual figure when close to one."""
    if not isinstance(dates, pd.DatetimeIndex) or len(dates) < 2:
        return _UNDATED_PERIODS
    days, bars_on_day = np.unique(dates.to_numpy().astype("datetime64[D]"), return_counts=True)
    if len(days) < 3 and len(days) < len(dates):
        return float(pd.Timedelta(days=365) / pd.Series(dates).diff().median())
    gaps = np.diff(days).astype(float)
    if np.median(gaps) == 1 and np.is_busday(days).all():
        # Counting in weekdays spares a short sample the error of a part week.
        days_a_year = 261 * len(gaps) / np.busday_count(days[0], days[-1])
    else:
        days_a_year = 365.25 / gaps.mean()
    usual = _USUAL_PERIODS[np.abs(np.log(_USUAL_PERIODS / days_a_year)).argmin()]
    # A few months can hold more or fewer holidays than their share.
    tolerance = 0.02 if len(days) > 250 else 0.05
    # The first and last day may be cut short. A few half days leave the usual count as it is.
    whole_days = bars_on_day[1:-1] if len(days) > 2 else bars_on_day
    median, mean = np.median(whole_days), whole_days.mean()
    bars_a_day = median if abs(median / mean - 1) < 0.02 else mean
    return float((usual if abs(usual / days_a_year - 1) < tolerance else days_a_year) * bars_a_day)


def require_same_bars(who: str, trained_on: float, given: float) -> None:
    """Refuse bars of another length, by their number in a year. Weekends on top of weekdays still count as daily."""
    if not 1 / _MOST_CALENDAR_RATIO < given / trained_on < _MOST_CALENDAR_RATIO:
        raise SettingError(
            f"{who} was trained on {trained_on:,.0f} bars a year, and this data has {given:,.0f}. "
            "Give bars of the same length, or train on these."
        )


def scheduled_rows(dates: pd.Index, first: int, stop: int, schedule: str | int | pd.Index) -> np.ndarray:
    """The rows in `first..stop-1` on which a schedule decides, after the entry at `first`.

    Those are each period's first or last close, or the first close on or after each of the dates given.
    """
    if isinstance(schedule, pd.Index):
        return _on_dates(dates, first, stop, schedule)
    if schedule == "daily":
        schedule = 1
    if isinstance(schedule, int):
        if schedule < 1:
            raise SettingError(f"--rebalance needs at least 1 bar, not {schedule}.")
        return np.arange(first, stop, schedule)
    if not isinstance(dates, pd.DatetimeIndex):
        raise SettingError(
            f"--rebalance {schedule} needs dates, and the data has none. Give a number of bars."
        )
    if schedule in _PERIOD_STARTS:
        return first + np.flatnonzero(~dates[first:stop].to_period(_PERIOD_STARTS[schedule]).duplicated())
    # The calendar of trading days is known in advance, so reading the next date is no look-ahead.
    periods = dates[first : stop + 1].to_period(_PERIOD_ENDS[schedule])
    return first + np.union1d(0, np.flatnonzero(periods[:-1] != periods[1:]))


def _on_dates(dates: pd.Index, first: int, stop: int, schedule: pd.Index) -> np.ndarray:
    if isinstance(schedule, pd.DatetimeIndex) != isinstance(dates, pd.DatetimeIndex):
        raise SettingError("--rebalance and the prices must both have dates, or both have row numbers.")
    rows = np.asarray(dates.searchsorted(schedule))
    return np.union1d(first, rows[(rows > first) & (rows < stop)])


def usual_step(dates: pd.DatetimeIndex) -> Any:
    """What leads from one of these dates to the next: months, weekdays or a span of time."""
    gap = pd.Timedelta(np.median(np.diff(dates.to_numpy()))) if len(dates) > 1 else pd.Timedelta(days=1)
    if gap.days >= 28:
        months = round(gap.days / _DAYS_IN_A_MONTH)
        ends = (dates.day == dates.days_in_month).all()  # `is_month_end` may mean the last weekday.
        return pd.offsets.MonthEnd(months) if ends else pd.DateOffset(months=months)
    return pd.offsets.BDay() if 1 <= gap.days < 4 and (dates.day_of_week < 5).all() else gap


def period_of(text: str) -> pd.Period:
    """The day, month or year that the text names. Only ISO's forms pass: 01/02/2020 could be either month."""
    pd.to_datetime(text, format="ISO8601")
    return pd.Period(text.removesuffix("T00:00:00"))


def day_text(day: Any) -> str:
    """A date as users write it, or a row number where the data has no dates."""
    return str(day).removesuffix(" 00:00:00")
