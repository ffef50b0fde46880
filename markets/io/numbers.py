"""Numbers as people write them: 1.234,5 or $1,234.50 or 2.5M."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from ...core.errors import UnsettledError

Decimal = Literal["point", "comma"]

_GAP_WORDS = (
    *("", ".", "..", "-", "--", "\u2013", "\u2014", "?", "null", "None", "NaN", "NA", "N/A", "n.a.", "ND"),
    *("<NA>", "#N/A", "#N/A N/A", "#NA", "#NV", "\\N", "missing"),
)
GAPS = sorted({form for word in _GAP_WORDS for form in (word, word.lower(), word.upper(), word.title())})
CURRENCY = "[A-Z]{0,2}[$€£¥￥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|HKD|CAD|AUD|INR|SEK|NOK|DKK|PLN|BRL|KRW|MXN|ZAR|SGD|NZD|TWD|kr\\.?|zł|Kč"

_CODES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP"}
_UNITS = {"K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9}
_SPACES = " \u00a0\u202f\u2009"
_MONEY = f"[{_SPACES}]*(?:{CURRENCY})?[{_SPACES}]*"


def _form(mark: str, other: str) -> str:
    """A number whose digits are rightly grouped for this decimal mark. India groups by twos."""
    group = f"[{other}'\u2019{_SPACES}]"
    whole = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|[0-9]+"
    digits = f"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return f"^'?[-\u2212+(]?{_MONEY}[-\u2212(]?({digits})[{_SPACES}]*([KkMB%]?){_MONEY}[-)]?$"


_FORMS = {"point": _form(".", ","), "comma": _form(",", ".")}
_fits_point, _fits_comma = (re.compile(form).match for form in _FORMS.values())
is_currency = re.compile(CURRENCY).fullmatch


def is_number(cell: str) -> bool:
    return bool(_fits_point(cell) or _fits_comma(cell))


def currency_code(unit: str) -> str:
    """One spelling for a currency. Mixed case is kept: GBp is pence."""
    return _CODES.get(unit, unit.upper() if unit.islower() else unit)


def has_decimals(cells: Iterable[str]) -> bool:
    return any(re.search(r"[.,]\d", cell) and is_number(cell) for cell in cells)


def decimal_mark(cells: Iterable[str], doubted: str = ",") -> Decimal:
    """The mark that the first telling cell shows. If none does, a number with a `doubted` mark is refused."""
    doubtful = None
    for cell in cells:
        point, comma = bool(_fits_point(cell)), bool(_fits_comma(cell))
        if point != comma:
            return "point" if point else "comma"
        doubtful = doubtful or (point and any(mark in cell for mark in doubted) and cell)
    if doubtful:
        raise UnsettledError(
            f"The mark in '{doubtful}' could set off decimals or thousands.",
            "Settle it with --decimal point or --decimal comma.",
        )
    return "point"


def parse_numbers(texts: pd.Series, decimal: Decimal, percent: float) -> np.ndarray:
    """The value of each text, and NaN where it is not a number. One percent is worth `percent`."""
    form, mark = _FORMS[decimal], "." if decimal == "point" else ","
    plain = texts.str.fullmatch(f"-?[0-9]+[{mark}]?[0-9]*").to_numpy()
    values = np.array(_floats(texts.where(plain)))
    texts = texts[~plain]
    signs = texts.str.replace("[eE][-+]|[^-\u2212+()]", "", regex=True)
    numbers = texts.where(texts.str.match(form) & signs.isin(["", "+", "-", "\u2212", "()"]))
    digits = numbers.str.replace(form, r"\1", regex=True).str.replace(f"[^-+0-9eE{mark}]", "", regex=True)
    units = numbers.str.replace(form, r"\2", regex=True).map(_UNITS | {"%": percent}).fillna(1)
    values[~plain] = _floats(digits) * units.to_numpy(float) * np.where(signs.isin(["", "+"]), 1, -1)
    return values


def _floats(digits: pd.Series) -> np.ndarray:
    return digits.str.replace(",", ".").astype(np.float64).to_numpy()
