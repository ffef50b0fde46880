"""A result's CSV files. They replace those of an earlier result, and never a file of the user's."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.errors import SettingError
from ..core.files import staged
from ..core.spreadsheets import as_text

_BY_POLICY = ("metrics", "seeds", "factors", "forecasts")


def write_tables(
    folder: Path, tables: Mapping[str, pd.DataFrame], weights: Mapping[str, pd.DataFrame]
) -> None:
    tables = {name: table for name, table in tables.items() if not table.empty}
    names = [*tables, *(f"weights/{label}" for label in weights)]
    refuse_foreign_files(folder, names)
    earlier = _earlier_result(folder)
    with staged(folder) as stage, ThreadPoolExecutor(pa.cpu_count()) as writers:
        for name, table in tables.items():
            table.to_csv(stage / f"{name}.csv")
        (stage / "weights").mkdir()
        list(
            writers.map(
                _write_numbers, weights.values(), [stage / "weights" / f"{label}.csv" for label in weights]
            )
        )
    written = [folder / f"{name}.csv" for name in names]
    for file in earlier.values():
        if not any(map(file.samefile, written)):  # On some disks, names that differ in case are one file.
            file.unlink()


def refuse_foreign_files(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which one of these tables would replace a file that no result wrote."""
    earlier = _earlier_result(folder)
    for name in names:
        if (file := folder / f"{name}.csv").exists() and not any(map(file.samefile, earlier.values())):
            raise SettingError(
                f"{file} is not part of an earlier result, and would be lost. Choose another --out."
            )


def _write_numbers(frame: pd.DataFrame, path: Path) -> None:
    """As `to_csv` does, at full precision, in a tenth of the time."""
    columns = [frame.index.astype(str).to_numpy(), *frame.to_numpy().T]
    table = pa.table(columns, names=[str(place) for place in range(len(columns))])
    with path.open("wb") as file:
        frame.iloc[:0].rename(columns=as_text).to_csv(file, lineterminator="\n")
        pyarrow.csv.write_csv(
            table, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        )


def _earlier_result(folder: Path) -> dict[str, Path]:
    """The files of the result that is in the folder, by their tables' names."""
    names = [name for name in _BY_POLICY if _policies_in(folder / f"{name}.csv")]
    if labels := _policies_in(folder / "metrics.csv"):
        names += [
            "returns",
            *(f"weights/{file.stem}" for file in folder.glob("weights/*.csv") if file.stem in labels),
        ]
    return {name: file for name in names if labels and (file := folder / f"{name}.csv").exists()}


def _policies_in(file: Path) -> set[str]:
    try:
        return set(pd.read_csv(file, dtype=str, keep_default_na=False, usecols=["policy"])["policy"])
    except (OSError, ValueError):
        return set()
