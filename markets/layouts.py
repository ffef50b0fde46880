"""From a wide or long table to frames of numbers by date and asset."""

import numpy as np
import pandas as pd

from ..core.errors import DataError
from .calendar import day_text

_DATE_NAMES = ("date", "datetime", "timestamp", "time")
_ASSET_NAMES = ("tic", "ticker", "symbol", "asset")
_BAR_NAMES = ("open", "high", "low", "close", "volume")


def to_frames(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The table's `close` and its other numeric columns, each by date and asset, oldest first."""
    table = by_date(table)
    asset_column = _find(table, _ASSET_NAMES)
    if asset_column is None:
        if _find(table, ("close",)) and _find(table, ("open", "high", "volume")):
            raise DataError("These look like one asset's bars. Add a `tic` column, or give closes only.")
        refuse_repeated_dates(table)
        return {"close": as_numbers(table).sort_index()}
    return _pivot(table, asset_column)


def by_date(table: pd.DataFrame) -> pd.DataFrame:
    """The table with trimmed headers, indexed by its dates, or by row number where it has none."""
    if isinstance(table.columns, pd.MultiIndex):
        raise DataError("The table has several header rows. Give one column of closes per asset.")
    if table.empty:
        raise DataError("The table has no rows.")
    if isinstance(table.index, pd.MultiIndex):
        table = table.reset_index()
    table = table.rename(columns=lambda name: str(name).strip())
    if table.columns.has_duplicates:
        raise DataError(f"The column '{table.columns[table.columns.duplicated()][0]}' appears twice.")
    date_column = _find(table, _DATE_NAMES)
    if date_column is None and pd.api.types.is_integer_dtype(table.index):
        if pd.api.types.is_numeric_dtype(table.iloc[:, 0]):
            return table.reset_index(drop=True)
        date_column = str(table.columns[0])
    if date_column is not None:
        table = table.set_index(date_column)
    return table.set_axis(_as_dates(table.index))


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    for name in table.select_dtypes(exclude="number"):
        numbers = pd.to_numeric(table[name], errors="coerce")
        if len(bad := table[name][numbers.isna() & table[name].notna()]):
            raise DataError(f"'{bad.iloc[0]}' in column {name} on {day_text(bad.index[0])} is not a number.")
        table = table.assign(**{str(name): numbers})
    return pd.DataFrame(table.to_numpy(np.float64, na_value=np.nan), table.index, table.columns)


def refuse_repeated_dates(table: pd.DataFrame) -> None:
    if table.index.has_duplicates:
        day = day_text(table.index[table.index.duplicated()][0])
        raise DataError(f"{table.columns[0]} has two rows for {day}.")


def _find(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    by_lower_case = {str(column).lower(): str(column) for column in table.columns}
    return next((by_lower_case[name] for name in names if name in by_lower_case), None)


def _as_dates(labels: pd.Index) -> pd.DatetimeIndex:
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp(how="end").normalize()
    if not isinstance(labels, pd.DatetimeIndex):
        texts = labels.astype(str)
        labels = pd.DatetimeIndex(pd.to_datetime(texts, format="ISO8601", errors="coerce"))
        if labels.hasnans:
            raise DataError(f"'{texts[labels.isna()][0]}' is not a date in the form 2019-12-31.")
    if labels.hasnans:
        raise DataError("A row has no date.")
    return labels.tz_localize(None).rename("date")


def _pivot(table: pd.DataFrame, asset_column: str) -> dict[str, pd.DataFrame]:
    names = table[asset_column].astype(str).str.strip()
    table = table.drop(columns=asset_column).rename(
        columns=lambda name: name.lower() if name.lower() in _BAR_NAMES else name
    )
    if "close" not in table or not isinstance(table.index, pd.DatetimeIndex):
        raise DataError(f"A table with a '{asset_column}' column needs 'date' and 'close' columns too.")
    rows, dates = pd.factorize(table.index, sort=True)
    columns, assets = pd.factorize(names, sort=True)
    if (repeated := pd.Index(rows * len(assets) + columns).duplicated()).any():
        place = int(repeated.argmax())
        raise DataError(f"{names.iloc[place]} has two rows for {day_text(table.index[place])}.")
    numeric = table.select_dtypes("number").columns
    frames = {}
    for name, values in as_numbers(table[[n for n in table if n in _BAR_NAMES or n in numeric]]).items():
        grid = np.full((len(dates), len(assets)), np.nan)
        grid[rows, columns] = values
        frames[str(name)] = pd.DataFrame(grid, pd.Index(dates, name="date"), list(assets))
    return frames
