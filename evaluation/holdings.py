"""What a user holds now."""

import os
import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError, some_of, unknown
from ..core.reading import Reading
from ..core.settings import MOST_GROSS_EXPOSURE
from ..core.spreadsheets import from_text
from ..markets import Market
from ..markets.numbers import as_numbers, decimal_mark, text_columns
from ..markets.reading import reading_from, text_in

_AMOUNTS = ("shares", "value", "weight")
_ROUNDING = 0.01


class Holdings(NamedTuple):
    """Arrays are in the order of the market's assets."""

    weights: np.ndarray
    wealth: float
    """With the cash. It is 1 where only weights are known."""
    quotes: np.ndarray | None
    """NaN for an asset that has none."""


def read_holdings(source: Any, market: Market, cash: float | None, wealth: float | None) -> Holdings:
    """A CSV file or DataFrame with `asset`, one of `shares`, `value` and `weight`, and perhaps `price`."""
    table = _table(source)
    for asset in table.index.difference(list(market.assets)):
        if asset in market.known_assets:
            raise SettingError(f"The holdings name {asset}, which is not among the assets traded.")
        advice = " Give cash with --cash." if asset.lower() == "cash" else ""
        raise SettingError(f"{unknown('asset in the holdings', asset, market.assets)}{advice}")
    kinds = [kind for kind in _AMOUNTS if kind in table]
    if len(kinds) != 1:
        raise DataError("The holdings need exactly one of the columns shares, value and weight.")
    kind = kinds[0]
    if len(blank := table.index[table[kind].isna()]):
        raise DataError(f"The holdings have no {kind} for {some_of(blank)}.")
    table = table.reindex(list(market.assets))
    amounts = table[kind].fillna(0).to_numpy()
    quotes = table["price"].to_numpy() if "price" in table else None
    if quotes is not None and (quotes <= 0).any():
        raise DataError(f"The holdings' price of {some_of(table.index[quotes <= 0])} must be above zero.")

    if kind == "weight":
        if cash is not None or (quotes is not None and wealth is None):
            raise SettingError("With weights, the rest is cash. Give the account's size with --wealth.")
        if np.abs(amounts).sum() > MOST_GROSS_EXPOSURE or amounts.sum() > 1 + _ROUNDING + (amounts.min() < 0):
            raise DataError(f"The holdings' weights add up to {amounts.sum():g}. Write 0.25 for 25%.")
        return Holdings(amounts, wealth or 1.0, quotes)
    if wealth is not None:
        raise SettingError(f"--wealth is for weights. With the column {kind}, give the cash with --cash.")
    if kind == "shares":
        if quotes is None:
            raise DataError("Shares need a column price, of quotes: adjusted closes are not quotes.")
        require_quotes(quotes, amounts != 0, market)
        amounts = amounts * np.nan_to_num(quotes)
    if (total := amounts.sum() + (cash or 0)) <= 0:
        raise SettingError(f"The holdings and the cash come to {total:g}. Give the cash with --cash.")
    return Holdings(amounts / total, float(total), quotes)


def require_quotes(quotes: np.ndarray, needed: np.ndarray, market: Market) -> None:
    if (missing := needed & np.isnan(quotes)).any():
        raise DataError(
            f"The holdings have no price for {some_of(np.array(market.assets)[missing])}. "
            "Give each a row with its quote, also if none of it is held."
        )


def _table(source: Any) -> pd.DataFrame:
    separator = ","
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename("weight").to_frame()
    if isinstance(source, pd.DataFrame):
        table = (
            source
            if "asset" in map(_column_name, source.columns)
            else source.rename_axis("asset").reset_index()
        )
    elif isinstance(source, str | os.PathLike):
        table, separator = _file_table(Path(source).expanduser())
    else:
        raise DataError(f"Holdings must be a file, a DataFrame or a mapping, not {type(source).__name__}.")
    table = table.rename(columns=_column_name).dropna(how="all")
    if "asset" not in table or table.columns.has_duplicates or table["asset"].hasnans:
        raise DataError("The holdings need a column asset with a name in each row, and no column twice.")
    names = table["asset"].astype(str).str.strip().map(from_text)
    if names.duplicated().any():
        raise DataError(f"The holdings name {some_of(names[names.duplicated()])} more than once.")
    numbers = table.filter([*_AMOUNTS, "price"]).set_axis(names)
    if any("%" in str(cell) for cell in numbers.drop(columns="weight", errors="ignore").to_numpy().ravel()):
        raise DataError("In the holdings, only the column weight may be in percent.")
    numbers = as_numbers(numbers, Reading(decimal=_decimal_of(numbers, separator)))
    if np.isinf(numbers.to_numpy()).any():
        raise DataError("The holdings must be finite numbers.")
    return numbers


def _file_table(path: Path) -> tuple[pd.DataFrame, str]:
    """The cells as text, and their separator. The price reader is not used: it would take a ticker such as 201203 for a date."""
    with reading_from(path):
        text = re.sub(r"\A\s*(sep=.\n)?", "", text_in(path, Reading()))
        separator = max(",;\t", key=text.partition("\n")[0].count)
        rows = pd.read_csv(
            StringIO(text), sep=separator, header=None, dtype=str, keep_default_na=False, na_values=[""]
        )
    return rows.iloc[1:].set_axis(rows.iloc[0].fillna(rows.columns.to_series()), axis=1), separator


def _decimal_of(numbers: pd.DataFrame, separator: str) -> Any:
    cells = numbers.iloc[:, text_columns(numbers)].to_numpy().ravel()
    try:
        return decimal_mark(cells, separator=separator) or "point"
    except DataError as error:  # --decimal is for the prices.
        doubt = str(error).partition(" Settle")[0]
        raise DataError(f"{doubt} In holdings, leave out a thousands mark, or add a 0 to decimals.") from None


def _column_name(name: Any) -> str:
    text = str(name).strip().lower()
    return {"ticker": "asset", "symbol": "asset", "tic": "asset", "quantity": "shares"}.get(text, text)
