"""A result's files. They replace those of an earlier result, and never one that the user made or changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.errors import SettingError
from ..core.files import is_same_file, staged
from ..core.spreadsheets import as_text

REPORT = "report.html"
_DIGESTS = ".foliogym-result.json"
_OUR_PAGE = b'<meta name="generator" content="foliogym">'


def write_result(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    weights: Mapping[str, pd.DataFrame],
    page: str,
    inputs: Iterable[str],
) -> None:
    """`inputs` are the sources that the backtest read."""
    tables = {f"{name}.csv": table for name, table in tables.items() if not table.empty}
    weights = {f"weights/{label}.csv": frame for label, frame in weights.items()}
    names = [*tables, *weights]
    earlier = replaceable(folder, names, inputs)
    with staged(folder, last=_DIGESTS) as stage, ThreadPoolExecutor(pa.cpu_count()) as threads:
        for name, table in tables.items():
            table.to_csv(stage / name)
        (stage / "weights").mkdir()
        list(threads.map(_write_weights, weights.values(), [stage / name for name in weights]))
        (stage / REPORT).write_text(page, encoding="utf-8")
        digests = threads.map(_digest, [stage / name for name in names])
        (stage / _DIGESTS).write_text(json.dumps(dict(zip(names, digests, strict=True)), indent=2))
    for file in earlier:
        # On some disks, names that differ in case are one file.
        if not any(is_same_file(file, folder / name) for name in names):
            file.unlink()


def replaceable(folder: Path, names: Iterable[str], inputs: Iterable[str] = ()) -> list[Path]:
    """The tables of an earlier result that are as it left them. Writing `names` must replace nothing else."""
    if folder.is_file():
        raise SettingError(f"--out must be a folder, and {folder} is a file.")
    digests = {}
    with suppress(FileNotFoundError, ValueError):
        digests = dict(json.loads((folder / _DIGESTS).read_bytes()))
    earlier = [
        file
        for file in (*folder.glob("*.csv"), *folder.glob("weights/*.csv"))
        if (digest := digests.get(file.relative_to(folder).as_posix())) and digest == _digest(file)
    ]
    for file in inputs:
        if any(is_same_file(file, other) for other in earlier):
            raise SettingError(
                f"The backtest reads {file}, which its result would replace. Choose another --out."
            )
    page = folder / REPORT
    ours = [*earlier, page] if page.is_file() and _OUR_PAGE in page.read_bytes() else earlier
    for file in (*(folder / name for name in names), page):
        if file.exists() and not any(map(file.samefile, ours)):
            raise SettingError(
                f"{file} would be lost: it is not as an earlier result left it. Move it, or choose another --out."
            )
    return earlier


def _write_weights(frame: pd.DataFrame, path: Path) -> None:
    """As `to_csv` does, at full precision, in a tenth of the time."""
    columns = [frame.index.astype(str).to_numpy(), *frame.to_numpy().T]
    table = pa.table(columns, names=[str(place) for place in range(len(columns))])
    with path.open("wb") as file:
        frame.iloc[:0].rename(columns=as_text).to_csv(file, lineterminator="\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(table, file, options)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
