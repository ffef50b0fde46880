"""From CSV to a `Table`: finding the separator, the header and the body, whose cells pandas then parses."""

import csv
import re
import warnings
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from itertools import groupby, islice
from typing import Any

import pandas as pd

from ...core.errors import DataError, UnsettledError
from ...core.notes import note
from ...core.settings import Reading
from .dates import is_date
from .headers import JOINT, LABELS, are_fields, role_of
from .numbers import GAPS, decimal_mark, has_decimals, is_currency, is_number
from .table import Table

Row = list[str]

_HEAD_ROWS = 60
_LEADING = 12  # The cells that tell what a row is.


def table_in(
    text: bytes,
    reading: Reading,
    file: str,
    *,
    dated: bool = True,
    gap_words: bool = True,
    bare: bool = False,
) -> Table:
    """The table among titles and footers. Rows that are not `dated` all belong to it.

    Without `gap_words`, cells such as #N/A stay text. A `bare` table is all rows as text, with no header.
    """
    head = text[: _end_of_head(text)]
    separator = _separator(head)
    if bare:
        cells = pd.DataFrame([row for _, row in _rows(text, separator.replace(" ", ","))]).fillna("")
        return Table(cells.rename(columns=str), reading)
    if not (by_start := dict(_rows(head, separator))):
        raise DataError("There is no table in it.")
    starts, rows = list(by_start), list(by_start.values())
    if (first := _first_of_body(rows, dated, reading)) == len(rows):
        if dated:
            raise DataError("The table has no rows.")
        return Table(pd.DataFrame(columns=rows[-1]), reading)
    places = [at for at, cell in enumerate(rows[first]) if dated and is_date(cell, digits=at == 0)]
    header, currencies = _header(rows[:first], rows[first], places)
    places = places or [at for at, name in enumerate(header) if dated and role_of(name) == "date"][:1]

    start = starts[first]
    text, left_out = _one_table(
        text, start, text[starts[first - 1] : start] if first and dated else b"", separator
    )
    if places:
        text, footer = _without_footer(text, start, separator, places, rows[first])
        left_out += footer
    if lines := [
        line for line in left_out.decode().split("\n") if any(map(is_number, _cells(line, separator)[1:]))
    ]:
        note(
            f"{file}: read its first table, and left out {len(lines):,} row(s) below it, from {lines[0][:40]!r}."
        )
    if b"#" in text and text.find(b"\n#", start) >= 0:
        text = text[:start] + re.sub(rb"\n#(?!N/A).*", partial(_without_comment, separator), text[start:])

    sample = [row for _, row in islice(_rows(text, separator, start), 3)]
    width = max(map(len, [header, *sample]))
    names = _names(header, sample[0], width, reading)
    words = {at for row in sample for at, cell in enumerate(row[:_LEADING]) if _is_label(cell)}
    named = {name for role, name in reading.roles.items() if role in LABELS}
    labels = words | {at for at, name in enumerate(names) if role_of(name) in LABELS or name in named}
    decimal = reading.decimal or "point"
    if not reading.decimal and (separator != "," or b'"' in text):
        cells = (cell for _, row in _rows(text, separator, start) for cell in row)
        decimal = decimal_mark(cells, ".," if separator == ";" else ",")

    gaps, body = GAPS if gap_words else [""], BytesIO(text)
    by_column: Any = labels and {at: [""] if at in labels else gaps for at in range(width)}
    body.seek(start)
    try:
        # A column of numbers with a word far down comes out mixed, which `Table.parse` deals with.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table = pd.read_csv(
                body,
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                dtype=dict.fromkeys(labels, "str") or None,
                na_values=by_column or gaps,
                keep_default_na=False,
                decimal="," if decimal == "comma" else ".",
                skipinitialspace=f"{separator} ".encode() in head,
            )
    except pd.errors.ParserError as error:
        if "EOF inside string" in str(error):
            raise DataError("A quotation mark is never closed, and takes in the rest of the file.") from None
        _refuse_uneven_rows(text, start, separator, names)
        raise
    # pandas fills up a short row in silence.
    if not names[-1] or table[width - 1].hasnans:
        if not names[-1] or b'"' in text or text.count(separator.encode(), start) != len(table) * (width - 1):
            _refuse_uneven_rows(text, start, separator, names)
        table = table.dropna(how="all")
    skipped = "_" if reading.positions else None
    used = [at for at, name in enumerate(names) if name != skipped and (name or table[at].notna().any())]
    table = table if len(used) == width else table[used]
    table.columns = [names[at] for at in used]
    return Table(table, reading, decimal, dict(zip(names, currencies, strict=False)))


def has_dated_rows(text: bytes) -> bool:
    return any(_is_dated(row) for _, row in islice(_rows(text, ","), _HEAD_ROWS))


def _end_of_head(text: bytes) -> int:
    """Titles are short, so the header and some rows are among the first lines, however long those are."""
    stream = BytesIO(text)
    for count, _ in enumerate(line for line in stream if re.match(rb"[^#].*?[\t;|,\d]", line)):
        if count >= _HEAD_ROWS or (count >= 12 and stream.tell() > 50_000):
            break
    return stream.tell()


def _separator(head: bytes) -> str:
    """The mark that the longest run of lines has equally often, outside quotes."""
    lines = list(filter(bytes.strip, re.sub(rb'"[^"]*"', b'""', head).split(b"\n")))
    runs = {
        mark: max(
            len(list(run)) * (count > 0) for count, run in groupby(line.count(ord(mark)) for line in lines)
        )
        for mark in "\t;|,"
        if ord(mark) in head
    }
    best = max(runs, key=runs.__getitem__, default=",")
    return best if runs.get(best, 0) > 1 or not re.search(rb"\n.*[\d\"] +-?\d", head) else " "


def _rows(text: bytes, separator: str, start: int = 0) -> Iterator[tuple[int, Row]]:
    """Each row that is not empty, with where it starts."""
    stream = BytesIO(text)
    stream.seek(start)
    lines = (line.decode().strip(" \n\ufeff") + "\n" for line in stream)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        if any(row := [cell.strip(" \t\n\u00a0\u200b") for cell in row]):
            yield start, row
        start = stream.tell()


def _cells(line: str, separator: str) -> Row:
    return next((row for _, row in _rows(line.encode(), separator)), [])


def _without_comment(separator: str, line: re.Match[bytes]) -> bytes:
    """A row whose date follows a name such as #1 Fund is no comment."""
    return line[0] if any(map(is_date, _cells(line[0].decode(), separator)[1:])) else b"\n"


def _cell(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def _used_width(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _is_label(cell: str) -> bool:
    """A word, or a code such as 000001."""
    return bool(re.fullmatch(r"0\d+", cell)) or not (is_number(cell) or is_date(cell) or cell in GAPS)


def _has_date(row: Row) -> bool:
    return any(is_date(cell, digits=at == 0) for at, cell in enumerate(row[:_LEADING]))


def _is_dated(row: Row) -> bool:
    return _has_date(row) and any(map(is_number, row[1:] if is_date(row[0], digits=True) else row))


def _first_of_body(rows: list[Row], dated: bool, reading: Reading) -> int:
    """Go by the header of the dates, else by the dates, else by the header of the assets, else by width."""

    def below_header(*roles: str) -> int | None:
        given = [reading.roles.get(role) for role in roles]
        for at, row in enumerate(rows):
            for place, name in enumerate(row[:_LEADING]):
                if (role_of(name) in roles or name in given) and not (
                    _has_date(row) or (name.lower() != "date" and has_decimals(row[:_LEADING]))
                ):
                    below = enumerate(rows[at + 1 : at + 5], at + 1)
                    first = next(
                        (at for at, row in below if _has_date(row) or any(map(is_number, row))), None
                    )
                    if "date" not in roles:
                        return first if dated else at + 1
                    if first and re.search(r"\d", _cell(rows[first], place)):
                        return first
        return None

    if dated and (first := below_header("date", "time")):
        return first
    if dated and (first := next((at for at, row in enumerate(rows) if _is_dated(row)), None)) is not None:
        # A row with a damaged date, or only gaps, belongs to the body too.
        while first and (is_date(rows[first - 1][0], digits=True) or has_decimals(rows[first - 1])):
            first -= 1
        return first
    widest = max(map(_used_width, rows))
    top = next(at for at, row in enumerate(rows) if _used_width(row) >= max(widest / 2, min(widest, 2)))
    return below_header("asset", "id") or (top if has_decimals(rows[top]) else top + 1)


def _header(above: list[Row], body: Row, places: list[int]) -> tuple[Row, Row]:
    """The columns' names, with a row of assets and a row of fields joined; and any row of currencies."""
    above = [row for row in above if any(re.search(r"[^-=_:\s]", cell) for cell in row)]
    key, currencies = [*places, 0][0], []
    if len(above) > 1 and not _used_width(above[-1][key + 1 :]) and not any(above[-1][:key]):
        above = above[:-1]  # pandas gives the name of the index a row of its own.
    if len(above) > 1 and _is_of_currencies(above[-1]):
        *above, currencies = above
    named = [
        at
        for at, row in enumerate(above)
        if role_of(_cell(row, key)) in ("date", "time") and not _has_date(row)
    ]
    main = named[-1] if named else len(above) - 1
    for upper in (main, main - 1):
        if (
            places
            and 0 <= upper < len(above) - 1
            and (names := _joined(above[upper], above[upper + 1], places))
        ):
            return names, currencies
    header = above[main] if above else []
    if not named and places == [0] and header and header[0] and len(header) == _used_width(body) - 1 > 1:
        header = ["", *header]  # R leaves out the name of the dates.
    is_title = not named and _used_width(header) < min(_used_width(body), max(2, _used_width(body) / 2))
    return [] if is_title else header, currencies


def _is_of_currencies(row: Row) -> bool:
    return role_of(row[0]) == "currency" or (not row[0] and all(map(is_currency, filter(None, row))))


def _joined(upper: Row, lower: Row, places: list[int]) -> Row | None:
    corner = _cell(upper, places[0])
    if len(places) == 1 and corner.lower() not in ("", "attributes", "field") and not role_of(corner):
        return None  # A title.
    pairs, top = {}, ""
    for at, bottom in enumerate(lower):
        # Merged cells leave a name above the first of its columns only. pandas writes Close.1 for a second Close.
        own = re.sub(r"(?<=[a-z])\.\d+$", "", _cell(upper, at)) if len(places) > 1 or at not in places else ""
        top = own or ("" if at in places else top)
        if bottom and at not in places:
            pairs[at] = (top, bottom)
    tops, bottoms = [top for top, _ in pairs.values()], [bottom for _, bottom in pairs.values()]
    if not all(tops) or are_fields(tops) == are_fields(bottoms):
        return None
    step = 1 if are_fields(bottoms) else -1
    return [JOINT.join(pairs[at][::step]) if at in pairs else "" for at in range(len(lower))]


def _names(header: Row, row: Row, width: int, reading: Reading) -> Row:
    if reading.positions:
        if len(reading.positions) > width:
            raise DataError(
                f"--columns has {len(reading.positions)} names, and the table has {width} columns."
            )
        return [*reading.positions, *["_"] * (width - len(reading.positions))]
    if not header and not (_used_width(row) == 2 and is_date(row[0], digits=True)):
        raise UnsettledError(
            "Its columns have no names.",
            "Give them in order, as in --columns date,open,high,low,close,volume.",
        )
    return [*(header or ["date", "close"]), *[""] * width][:width]


def _one_table(text: bytes, start: int, header: bytes, separator: str) -> tuple[bytes, bytes]:
    """The text without the header where joining files has repeated it; and any further tables.

    A further table has a title, and dates that the first has too or that are of another kind.
    """
    mark = b"\n" + header.strip()
    if not header or (end := text.find(mark, start)) < 0:
        return text, b""
    title = _cells(text[start:end].decode().rstrip().rpartition("\n")[2], separator)
    first, again = (next(_rows(text, separator, at), (0, [""]))[1][0] for at in (start, end + len(mark)))
    if (
        _used_width(title) == 1
        and not title[0].startswith("#")
        and (len(again) != len(first) or again == first)
    ):
        return text[:end].rstrip().rpartition(b"\n")[0], text[end + len(mark) :]
    return text[:start] + text[start:].replace(mark, b"\n"), b""


def _without_footer(
    text: bytes, start: int, separator: str, places: list[int], first: Row
) -> tuple[bytes, bytes]:
    """Cut the text after its last dated row. A row with a damaged date stays, to be refused."""
    stop, length = len(text), len(_cell(first, places[0]))
    while (begin := text.rfind(b"\n", start, stop - 1) + 1) > start:
        row = _cells(text[begin:stop].decode(), separator)
        key = _cell(row, places[0])
        like_first = abs(len(key) - length) <= 1 or (length < 6 and key.isdigit())
        if sum(map(bool, row)) > 1 and (
            any(is_date(_cell(row, at), digits=True) for at in places)
            or (like_first and key[:1].isdigit() and sum(map(is_number, row)) > key.isdigit())
        ):
            break
        stop = begin
    return text[:stop], text[stop:]


def _refuse_uneven_rows(text: bytes, start: int, separator: str, names: Row) -> None:
    """A row that lost or gained a cell would give its prices to the wrong assets."""

    def line(at: int) -> int:
        return text.count(b"\n", 0, at) + 1

    width, short, has_empty_ends = _used_width(names), [], False
    for at, row in _rows(text, separator, start):
        if len(row) > len(names) or any(map(is_number, row[width:])):
            raise DataError(
                f"Line {line(at)} has more cells than the header. Is there a number with a comma outside quotes?"
            )
        short += [(at, len(row))] if 1 < len(row) < width else []
        has_empty_ends |= not row[-1]
    # Some programs always leave off the empty cells at the end of a row.
    if short and (len(short) == 1 or has_empty_ends or separator == " "):
        raise DataError(
            f"Line {line(short[0][0])} has {short[0][1]} cells, and the header has {width}. "
            "Is the file cut short? Leave a gap as an empty cell."
        )
