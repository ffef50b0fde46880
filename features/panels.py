"""Monthly panels: a row for each date and asset, and a column for each characteristic."""

import logging
import os

import numpy as np
import pandas as pd

from ..core.errors import DataError, unknown
from ..markets import Market
from ..markets.calendar import day_text
from ..markets.io import side_table
from ..markets.io.assets import assets_of_rows, places_of
from ..markets.io.dates import without_zone
from ..markets.market import JUMPS_SETTLED
from .characteristics import NEXT_RETURN

logger = logging.getLogger(__name__)

Panel = pd.DataFrame | str | os.PathLike[str]

_STALE_AFTER = pd.Timedelta(days=40)
_SAME_MONTH = pd.Timedelta(days=25)


def read_panel(source: Panel) -> pd.DataFrame:
    """A file or DataFrame with `date` and `asset` (or tic, ticker, symbol, id, permno), indexed by both."""
    with side_table(source) as given:
        given = given.dated()
        if not isinstance(given.cells.index, pd.DatetimeIndex) or not (found := assets_of_rows(given)):
            raise DataError(
                "A panel needs a column of dates, and one of assets: asset, tic, ticker, symbol, id or permno."
            )
        assets, labels, _ = found
        places_of(assets)  # Refuses an asset that has a date twice.
        table = given.cells.drop(columns=labels)
        written = [name for name in given.texts if name not in labels and not given.is_remark(name)]
        for name, values, bad in zip(written, *(array.T for array in given.parse(written)), strict=True):
            table[name] = table[name] if bad.any() else values
    index = pd.MultiIndex.from_arrays([without_zone(table.index), assets], names=["date", "asset"])
    table = table.set_axis(index).sort_index()
    numbers = table.select_dtypes(["number", "bool", "boolean"]).astype(float)
    table[numbers.columns] = numbers.where(np.isfinite(numbers))
    return table


def column_named(table: pd.DataFrame, *names: str) -> str | None:
    """The first of these columns that the table has, in any letter case."""
    by_lower_case = {str(column).lower(): str(column) for column in table.columns}
    return next((by_lower_case[name] for name in names if name in by_lower_case), None)


def next_returns(panel: pd.DataFrame, column: str) -> pd.Series:
    """The column that holds each row's return over the following month."""
    if column not in panel:
        raise unknown("column of the panel", column, panel.columns)
    returns = panel[column]
    if returns.dtype.kind != "f" or returns.abs().median() > 0.5:
        raise DataError(f"The column {column} must hold returns as fractions: 0.02 for 2%.")
    return returns


def months_of(panel: pd.DataFrame) -> pd.PeriodIndex:
    """Each row's month, which an asset must have only once."""
    months = pd.DatetimeIndex(panel.index.get_level_values("date")).to_period("M")
    twice = pd.MultiIndex.from_arrays([months, panel.index.get_level_values("asset")]).duplicated()
    if twice.any():
        raise DataError(
            f"The panel must be monthly, and has {panel.index[twice][0][1]} twice in {months[twice][0]}."
        )
    return months


def month_ends(months: pd.Index) -> pd.DatetimeIndex:
    return pd.PeriodIndex(months).to_timestamp(how="end").normalize().rename("date")


def panel_prices(source: Panel, returns: str = NEXT_RETURN) -> pd.DataFrame:
    """Month-end prices that compound a panel's returns, to backtest on a panel with no price file.

    Args:
        source: A file or DataFrame with a row for each `date` and `asset`, once a month.
        returns: The column with each row's return over the following month, as a fraction.

    >>> panel = pd.DataFrame({"date": ["2020-01-31", "2020-02-29"], "asset": "A", "ret_lead1m": [0.1, -0.5]})
    >>> panel_prices(panel)["A"].tolist()
    [1.0, 1.1, 0.55]
    """
    panel = read_panel(source)
    keys = pd.MultiIndex.from_arrays([months_of(panel), panel.index.get_level_values("asset")])
    growth = (1 + next_returns(panel, returns)).set_axis(keys).unstack()
    growth = growth.reindex(pd.period_range(growth.index[0], growth.index[-1] + 1))
    # A price must stay above zero, also after a total loss.
    prices = growth.fillna(1).clip(lower=1e-6).cumprod().shift(fill_value=1.0)
    prices = prices.where(growth.notna() | growth.shift().notna())
    prices.attrs[JUMPS_SETTLED] = True
    return prices.set_axis(month_ends(prices.index)).rename_axis(columns=None)


def known_dates(dates: pd.DatetimeIndex, market: Market) -> pd.DatetimeIndex:
    """Dates that are all on the 1st stand for their months, and what is said of a month is known at its end."""
    by_month = (dates.day == 1).all() and not (pd.DatetimeIndex(market.dates).day == 1).all()
    return month_ends(dates.to_period("M")) if by_month else dates


def as_known(panel: pd.DataFrame, market: Market, rows: np.ndarray) -> pd.DataFrame:
    """A point-in-time join: each recently priced asset's latest panel row at `rows`, unless it is stale."""
    if not isinstance(market.dates, pd.DatetimeIndex):
        raise DataError("A panel cannot be matched to prices that have no dates.")
    published = known_dates(pd.DatetimeIndex(panel.index.get_level_values("date")), market)
    if published[0] != panel.index[0][0]:
        logger.info("The panel is dated on the 1st of each month. A row counts as known at that month's end.")
    at, columns = np.nonzero(market.recently_priced[rows])
    dates = market.dates[rows[at]]
    # During a day, that day's row is not known yet.
    known_by = dates.where(dates == dates.normalize(), dates.normalize() - pd.Timedelta(days=1))
    in_market = market.close.columns.get_indexer(panel.index.get_level_values("asset"))
    published = published.as_unit("ns")
    matches = pd.merge_asof(
        pd.DataFrame({"date": known_by.as_unit("ns"), "column": columns}),
        pd.DataFrame(
            {"date": published, "column": in_market, "place": range(len(panel)), "since": published}
        ),
        on="date",
        by="column",
        tolerance=_STALE_AFTER,
    )
    # An asset that the newest month lacks has left the panel, and its older row must not keep it held.
    behind = matches.groupby("date")["since"].transform("max") - matches["since"]
    places, found = matches["place"], (behind < _SAME_MONTH).to_numpy()
    if not found.any():
        raise DataError(
            f"The panel has no rows for these assets from {market.day(rows[0])} to {market.day(rows[-1])}. "
            f"It runs from {day_text(published[0])} to {day_text(published[-1])}, "
            f"and has {len(set(in_market) - {-1})} of the data's {len(market.assets)} assets."
        )
    index = pd.MultiIndex.from_arrays(
        [dates[found], market.close.columns[columns[found]]], names=["date", "asset"]
    )
    return panel.iloc[places[found].to_numpy(int)].set_axis(index)


def monthly_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """Cross-sectional ranks within each date, from -1 to 1 with the median at 0."""
    dates = table.groupby(level="date")
    return (2 * dates.rank() - 1) / dates.transform("count") - 1
