"""Whose a table's numbers are: each row's asset, one asset's, or each column's."""

import re
import unicodedata
from collections import Counter
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import DataError, UnsettledError, some_of
from ...core.quoting import as_typed
from ..calendar import day_text
from .dates import without_zone
from .headers import PRICES, is_ticker, key_of, role_of, word_of
from .table import Table, refuse_size

_TICKER = re.compile(r"[A-Z\d.^=-]{1,8}")
_LIVELIEST_PRICE = 0.15  # The median move of a bar.


class RowAssets(NamedTuple):
    names: pd.Series
    columns: list[str]
    """Those that say it."""
    tickers: dict[str, str]
    """The last ticker of each permanent id."""


def assets_of_rows(table: Table) -> RowAssets | None:
    """Each row's asset, if the table is long. Rows belong together by a permanent id where there is one."""
    ids, tickers = (_column_of_codes(table, role) for role in ("id", "asset"))
    if not (column := ids or tickers or _column_that_parts_dates(table)):
        return None
    assets = table.labels(column)
    if (nameless := (assets == "").to_numpy()).any():
        raise DataError(f"A row for {day_text(assets.index[int(nameless.argmax())])} has no {column}.")
    if not (ids and tickers):
        return RowAssets(assets, [column], {})
    rows = pd.DataFrame({"id": assets, "name": table.labels(tickers).replace("", None)}).sort_index()
    last = {str(id): str(name) for id, name in rows.groupby("id")["name"].last().fillna("").items()}
    return RowAssets(assets.map(names_of_ids(last)), [ids, tickers], last)


def names_of_ids(tickers: dict[str, str]) -> dict[str, str]:
    """Each id's ticker, with the id added where two share one."""
    counts = Counter(tickers.values())
    return {id: f"{name}-{id}" if name and counts[name] > 1 else name or id for id, name in tickers.items()}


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


def by_date_and_asset(assets: pd.Series, columns: pd.DataFrame) -> list[pd.DataFrame]:
    """Each of a long table's columns as a wide table, with NaN where a date lacks an asset."""
    dates, names, cells = places_of(assets)
    refuse_size(len(dates) * len(names) * columns.shape[1])
    grids = np.full((columns.shape[1], len(dates), len(names)), np.nan)
    grids[:, *cells] = columns.to_numpy().T
    return [pd.DataFrame(grid, without_zone(dates), names, copy=False) for grid in grids]


def is_one_asset(table: Table) -> bool:
    """Whether the columns are one asset's fields. PX, LOW and NAV are tickers too, so the values count."""
    roles, remarks = table.roles, set(filter(table.is_remark, table.texts))
    numeric = [name for name in table.names if name not in remarks]
    price = next((roles[role] for role in PRICES if role in roles), None)
    if table.reading.roles.keys() & {*PRICES, "return"} or numeric in ([price], [roles.get("return")]):
        return True
    if (
        not price or len({(word_of(name), role_of(name)) for name in numeric}) == 1
    ):  # As in NAV (Fund A), NAV (Fund B).
        return False
    is_weak = is_ticker(price) or key_of(price) == "value"
    if (not is_weak and all(map(role_of, numeric))) or _lies_in_range(table, price):
        return True
    if (
        role_of(price) == "price"
        and table.reading.values not in (None, "prices")
        and not _moves_like_a_price(table, price)
    ):
        return False
    others = [name for name in numeric if not role_of(name)]
    rivals = [name for name in others if _moves_like_a_price(table, name)]
    tickers, fields = list(filter(_TICKER.fullmatch, rivals)), _sure_fields(table)
    if is_weak:
        return bool(fields) and not tickers
    if not fields and (
        len(tickers) > (not price.isupper()) or (role_of(price) == "price" and rivals == others)
    ):
        raise refusal(
            table, f"{price} could be one asset's close, or an asset beside {some_of(rivals, 5)}", price
        )
    return True


def refuse_fields(table: Table, names: list[str], values: np.ndarray) -> None:
    """Refuse the columns of a table that seems wide, if they may be one asset's."""
    if len(names) > 16:
        return
    if bars := _bars_among(values, names):
        raise refusal(table, f"{some_of(bars)} look like one asset's open, high, low and close")
    are_prices = table.reading.values is None and not (values < 0).any(axis=0).all()
    are_counts = (values[-20:] % 1 == 0).all(axis=0) & (values[-20:] > 100).all(axis=0) & (len(values) >= 10)
    lively = [
        name
        for name in compress(names, are_counts)
        if table.cells[name].nunique() > 1 and not _moves_like_a_price(table, name)
    ]
    quotes = [name for name in names if role_of(name) == "quote"]
    has_bars = len(quotes) == len(names) > 1 or {"open", "high", "low"} <= table.roles.keys()
    if (are_prices and (lively or _sure_fields(table))) or (
        has_bars and not all(map(_TICKER.fullmatch, names))
    ):
        raise refusal(table, f"{some_of(names)} look like one asset's columns, but none is its close")


def refusal(table: Table, reason: str, close: str = "COLUMN", **roles: str) -> DataError:
    """An error that prints --columns with what is known, ready to edit."""
    roles = {"date": str(table.cells.index.name or "")} | roles | {"close": close} | table.reading.roles
    pairs = ",".join(f"{role}={name}" for role, name in roles.items() if name not in ("", "row"))
    wide = "" if "asset" in roles else ", or give --wide if each column is an asset"
    garbled = re.search(r"[\xa1-\xff]{4}", "".join(table.names)) and not table.reading.encoding
    advice = " If the headers look garbled, give --encoding." if garbled else ""
    advice += " Add return=COLUMN if it has total returns." if "asset" in roles and close == "COLUMN" else ""
    return UnsettledError(f"{reason}.", f"Say which is which with --columns {as_typed(pairs)}{wide}.{advice}")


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
        return (2 * column.nunique() <= len(dates) + 1 or dates.nunique() == 1) and pd.MultiIndex.from_arrays(
            [dates, column]
        ).is_unique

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


def _lies_in_range(table: Table, price: str) -> bool:
    if not {"high", "low"} <= table.roles.keys():
        return False
    low, close, high = table.parse([table.roles["low"], price, table.roles["high"]])[0].T
    return role_of(price) == "adjusted" or bool(np.mean((close < low) | (close > high)) < 0.1)


def _sure_fields(table: Table) -> list[str]:
    """The columns that hold the volumes or changes that their names say. A dead stock named VAR does not."""
    sure = []
    for name in filter(None, map(table.roles.get, ("volume", "return", "change"))):
        if not table.is_remark(name) and not _moves_like_a_price(table, name):
            values = _values(table, name)
            typical = np.diff(values) != 0 if role_of(name) == "volume" else values < 0
            sure += [name] if typical.sum() > 0.2 * len(values) or not is_ticker(name) else []
    return sure


def _bars_among(values: np.ndarray, names: list[str]) -> list[str]:
    """Columns that move as one asset's bars do, whatever their language."""
    if len(names) < 4:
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
