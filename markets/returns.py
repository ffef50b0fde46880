"""Tables of returns: turning them into prices, and noticing them where prices were expected."""

import numpy as np
import pandas as pd

from ..core.errors import DataError
from .calendar import day_text, periods_per_year, usual_step

MISSING_PERCENT = (-99.99, -999)  # As in Kenneth French's library.
_HIGHEST_VOLATILITY = 2.5


def prices_from(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Prices that are 1 on the bar before each asset's first return."""
    if kind == "percent-returns":
        table = table.mask(table.isin(MISSING_PERCENT)) / 100
    with np.errstate(over="ignore"):
        returns = (
            np.expm1(table.to_numpy()) if kind == "log-returns" else table.to_numpy() - (kind == "relatives")
        )
    _refuse_other_units(returns, table, kind)
    dates, known = table.index, ~np.isnan(returns)
    if known[0].any():
        dates = _with_bar_before(dates)
        returns, known = np.pad(returns, ((1, 0), (0, 0))), np.pad(known, ((1, 0), (0, 0)))
    prices = np.where(known, np.cumprod(np.where(known, 1 + returns, 1), axis=0), np.nan)
    for column in np.flatnonzero(known.any(axis=0)):
        rows = np.flatnonzero(known[:, column])[:3]
        # A slower series earned its first return over a span that the table does not show.
        if len(rows) < 2 or np.diff(rows).min() <= 3:
            prices[rows[0] - 1, column] = 1
    return pd.DataFrame(prices, dates, table.columns)


def hint_of_returns(prices: np.ndarray) -> str | None:
    """Advice for prices of which so many are zero or less that they must be returns."""
    values = prices[np.isfinite(prices)]
    if (values < 0).sum() < max(2, 0.1 * len(values)):
        return None
    kind = "percent-returns" if np.median(np.abs(values)) > 0.15 else "returns"
    return f"These look like returns, not prices. If so, give --values {kind}."


def refuse_relatives(prices: np.ndarray) -> None:
    """Prices wander, whereas each price over the one before stays near 1 and forgets its past."""
    values = prices[-500:, :50]
    values = values[:, ~np.isnan(values[1:]).any(axis=0)][1:]
    if len(values) < 30 or not values.size or np.abs(values.mean(axis=0) - 1).max() > 0.05:
        return
    values = values - values.mean(axis=0)
    if abs((values[1:] * values[:-1]).sum()) < 0.3 * (values**2).sum():
        raise DataError(
            "These look like each price over the one before, not prices. "
            "Settle it with --values relatives or --values prices."
        )


def _refuse_other_units(returns: np.ndarray, table: pd.DataFrame, kind: str) -> None:
    values = returns[~np.isnan(returns)]
    if not len(values):
        raise DataError("The table has no returns.")
    in_percent = " If they are in percent, give --values percent-returns." if kind == "returns" else ""
    if (bad := (returns < -1) | np.isinf(returns)).any():
        row, column = np.argwhere(bad)[0]
        raise DataError(
            f"{table.columns[column]} has a return of {returns[row, column]:.0%} on "
            f"{day_text(table.index[row])}. No return is below -100%.{in_percent}"
        )
    if (revived := np.maximum.accumulate(returns == -1)[:-1] & (np.abs(returns[1:]) > 0)).any():
        row, column = np.argwhere(revived)[0]
        raise DataError(
            f"{table.columns[column]} has a return on {day_text(table.index[row + 1])}, after one of -100% "
            f"left it worth nothing.{in_percent}"
        )
    typical = np.median(np.abs(values))
    if (
        len(values) >= 10
        and 1.5 * typical * np.sqrt(min(periods_per_year(table.index), 365)) > _HIGHEST_VOLATILITY
    ):
        advice = " If they are prices, leave out --values." if values.min() > 0 else in_percent
        raise DataError(
            f"Read as {kind}, the typical bar moves by {typical:.0%}, which cannot be right.{advice}"
        )


def _with_bar_before(dates: pd.Index) -> pd.Index:
    if not isinstance(dates, pd.DatetimeIndex):
        return pd.RangeIndex(len(dates) + 1)
    return dates.insert(0, dates[0] - usual_step(dates))
