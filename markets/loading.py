"""`load_market`: from whatever the user names to a checked Market."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError, flag, unknown
from ..core.notes import collected_notes, keep, note
from ..core.progress import progress
from ..core.settings import Job, Reading, settings, stored_as, takes, values_of
from ..core.settings.shared import Names
from .calendar import periods_per_year
from .datasets.named import is_named, load_named
from .io.files import read_table, reading_from
from .io.joining import dated_when_known, joined, without
from .io.layouts import Part, to_parts
from .io.sources import Paths, asset_name, files_in, source_text
from .market import JUMPS_SETTLED, MONEY_VOLUME, UNADJUSTED_CLOSE, Market
from .prices.checks import find_bad_prices, find_other_currencies
from .prices.jumps import settle_jumps
from .prices.returns import previous_prices, prices_from, refuse_relatives
from .prices.total_returns import add_delisting_returns, follow_total_returns
from .summary import doubts

EXAMPLE = "example"

Data = Market | pd.DataFrame | Paths | None
Prices = Annotated[Data, stored_as(Any)]


@settings
class _Loading(Job, Reading):
    data: Prices = field(default=None, kw_only=False)
    """A file, a folder, a pattern, several paths, a DataFrame, olps:NAME or synthetic:NAME. Default: 20 US stocks
    from 1990 to 2022, example data that holds only survivors."""
    assets: Names = field(default=None, kw_only=False)
    """The assets to trade. The others can still be a benchmark or a feature. Default: all."""


@settings
class OnPrices(Job):
    """A job whose first argument is the prices."""

    market: Prices = field(default=None, kw_only=False)
    """A `Market`, or anything that `load_market` takes. Default: that of the saved runs, or else the example data."""


@takes(_Loading)
def load_market(job: _Loading) -> Market:
    """Read prices in any usual layout, and check them. The keywords settle what a file leaves ambiguous.

    >>> load_market(assets="AAPL,KO")
    2 assets, 8,313 bars, 1990-01-02 to 2022-12-28
    """
    return read_market(job.data, job.assets, job.part(Reading))


def read_market(data: Data, names: Sequence[str] | None, options: Reading) -> Market:
    given = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in values_of(options).items()
        if value
    }
    if is_named(data):
        data = load_named(str(data))
    if isinstance(data, Market):
        for name in [name for name in given if given[name] != data.reading.get(name)]:
            raise SettingError(f"{flag(name)} is for reading a file or a DataFrame, and none is read.")
        market = data
        keep(market.notes)
    else:
        with collected_notes() as notes:
            market = _read(data, options, names)
        market = replace(market, source=source_of(data), reading=given, notes=tuple(notes))
    if names is not None:
        chosen = market.select(list(names))
        traded = _market(chosen.close, dict(chosen.columns))
        market = replace(
            chosen, close=traded.close, columns=traded.columns, periods_per_year=traded.periods_per_year
        )
    if not isinstance(data, Market) and market.source != EXAMPLE:
        for doubt in (doubted := doubts(market)):
            note(doubt)
        market = replace(market, notes=(*market.notes, *doubted))
    return market


def source_of(data: Data) -> str | None:
    """What `Market.source` is for this data."""
    if isinstance(data, Market):
        return data.source
    if isinstance(data, pd.DataFrame | pd.Series):
        return None
    if data is None or data == EXAMPLE or is_named(data):
        return str(data or EXAMPLE)
    return source_text(data)


def _parts_in(path: Path, reading: Reading) -> list[Part]:
    table = read_table(path, reading)
    with reading_from(path):
        parts = to_parts(table, asset_name(path))
    for part in parts:
        part.origin = path.name
        part.faults = {asset: f"Cannot read {path}: {fault}" for asset, fault in part.faults.items()}
    return parts


def _read(data: pd.DataFrame | Paths | None, reading: Reading, assets: Sequence[str] | None) -> Market:
    """All of the data's assets. A fault is raised if it is in one of `assets`, and else kept for later."""
    if isinstance(data, pd.DataFrame | pd.Series):
        if reading.positions:
            raise SettingError("Name a DataFrame's columns by role, as in columns='date=day,close=last'.")
        part = joined(to_parts(read_table(pd.DataFrame(data).copy(), reading)), keep_times=True)
    elif isinstance(data, str | os.PathLike | list | tuple | None):
        files, parts = [_example_file()] if data in (None, EXAMPLE) else files_in(data), []
        with progress("Reading prices", len(files)) as advance:
            for path in files:
                parts += _parts_in(path, reading)
                advance(1)
        part = joined(parts)
    else:
        raise DataError(f"Prices must be a file's path or a DataFrame, not {type(data).__name__}.")
    if (
        data.attrs.get(JUMPS_SETTLED)
        if isinstance(data, pd.DataFrame | pd.Series)
        else data in (None, EXAMPLE)
    ):
        part.adjusted = set(part.assets)
    traded = part.assets if assets is None else assets
    part = _priced(
        dated_when_known(_without_repeats(part, reading.stale), reading.slow_dates), reading, traded
    )
    find_other_currencies(part, traded)
    for asset in filter(part.faults.__contains__, traded):
        raise DataError(part.faults[asset])
    fields = (without(part, part.faults) if part.faults else part).fields
    frames = {key: pd.DataFrame(grid, part.dates, part.assets, copy=False) for key, grid in fields.items()}
    unused = tuple(dict.fromkeys(filter(None, part.unused)))
    return replace(
        _market(frames.pop("close"), frames),
        unused=unused,
        faults=part.faults,
        paid_out=frozenset(part.paid_out),
    )


def _priced(part: Part, reading: Reading, traded: Sequence[str]) -> Part:
    """The part with closes that earn what a holder earned."""
    in_percent = reading.values == "percent-returns"
    if reading.values not in (None, "prices"):
        returns = pd.DataFrame(part.fields.pop("close"), part.dates, part.assets)
        close = prices_from(returns, str(reading.values), part.faults)
        # Opens, highs and lows are not on the scale of prices that were built from returns.
        fields = {
            key: np.pad(grid, ((len(close) - len(grid), 0), (0, 0)), constant_values=np.nan)
            for key, grid in part.fields.items()
            if key not in ("open", "high", "low")
        }
        if {"volume", UNADJUSTED_CLOSE} <= fields.keys():
            fields.setdefault(MONEY_VOLUME, fields["volume"] * fields[UNADJUSTED_CLOSE])
        part = replace(part, dates=close.index, fields=fields | {"close": close.to_numpy()})
        find_bad_prices(part)
    else:
        if reading.values is None:
            refuse_relatives(part.fields["close"])
        find_bad_prices(part)
        vouched, in_percent = follow_total_returns(part)
        settle_jumps(part, reading.jumps, vouched, traded)
    add_delisting_returns(part, in_percent=in_percent)
    return part


def _example_file() -> Path:
    # Importing skfolio takes seconds, and only its file is needed.
    package = importlib.util.find_spec("skfolio")
    if package is None or package.origin is None:
        raise DataError("The example prices come with skfolio, which is not installed. Give --data.")
    return Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"


def _without_repeats(part: Part, assets: Sequence[str] | None) -> Part:
    if not assets:
        return part
    for asset in set(assets).difference(part.assets):
        raise unknown("asset in --stale", asset, part.assets)
    close = part.fields["close"]
    repeats = (close == previous_prices(close)) & np.isin(part.assets, assets)
    return replace(part, fields=part.fields | {"close": np.where(repeats, np.nan, close)})


def _market(close: pd.DataFrame, columns: dict[str, pd.DataFrame]) -> Market:
    """On the bars that have a price."""
    prices: Any = close.to_numpy()
    if np.isnan(prices[:, 0]).any() and (closed := np.isnan(prices).all(axis=1)).any():
        close, columns = close.loc[~closed], {name: frame.loc[~closed] for name, frame in columns.items()}
    if len(close) < 2:
        raise DataError(f"At least two days of prices are needed, and the data has {len(close)}.")
    bars = [name for name in ("open", "high", "low", "volume") if name in columns]
    return Market(close, periods_per_year(close.index), {name: columns[name] for name in bars} | columns)
