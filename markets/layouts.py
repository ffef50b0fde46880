"""From a table in any layout to frames of numbers by date and asset."""

import re
import unicodedata
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..core.errors import DataError, some_of
from ..core.notes import note
from ..core.reading import Reading
from .calendar import day_text
from .dates import is_date
from .headers import JOINT, asset_and_field, named, role_of
from .indexing import dated, has_fractions, side_by_side, with_flat_header
from .numbers import GAPS, as_numbers, is_number, text_columns

_NAME_THEM = (
    "Name them in order, as in --columns date,open,high,low,close, or give --wide if each is an asset."
)


@dataclass(frozen=True)
class Part:
    """What one table holds."""

    frames: dict[str, pd.DataFrame]
    """`close` and the other numeric fields, each by date and asset, oldest first."""
    origin: str
    unused: list[str] = field(default_factory=list)


def to_parts(table: pd.DataFrame, reading: Reading, name: str = "asset") -> list[Part]:
    """The table's prices; in several parts if it has several columns of dates. A lone asset gets `name`."""
    table = with_flat_header(table)
    return [_part(dated(block, reading), reading, name) for block in side_by_side(table)]


def _part(table: pd.DataFrame, reading: Reading, name: str) -> Part:
    if not reading.wide:
        if (column := _asset_column(table)) is not None:
            return _long(table, column, reading, name)
        if (part := _by_asset_and_field(table, reading, name)) is not None:
            return part
        if _is_one_asset(table):
            _require_dates(table)
            _refuse_repeated_dates(table, name)
            fields, unused = _fields(table, reading)
            frames = {key: pd.DataFrame({name: column}) for key, column in fields.sort_index().items()}
            return Part({str(key): frame for key, frame in frames.items()}, name, unused)

    unused = [table.columns[at] for at in text_columns(table) if _is_remark(table.iloc[:, at])]
    unused += [
        n
        for n in named(table.columns.tolist(), "date", "time")
        if n not in unused and not has_fractions(table[n])
    ]
    table = table.drop(columns=unused) if unused else table
    if not len(table.columns):
        raise DataError("The table has no column of numbers.")
    if "" in table.columns:
        raise DataError("A column of numbers has no name. Add one, or name all columns with --columns.")
    _refuse_repeated_dates(table, table.columns[0])
    close = as_numbers(table, reading).sort_index()
    letters = list("ohlc") if close.shape[1] <= 8 and {*"ohlc"} <= {*close.columns} else []
    if not reading.wide and (bars := letters or _bars_among(close)):
        if not {"o", "h", "l", "c"} <= {column.lower() for column in bars}:
            raise DataError(f"{some_of(bars)} look like one asset's open, high, low and close. {_NAME_THEM}")
        words = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
        return _part(close.rename(columns=lambda column: words.get(column.lower(), column)), reading, name)
    if unused:
        note(f"Left out {some_of(column or 'a column' for column in unused)}: no prices there.")
    return Part({"close": close}, name, unused)


def _is_remark(column: pd.Series) -> bool:
    """Whether a column holds words or dates. One with a few bad numbers is an asset, and is refused later."""
    cells = [text for cell in column.dropna().unique()[:200] if (text := str(cell).strip()) not in GAPS]
    numbers = [
        cell for cell in cells if is_number(cell) or (re.search(r"\d[.,]\d", cell) and not is_date(cell))
    ]
    return bool(cells) and not numbers


def _asset_column(table: pd.DataFrame) -> str | None:
    names, repeated = table.columns.tolist(), table.index.has_duplicates
    for name in named(names, "asset", "label") if repeated else named(names, "asset"):
        worded = table[name].dtype.kind not in "iuf" and not is_number(str(table[name].iloc[0]))
        beside_close = named(names, "close", "adjusted", "price", "return")
        if worded or (not has_fractions(table[name]) and (repeated or beside_close)):
            return name
    for at in text_columns(table)[:12] if repeated else []:
        column = table.iloc[:, at]
        if _is_remark(column) and pd.MultiIndex.from_arrays([table.index, column]).is_unique:
            return names[at]
    return None


def _is_one_asset(table: pd.DataFrame) -> bool:
    names = table.columns.tolist()
    roles = {role_of(name) for name in names}
    if roles & {"close", "adjusted"}:
        return True
    if len(names) > 16:  # LOW, OPEN and NAV are tickers too.
        return False
    if "price" in roles:
        alone = len(names) - len(text_columns(table)) <= 1
        return alone or bool(roles & {"volume", "return", "change"}) or {"high", "low"} <= roles
    if {"open", "high", "low"} <= roles or len(named(names, "quote")) > 1:
        raise DataError(
            f"{some_of(names)} look like one asset's columns, but none is its close. {_NAME_THEM}"
        )
    return names[0].lower() in ("return", "returns") and len(names) == 1 if names else False


def _fields(table: pd.DataFrame, reading: Reading) -> tuple[pd.DataFrame, list[str]]:
    """The numeric columns, with our names for those of a bar, and the names of the other columns."""
    names = table.columns.tolist()
    texts = [names[at] for at in text_columns(table)]
    roles = ("close", "price", "adjusted")
    closes = named(names, *(roles if reading.values in (None, "prices") else ("return", *roles)))
    closes = closes or [name for name in names if name not in texts or not _is_remark(table[name])]
    if not closes or (len(closes) > 1 and not role_of(closes[0])):
        raise DataError(
            f"None of the columns {some_of(names)} is named as the close. Name them with --columns."
        )
    if (
        role_of(closes[0]) == "close"
        and len(twice := [n for n in closes if n.lower() == closes[0].lower()]) > 1
    ):
        raise DataError(f"The column '{twice[0]}' appears twice.")
    ours = {closes[0]: "close"}
    has_range = named(names, "high") and named(names, "low")
    for role in ("open", "high", "low", "volume", "adjusted"):
        for name in named(names, role)[:1]:
            # Without a high and a low beside it, `vol` or `max` is more likely a signal.
            if has_range or role == "adjusted" or name.lower() not in ("vol", "max", "min"):
                ours.setdefault(name, role)
    unused = [name for name in names if name not in ours and (name in texts or name in ("", *ours.values()))]
    fields = as_numbers(table.drop(columns=unused) if unused else table, reading)
    return fields.set_axis([ours.get(name, name) for name in fields.columns], axis=1), unused


def _long(table: pd.DataFrame, column: str, reading: Reading, origin: str) -> Part:
    _require_dates(table)
    names = table[column].astype("string").fillna("").str.strip()
    if (nameless := (names == "").to_numpy(bool)).any():
        raise DataError(f"A row for {day_text(table.index[int(nameless.argmax())])} has no {column}.")
    fields, unused = _fields(table.drop(columns=column), reading)
    rows, dates = pd.factorize(table.index, sort=True)
    columns, spellings = pd.factorize(names)
    # An accent can be stored in its letter or after it.
    places, assets = pd.factorize(
        pd.Index([unicodedata.normalize("NFC", str(name)) for name in spellings]), sort=True
    )
    columns = places[columns]
    if (repeated := pd.Index(rows * len(assets) + columns).duplicated()).any():
        place = int(repeated.argmax())
        raise DataError(f"{names.iloc[place]} has two rows for {day_text(table.index[place])}.")
    _refuse_misspelt(list(assets), rows, columns)
    frames = {}
    for name, values in fields.items():
        grid = np.full((len(dates), len(assets)), np.nan)
        grid[rows, columns] = values
        frames[str(name)] = pd.DataFrame(grid, pd.Index(dates, name="date"), list(assets), copy=False)
    return Part(frames, origin, unused)


def _refuse_misspelt(assets: list[str], rows: np.ndarray, columns: np.ndarray) -> None:
    """Names that differ only in form, and never share a date, are one asset that would be cut in two."""
    seen: dict[str, int] = {}
    for place, asset in enumerate(assets):
        if re.search(r"[\x00-\x1f]", asset):
            raise DataError(f"{asset[:40]!r} is not an asset's name. Is a quotation mark out of place?")
        other = seen.setdefault(unicodedata.normalize("NFKC", asset).casefold().strip(".*"), place)
        if other != place and not np.isin(rows[columns == place], rows[columns == other]).any():
            raise DataError(f"'{assets[other]}' and '{asset}' look like one asset. Spell it one way.")


def _by_asset_and_field(table: pd.DataFrame, reading: Reading, origin: str) -> Part | None:
    """The part, if the headers name both, as yfinance's do."""
    pairs = {name: pair for name in table.columns if (pair := asset_and_field(name))}
    roles = {role_of(field) for _, field in pairs.values()}
    joined = any(JOINT in name for name in pairs)
    if not roles & {"close", "adjusted", "price"} or (
        not joined and (len(roles) < 2 or _is_one_asset(table))
    ):
        return None
    _require_dates(table)
    assets = list(dict.fromkeys(asset for asset, _ in pairs.values()))
    _refuse_repeated_dates(table, assets[0])
    numbers = as_numbers(table[list(pairs)], reading).set_axis(
        pd.MultiIndex.from_tuples(pairs.values()), axis=1
    )
    long = pd.concat([numbers[asset] for asset in assets], keys=assets, names=[JOINT]).reset_index(level=0)
    part = _long(long, JOINT, reading, origin)
    if others := [name for name in table.columns if name not in pairs]:
        note(f"Left out {some_of(others)}: the other columns name both an asset and a field.")
    return replace(
        part, frames={key: frame.reindex(columns=assets) for key, frame in part.frames.items()}, unused=others
    )


def _bars_among(table: pd.DataFrame) -> list[str]:
    """Columns that move as one asset's bars do, whatever their language."""
    if not 4 <= table.shape[1] <= 16:
        return []
    values = table.iloc[-500:].to_numpy()
    values = values[:, (filled := np.flatnonzero((values > 0).mean(axis=0) > 0.5))]
    logs = np.log(values[((values > 0) & (values < np.inf)).all(axis=1)])
    like_tickers = all(re.fullmatch(r"[A-Z\d.^=_-]{2,6}|[^OHLCVohlcv]", name) for name in table.columns)
    if (
        len(logs) < (30 if like_tickers else 3)
        or len(filled) < 4
        or (len(logs) < 30 and np.ptp(logs[0]) == 0)
    ):
        return []
    at_most = (logs[:, :, None] <= logs[:, None, :]).mean(axis=0) >= 0.95
    for low, high in np.argwhere(at_most):
        inside = np.flatnonzero(at_most[low] & at_most[:, high])
        if len(inside) >= 4:
            # Four assets can keep their order too, but they stand many daily moves apart.
            move = np.abs(np.diff(logs[:, inside], axis=0)).mean()
            if 0 < np.median(logs[:, high] - logs[:, low]) < 5 * move:
                return list(table.columns[filled[inside]])
    return []


def _require_dates(table: pd.DataFrame) -> None:
    if not isinstance(table.index, pd.DatetimeIndex):
        raise DataError("The table has no dates. Only plain closes, a column for each asset, can do without.")


def _refuse_repeated_dates(table: pd.DataFrame, asset: str) -> None:
    if table.index.has_duplicates:
        repeated = table.index.duplicated()
        advice = " If the rows are of several assets, add a `tic` column." if repeated.mean() > 0.3 else ""
        raise DataError(f"{asset} has two rows for {day_text(table.index[repeated][0])}.{advice}")
