"""What a user holds now."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import DataError, SettingError, some_of, unknown
from ...core.quoting import from_text
from ...core.settings.shared import MOST_GROSS_EXPOSURE
from ...markets import Market
from ...markets.io import side_table
from ...markets.io.headers import role_of
from ...markets.market import UNADJUSTED_CLOSE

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
    table = table.set_axis(market.spelt(list(table.index)))
    for asset in table.index.difference(list(market.assets)):
        if asset in market.known_assets:
            raise SettingError(f"The holdings name {asset}, which is not among the assets traded.")
        advice = " Give cash with --cash." if asset.lower() == "cash" else ""
        raise SettingError(f"{unknown('asset in the holdings', asset, market.assets).message}{advice}")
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
        if quotes is None and UNADJUSTED_CLOSE in market.columns:
            quotes = market.columns[UNADJUSTED_CLOSE].to_numpy()[-1]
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
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename("weight").to_frame()
    if isinstance(source, pd.DataFrame) and not any(role_of(str(name)) == "asset" for name in source.columns):
        source = source.rename_axis("asset").reset_index()
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise DataError(f"Holdings must be a file, a DataFrame or a mapping, not {type(source).__name__}.")
    with side_table(source, dated=False) as table:
        ours = {name: name.lower().replace("quantity", "shares") for name in table.names}
        columns = [name for name in table.names if ours[name] in (*_AMOUNTS, "price")]
        if "asset" not in table.roles or len({*ours.values()}) < len(table.names):
            raise DataError("The holdings need a column asset, and no column twice.")
        table = replace(table, cells=table.cells.dropna(how="all"))
        names = pd.Index(table.labels(table.roles["asset"]).map(from_text))
        if (names == "").any():
            raise DataError("A row of the holdings names no asset.")
        if names.has_duplicates:
            raise DataError(f"The holdings name {some_of(names[names.duplicated()])} more than once.")
        if any(table.labels(name).str.contains("%").any() for name in columns if ours[name] != "weight"):
            raise DataError("In the holdings, only the column weight may be in percent.")
        amounts = [table.currencies_of(name) for name in columns if ours[name] in ("value", "price")]
        if len(units := {unit for own in amounts if own is not None for unit in own if unit}) > 1:
            raise DataError(
                f"The holdings are in several currencies ({some_of(sorted(units))}). Convert them to one."
            )
        numbers = replace(table, cells=table.cells.set_axis(names)).numbers(columns).rename(columns=ours)
    if np.isinf(numbers.to_numpy()).any():
        raise DataError("The holdings must be finite numbers.")
    return numbers
