"""A result's files. They replace those of an earlier result, and never one that the user made or changed."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ...agents.weight_table import RESULT_MANIFEST
from ...core.errors import SettingError
from ...core.quoting import as_text
from ...core.storage.files import is_same_file, locked_file, locked_folder, staged, write_bytes
from ...core.storage.manifests import Manifest, digest_of

REPORT, NOTES = "report.html", "backtest-notes.txt"
_OUR_PAGE = b'<meta name="generator" content="foliogym">'
_SEAL = b"\n<!-- sha256 "


def write_result(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    by_policy: Mapping[str, tuple[pd.DataFrame, pd.DataFrame | None]],
    notes: Iterable[str],
    page: str,
    inputs: Iterable[str],
) -> None:
    """`by_policy` has the weights and any decisions. `inputs` are the sources that the backtest read."""
    tables = {f"{name}.csv": table for name, table in tables.items() if not table.empty}
    by_asset = [f"weights/{label}.csv" for label in by_policy]
    by_asset += [f"decisions/{label}.csv" for label, (_, decided) in by_policy.items() if decided is not None]
    lines = "".join(f"{note}\n" for note in notes)
    names = [*tables, *by_asset, *([NOTES] if lines else [])]
    with (
        locked_folder(folder),
        ThreadPoolExecutor(pa.cpu_count()) as threads,
        ExitStack() as until_moved,
        staged(folder, last=REPORT, replacing=replaceable(folder, names, inputs)) as stage,
    ):
        for name, table in tables.items():
            table.to_csv(stage / name)
        list(threads.map(partial(_write_policy, stage), by_policy, by_policy.values()))
        if lines:
            (stage / NOTES).write_text(lines, encoding="utf-8")
        (stage / REPORT).write_bytes(_sealed(page.encode()))
        digests = threads.map(digest_of, [stage / name for name in names])
        until_moved.enter_context(_manifest(folder).changing_to(dict(zip(names, digests, strict=True))))


def write_page(path: Path, page: str) -> None:
    with locked_file(path):
        if path.exists() and not _is_our_page(path):
            raise SettingError(
                f"{path} would be lost: it is not as an earlier report left it. Choose another file."
            )
        write_bytes(path, _sealed(page.encode()))


def replaceable(folder: Path, names: Iterable[str], inputs: Iterable[str] = ()) -> list[Path]:
    """The files of an earlier result that are as it left them. Writing `names` must replace nothing else."""
    manifest = _manifest(folder)
    earlier = [*filter(_is_our_page, [folder / REPORT]), *manifest.untouched()]
    for file in inputs:
        if any(is_same_file(file, other) for other in earlier):
            raise SettingError(
                f"The backtest reads {file}, which its result would replace. Choose another --out."
            )
    manifest.require_replaceable([*names, REPORT], earlier)
    return earlier


def _manifest(folder: Path) -> Manifest:
    return Manifest(folder / RESULT_MANIFEST, "an earlier result")


def _is_our_page(path: Path) -> bool:
    page = path.read_bytes() if path.is_file() else b""
    body, seal, _ = page.rpartition(_SEAL)
    # Pages of the first release have no seal.
    return _OUR_PAGE in page and (not seal or page == _sealed(body))


def _sealed(page: bytes) -> bytes:
    """The page with its own digest at its end, by which an edit shows."""
    return page + _SEAL + hashlib.sha256(page).hexdigest().encode() + b" -->\n"


def _write_policy(folder: Path, label: str, tables: tuple[pd.DataFrame, pd.DataFrame | None]) -> None:
    held, decided = tables
    weights, decisions = (folder / kind / f"{label}.csv" for kind in ("weights", "decisions"))
    weights.parent.mkdir(exist_ok=True)
    _write_weights(held, weights)
    if decided is None:
        return
    decisions.parent.mkdir(exist_ok=True)
    if decided.index.name == held.index.name and decided.equals(held):
        shutil.copyfile(weights, decisions)  # As is usual with no lag, schedule or gap. It halves the time.
    else:
        _write_weights(decided, decisions)


def _write_weights(frame: pd.DataFrame, path: Path) -> None:
    """As `to_csv` does, at full precision, in a tenth of the time."""
    columns = [frame.index.astype(str).to_numpy(), *frame.to_numpy().T]
    table = pa.table(columns, names=[str(place) for place in range(len(columns))])
    with path.open("wb") as file:
        frame.iloc[:0].rename(columns=as_text).to_csv(file, lineterminator="\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(table, file, options)
