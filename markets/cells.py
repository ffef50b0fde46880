"""From text to a table of numbers, and of dates and tickers as written."""

import math
import re
from contextlib import suppress
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.errors import DataError
from ..core.notes import note
from ..core.reading import Reading
from .headers import are_fields, role_of
from .numbers import GAPS, decimal_mark, is_number, parse_numbers, text_columns
from .outline import Outline, cells_of, has_decimals, outline, used_width

_SAMPLE_CELLS = 500
_SAMPLE_COLUMNS = 64
_PLAIN = {"point": re.compile(r"-?\d*\.?\d*(e[-+]?\d+)?"), "comma": re.compile(r"-?\d*,?\d*")}


def table_in(text: str, reading: Reading, file: str, gaps: list[str]) -> pd.DataFrame:
    shape = outline(text)
    names = _names(shape, reading)
    labels = {*shape.date_places}
    for at, name in enumerate(names):
        # FUND and TIC are tickers too, with prices below them.
        if role_of(name) in ("asset", "label", "time") and not any(
            has_decimals(row[at : at + 1]) for row in shape.sample
        ):
            labels.add(at)
    decimal = reading.decimal or _decimal_of_sample(shape, labels)

    table = None
    if decimal is not None:
        with suppress(pa.ArrowInvalid):
            table = _regular_rows(text, shape, len(names), labels, decimal, gaps)
    if table is None:
        table = _any_rows(text, shape, names)
    texts = text_columns(table)
    if any("\n" in cell for at in texts for cell in table[at].iloc[-1:].dropna()):
        raise DataError("A quotation mark is never closed, and takes in the rest of the file.")
    texts = [at for at in texts if at not in labels]
    if decimal is None:
        decimal = decimal_mark(table[texts].to_numpy().ravel(), separator=shape.separator) or "point"
    for at in texts:
        numbers, bad = parse_numbers(table[at], decimal, reading, gaps)
        if not bad.any():
            table.isetitem(at, numbers)
    for at in text_columns(table):
        if (empty := table[at] == "").any():
            table[at] = table[at].mask(empty)

    for at in range(used_width(names), len(names)):
        if table[at].dtype.kind == "f" and len(filled := table[table[at].notna()]):
            raise _too_many_cells(f"The row for {filled.iloc[0, [*shape.date_places, 0][0]]}")
    footer = [
        line
        for line in text[shape.stop :].split("\n")
        if any(map(is_number, line.split(shape.separator)[1:]))
    ]
    for line in text[shape.stop :].split("\n") if gaps != GAPS else ():
        if words := set(line.split(shape.separator)[1:]).intersection(GAPS).difference(gaps):
            raise DataError(f"{min(words)!r} in the row {line[:40]!r} is not a number.")
    if footer:
        note(f"{file}: left out {len(footer)} row(s) below the table, from {footer[0][:40]!r}.")
    skipped = None if reading.columns is None else "_"
    used = [at for at, name in enumerate(names) if name != skipped and (name or table[at].notna().any())]
    return (table if len(used) == len(names) else table[used]).set_axis([names[at] for at in used], axis=1)


def _names(shape: Outline, reading: Reading) -> list[str]:
    header, places = shape.header, shape.date_places
    width = max(map(len, [*shape.sample, header or []]))
    if reading.columns is not None:
        if len(reading.columns) > width:
            raise DataError(f"--columns has {len(reading.columns)} names, and the table has {width} columns.")
        return [*reading.columns, *["_"] * (width - len(reading.columns))]
    if header is None:
        if places != [0] or max(map(used_width, shape.sample)) != 2:
            raise DataError(
                "Its columns have no names. Give them in order, as in --columns date,open,high,low,close,volume."
            )
        header = ["date", "close"]
    if not places and are_fields(header) and len(set(header)) < len(header):
        raise DataError("The table has no dates. Save it again with them: index=False leaves them out.")
    names = [*header, *[""] * (width - len(header))]
    if names[0] == "row":  # Row numbers, as a backtest on data without dates writes them.
        return names
    if places and not any(role_of(names[at]) in ("date", "time") for at in places):
        names[places[0]] = "date"
    firsts = [row[0] for row in shape.sample]
    in_order = len(firsts) >= 10 and firsts in (sorted(set(firsts)), sorted(set(firsts), reverse=True))
    if not places and in_order and all(re.fullmatch(r"\d{4,}", cell) for cell in firsts):
        names[0] = "date"  # No price rises on every bar in whole numbers.
    return [name or ("date" if at in places else "") for at, name in enumerate(names)]


def _decimal_of_sample(shape: Outline, labels: set[int]) -> str | None:
    cells = (cell for row in shape.sample for at, cell in enumerate(row) if cell and at not in labels)
    sample = list(islice(cells, _SAMPLE_CELLS))
    if shape.separator != ";" and not any("," in cell for cell in sample):
        return "point"
    return decimal_mark(sample, sure=False)


def _regular_rows(
    text: str, shape: Outline, width: int, labels: set[int], decimal: str, gaps: list[str]
) -> pd.DataFrame | None:
    """The quick way, for a body whose rows are all like its first ones. Arrow raises on any other."""
    if shape.separator == " " or f'{shape.separator} "' in text[shape.start : shape.start + 10_000]:
        return None
    first_cells = (pair for row in shape.sample[:20] for pair in enumerate(row[:_SAMPLE_COLUMNS]))
    texts = labels | {
        at for at, cell in first_cells if not _PLAIN[decimal].fullmatch(cell) and cell not in gaps
    }
    whole = pa.array([text], pa.large_string()).buffers()[2]
    start = len(text[: shape.start].encode())
    body = whole[start : len(whole) - len(text[shape.stop :].encode())]
    types = {str(at): pa.large_string() if at in texts else pa.float64() for at in range(width)}
    # Each block costs time for each column, so a wide table gets large ones, in an even number.
    blocks = 2 * math.ceil(len(body) / min(max(2**21, 20_000 * width), 2**28))
    block_size = max(2**20, len(body) // max(blocks, 1) + 1)
    table = (
        pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=list(types), block_size=block_size),
            pyarrow.csv.ParseOptions(delimiter=shape.separator, newlines_in_values='"' in text),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=gaps, decimal_point="," if decimal == "comma" else "."
            ),
        )
        .to_pandas()
        .set_axis(range(width), axis=1)
    )
    keys = table[[*shape.date_places, 0][0]]
    odd = keys.hasnans if keys.dtype.kind == "f" else not keys.str.match(r"[^#]*\d").all()
    return None if odd else table


def _any_rows(text: str, shape: Outline, names: list[str]) -> pd.DataFrame:
    """The body as text, without empty rows, comments, and the header where joining files has repeated it."""
    header = (shape.header or [])[: used_width(shape.header or [])]
    lines = (f"{line.strip(' ')}\n" for line in text[shape.start : shape.stop].split("\n"))
    reader, lines_above = cells_of(lines, shape.separator), text.count("\n", 0, shape.start)
    rows, short, has_empty_ends, width = [], [], False, used_width(names)
    for row in reader:
        row = [cell.strip(" \t") for cell in row]
        if not any(row) or row[0].startswith("#") or (header and row[: len(header)] == header):
            continue
        if used_width(row) > len(names):
            raise _too_many_cells(f"Line {lines_above + reader.line_num}")
        if 1 < len(row) < width:
            short.append(f"Line {lines_above + reader.line_num} has {len(row)} cells")
        has_empty_ends |= not row[-1]
        rows.append([*row, *[""] * (len(names) - len(row))][: len(names)])
    # A row that lost a cell would give its prices to the wrong assets. But some programs always leave
    # off the empty cells at the end of a row.
    if short and (len(short) == 1 or has_empty_ends or shape.separator == " "):
        raise DataError(
            f"{short[0]}, and the header has {width}. Is the file cut short? Leave a gap as an empty cell."
        )
    return pd.DataFrame(rows, columns=range(len(names)), dtype=str)


def _too_many_cells(row: str) -> DataError:
    return DataError(f"{row} has more cells than the header. Is there a number with a comma outside quotes?")
