"""What a user holds now, and the orders that lead from there to target weights."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from ..core.errors import DataError, SettingError, some_of, unknown
from ..core.spreadsheets import from_text
from ..envs.ledger import Fees, trade
from ..envs.limits import MOST_GROSS_EXPOSURE
from ..markets import Market

_AMOUNTS = ("shares", "value", "weight")
_ROUNDING = 0.01
_DUST = 1e-9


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
        _require_quotes(quotes, amounts != 0, market)
        amounts = amounts * np.nan_to_num(quotes)
    if (total := amounts.sum() + (cash or 0)) <= 0:
        raise SettingError(f"The holdings and the cash come to {total:g}. Give the cash with --cash.")
    return Holdings(amounts / total, float(total), quotes)


def orders_for(holdings: Holdings, targets: np.ndarray, fees: Fees, market: Market) -> pd.DataFrame:
    """By asset: the weight `held`, its `target`, the `value` to buy and its `cost`; with quotes, `shares`."""
    weights, wealth, quotes = holdings
    rates, device = fees.rates.squeeze(-1).cpu().numpy(), fees.rates.device
    cost, _ = trade(torch.tensor(weights, device=device), torch.tensor(targets, device=device), fees)
    values = wealth * ((1 - float(cost)) * targets - weights)
    orders = pd.DataFrame({"held": weights, "target": targets}, pd.Index(market.assets, name="asset"))
    if quotes is not None:
        _require_quotes(quotes, np.abs(values) > _DUST * wealth, market)
        prices = np.nan_to_num(quotes, nan=1)
        # Rounding may not open a short position, or borrow more than the targets do.
        fewest = np.where(targets >= 0, np.ceil(-wealth * weights / prices - 1e-6), -np.inf)
        spendable = wealth * (1 - weights.sum() - min(1 - targets.sum(), 0) + _DUST)
        shares = np.maximum(np.round(values / prices), fewest)
        while (shares + rates * np.abs(shares)) @ prices > spendable:
            excess = np.where((shares > fewest) & ~np.isnan(quotes), shares * prices - values, -np.inf)
            if np.isinf(excess.max()):
                break
            shares[excess.argmax()] -= 1
        orders["shares"], orders["price"], values = shares.astype(int), quotes, shares.astype(int) * prices
    return orders.assign(value=values, cost=rates * np.abs(values))


def _require_quotes(quotes: np.ndarray, needed: np.ndarray, market: Market) -> None:
    if (missing := needed & np.isnan(quotes)).any():
        raise DataError(
            f"The holdings have no price for {some_of(np.array(market.assets)[missing])}. "
            "Give each a row with its quote, also if none of it is held."
        )


def _table(source: Any) -> pd.DataFrame:
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename("weight").to_frame()
    if isinstance(source, pd.DataFrame):
        table = (
            source
            if "asset" in map(_column_name, source.columns)
            else source.rename_axis("asset").reset_index()
        )
    elif isinstance(source, str | os.PathLike):
        try:
            table = pd.read_csv(Path(source).expanduser(), dtype=str, keep_default_na=False, na_values=[""])
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read the holdings in {source}: {error}") from error
    else:
        raise DataError(f"Holdings must be a file, a DataFrame or a mapping, not {type(source).__name__}.")
    table = table.rename(columns=_column_name).dropna(how="all")
    if "asset" not in table or table.columns.has_duplicates or table["asset"].hasnans:
        raise DataError("The holdings need a column asset with a name in each row, and no column twice.")
    names = table["asset"].astype(str).str.strip().map(from_text)
    if names.duplicated().any():
        raise DataError(f"The holdings name {some_of(names[names.duplicated()])} more than once.")
    try:
        numbers = table.filter([*_AMOUNTS, "price"]).set_axis(names).astype(float)
    except ValueError as error:
        raise DataError(f"The holdings must be plain numbers: {error}.") from error
    if np.isinf(numbers.to_numpy()).any():
        raise DataError("The holdings must be finite numbers.")
    return numbers


def _column_name(name: Any) -> str:
    text = str(name).strip().lower()
    return {"ticker": "asset", "symbol": "asset", "tic": "asset", "quantity": "shares"}.get(text, text)
