"""Finding a table's dates, and making them its index."""

import itertools
import re

import numpy as np
import pandas as pd

from ..core.errors import DataError
from ..core.reading import Reading
from .dates import as_dates, is_date, without_zone
from .headers import JOINT, are_fields, key_of, named, role_of
from .numbers import is_number, text_columns


def by_date(table: pd.DataFrame, reading: Reading | None = None) -> pd.DataFrame:
    """The table with trimmed headers, indexed by its dates, or by row number where it has none."""
    if isinstance(table.columns, pd.MultiIndex):
        raise DataError("The table has several header rows. Give one column per asset.")
    table = dated(with_flat_header(table), reading or Reading())
    return table.set_axis(without_zone(table.index))


def with_flat_header(table: pd.DataFrame) -> pd.DataFrame:
    """The table with one level of text for its headers."""
    if table.empty:
        raise DataError("The table has no rows.")
    if isinstance(table.index, pd.MultiIndex):
        table = table.reset_index(allow_duplicates=True)
    if not isinstance(table.columns, pd.MultiIndex):
        given = table.columns.tolist()
        names = [str(name).strip(" \t\n\u00a0") for name in given]
        return table if names == given else table.set_axis(names, axis=1)
    pairs = [[str(part).strip() for part in name] for name in table.columns]
    levels = [at for at in range(len(pairs[0])) if are_fields([pair[at] for pair in pairs if all(pair)])]
    if table.columns.nlevels != 2 or len(levels) != 1:
        raise DataError(
            "The table has several header rows, and they are not one of assets and one of fields."
        )
    step = 1 if levels == [1] else -1
    return table.set_axis([JOINT.join(filter(None, pair[::step])) for pair in pairs], axis=1)


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind in "Miufb":
        return column.dtype.kind == "M"
    return any(is_date(str(cell).strip()) for cell in column.iloc[:3])


def side_by_side(table: pd.DataFrame) -> list[pd.DataFrame]:
    """Series that stand side by side, each with its own dates, as terminals export them."""
    starts = [
        at for at, dtype in enumerate(table.dtypes) if dtype.kind in "MO" and _holds_dates(table.iloc[:, at])
    ]
    if len(starts) < 2 or starts[0] or named(list(table.columns), "asset"):
        return [table]
    blocks = [table.iloc[:, start:stop] for start, stop in itertools.pairwise([*starts, None])]
    with_close = {bool(named(list(block.columns), "close", "adjusted", "price")) for block in blocks}
    if len(with_close) > 1 or any(block.shape[1] < 2 for block in blocks):
        return [table]
    if with_close == {True}:
        raise DataError("Series stand side by side with no names. Put each asset's name above its columns.")
    return [block.dropna(how="all").set_axis(["date", *block.columns[1:]], axis=1) for block in blocks]


def dated(table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    first, *others = table.columns.tolist()
    before_dates = others and role_of(others[0]) == "date" and role_of(first) is None
    if (before_dates or re.fullmatch(r"|Unnamed: 0|index|#", first)) and _counts_rows(table.iloc[:, 0]):
        table = table.iloc[:, 1:]
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise DataError(f"The column '{twice}' appears twice." if twice else "Several columns have no name.")
    if not len(table.columns):
        raise DataError("The table has no values.")
    names, numbered = table.columns.tolist(), table.index.dtype.kind in "iu"
    # DATA and YEAR are tickers too, and a long table may have a `day` or `month` beside its dates.
    candidates = [name for name in named(names, "date", "time") if _holds_dates(table[name])]
    if numbered and not candidates:
        if parts := _calendar_columns(table):
            labels = [
                "-".join(str(cell).removesuffix(".0") for cell in row) for row in table[parts].to_numpy()
            ]
            return table.drop(columns=parts).set_axis(as_dates(pd.Index(labels)))
        if sum(map(is_date, names[:12])) > 1 and not named(names, "date"):
            raise DataError("Its dates run across the top. Transpose it, so that each row is a date.")
        candidates = [
            name
            for name in named(names, "date", "time")
            if key_of(name) == "date" or not has_fractions(table[name], 2e4)
        ]
        texts = [names[at] for at in text_columns(table)]
        candidates += [name for name in texts[:12] if _holds_dates(table[name])]
        candidates += [name for name in texts[:1] if name == names[0] and not has_fractions(table[name])]
    if not candidates:
        if numbered and not (role_of(str(table.index.name)) == "date" and table.index.min() > 1e5):
            return table.reset_index(drop=True)
        return table.set_axis(as_dates(table.index, reading.date_order))
    labels, table = table[candidates[0]], table.drop(columns=candidates[0])
    for name in named(list(table.columns), "time")[:1]:
        times = (
            table[name].astype(str).str.strip().str.replace(r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3", regex=True)
        )
        if times.str.match(r"\d\d?:\d\d").all():
            labels, table = labels.astype(str).str.strip() + " " + times, table.drop(columns=name)
    return table.set_axis(as_dates(pd.Index(labels), reading.date_order))


def _calendar_columns(table: pd.DataFrame) -> list[str]:
    """The columns of the year, the month and perhaps the day, in a table that gives its dates so."""
    parts = {
        key_of(name): name for name in named(list(table.columns), "date") if not has_fractions(table[name])
    }
    if not {"year", "month"} <= parts.keys() or "date" in parts:
        return []
    return [parts[part] for part in ("year", "month", "day") if part in parts]


def _counts_rows(column: pd.Series) -> bool:
    return column.dtype.kind in "if" and column.is_unique and column.min() < 1e3 and not has_fractions(column)


def has_fractions(column: pd.Series, below: float = np.inf) -> bool:
    """Whether the column has numbers that are not whole, as prices do and dates and tickers do not."""
    if column.dtype.kind in "iuf":
        values = column.to_numpy(np.float64, na_value=np.nan)
        return bool((np.modf(values[values < below])[0] != 0).any())
    cells = [str(cell).strip() for cell in column.dropna().iloc[:50]]
    return any(re.search(r"(?<!\d{5})[.,]\d*[1-9]", cell) and is_number(cell) for cell in cells)
