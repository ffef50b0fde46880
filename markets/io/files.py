"""From a file or a DataFrame to a `Table`, within the limits of size."""

import csv
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow.parquet
from pandas.io.common import get_handle  # pyright: ignore[reportMissingImports]

from ...core.errors import DataError, FoliogymError, UnsettledError, some_of, unknown
from ...core.settings import Reading
from .table import Table, refuse_size
from .text import has_dated_rows, table_in

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT = (".csv", ".tsv", ".txt", ".tab", ".gz", ".zip", ".bz2", ".xz")

Source = pd.DataFrame | bytes | str | os.PathLike[str]
"""Bytes are the text of a table, in UTF-8."""

MOST_BYTES = 2 * 10**9
MOST_SHEET_CELLS = 20 * 10**6
_SURELY_FITS = 2**28


def read_table(source: Source, reading: Reading, **form: bool) -> Table:
    """The table in a DataFrame or a text, Excel or Parquet file. `form` is as for `text.table_in`."""
    if isinstance(source, pd.DataFrame):
        return Table.of(source, reading)
    if isinstance(source, bytes):
        return table_in(source, reading, "The table", **form)
    if not (path := Path(source).expanduser()).is_file():
        raise DataError(f"There is no file {path}.")
    with reading_from(path):
        try:
            if path.suffix.lower() in PARQUET:
                stored = pyarrow.parquet.read_metadata(path)
                refuse_size(stored.num_rows * stored.num_columns)
                return Table.of(pd.read_parquet(path), reading)
            text = (
                _sheet_text(path, reading) if path.suffix.lower() in EXCEL else _text(path, reading.encoding)
            )
        except (FoliogymError, PermissionError):
            raise
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise DataError(f"It is not a sound {path.suffix} file ({error}).") from error
        return table_in(text, reading, path.name, **form)


@contextmanager
def side_table(source: Source, **form: bool) -> Iterator[Table]:
    """A table beside the prices. The options for reading are not for it, so its refusals name none."""
    try:
        table = read_table(source, Reading(), **form)
        with nullcontext() if isinstance(source, pd.DataFrame | bytes) else reading_from(Path(source)):
            yield table
    except UnsettledError as error:
        advice = "Save it in UTF-8 under plain headers, with dates as 2019-12-31 and numbers as 1234.50."
        raise DataError(error.args[0], advice) from error


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Name the file in whatever is wrong with it."""
    try:
        yield
    except FoliogymError as error:
        raise type(error)(
            f"Cannot read {path}: {' '.join(error.args[0].split())}", *error.args[1:]
        ) from error
    except (OSError, csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"Cannot read {path}: {' '.join(str(error).split())}") from error


def _text(path: Path, encoding: str | None) -> bytes:
    """The text in UTF-8, with a line feed after each line."""
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        # Seeking unpacks an archive without keeping it, and a small one is spared that second pass.
        data = opened.handle.read(_SURELY_FITS) if opened.compression["method"] else b""
        if len(data) in (0, _SURELY_FITS):
            opened.handle.seek(MOST_BYTES)
            _refuse_bytes(MOST_BYTES + len(opened.handle.read(1)))
            opened.handle.seek(0)
            data = opened.handle.read()
    if encoding or not data.isascii():
        # The first encoding that fits is wanted: scoring samples of a table of currency signs picks wrong ones.
        encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
        match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, cp_isolation=encodings).best()
        data = match and match.output()
    if data is None or b"\0" in data:
        raise UnsettledError(
            f"It is damaged, or is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}.",
            "For another encoding, give --encoding.",
        )
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _refuse_bytes(unpacked: int) -> None:
    if unpacked > MOST_BYTES:
        raise DataError(f"It holds over {MOST_BYTES / 1e9:g} GB of text. Split it, or save it as Parquet.")


def _sheet_text(path: Path, reading: Reading) -> bytes:
    """A workbook's table as CSV, so that it is read by the same rules."""

    def written(cell: Any) -> str:
        if not isinstance(cell, float):
            return str(cell).upper() if isinstance(cell, bool) else str(cell)
        text = re.sub(r"(\.\d{3})$", r"\g<1>0", str(cell))  # Now it cannot be taken for thousands.
        return text.replace(".", ",") if reading.decimal == "comma" else text

    _refuse_huge_sheets(path)
    with pd.ExcelFile(path, engine="calamine") as book:
        names = [str(name) for name in book.sheet_names]
        if reading.sheet not in (None, *names):
            raise unknown("sheet", str(reading.sheet), names)
        wanted: Any = [reading.sheet] if reading.sheet else names
        sheets = pd.read_excel(book, wanted, header=None, dtype=object, na_filter=False)
    texts = {
        name: sheet[(sheet != "").any(axis=1)].map(written).to_csv(header=False, index=False).encode()
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    if len(names := [name for name in texts if has_dated_rows(texts[name])] or list(texts)) > 1:
        raise UnsettledError(f"It has several tables: {some_of(names)}.", "Choose one with --sheet.")
    return texts[names[0]].replace(b"\r\n", b"\n") if names else b""


def _refuse_huge_sheets(path: Path) -> None:
    """A sheet is loaded as one rectangle, so a stray cell far away can take all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        _refuse_bytes(sum(member.file_size for member in book.infolist()))
        for member in book.namelist():
            with book.open(member) as part:
                corner = re.search(r'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096).decode("latin-1"))
            columns = sum((ord(c) - 64) * 26**at for at, c in enumerate(corner[1][::-1])) if corner else 0
            if corner and columns * int(corner[2]) > MOST_SHEET_CELLS:
                raise DataError(
                    f"A sheet reaches to {corner[1]}{corner[2]}, past the limit of {MOST_SHEET_CELLS:,} cells. "
                    "Delete any stray cells, or save the table as CSV."
                )
