"""Series from outside the traded assets, put on the market's dates."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...core.errors import DataError
from ...markets import DELISTING_BARS, Market, load_series
from ...markets.calendar import day_text
from ...markets.gaps import not_overdue
from ...markets.io.joining import opened_period

T = TypeVar("T")


class OutsideSeries(dict[str, pd.Series]):
    """The series that FILE:COLUMN names, and the tables that terms name, each read when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self._tables: dict[tuple[str, str], Any] = {}

    def table(self, source: str, read: Callable[[str], T]) -> T:
        if (key := (source, read.__name__)) not in self._tables:
            self._tables[key] = read(source)
        return self._tables[key]

    def __missing__(self, spec: str) -> pd.Series:
        self[spec] = load_series(spec)
        return self[spec]


def aligned(
    series: pd.Series, name: str, market: Market, first: int, *, announced: bool = False
) -> np.ndarray:
    """The last known value at each close; NaN before the first. It must cover the rows from `first` on.

    Values that are `announced`, as rates are, hold from their date until the next.
    """
    dated = isinstance(market.dates, pd.DatetimeIndex)
    if isinstance(series.index, pd.DatetimeIndex) != dated or len(series) < 2:
        raise DataError(
            f"{name} cannot be matched to the prices: it needs dates like theirs, and two values."
        )
    if not announced and opened_period(series.index, market.dates):
        raise DataError(
            f"{name} is slower than the prices and dated at the start of each period, when its close was "
            "not yet known. Date each value by the end of its period."
        )
    stamps = series.index.to_numpy()
    # A monthly series may end up to a month early; any series may miss a few bars.
    reach = stamps[-1] + np.median(np.diff(stamps))
    beyond = market.dates[market.dates > reach]
    missed = beyond.normalize().nunique() if isinstance(beyond, pd.DatetimeIndex) else len(beyond)
    if stamps[0] > market.dates[first] or missed >= DELISTING_BARS or reach < market.dates[first]:
        raise DataError(
            f"{name} runs from {day_text(series.index[0])} to {day_text(series.index[-1])}, and is needed from "
            f"{market.day(first)} to {market.day(-1)}. Narrow --start and --end."
        )
    if not announced:
        _refuse_holes(series, name, market, first)
    return series.reindex(market.dates, method="ffill").to_numpy()


def _refuse_holes(series: pd.Series, name: str, market: Market, first: int) -> None:
    """Across a hole the series would stand still, and pass for one with no risk."""
    dates = market.dates
    present = np.diff(series.index.searchsorted(dates, side="right"), prepend=0) > 0
    if (overdue := ~not_overdue(present[:, None], dates)[first:, 0]).any():
        last = series.index[series.index <= dates[first + int(overdue.argmax())]][-1]
        raise DataError(
            f"{name} has no value for {DELISTING_BARS} bars or more after {day_text(last)}. "
            "Fill the hole, or narrow --start and --end."
        )


def first_row_of(series: pd.Series, market: Market) -> int:
    """The first close at which the series has a value; 0 if its dates cannot be matched, which `aligned` reports."""
    comparable = len(series) and series.index.dtype.kind == market.dates.dtype.kind
    return int(market.dates.searchsorted(series.index[0])) if comparable else 0
