"""A result's CSV files."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.files import staged
from ..core.spreadsheets import as_text


def write_tables(
    folder: Path, tables: Mapping[str, pd.DataFrame], weights: Mapping[str, pd.DataFrame]
) -> None:
    earlier = _earlier_labels(folder)
    with staged(folder) as stage:
        for name, table in tables.items():
            if not table.empty:
                table.to_csv(stage / f"{name}.csv")
        (stage / "weights").mkdir()
        with ThreadPoolExecutor(pa.cpu_count()) as writers:
            paths = [stage / "weights" / f"{label}.csv" for label in weights]
            list(writers.map(_write_numbers, weights.values(), paths))
    for file in (folder / "weights").glob("*.csv"):
        if file.stem in earlier - weights.keys():
            file.unlink()
    for name, table in tables.items():
        if earlier and table.empty:
            (folder / f"{name}.csv").unlink(missing_ok=True)


def _write_numbers(frame: pd.DataFrame, path: Path) -> None:
    """As `to_csv` does, at full precision, in a tenth of the time."""
    columns = [frame.index.astype(str).to_numpy(), *frame.to_numpy().T]
    table = pa.table(columns, names=[str(place) for place in range(len(columns))])
    with path.open("wb") as file:
        frame.iloc[:0].rename(columns=as_text).to_csv(file, lineterminator="\n")
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )


def _earlier_labels(folder: Path) -> set[str]:
    """The policies of the result that is being replaced. Other files in the folder are the user's."""
    try:
        return set(pd.read_csv(folder / "metrics.csv", dtype=str, keep_default_na=False)["policy"])
    except (OSError, ValueError, KeyError):
        return set()
