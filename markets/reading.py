"""From a file to a table."""

import gzip
import io
from pathlib import Path

import charset_normalizer
import pandas as pd

from ..core.errors import DataError


def read_table(path: Path) -> pd.DataFrame:
    """Read CSV, gzipped CSV or Parquet, with headers and tickers exactly as written."""
    if not path.is_file():
        raise DataError(f"There is no file {path}.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(path)
        data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
        text = str(charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best())
        header = pd.read_csv(io.StringIO(text), header=None, nrows=1, dtype=str, keep_default_na=False).iloc[
            0
        ]
        as_text = {
            i: str for i, name in enumerate(header) if name.strip().lower() in ("tic", "ticker", "symbol")
        }
        table = pd.read_csv(
            io.StringIO(text), header=0, names=range(len(header)), converters=as_text, low_memory=False
        )
        return table.set_axis(list(header), axis=1)
    except (OSError, EOFError, ValueError) as error:
        raise DataError(f"Cannot read {path}: {error}") from error
