"""Whose a table's numbers are: each row's asset, one asset's, or each column's."""

import re
import unicodedata

import numpy as np
import pandas as pd

from ...core.errors import DataError, some_of
from ...core.shell import as_typed
from ..calendar import day_text
from .headers import PRICES, is_ticker, key_of, role_of
from .table import Table

_TICKER = re.compile(r"[A-Z\d.^=-]{1,8}")
_LIVELIEST_PRICE = 0.15  # The median move of a bar.


def assets_of_rows(table: Table) -> tuple[pd.Series, list[str]] | None:
    """Each row's asset and the columns that say it, if the table is long.

    Rows belong together by a permanent id where there is one, and are named by its last ticker.
    """
    ids, tickers = (_column_of_codes(table, role) for role in ("id", "asset"))
    if not (column := ids or tickers or _column_that_parts_dates(table)):
        return None
    assets = table.labels(column)
    if (nameless := (assets == "").to_numpy()).any():
        raise DataError(f"A row for {day_text(assets.index[int(nameless.argmax())])} has no {column}.")
    if not (ids and tickers):
        return assets, [column]
    rows = pd.DataFrame({"id": assets, "name": table.labels(tickers)}).sort_index()
    last = rows[rows["name"] != ""].groupby("id")["name"].last()
    last = last.mask(last.duplicated(keep=False), last + "-" + last.index)
    return assets.map(last).fillna(assets), [ids, tickers]


def places_of(assets: pd.Series) -> tuple[pd.Index, list[str], tuple[np.ndarray, np.ndarray]]:
    """The dates and the assets of a long table, both sorted, and each row's place among them."""
    rows, dates = pd.factorize(assets.index, sort=True)
    columns, names = pd.factorize(assets, sort=True)
    if (repeated := pd.Index(rows * len(names) + columns).duplicated()).any():
        at = int(repeated.argmax())
        raise DataError(f"{assets.iloc[at]} has two rows for {day_text(assets.index[at])}.")
    seen: dict[str, int] = {}
    for place, name in enumerate(names := list(names)):
        if re.search(r"[\x00-\x1f]", name):
            raise DataError(f"{name[:40]!r} is not an asset's name. Is a quotation mark out of place?")
        # Names that differ only in form, and never share a date, are one asset that would be cut in two.
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(".*"), place)
        if other != place and not np.isin(rows[columns == place], rows[columns == other]).any():
            raise DataError(f"'{names[other]}' and '{name}' look like one asset. Spell it one way.")
    return pd.Index(dates), names, (rows, columns)


def is_one_asset(table: Table) -> bool:
    """Whether the columns are one asset's fields. PX, LOW and NAV are tickers too, so the values count."""
    roles, names = table.roles, table.names
    price = next((roles[role] for role in PRICES if role in roles), None)
    if table.reading.roles.keys() & {*PRICES, "return"} or (
        price and not is_ticker(price) and all(map(role_of, names))
    ):
        return True
    remarks = set(filter(table.is_remark, table.texts))
    numeric = [name for name in names if name not in remarks]
    if not price or (key_of(price) == "value" and "volume" not in roles):
        return numeric == [price] or numeric == [roles.get("return")]
    if len(numeric) == 1 or _borne_out(table, price):
        return True
    if is_ticker(price):
        return False
    others = [name for name in numeric if not role_of(name)]
    rivals = [name for name in others if _moves_like_a_price(table, name)]
    tickers = list(filter(_TICKER.fullmatch, rivals))
    if len(tickers) > (not price.isupper()) or (role_of(price) == "price" and others and rivals == others):
        raise refusal(
            table, f"{price} could be one asset's close, or an asset beside {some_of(rivals, 5)}", price
        )
    return True


def refuse_fields(table: Table, names: list[str], values: np.ndarray) -> None:
    """Refuse the columns of a table that seems wide, if they may be one asset's."""
    roles = table.roles
    odd = [roles[role] for role in ("volume", "return", "change") if role in roles and roles[role] in names]
    are_prices = table.reading.values is None and odd and not (values < 0).any(axis=0).all()
    odd = [name for name in odd if are_prices and not _moves_like_a_price(table, name)]
    quotes = [name for name in names if role_of(name) == "quote"]
    has_bars = len(quotes) == len(names) > 1 or {"open", "high", "low"} <= roles.keys()
    if len(names) <= 16 and (odd or (has_bars and not all(map(_TICKER.fullmatch, names)))):
        raise refusal(table, f"{some_of(names)} look like one asset's columns, but none is its close")
    if bars := _bars_among(values, names):
        raise refusal(table, f"{some_of(bars)} look like one asset's open, high, low and close")


def refusal(table: Table, reason: str, close: str = "COLUMN", **roles: str) -> DataError:
    """An error that prints --columns with what is known, ready to edit."""
    roles = {"date": str(table.cells.index.name or "")} | roles | {"close": close} | table.reading.roles
    pairs = ",".join(f"{role}={name}" for role, name in roles.items() if name not in ("", "row"))
    wide = "" if "asset" in roles else ", or give --wide if each column is an asset"
    garbled = re.search(r"[\xa1-\xff]{4}", "".join(table.names)) and not table.reading.encoding
    advice = " If the headers look garbled, give --encoding." if garbled else ""
    return DataError(f"{reason}. Say which is which with --columns {as_typed(pairs)}{wide}.{advice}")


def _column_of_codes(table: Table, role: str) -> str | None:
    if (name := table.roles.get(role)) is None or role in table.reading.roles or table.is_remark(name):
        return name
    # TIC and SECID could be tickers, with prices below them.
    repeats = table.cells.index.has_duplicates or 2 * table.cells[name].nunique() <= len(table.cells)
    beside_values = table.cells.index.has_duplicates or table.roles.keys() & {*PRICES, "return"}
    return name if repeats and beside_values and table.is_whole(name) else None


def _column_that_parts_dates(table: Table) -> str | None:
    """Where dates repeat, the column of words or codes that tells their rows apart, if there is no doubt."""
    dates = table.cells.index
    if dates.is_unique:
        return None

    def parts_dates(name: str) -> bool:
        column = table.cells[name]
        if role_of(name) != "label":
            if role_of(name) or dates.duplicated().mean() < 0.3 or not table.is_whole(name):
                return False
            if (
                column.astype("str").str.contains(r"\d:\d").any()
                if name in table.texts
                else column.min() < 1e5
            ):
                return False
        return 2 * column.nunique() <= len(dates) + 1 and pd.MultiIndex.from_arrays([dates, column]).is_unique

    found = list(filter(parts_dates, table.names[:16]))
    if len(found) > 1 and table.roles.get("label") not in found:
        raise refusal(table, f"Any of {some_of(found)} could name the assets", asset=found[0], close="")
    return table.roles["label"] if len(found) > 1 else next(iter(found), None)


def _values(table: Table, name: str) -> np.ndarray:
    values = table.parse([name])[0][:, 0]
    return values[np.isfinite(values)]


def _moves_like_a_price(table: Table, name: str) -> bool:
    if not len(values := _values(table, name)) or values.min() <= 0:
        return False
    counts = role_of(name) == "volume" and not (values % 1).any()
    moves = np.abs(np.diff(np.log(values)))
    return bool(not counts and moves.any() and np.median(moves) < _LIVELIEST_PRICE)


def _borne_out(table: Table, price: str) -> bool:
    """Whether other columns hold what their names say, were `price` the close."""
    roles = table.roles
    if "high" in roles and "low" in roles:
        low, close, high = table.parse([roles["low"], price, roles["high"]])[0].T
        if role_of(price) == "adjusted" or np.mean((close < low) | (close > high)) < 0.1:
            return True
    # Among returns, nothing moves like a price.
    is_price = role_of(price) != "price" or np.median(np.abs(np.append(_values(table, price), 1))) > 0.1
    fields = [roles[role] for role in ("volume", "return", "change") if role in roles]
    if table.reading.values not in (None, "prices") and role_of(price) == "price":
        is_price = _moves_like_a_price(table, price)
    return bool(is_price) and not all(_moves_like_a_price(table, name) for name in fields)


def _bars_among(values: np.ndarray, names: list[str]) -> list[str]:
    """Columns that move as one asset's bars do, whatever their language."""
    if not 4 <= len(names) <= 16:
        return []
    filled = np.flatnonzero((values[-200:] > 0).mean(axis=0) > 0.5)
    values = values[-200:, filled]
    logs = np.log(values[((values > 0) & (values < np.inf)).all(axis=1)])
    like_tickers = all(re.fullmatch(r"[A-Z\d.^=_-]{2,6}|[^OHLCVohlcv]", name) for name in names)
    if (
        len(logs) < (30 if like_tickers else 3)
        or len(filled) < 4
        or (len(logs) < 30 and np.ptp(logs[0]) == 0)
    ):
        return []
    at_most = (logs[:, :, None] <= logs[:, None]).sum(axis=0) >= 0.95 * len(logs)
    moves, levels = np.abs(np.diff(logs, axis=0)).mean(axis=0), logs.mean(axis=0)
    for low, high in np.argwhere(
        (at_most.astype(int) @ at_most >= 4) & (levels - levels[:, None] < 10 * moves.max())
    ):
        inside = np.flatnonzero(at_most[low] & at_most[:, high])
        # Four assets can keep their order too, but they stand many daily moves apart.
        if 0 < np.median(logs[:, high] - logs[:, low]) < 5 * moves[inside].mean():
            return [names[at] for at in filled[inside]]
    return []
