"""Tables of returns: turning them into prices, and noticing them where prices were expected."""

import numpy as np
import pandas as pd

from ...core.errors import DataError
from ..calendar import day_text, periods_per_year, usual_step

MISSING_PERCENT = (-99.99, -999)  # As in Kenneth French's library.
MISSING_IN_CRSP = (-55, -66, -77, -88, -99)
_HIGHEST_VOLATILITY = 2.5
_MOST_AS_FRACTION = 0.3


def previous_prices(prices: np.ndarray) -> np.ndarray:
    """For each bar, the last price before it."""
    return pd.DataFrame(prices, copy=False).ffill().shift().to_numpy()


def prices_from(table: pd.DataFrame, kind: str, faults: dict[str, str] | None = None) -> pd.DataFrame:
    """Prices that are 1 on the bar before each asset's first return.

    A column that cannot hold such returns is refused, or added to `faults` if they are given.
    """
    if kind == "percent-returns":
        table = table.mask(table.isin(MISSING_PERCENT)) / 100
    elif (
        kind == "returns" and np.nanmedian(np.abs(np.append(table.to_numpy()[-500:], 0))) < _MOST_AS_FRACTION
    ):
        table = table.mask(table.isin(MISSING_IN_CRSP))
    with np.errstate(over="ignore"):
        returns = (
            np.expm1(table.to_numpy()) if kind == "log-returns" else table.to_numpy() - (kind == "relatives")
        )
    found = _faults_in(returns, table, kind)
    if faults is None and found:
        raise DataError(next(iter(found.values())))
    if faults is not None:
        faults |= found | faults
    returns = np.where(table.columns.isin(found), np.nan, returns)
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
    # Prices that went below zero stay there for a while, and returns change sign all the time.
    signs = np.sign(prices[:, ~np.isnan(prices).all(axis=0)])
    if len(prices) > 5 and (signs[1:] * signs[:-1] < 0).sum() < 0.1 * (values < 0).sum():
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


def _faults_in(returns: np.ndarray, table: pd.DataFrame, kind: str) -> dict[str, str]:
    if np.isnan(returns).all():
        raise DataError("The table has no returns.")
    faults, in_percent = (
        {},
        " If they are in percent, give --values percent-returns." if kind == "returns" else "",
    )
    impossible = (returns < -1) | np.isinf(returns)
    revived = np.pad(np.maximum.accumulate(returns == -1)[:-1], ((1, 0), (0, 0))) & (np.abs(returns) > 0)
    for column in np.flatnonzero((impossible | revived).any(axis=0)).tolist():
        row = int((impossible if impossible[:, column].any() else revived)[:, column].argmax())
        reason = (
            "No return is below -100%"
            if impossible[row, column]
            else "That comes after one of -100% left it worth nothing"
        )
        faults[table.columns[column]] = (
            f"{table.columns[column]} has a return of {returns[row, column]:.0%} on "
            f"{day_text(table.index[row])}. {reason}.{in_percent}"
        )
    # Of a few bars, or of one wild asset among sound ones, the size says little.
    sizes, root = (
        pd.DataFrame(np.abs(returns), columns=table.columns),
        np.sqrt(min(periods_per_year(table.index), 365)),
    )
    typical, counts = sizes.median(), sizes.count()
    all_wild = counts.sum() >= 10 and 1.5 * np.nanmedian(sizes) * root > _HIGHEST_VOLATILITY
    for name in typical.index[
        (1.5 * typical * root > _HIGHEST_VOLATILITY) & (all_wild | (counts >= 10) & (typical >= 1))
    ]:
        advice = " If they are prices, leave out --values." if table[name].min() > 0 else in_percent
        faults.setdefault(
            name,
            f"Read as {kind}, the typical bar of {name} moves by {typical[name]:.0%}, which cannot be right.{advice}",
        )
    return faults


def _with_bar_before(dates: pd.Index) -> pd.Index:
    if not isinstance(dates, pd.DatetimeIndex):
        return pd.RangeIndex(len(dates) + 1)
    return dates.insert(0, dates[0] - usual_step(dates))
