"""From a file to a table."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
import pyarrow as pa

from ..core.errors import DataError, some_of, unknown
from ..core.reading import Reading
from .cells import table_in
from .numbers import GAPS
from .outline import outline

PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEXT = (".csv", ".tsv", ".txt", ".tab", ".gz")


def read_table(path: Path, reading: Reading | None = None, *, gap_words: bool = True) -> pd.DataFrame:
    """The table in a text, Excel or Parquet file. Headers, dates and tickers stay as written.

    Without `gap_words`, so do cells such as #N/A, and only an empty cell is a gap.
    """
    reading = reading or Reading()
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    with reading_from(path):
        if path.suffix.lower() in PARQUET:
            return _parquet(path)
        return table_in(text_in(path, reading), reading, path.name, GAPS if gap_words else [""])


def text_in(path: Path, reading: Reading) -> str:
    """A text file's contents, or a workbook's table as CSV."""
    return _sheet_text(path, reading) if path.suffix.lower() in EXCEL else _text(path)


@contextmanager
def reading_from(path: Path) -> Iterator[None]:
    """Name the file in whatever is wrong with it."""
    try:
        yield
    except (OSError, EOFError, ValueError, zlib.error, csv.Error, pa.ArrowException) as error:
        raise DataError(f"Cannot read {path}: {' '.join(str(error).split())}") from error


def _parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except Exception as error:  # Damaged metadata fails in many ways.
        raise DataError(f"It is not a sound Parquet file ({error}).") from error


def _text(path: Path) -> str:
    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    # The first encoding that fits is wanted: scoring samples of a table of currency signs picks wrong ones.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, cp_isolation=encodings).best()
    if match is None or "\0" in (text := str(match)):
        raise DataError("It is damaged, or is not text in UTF-8, UTF-16 or Windows-1252.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _sheet_text(path: Path, reading: Reading) -> str:
    """A workbook's table as CSV, so that it is read by the same rules."""
    try:
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    except Exception as error:  # calamine's errors are its own.
        raise DataError(f"It is not a sound workbook ({error}).") from error

    def written(cell: Any) -> str:
        if isinstance(cell, float) and reading.decimal == "comma":
            return str(cell).replace(".", ",")
        if isinstance(cell, float) and re.search(r"\.\d{3}$", str(cell)):
            return f"{cell}0"  # Now it cannot be taken for thousands.
        return str(cell).upper() if isinstance(cell, bool) else str(cell)

    if reading.sheet is not None and reading.sheet not in sheets:
        raise unknown("sheet", reading.sheet, map(str, sheets))
    texts = {
        name: sheet.map(written).to_csv(header=False, index=False, lineterminator="\n")
        for name, sheet in sheets.items()
        if reading.sheet in (None, name) and not sheet.empty
    }
    dated = []
    for name, text in texts.items():
        with suppress(DataError):
            dated += [name] if outline(text).date_places else []
    if len(names := dated or list(texts)) > 1:
        raise DataError(f"It has several tables: {some_of(names)}. Choose one with --sheet.")
    return texts[names[0]] if names else ""
