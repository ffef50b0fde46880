"""Reading factor returns, and compounding returns to months."""

import os
import re

import pandas as pd

from ...core.errors import DataError, some_of
from ...markets.io import side_table
from ...markets.prices.returns import MISSING_PERCENT

Factors = pd.DataFrame | str | os.PathLike[str]

_NAMES = {
    **dict.fromkeys(("mktrf", "mkt", "market"), "market"),
    **dict.fromkeys(("mom", "umd", "wml"), "mom"),
    **{name: name for name in ("smb", "hml", "rmw", "cma", "rf")},
}
# The market's volatility is about 0.045 a month as a fraction, and about 1 a day in percent.
_MOST_AS_FRACTION = 0.3
_DAY = pd.Timedelta(days=1)


def read_factors(source: Factors) -> pd.DataFrame:
    """Monthly returns as fractions: `market` (excess), `rf`, and any of smb, hml, rmw, cma and mom.

    The source may be daily or monthly, in fractions or in percent, as French's library exports it.
    """
    with side_table(source) as given:
        given = given.dated()
        keys = {column: re.sub(r"[^a-z]", "", column.lower()) for column in given.names}
        names = {column: _NAMES[key] for column, key in keys.items() if key in _NAMES}
        table = given.numbers(list(names)).rename(columns=names)
    if "market" not in table or table.columns.has_duplicates or not isinstance(table.index, pd.DatetimeIndex):
        raise DataError(
            "A factor file needs dates, and one column each of Mkt-RF and any of SMB, HML, RMW, CMA, Mom and RF. "
            f"This one has {some_of(given.names)}."
        )
    if table.index.has_duplicates:
        raise DataError(f"The factors have two rows for {table.index[table.index.duplicated()][0]:%Y-%m-%d}.")
    table = table.mask(table.isin(MISSING_PERCENT))
    if (table["market"].dropna() > 0).all():
        raise DataError("The market factor is never negative. A factor file holds returns, not prices.")
    return monthly_returns(table / 100 if table["market"].std() > _MOST_AS_FRACTION else table)


def monthly_returns(returns: pd.DataFrame) -> pd.DataFrame:
    """Returns compounded within each month. A first or last month that they cover only in part is left out."""
    returns = returns.sort_index()
    dates = returns.index
    if not isinstance(dates, pd.DatetimeIndex):
        raise DataError("Factor regressions need returns with dates.")
    months = dates.to_period("M")
    bar = dates.to_series().diff().median()
    if bar > pd.Timedelta(days=45):
        raise DataError("Factor regressions need returns for each month, and these are further apart.")
    if pd.Timedelta(days=4) < bar < pd.Timedelta(days=25):
        raise DataError(
            "Factor regressions need daily or monthly bars. Weeks do not end with the months, which would "
            "shrink the loadings and show a false alpha."
        )
    monthly = (1 + returns).groupby(months).prod().mask(returns.isna().groupby(months).any()) - 1
    if months.is_unique:
        return monthly
    # Up to a bar's worth of weekdays may be holidays.
    slack = max(round(bar.days * 5 / 7), 1)
    starts_late = len(pd.bdate_range(months[0].start_time, dates[0].normalize() - _DAY)) > slack
    ends_early = len(pd.bdate_range(dates[-1].normalize() + _DAY, months[-1].end_time)) > slack
    return monthly.iloc[int(starts_late) : len(monthly) - int(ends_early)]
