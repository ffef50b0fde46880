"""A result's CSV files."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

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
        for label, frame in weights.items():
            frame.rename(columns=as_text).to_csv(stage / "weights" / f"{label}.csv")
    for file in (folder / "weights").glob("*.csv"):
        if file.stem in earlier - weights.keys():
            file.unlink()
    for name, table in tables.items():
        if earlier and table.empty:
            (folder / f"{name}.csv").unlink(missing_ok=True)


def _earlier_labels(folder: Path) -> set[str]:
    """The policies of the result that is being replaced. Other files in the folder are the user's."""
    try:
        return set(pd.read_csv(folder / "metrics.csv", dtype=str, keep_default_na=False)["policy"])
    except (OSError, ValueError, KeyError):
        return set()
