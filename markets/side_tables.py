"""The tables that terms name: membership spells, groups, cost rates and dates."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import dropwhile

import numpy as np
import pandas as pd

from ..core.errors import DataError, some_of
from ..core.quoting import from_text
from ..core.settings.tables import is_inline
from .calendar import day_text
from .io import Table, side_table
from .io.assets import assets_of_rows, by_date_and_asset
from .io.dates import as_dates, is_date, without_zone
from .io.headers import key_of
from .io.numbers import GAPS

_NO_GROUP = ("#N/A", "N/A", "n/a", "-", "nan", "NaN", "null", "NULL")
_LASTING = ("present", "current", "now", "today")
_STARTS, _ENDS = ("startdate", "start", "from"), ("enddate", "end", "to", "thru")


def read_spells(source: str) -> pd.DataFrame:
    """A row for each spell of membership: `asset`, `start` and `end`, which is empty while the spell lasts."""
    with _opened(source, dated=False) as table:
        columns = [[name for name in table.names if key_of(name) in keys] for keys in (_STARTS, _ENDS)]
        if any(len(found) != 1 for found in columns):
            raise DataError("A universe needs the columns ticker, start_date and end_date.")
        assets, table = _by_asset(table, [found[0] for found in columns])
        written = pd.concat([table.labels(found[0]) for found in columns], ignore_index=True)
        if not (given := written[~written.isin(GAPS) & ~written.str.lower().isin(_LASTING)]).size:
            raise DataError("The universe has no dates.")
        # Vendors end a spell that lasts in the year 9999, or the like.
        given = given[~given.str.contains(r"^(?:2[3-9]|[3-9]\d)\d\d-?12-?31|31\D.*\b[3-9]\d{3}$")]
        dates = without_zone(as_dates(pd.Index(given), None))
        starts, ends = np.split(pd.Series(dates, given.index).reindex(written.index).to_numpy(), 2)
        spells = pd.DataFrame({"asset": assets, "start": starts, "end": ends})
        for problem, rows in (
            ("no start", spells.start.isna()),
            ("its end before its start", spells.end < spells.start),
        ):
            if rows.any():
                raise DataError(f"A spell of {some_of(spells.asset[rows], 5)} has {problem}.")
    return spells


def read_groups(source: str) -> pd.DataFrame:
    """By asset, a column for each grouping. An empty name is no group, and the index is named by its header."""
    with _opened(source, dated=False) as table:
        first_cell = table.roles.get("asset", table.names[0])
        assets, table = _by_asset(table)
        if not table.names:
            raise DataError("Groups need a column beside the assets, such as sector.")
        groups = pd.DataFrame({name: table.labels(name).to_numpy() for name in table.names}, assets)
        groups = groups.mask(groups.isin(_NO_GROUP), "").rename_axis(first_cell)
        groups = groups[~groups.reset_index(drop=True).assign(**{"\0": assets}).duplicated().to_numpy()]
        for name in groups.columns:
            _refuse_two_spellings(groups[name])
        if groups.index.has_duplicates:
            raise DataError(f"{some_of(groups.index[groups.index.duplicated()], 5)} has rows that differ.")
    return groups


def read_rates(source: str) -> pd.DataFrame:
    """Basis points by date and asset, from a wide or a long table. Cells with a percent sign are converted."""
    with _opened(source) as table:
        table = table.dated()
        found = assets_of_rows(table)
        names = [
            name
            for name in table.names
            if name not in (found.columns if found else ()) and not table.is_remark(name)
        ]
        if not names or (found and len(names) > 1):
            raise DataError(
                "Rates are plain numbers, in a column for each asset, or in one beside the columns date and ticker."
            )
        if in_percent := [name for name in names if re.search(r"%|percent|\bpct\b", name, re.IGNORECASE)]:
            raise DataError(
                f"Rates are in basis points, and '{in_percent[0]}' seems to be in percent. Convert it."
            )
        rates = table.numbers(names)
        for name in set(names).intersection(table.texts):
            rates[name] *= np.where(table.labels(name).str.contains("%"), 1e4, 1)
        if found:
            [rates] = by_date_and_asset(found.names, rates)
        if rates.index.has_duplicates:
            raise DataError(
                f"The rates have two rows for {day_text(rates.index[rates.index.duplicated()][0])}."
            )
    return rates.sort_index().rename(columns=from_text)


def read_dates(source: str) -> pd.Index:
    """From the only column with dates, or the one named date. What stands above them is a header or a title."""
    with _opened(source, bare=True) as table:
        columns = [[cell for cell in (f"#{name}", *table.labels(name)) if cell] for name in table.names]
        if any(
            all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells[1:])
            for cells in columns[1:]
            if cells[1:]
        ):
            raise DataError("A comma parts its dates from their years. Write them as 2019-12-31.")
        named = [cells for cells in columns if "date" in map(key_of, cells)]
        below_headers = (list(dropwhile(lambda cell: not _is_day(cell), cells)) for cells in named or columns)
        if len(found := list(filter(None, below_headers))) != 1:
            raise DataError("It needs one column of dates, or one that is named date.")
        return without_zone(as_dates(pd.Index(found[0]), None)).unique().sort_values()


def _is_day(cell: str) -> bool:
    return cell.isdigit() or is_date(cell, digits=True)


@contextmanager
def _opened(source: str, **form: bool) -> Iterator[Table]:
    with side_table(f"{source.strip(chr(10))}\n".encode() if is_inline(source) else source, **form) as table:
        yield table


def _by_asset(table: Table, others: list[str] | None = None) -> tuple[list[str], Table]:
    """The assets, from the column that is named for them or else the first, and the other columns."""
    table = replace(table, cells=table.cells.dropna(how="all"))
    first = next((name for name in table.names if name not in (others or ())), None)
    if (column := table.roles.get("asset", first)) is None or table.cells.empty:
        raise DataError("The table needs a column of assets, and a row.")
    if "" in (assets := [from_text(name) for name in table.labels(column)]):
        raise DataError("A row names no asset.")
    _refuse_two_spellings(assets)
    return assets, replace(table, cells=table.cells.drop(columns=column))


def _refuse_two_spellings(names: Iterable[str]) -> None:
    """Else Equity would slip past a limit on equity."""
    seen: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if (
            other := seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        ) != name:
            raise DataError(f"It has both '{other}' and '{name}'. If they are the same, spell them alike.")
