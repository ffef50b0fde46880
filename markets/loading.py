"""`load_market`: from whatever the user names to a checked Market."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError, unknown
from ..core.notes import collected_notes, keep, note
from ..core.options import build, values_of
from ..core.parallel import carried
from ..core.progress import progress
from ..core.reading import Reading
from .calendar import day_text, periods_per_year
from .headers import role_of
from .joining import Frames, dated_when_known, joined
from .layouts import Part, to_parts
from .market import Market
from .named import is_named, load_named
from .reading import read_table, reading_from
from .returns import hint_of_returns, prices_from, refuse_relatives
from .sources import Paths, asset_name, files_in, source_text
from .summary import doubts

EXAMPLE = "example"
PERCENT_SIGNS = "percent_signs"

Data = Market | pd.DataFrame | Paths | None


def load_market(data: Data = None, assets: Sequence[str] | str | None = None, **reading: Any) -> Market:
    """Read prices from a file, a folder, a pattern, several paths or a DataFrame, in any usual layout.

    With no `data`, gives 20 US stocks from 1990 to 2022: example data that holds only survivors.
    `assets` selects what is traded; the rest can still serve as benchmark, cash or feature.
    `reading` are the fields of `Reading`, which settle what a file leaves ambiguous.
    """
    options = build(Reading, reading)
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values_of(options).items()
        if value
    }
    if is_named(data):
        data = load_named(str(data))
    if isinstance(data, Market):
        for name in [name for name in given if given[name] != data.reading.get(name)]:
            raise SettingError(
                f"--{name.replace('_', '-')} is for reading a file or a DataFrame, and none is read."
            )
        market = data
        keep(market.notes)
    else:
        with collected_notes() as notes:
            market = _read(data, options)
        market = replace(market, source=source_of(data), reading=given, notes=tuple(notes))
    if assets is not None:
        names = [name.strip() for name in assets.split(",")] if isinstance(assets, str) else list(assets)
        chosen = market.select(names)
        traded = _checked({"close": chosen.close, **chosen.columns})
        market = replace(
            chosen, close=traded.close, columns=traded.columns, periods_per_year=traded.periods_per_year
        )
    # The example prices are adjusted: their jumps are real.
    if not isinstance(data, Market) and market.source != EXAMPLE:
        for doubt in (doubted := doubts(market)):
            note(doubt)
        market = replace(market, notes=(*market.notes, *doubted))
    return market


@carried
def load_series(spec: str) -> pd.Series:
    """One column of an outside file, named as FILE:COLUMN. Values of any sign are kept.

    Cells such as 5% become fractions, and `attrs[PERCENT_SIGNS]` then says so.
    """
    series = _column_of(spec, Reading())
    if 0 < series.abs().max() < 1:
        as_written = _column_of(spec, Reading(values="percent-returns"))
        series.attrs[PERCENT_SIGNS] = as_written.round(9).equals((100 * series).round(9))
    return series


def _column_of(spec: str, reading: Reading) -> pd.Series:
    text, _, column = spec.rpartition(":")
    path = Path(text).expanduser()
    try:
        frames = joined(_parts(path, reading))
    except DataError as error:
        if " --" not in str(error):
            raise
        raise DataError(
            f"{error} Such options apply to --data only, so this file must be made plain."
        ) from error
    close = frames["close"]
    if column in close:
        return close[column].dropna()
    # In a file of one asset's bars, the column is a field. Its close is the adjusted one, if there is one.
    fields = {name: frame.iloc[:, 0] for name, frame in frames.items()} if close.shape[1] == 1 else {}
    role = role_of(column)
    name = column if column in fields else "close" if role in ("adjusted", "price", "return") else role
    if name not in fields:
        raise unknown(f"column of {path}", column, [*close.columns, *fields])
    return fields[name].dropna().rename(column)


def source_of(data: Data) -> str | None:
    """What `Market.source` is for this data."""
    if isinstance(data, Market):
        return data.source
    if isinstance(data, pd.DataFrame | pd.Series):
        return None
    if data is None or data == EXAMPLE or is_named(data):
        return str(data or EXAMPLE)
    return source_text(data)


def _read(data: pd.DataFrame | Paths | None, reading: Reading) -> Market:
    if isinstance(data, pd.DataFrame | pd.Series):
        parts = to_parts(pd.DataFrame(data).copy(), reading)
    elif isinstance(data, str | os.PathLike | list | tuple | None):
        files, parts = [_example_file()] if data in (None, EXAMPLE) else files_in(data), []
        with progress("Reading prices", len(files)) as advance:
            for path in files:
                parts += _parts(path, reading)
                advance(1)
    else:
        raise DataError(f"Prices must be a file's path or a DataFrame, not {type(data).__name__}.")
    frames = joined(parts, keep_times=isinstance(data, pd.DataFrame | pd.Series))
    if reading.stale:
        frames["close"] = _without_repeats(frames["close"], reading.stale)
    frames = dated_when_known(frames, reading.slow_dates)
    if reading.values is None:
        refuse_relatives(frames["close"].to_numpy())
    elif reading.values != "prices":
        close = prices_from(frames["close"], reading.values)
        # Opens, highs and lows are not on the scale of prices that were built from returns.
        others = frames.keys() - {"close", "open", "high", "low"}
        frames = {name: frames[name].reindex(close.index) for name in frames if name in others} | {
            "close": close
        }
    unused = dict.fromkeys(name for part in parts for name in part.unused if name)
    return replace(_checked(frames), unused=tuple(unused))


def _parts(path: Path, reading: Reading) -> list[Part]:
    table = read_table(path, reading)
    with reading_from(path):
        return [replace(part, origin=path.name) for part in to_parts(table, reading, asset_name(path))]


def _example_file() -> Path:
    # Importing skfolio takes seconds, and only its file is needed.
    package = importlib.util.find_spec("skfolio")
    if package is None or package.origin is None:
        raise DataError("The example prices come with skfolio, which is not installed. Give --data.")
    return Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"


def _without_repeats(close: pd.DataFrame, assets: Sequence[str]) -> pd.DataFrame:
    for asset in assets:
        if asset not in close:
            raise unknown("asset in --stale", asset, close.columns)
    return close.mask((close == close.ffill().shift()).to_numpy() & close.columns.isin(assets))


def _checked(frames: Frames) -> Market:
    prices = frames["close"].to_numpy()
    frames["close"] = pd.DataFrame(
        prices, frames["close"].index, frames["close"].columns, copy=False
    )  # One block.
    if not 0 < prices.min() <= prices.max() < np.inf:  # So also where there are gaps.
        _refuse_bad_prices(frames["close"])
        if (worthless := frames["close"] == 0).any(axis=None):
            frames["close"] = frames["close"].mask(worthless.cumsum() > 1)
        missing: Any = np.isnan(prices)
        if (closed := missing.all(axis=1)).any():
            frames = {name: frame.loc[~closed] for name, frame in frames.items()}
    close = frames.pop("close")
    if len(close) < 2:
        raise DataError(f"At least two days of prices are needed, and the data has {len(close)}.")
    bars = [name for name in ("open", "high", "low", "volume") if name in frames]
    return Market(close, periods_per_year(close.index), {name: frames[name] for name in bars} | frames)


def _refuse_bad_prices(close: pd.DataFrame) -> None:
    prices = close.to_numpy()
    bad = (prices < 0) | np.isinf(prices)
    if (zero := prices == 0).any():  # Only after an asset's last price is it a total loss.
        priced_so_far = (prices > 0).cumsum(axis=0)
        bad |= zero & ((priced_so_far < priced_so_far[-1]) | (priced_so_far == 0))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        advice = hint_of_returns(prices) or "Prices must be above zero; leave a gap empty."
        raise DataError(
            f"{close.columns[column]} has the price {prices[row, column]:g} on {day_text(close.index[row])}. {advice}"
        )
