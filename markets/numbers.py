"""Numbers as people write them: 1.234,5 or $1,234.50 or 2.5M."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from ..core.errors import DataError
from ..core.reading import Reading
from .calendar import day_text

_arrow: Any = pyarrow.compute  # Its functions are made at import, where type checkers cannot see them.

_GAP_WORDS = (
    *("", ".", "..", "-", "--", "\u2013", "\u2014", "?", "null", "None", "NaN", "NA", "N/A", "n.a.", "ND"),
    *("<NA>", "#N/A", "#N/A N/A", "#NA", "#NV", "\\N", "missing"),
)
GAPS = sorted({form for word in _GAP_WORDS for form in (word, word.lower(), word.upper(), word.title())})

_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = (
    "(?:[A-Z]{0,2}[$€£¥￥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|HKD|CAD|AUD|INR|SEK|NOK|DKK|PLN|BRL|kr\\.?|zł|Kč)?"
)
_PAD = f"[{_SPACES}]*"
_NUMBER = (
    f"^'?(?P<before>[-\u2212+(]?){_PAD}{_CURRENCY}{_PAD}(?P<sign>[-\u2212(]?)"
    f"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019{_SPACES}]*[0-9])?[.,]?)(?P<power>(?:[eE][-+]?[0-9]+)?)"
    f"{_PAD}(?P<unit>[KkMB%]?){_PAD}{_CURRENCY}(?P<after>[-)]?)$"
)
_UNITS = {"K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9}
_MARKS = {"point": (".", ","), "comma": (",", ".")}

is_number = re.compile(_NUMBER).match
is_currency = re.compile(_CURRENCY).fullmatch


def as_numbers(
    table: pd.DataFrame, reading: Reading | None = None, *, gap_words: bool = True
) -> pd.DataFrame:
    """The table as float64, with NaN for gaps. A cell that is neither number nor gap is an error."""
    reading = reading or Reading()
    if not (texts := text_columns(table)):
        return table.astype(np.float64)
    table = table.copy()
    decimal = reading.decimal or decimal_mark(table.iloc[:, texts].to_numpy().ravel()) or "point"
    for place in texts:
        cells = table.iloc[:, place]
        numbers, bad = parse_numbers(cells, decimal, reading, GAPS if gap_words else [""])
        if bad.any():
            cell, day = cells.iloc[int(bad.argmax())], day_text(table.index[int(bad.argmax())])
            mark = f" with a decimal {decimal}" if is_number(str(cell).strip()) else ""
            raise DataError(f"{str(cell)[:40]!r} in column {cells.name} on {day} is not a number{mark}.")
        table.isetitem(place, numbers)
    return table.astype(np.float64)


def text_columns(table: pd.DataFrame) -> list[int]:
    """The places of the columns that are not stored as numbers."""
    return [place for place, dtype in enumerate(table.dtypes) if dtype.kind not in "iuf"]


def parse_numbers(
    cells: pd.Series, decimal: str, reading: Reading, gaps: list[str] = GAPS
) -> tuple[np.ndarray, np.ndarray]:
    """The cells' values, and which cells are neither a number nor a gap."""
    texts = _texts(cells)
    parts = _arrow.extract_regex(texts, _NUMBER)
    before, sign, digits, power, unit, after = parts.flatten()
    good = _fits(digits, decimal)
    plain = _arrow.replace_substring_regex(digits, f"[^0-9{_MARKS[decimal][0]}]", "")
    plain = _arrow.binary_join_element_wise(_arrow.replace_substring(plain, ",", "."), power, "")
    values = _arrow.if_else(good, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    signs = _arrow.binary_join_element_wise(before, sign, after, "")
    values = np.where(_matches(signs, "[-\u2212(]"), -values, values)
    units = _UNITS | {"%": 1 if reading.values == "percent-returns" else 0.01}
    for name in units.keys() & set(unit.unique().to_pylist()):
        values = np.where(_matches(unit, name), values * units[name], values)
    good &= _matches(signs, "^(?:[-\u2212+]?|\\(\\))$")
    return values, ~good & ~_arrow.is_in(texts, pa.array(gaps)).to_numpy(zero_copy_only=False)


def decimal_mark(cells: Any, *, sure: bool = True, separator: str = ",") -> str | None:
    """The mark that these cells show. If none does, and `sure` is set, one that fits both is an error.

    A lone point is in doubt only where the `separator` is a semicolon, as countries with a decimal comma have it.
    """
    doubted = ".," if separator == ";" else ","
    texts = _texts(pd.Series(cells, dtype=object))
    digits = _arrow.extract_regex(texts, _NUMBER).flatten()[2]
    point, comma = _fits(digits, "point"), _fits(digits, "comma")
    if (point != comma).any():
        return "point" if point.sum() >= comma.sum() else "comma"
    if sure and (either := point & _matches(digits, f"[{doubted}]")).any():
        raise DataError(
            f"The mark in '{texts[int(either.argmax())]}' could set off decimals or thousands. "
            "Settle it with --decimal point or --decimal comma."
        )
    return None


def _texts(cells: pd.Series) -> pa.Array:
    texts = pa.array(cells.astype("string").fillna(""), pa.string())
    return _arrow.utf8_trim_whitespace(
        texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    )


def _fits(digits: pa.Array, decimal: str) -> np.ndarray:
    """Whether the digits are rightly grouped for this decimal mark. India groups by twos."""
    mark, other = _MARKS[decimal]
    group = f"[{other}'\u2019{_SPACES}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}"
    return _matches(digits, f"^(?:[0-9]*|{grouped})(?:[{mark}][0-9]*)?$")


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.array(_arrow.match_substring_regex(texts, pattern).fill_null(False))
