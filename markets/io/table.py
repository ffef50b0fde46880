"""The `Table`: cells under their headers. Prices, weights, holdings, factors and panels are all taken from one."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...core.errors import DataError
from ...core.settings import Reading
from ..calendar import day_text
from .dates import as_dates, is_date, without_zone
from .headers import JOINT, are_fields, key_of, role_of, roles_in
from .numbers import (
    CURRENCY,
    GAPS,
    Decimal,
    currency_code,
    decimal_mark,
    has_decimals,
    is_number,
    parse_numbers,
)

MOST_VALUES = 500 * 10**6


def refuse_size(values: int) -> None:
    if values > MOST_VALUES:
        raise DataError(
            f"The data comes to {values:,} values (dates x assets x fields), past the limit of {MOST_VALUES:,}. "
            "Give fewer of them."
        )


@dataclass(frozen=True)
class Table:
    """Numbers that are not plain, such as $1,234.50, stay text until `numbers` is asked for them."""

    cells: pd.DataFrame
    reading: Reading
    decimal: Decimal | None = None
    currencies: Mapping[str, str] = field(default_factory=dict)
    """By header, from a row below the headers."""

    @classmethod
    def of(cls, frame: pd.DataFrame, reading: Reading) -> "Table":
        if isinstance(frame.index, pd.MultiIndex):
            frame = frame.reset_index(allow_duplicates=True)
        if not isinstance(frame.columns, pd.MultiIndex):
            return cls(
                frame.set_axis([str(name).strip() for name in frame.columns.tolist()], axis=1), reading
            )
        pairs = [[str(part).strip() for part in name] for name in frame.columns]
        levels = [at for at in range(len(pairs[0])) if are_fields([pair[at] for pair in pairs if all(pair)])]
        if frame.columns.nlevels != 2 or len(levels) != 1:
            raise DataError(
                "The table has several header rows, and they are not one of assets and one of fields."
            )
        names = [JOINT.join(filter(None, pair[:: 1 if levels == [1] else -1])) for pair in pairs]
        return cls(frame.set_axis(names, axis=1), reading)

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns.tolist()

    @cached_property
    def roles(self) -> dict[str, str]:
        return roles_in(self.names, self.reading)

    @cached_property
    def kinds(self) -> list[str]:
        return [dtype.kind for dtype in self.cells.dtypes.tolist()]

    @cached_property
    def texts(self) -> list[str]:
        """The columns that are not stored as numbers."""
        return [name for name, kind in zip(self.names, self.kinds, strict=True) if kind not in "iuf"]

    def holds_dates(self, place: int, *, digits: bool = False) -> bool:
        column = self.cells.iloc[:, place]
        cells = (str(cell).strip().removesuffix(".0") for cell in column.array[:3])
        return column.dtype.kind == "M" or any(is_date(cell, digits=digits) for cell in cells)

    def is_whole(self, name: str) -> bool:
        """Whether the column has no fractions, as prices do and dates and codes do not."""
        if name in self.texts:
            return not has_decimals(self._some_cells(name))
        return not np.nansum(self.cells[name].to_numpy(float, na_value=np.nan) % 1)

    def is_remark(self, name: str) -> bool:
        """Whether the column holds words or dates. One with a few bad numbers does not, and is refused later."""
        cells = self._some_cells(name) if name in self.texts else []
        return bool(cells) and not any(
            is_number(cell) or (re.search(r"\d[.,]\d", cell) and not is_date(cell)) for cell in cells
        )

    def _some_cells(self, name: str) -> list[str]:
        return [
            text
            for cell in self.cells[name].dropna().astype("str").unique()[:200]
            if (text := str(cell).strip()) not in GAPS
        ]

    def labels(self, name: str) -> pd.Series:
        """The column as text. An accent can be stored in its letter or after it."""
        codes, distinct = pd.factorize(self.cells[name])
        texts = [
            unicodedata.normalize("NFC", str(label).strip()) for label in pd.Series(distinct).convert_dtypes()
        ]
        return pd.Series(pd.array([*texts, ""], "str")[codes], self.cells.index)

    def currencies_of(self, name: str) -> pd.Series | None:
        """Each row's currency, or "": by a column of them, by signs in the cells, or by the header."""
        in_header = re.search(f"[ (\\[]({CURRENCY})[)\\]]?$", name)
        stated = self.currencies.get(name) or (in_header[1] if in_header and role_of(name) else "")
        if "currency" in self.roles and self.is_remark(self.roles["currency"]):
            units = self.labels(self.roles["currency"])
        elif name in self.texts:
            units = (
                self.labels(name)
                .str.replace(f"^.*?({CURRENCY}).*$|^.*$", r"\1", regex=True)
                .replace("", stated)
            )
        else:
            return pd.Series(currency_code(stated), self.cells.index) if stated else None
        return units.map({unit: currency_code(unit) for unit in units.unique()})

    def parse(self, names: list[str], gaps: Iterable[str] = GAPS) -> tuple[np.ndarray, np.ndarray]:
        """The columns as floats with NaN for gaps, and which cells are neither a number nor a gap."""
        cells = self.cells if names == self.names else self.cells[names]
        bad, texts = (
            np.zeros(cells.shape, bool),
            np.isin(names, self.texts) if self.texts else np.zeros(0, bool),
        )
        if not texts.any() or not len(cells):
            return cells.to_numpy(np.float64, na_value=np.nan), bad
        values = np.empty(cells.shape, order="F")
        values[:, ~texts] = cells.loc[:, ~texts].to_numpy(np.float64, na_value=np.nan)
        mixed = pd.concat([column for _, column in cells.loc[:, texts].items()], ignore_index=True)
        written = mixed.astype("str").fillna("").str.strip()
        # A number that is stored as one has no decimal mark.
        stored = mixed.map(type).isin([float, np.float64]) if mixed.dtype == object else written == ""
        decimal = self.decimal or self.reading.decimal or decimal_mark(written[~stored])
        numbers = parse_numbers(written, decimal, 1 if self.reading.values == "percent-returns" else 0.01)
        numbers[stored] = pd.to_numeric(mixed[stored], errors="coerce")
        values[:, texts] = numbers.reshape(texts.sum(), -1).T
        bad[:, texts] = (np.isnan(numbers) & ~written.isin(gaps).to_numpy()).reshape(texts.sum(), -1).T
        return values, bad

    def numbers(self, names: list[str], gaps: Iterable[str] = GAPS) -> pd.DataFrame:
        """The columns as floats. A cell that is neither a number nor a gap is refused."""
        values, bad = self.parse(names, gaps)
        for row, column in np.argwhere(bad)[:1]:
            raise DataError(self.not_a_number(row, names[column]))
        return pd.DataFrame(values, without_zone(self.cells.index), names, copy=False)

    def not_a_number(self, row: int, name: str) -> str:
        cell = str(self.cells[name].iloc[row]).strip()
        mark = f" with a decimal {self.decimal or 'mark like the others'}" if is_number(cell) else ""
        return f"{cell[:40]!r} in column {name} on {day_text(self.cells.index[row])} is not a number{mark}."

    def dated(self) -> "Table":
        """The table indexed by its dates, or else by row numbers. The index is named after its column."""
        if self.cells.empty:
            raise DataError("The table has no rows.")
        names, index = self.names, self.cells.index
        if (
            index.name is not None
            and index.name not in names
            and index.name == self.reading.roles.get("date")
        ):
            return replace(self, cells=self.cells.reset_index()).dated()
        if names[0] in ("", "row", "index", "Unnamed: 0", "#", "id") and self._counts_rows():
            numbered = self.cells.iloc[:, 1:].set_axis(
                pd.Index(self.cells.iloc[:, 0].astype(int), name="row")
            )
            return replace(self, cells=numbered).dated()
        if len(set(names)) < len(names):
            twice = self.cells.columns[self.cells.columns.duplicated()][0]
            if are_fields(names) and "date" not in self.roles and index.dtype.kind != "M":
                raise DataError(
                    "The table has no dates. Save it again with them: index=False leaves them out."
                )
            raise DataError(
                f"The column '{twice}' appears twice." if twice else "Several columns have no name."
            )
        if not (columns := self._date_columns()):
            is_dates = index.dtype.kind not in "iu" or (
                role_of(str(index.name)) == "date" and index.min() > 1e5
            )
            dates = as_dates(index, self.reading.date_order) if is_dates else index.rename("row")
            return replace(self, cells=self.cells.set_axis(dates))
        labels = self.cells[columns[0]]
        for name in columns[1:]:
            labels = labels.convert_dtypes().astype("str").str.strip() + "-" + self.labels(name)
        if (time := self.roles.get("time", columns[0])) not in columns:
            times = self.labels(time).str.replace(r"^(\d\d?)(\d\d)(\d\d)$", r"\1:\2:\3", regex=True)
            if times.str.match(r"\d\d?:\d\d").all():
                labels, columns = (
                    labels.astype("str").str.strip().str.removesuffix(" 00:00:00") + " " + times,
                    [*columns, time],
                )
        if len(names) > 2 and names[1] == columns[0] and not role_of(names[0]) and self._counts_rows():
            columns.append(names[0])
        kept = slice(1, None) if columns == names[:1] else [name not in columns for name in names]
        cells = self.cells.iloc[:, kept]
        cells.index = as_dates(pd.Index(labels), self.reading.date_order).rename(columns[0])
        roles = {role: name for role, name in self.reading.roles.items() if name not in columns}
        return replace(self, cells=cells, reading=self.reading.with_roles(roles))

    def _counts_rows(self) -> bool:
        if (column := self.cells.iloc[:, 0]).dtype.kind not in "if" or not column.is_unique:
            return False
        return bool((self.names[0] == "row" or column.min() < 1e3) and (column % 1 == 0).all())

    def _date_columns(self) -> list[str]:
        """One column, or those of the year, month and day. DATA and YEAR are tickers too, so the cells count."""
        if "date" in self.reading.roles:
            return [self.roles["date"]]
        named = [name for name in self.names if role_of(name) in ("date", "time")]
        named.sort(key=lambda name: name != self.roles.get("date"))
        if written := next((name for name in named if self.holds_dates(self.names.index(name))), None):
            return [written]
        if self.cells.index.dtype.kind not in "iu":
            return []
        parts = {key_of(name): name for name in named if self.is_whole(name)}
        if {"year", "month"} <= parts.keys() and "date" not in parts:
            return [parts[part] for part in ("year", "month", "day") if part in parts]
        if sum(map(is_date, self.names[:12])) > 1:
            raise DataError("Its dates run across the top. Transpose it, so that each row is a date.")
        found = [name for name in named if key_of(name) == "date"]
        found += [name for name in self.texts[:12] if self.holds_dates(self.names.index(name))]
        found += parts.values()
        first = self.cells.iloc[:, 0]
        if first.name in self.texts:
            could_be = self.is_whole(self.names[0])
        else:  # No price rises or falls on every bar in whole numbers.
            steady = first.is_unique and (first.is_monotonic_increasing or first.is_monotonic_decreasing)
            could_be = self.is_whole(self.names[0]) and (
                not first.name
                or self.holds_dates(0, digits=True)
                or (steady and len(first) >= 10 and first.min() >= 1e3)
            )
        return [*found, *self.names[:could_be]][:1]
