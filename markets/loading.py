"""`load_market`: from whatever the user names to a checked Market."""

import importlib.util
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import DataError, some_of, unknown
from ..core.options import build
from ..core.reading import Reading
from .calendar import day_text, periods_per_year
from .layouts import to_frames
from .market import Market
from .named import is_named, load_named
from .reading import read_table

logger = logging.getLogger(__name__)

EXAMPLE = "example"

Data = Market | pd.DataFrame | str | os.PathLike[str] | None


def load_market(data: Data = None, assets: Sequence[str] | str | None = None, **reading: Any) -> Market:
    """Read wide closes or FinRL's long format from a CSV or Parquet file or a DataFrame.

    With no `data`, gives 20 US stocks from 1990 to 2022: example data that holds only survivors.
    `assets` selects what is traded; the rest can still serve as benchmark, cash or feature.
    """
    build(Reading, reading)
    if is_named(data):
        data = load_named(str(data))
    market = data if isinstance(data, Market) else _checked(*_read(data))
    if assets is None:
        return market
    names = [name.strip() for name in assets.split(",")] if isinstance(assets, str) else list(assets)
    chosen = market.select(names)
    return replace(_checked({"close": chosen.close, **chosen.columns}, market.source), whole=chosen.whole)


def load_series(spec: str) -> pd.Series:
    """One column of an outside file, named as FILE:COLUMN. Values of any sign are kept."""
    path, _, column = spec.rpartition(":")
    frame = to_frames(read_table(Path(path).expanduser()))["close"]
    if column not in frame:
        raise unknown(f"column of {path}", column, frame.columns)
    return frame[column].dropna()


def _read(data: pd.DataFrame | str | os.PathLike[str] | None) -> tuple[dict[str, pd.DataFrame], str | None]:
    if isinstance(data, pd.DataFrame):
        return to_frames(data), None
    if data is None or data == EXAMPLE:
        return to_frames(read_table(_example_file())), EXAMPLE
    if not isinstance(data, str | os.PathLike):
        raise DataError(f"Prices must be a file's path or a DataFrame, not {type(data).__name__}.")
    path = Path(data).expanduser()
    return to_frames(read_table(path)), str(path.resolve())


def _example_file() -> Path:
    # Importing skfolio takes seconds, and only its file is needed.
    package = importlib.util.find_spec("skfolio")
    if package is None or package.origin is None:
        raise DataError("The example prices come with skfolio, which is not installed. Give --data.")
    return Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"


def _checked(frames: dict[str, pd.DataFrame], source: str | None) -> Market:
    prices = frames["close"].to_numpy()
    if (bad := (prices <= 0) | np.isinf(prices)).any():
        row, column = np.argwhere(bad)[0]
        raise DataError(
            f"{frames['close'].columns[column]} has the price {prices[row, column]:g} on "
            f"{day_text(frames['close'].index[row])}. Prices must be above zero; leave a gap empty."
        )
    missing: Any = np.isnan(prices)
    if (closed := missing.all(axis=1)).any():
        frames = {name: frame.loc[~closed] for name, frame in frames.items()}
    close = frames.pop("close")
    if len(close) < 2:
        raise DataError(f"At least two days of prices are needed, and the data has {len(close)}.")
    if (unpriced := missing.all(axis=0)).any():
        logger.warning("No prices at all for %s, which will never be held.", some_of(close.columns[unpriced]))
    return Market(close, periods_per_year(close.index), frames, source)
