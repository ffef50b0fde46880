"""Where the table lies in a text: its separator, its header and its body."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..core.errors import DataError
from .dates import is_date
from .headers import JOINT, are_fields, role_of
from .numbers import GAPS, is_currency, is_number

Row = list[str]

_HEAD_ROWS = 120
_HEAD_CHARACTERS = 200_000
_LEADING_CELLS = 12


@dataclass(frozen=True)
class Outline:
    separator: str
    header: Row | None
    date_places: list[int]
    sample: list[Row]
    """The body's first rows."""
    start: int
    stop: int
    """The body is `text[start:stop]`."""


def outline(text: str) -> Outline:
    """Find the table among titles, empty rows and footers. Lines end in a line feed."""
    marks = [mark for mark in "\t;|," if text.find(mark, 0, _HEAD_CHARACTERS) >= 0] or [","]
    heads = [_head(text, mark) for mark in marks]
    merits = [_merit(rows) for _, rows, _ in heads]
    separator, rows, starts = heads[merits.index(max(merits))]
    if not any(max(merits)) and _merit((spaced := _head(text, " "))[1])[0]:
        separator, rows, starts = spaced
    if not any(map(any, rows)):
        raise DataError("There is no table in it.")
    place, first = _first_dated_row(rows) or (None, _first_undated_row(rows))
    sample = [row for row in rows[first:] if any(row)]
    if not sample:
        raise DataError("The table has no rows.")
    above = [row for row in rows[:first] if any(re.search(r"[^-=_:\s]", cell) for cell in row)]
    if place is None:
        return Outline(separator, above[-1] if above else None, [], sample, starts[first], len(text))
    places = sorted({place, *(at for at, cell in enumerate(sample[0]) if is_date(cell))})
    counts = not any(is_date(_cell(row, place), digits=True) for row in sample[:3])  # Years, or day numbers.
    stop = _end_of_body(text, separator, places, starts[first], counts)
    sample = [
        row for row, start in zip(rows[first:], starts[first:], strict=False) if any(row) and start < stop
    ]
    return Outline(separator, _header(above, places, sample), places, sample, starts[first], stop)


def cells_of(lines: Iterator[str] | list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def used_width(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _head(text: str, separator: str) -> tuple[str, list[Row], list[int]]:
    """The first rows that are not blank lines, and where each starts."""
    rows, starts, position = [], [0], 0

    def lines() -> Iterator[str]:
        nonlocal position
        for line in re.finditer(r".+\n*", text):
            position = line.end()
            yield line[0].lstrip(" ").rstrip("\n") + "\n"

    try:
        for row in islice(cells_of(lines(), separator), _HEAD_ROWS):
            rows.append([cell.strip(" \t\n\u00a0\u200b\ufeff") for cell in row])
            starts.append(position)
            if position > _HEAD_CHARACTERS and len(rows) > 12:
                break
    except csv.Error:  # Under the wrong separator, a long line is one huge cell.
        pass
    return separator, rows, starts


def _merit(rows: list[Row]) -> tuple[int, int]:
    """How many rows come out with a date and a number; and failing any, how many with a number."""
    places = [(row, _date_place(row)) for row in rows if len(row) > 1]
    dated = sum(place is not None and _has_number(row, but=place) for row, place in places)
    return dated, 0 if dated else sum(_has_number(row) for row, _ in places)


def _date_place(row: Row) -> int | None:
    written = (place for place, cell in enumerate(row[:_LEADING_CELLS]) if is_date(cell))
    return next(written, 0 if row and is_date(row[0], digits=True) else None)


def _cell(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def _has_number(row: Row, but: int | None = None) -> bool:
    return any(is_number(cell) for place, cell in enumerate(row) if cell and place != but)


def has_decimals(row: Row) -> bool:
    return any(re.search(r"[.,]\d", cell) and is_number(cell) for cell in row)


def _first_dated_row(rows: list[Row]) -> tuple[int, int] | None:
    """The place of the dates, and the row at which the body starts."""
    places = Counter(place for row in rows if _has_number(row, but=(place := _date_place(row))))
    undated = places.pop(None, 0)
    for at, row in enumerate(rows):
        if any(map(is_date, row[:_LEADING_CELLS])):
            continue
        for place, name in enumerate(row[:_LEADING_CELLS]):
            if role_of(name) not in ("date", "time") or (places and place not in places and not undated):
                continue
            # Rows of units may follow the header. Any row with numbers belongs to the body.
            for first, below in enumerate(rows[at + 1 :], at + 1):
                cell = _cell(below, place)
                if role_of(cell) in ("date", "time"):
                    break
                if is_date(cell) or _has_number(below):
                    if _date_place(below) in (place, None) and _could_be_dates(
                        rows[first : first + 3], place
                    ):
                        return place, first
                    break
    if not places or 3 * places.total() < undated:
        return None
    place = places.most_common(1)[0][0] or 0
    dated = [is_date(_cell(row, place), digits=True) for row in rows]
    first = next(at for at, row in enumerate(rows) if dated[at] and _has_number(row, but=place))
    while first and (dated[first - 1] or has_decimals(rows[first - 1])):
        first -= 1
    return place, first


def _could_be_dates(rows: list[Row], place: int) -> bool:
    """DATA and YEAR are tickers too, so a column's name does not settle what it holds."""
    cells = [_cell(row, place) for row in rows]
    return any(is_date(cell) or re.fullmatch(r"\d+|\d{5}\.\d+|\d{9,}\.\d+", cell) for cell in cells)


def _first_undated_row(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if _has_number(row))
    width = widths.most_common(1)[0][0] if widths else 1
    header = next(
        (at for at, row in enumerate(rows) if sum(map(bool, row)) >= max(width - 1, min(width, 2))), 0
    )
    return header if has_decimals(rows[header]) else header + 1


def _header(above: list[Row], places: list[int], sample: list[Row]) -> Row | None:
    """The columns' names. Two rows, of assets and of fields, are joined."""
    width = Counter(map(used_width, sample)).most_common(1)[0][0]
    if len(above) > 1 and _cell(above[-2], 1) and not above[-1][0] and all(map(is_currency, above[-1])):
        above = above[:-1]  # A row of currencies.
    named = [at for at, row in enumerate(above) if role_of(_cell(row, places[0])) in ("date", "time")]
    if named and not any(map(is_date, above[named[-1]][:_LEADING_CELLS])):
        above, below = above[: named[-1] + 1], above[named[-1] + 1 :]
        if below and (joined := _joined(above[-1], below[0], places, max(width, len(above[-1])))):
            return joined
    if len(above) > 1 and not any(cell for place, cell in enumerate(above[-1]) if place not in places):
        above = above[:-1]  # pandas gives the name of the index a row of its own.
    if not above:
        return None
    header = above[-1]
    if not named and places == [0] and header[0] and len(header) == width - 1 > 1:
        header = ["", *header]  # R leaves out the name of the dates.
    if not named and used_width(header) < min(width, max(2, width / 2)) and len(above) == 1:
        return None
    if len(above) > 1 and (joined := _joined(above[-2], header, places, max(width, len(header)))):
        return joined
    return header


def _joined(upper: Row, lower: Row, places: list[int], width: int) -> Row | None:
    corner = _cell(upper, places[0])
    if len(places) == 1 and corner.lower() not in ("", "attributes", "field") and not role_of(corner):
        return None  # A title.
    upper = [
        re.sub(r"(?<=[a-z])\.\d+$", "", cell) for cell in upper
    ]  # pandas writes Close.1 for a second Close.
    filled = [""]
    for place in range(width):  # Merged cells leave a name above the first of its columns only.
        filled.append(_cell(upper, place) if len(places) > 1 or place not in places else "")
        filled[-1] = filled[-1] or ("" if place in places else filled[-2])
    pairs = {
        at: (filled[at + 1], _cell(lower, at)) for at in range(width) if at not in places and _cell(lower, at)
    }
    tops, bottoms = [top for top, _ in pairs.values()], [bottom for _, bottom in pairs.values()]
    if not all(tops) or are_fields(tops) == are_fields(bottoms):
        return None
    step = 1 if are_fields(bottoms) else -1
    return [JOINT.join(pairs[at][::step]) if at in pairs else "" for at in range(width)]


def _end_of_body(text: str, separator: str, places: list[int], start: int, counts: bool) -> int:
    """Where the last dated row ends. A row that follows it and has a damaged date stays, to be refused."""
    stop, damaged = len(text), None
    while stop > start:
        begin = max(text.rfind("\n", start, stop - 1) + 1, start)
        row = [cell.strip() for cell in next(cells_of([text[begin:stop].strip(" \n")], separator), [])]
        dates = [_cell(row, place) for place in places]
        filled = any(cell not in GAPS for place, cell in enumerate(row) if place not in places)
        if filled and any(is_date(cell, digits=True) or (counts and is_number(cell)) for cell in dates):
            return damaged or stop
        if not any(row) or not re.search(r"\d", dates[0]) or not _has_number(row, but=places[0]):
            damaged = None
        else:
            damaged = damaged or stop
        stop = begin
    return len(text)
