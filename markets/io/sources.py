"""From what `--data` says to files: one, a folder, a pattern, or several with commas between."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from ...core.errors import DataError
from .files import EXCEL, PARQUET, TEXT

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_SUFFIXES = (*TEXT, *EXCEL, *PARQUET)


def source_text(paths: Paths) -> str:
    """One text that names the same files from any working folder."""
    # A file's own name may be its asset's, so a link to a file is not followed.
    whole = (
        path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in _entries(paths)
    )
    return ",".join(map(str, whole))


def files_in(paths: Paths) -> list[Path]:
    files = []
    for entry in _entries(paths):
        if entry.is_dir():
            found = _tables_among(list(entry.iterdir()))
        elif not entry.exists() and glob.has_magic(str(entry)):
            found = _tables_among([Path(name) for name in glob.glob(str(entry), recursive=True)])  # noqa: PTH207
        else:
            found = [entry]
        if not found:
            raise DataError(f"There are no CSV, TSV, Excel or Parquet files in {entry}.")
        files += found
    return list(dict.fromkeys(files))


def asset_name(path: Path) -> str:
    """The file's name without its endings: BRK.B for BRK.B.csv.gz."""
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    return path.name


def _tables_among(paths: list[Path]) -> list[Path]:
    # Excel leaves a lock file, ~$NAME, beside an open workbook.
    tables = [path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file()]
    return sorted((path for path in tables if not path.name.startswith((".", "~$"))), key=asset_name)


def _entries(paths: Paths) -> list[Path]:
    if not isinstance(paths, str | os.PathLike):
        if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
            raise DataError("A list of prices must hold paths of files.")
        return [Path(path).expanduser() for path in paths]
    if not os.fspath(paths).strip(" ,"):
        raise DataError("--data is empty.")
    pieces, entries = os.fspath(paths).split(","), []
    while pieces:
        # A comma may be part of a name, so the longest run of pieces that exists is one path.
        runs = (count for count in range(min(len(pieces), 8), 1, -1) if _exists(",".join(pieces[:count])))
        count = next(runs, 1)
        entries.append(",".join(pieces[:count]).strip())
        del pieces[:count]
    return [Path(entry).expanduser() for entry in entries if entry]


def _exists(text: str) -> bool:
    # Unlike Path's, these say no to a name that is too long.
    name = str(Path(text.strip()).expanduser())
    return os.path.exists(name) or bool(glob.glob(name, recursive=True))  # noqa: PTH110, PTH207
