"""From a user's file or DataFrame of signals to a `Signal` for each feature in it."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import DataError, PluginError, some_of
from ..core.notes import note
from ..core.settings import call_memory, names_a_file
from ..markets import Market
from ..markets.calendar import day_text
from ..markets.io import Table, side_table
from ..markets.io.assets import assets_of_rows, by_date_and_asset
from ..markets.io.files import EXCEL, PARQUET, TEXT
from ..markets.io.sources import asset_name
from .leaks import is_identifier, is_named_future
from .signals import Layout, Signal

_MOST_SHORT_NAMES = 8
_FLAGS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class SignalTable:
    """A table as it was read. Only the data can tell whether a wide one has assets or market-wide series."""

    name: str
    file: str | None
    columns: dict[str, pd.DataFrame] | pd.DataFrame
    """A long table's columns, each by date and asset, or a wide table's numbers."""
    is_series: bool = False
    """A Series by date is market-wide, even if it is named after an asset."""

    @property
    def may_be_wide(self) -> bool:
        return not (isinstance(self.columns, dict) or self.is_series)

    def __str__(self) -> str:
        return self.file or f"the table '{self.name}'"

    def has(self, name: str, layout: Layout) -> bool:
        if isinstance(self.columns, dict):
            return layout != "market" and name in self.columns
        return name in self.columns if layout == "market" else self.may_be_wide and name == self.name

    def signal(self, name: str, layout: Layout) -> Signal:
        if isinstance(self.columns, dict):
            return Signal(name, "long", self.columns[name], self.file)
        if layout == "market":
            return Signal(name, layout, self.columns[[name]], self.file)
        return Signal(name, "wide", self.columns, self.file)

    def all_signals(self, market: Market) -> list[Signal]:
        if isinstance(self.columns, dict):
            return [self.signal(name, "long") for name in self.columns]
        names = self.columns.columns.tolist()
        if self.may_be_wide and self._is_by_asset(names, market):
            return [self.signal(self.name, "wide")]
        if names != [self.name]:
            note(f"No column of {self} is an asset, so these are market-wide series: {some_of(names)}.")
        return [self.signal(name, "market") for name in names]

    def signals(self, market: Market) -> list[Signal]:
        """Those that may be observed: a panel often holds its target beside the predictors."""
        signals = self.all_signals(market)
        if future := [signal.name for signal in signals if is_named_future(signal.name)]:
            reason = f"named like a future value: {some_of(future)}. Rename what was known on its date."
            if len(future) == len(signals):
                raise PluginError(f"Every signal in {self} is {reason}")
            note(f"Left out of {self}, as {reason}")
        return [signal for signal in signals if signal.name not in future]

    def _is_by_asset(self, names: list[str], market: Market) -> bool:
        known = {asset.casefold() for asset in market.known_assets}
        found = [name for name in names if name.casefold() in known]
        if 2 * len(found) > min(len(names), len(market.assets)):
            return True
        if not found and not _look_like_tickers(names, known):
            return False
        match = f"only {some_of(found, 5)}" if found else "none"
        raise DataError(
            f"The columns of {self} ({some_of(names, 5)}) look like tickers, and the data "
            f"({some_of(market.assets, 5)}) has {match} of them. Spell them as the data does. "
            "If they are market-wide series, head them with words in lower case, such as vix_level."
        )


def is_table(spec: Any) -> bool:
    if not isinstance(spec, str):
        return isinstance(spec, pd.DataFrame | pd.Series | os.PathLike | SignalTable)
    # A plug-in's setting may be a file too.
    is_plugin = names_a_file(spec) or re.match(r"[\w-]+:\w+=", spec)
    return not is_plugin and spec.lower().endswith((*TEXT, *EXCEL, *PARQUET))


def with_tables_read(specs: Iterable[Any]) -> list[Any]:
    """The features, with a `SignalTable` for each file, DataFrame or Series. One that is given twice counts once."""
    read, tables, unnamed = [], set(), 0
    for spec in specs:
        if isinstance(spec, pd.DataFrame | pd.Series):
            if id(spec) not in tables:
                tables.add(id(spec))
                named = isinstance(spec, pd.Series) and isinstance(spec.name, str)
                unnamed += not named
                name = str(spec.name) if named else "signal" if unnamed == 1 else f"signal_{unnamed}"
                read.append(_read(spec, name))
        elif is_table(spec) and not isinstance(spec, SignalTable):
            if (path := Path(spec).expanduser().absolute()).resolve() not in tables:
                tables.add(path.resolve())
                read.append(read_signals(path))
        else:
            read.append(spec)
    return read


def read_signals(path: Path) -> SignalTable:
    """A file is read once in each call or command."""
    # A link such as latest.csv is not followed, as it may point elsewhere when a run is opened.
    file, memory = path.parent.resolve() / path.name, call_memory.get({})
    if (key := (SignalTable, file)) not in memory:
        memory[key] = _read(file, asset_name(file))
    return memory[key]


def _read(source: pd.DataFrame | pd.Series | Path, name: str) -> SignalTable:
    file = str(source) if isinstance(source, Path) else None
    with side_table(source.to_frame(name) if isinstance(source, pd.Series) else source) as table:
        table = table.dated()
        if not isinstance(table.cells.index, pd.DatetimeIndex):
            raise DataError("Signals need a column of dates: the day on which each value became known.")
        found = assets_of_rows(table)
        numbers = _numbers(table, found.columns if found else [], file or name)
        if found is None:
            for day in numbers.index[numbers.index.duplicated()][:1]:
                raise DataError(
                    f"The signals have two rows for {day_text(day)}. A row for each asset needs a column named asset."
                )
            return SignalTable(name, file, numbers.sort_index(), isinstance(source, pd.Series))
        frames = by_date_and_asset(found.names, numbers)
    return SignalTable(name, file, dict(zip(numbers.columns, frames, strict=True)))


def _numbers(table: Table, labels: list[str], source: str) -> pd.DataFrame:
    names = [name for name in table.names if name not in labels]
    words = {name: table.labels(name).str.lower() for name in filter(table.is_remark, names)}
    flags = {name: cells.map(_FLAGS) for name, cells in words.items() if cells.isin([*_FLAGS, ""]).all()}
    table = replace(table, cells=table.cells.assign(**flags))
    # In a wide table, ID may be a ticker.
    others = [name for name in names if (labels and is_identifier(name)) or table.is_remark(name)]
    if not (names := [name for name in names if name not in others]):
        raise DataError("The table of signals has no column of numbers.")
    if "" in names:
        raise DataError("A column of numbers has no name.")
    if others:
        note(f"Left out of {source}, as words, dates or identifiers: {some_of(others)}.")
    numbers = table.numbers(names)
    return numbers.where(np.isfinite(numbers))


def _look_like_tickers(names: list[str], assets: set[str]) -> bool:
    """Whether most are in capitals, or hold an asset's name (aapl.us), or are many and short. One alone cannot tell."""

    def is_code(name: str) -> bool:
        short = len(name) <= 5 and len(names) > _MOST_SHORT_NAMES
        return name == name.upper() or short or not assets.isdisjoint(re.split(r"[\W_]", name.casefold()))

    return len(names) > 1 and 2 * sum(map(is_code, names)) > len(names)
