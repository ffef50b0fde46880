"""Weights that were decided elsewhere."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError, unknown
from ..core.notes import note
from ..core.quoting import from_text
from ..core.storage.manifests import Manifest
from ..envs import Scenario
from ..markets import Market
from ..markets.calendar import day_text
from ..markets.io import Table, side_table
from ..markets.io.assets import assets_of_rows, by_date_and_asset
from ..markets.io.dates import has_times
from .policy import Plan, Policy

POSITIONS = "foliogym_positions"
"""The key in `attrs` that marks a DataFrame, by its `fingerprint`, as what a backtest held."""
RESULT_MANIFEST = ".foliogym-result.json"

_LONGEST_REACH = pd.Timedelta(days=2 * 365)
_WEIGHT_HEADERS = ("weight", "weights", "target")


class WeightTable(Policy):
    """Targets by date and asset. Each row is traded once, at the first decision on or after its date."""

    has_typed_weights = True  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    def __init__(self, table: Table, source: str | None = None, *, positions: bool = False) -> None:
        self.source, self._positions = source, positions
        table = table.dated()
        found = assets_of_rows(table)
        self._remarks = [] if found else [name for name in table.texts if table.is_remark(name)]
        # Only an empty cell is no weight.
        names = [name for name in table.names if name not in self._remarks]
        weights = _from_long(table, found[0]) if found else table.numbers(names, gaps=[""])
        if weights.index.has_duplicates:
            raise DataError(
                f"The weights have two rows for {day_text(weights.index[weights.index.duplicated()][0])}."
            )
        weights = weights.sort_index()
        self._dates, self._rows = weights.index, np.array(weights.to_numpy(dtype=float), order="C")
        self._assets = [from_text(name) for name in weights.columns.tolist()]
        if (missing := np.isnan(self._rows)).any():
            filled = np.flatnonzero(~missing.all(axis=1))
            self._dates, self._rows = self._dates[filled], np.where(missing, 0, self._rows)[filled]
        if not self._rows.size:
            raise DataError("The table of weights has no values.")

    @classmethod
    def of(cls, table: pd.DataFrame) -> "WeightTable":
        # pandas hands `attrs` on to every table that is computed from this one.
        unchanged = POSITIONS in table.attrs and table.attrs[POSITIONS] == fingerprint(table)
        with side_table(table) as given:
            return cls(given, positions=unchanged)

    @classmethod
    def read(cls, path: Path) -> "WeightTable":
        path = path.resolve()
        manifest = Manifest(path.parent.parent / RESULT_MANIFEST, "")
        with side_table(path, gap_words=False) as table:
            return cls(
                table, str(path), positions=path.parent.name == "weights" and manifest.is_untouched(path)
            )

    def input_files(self) -> list[str]:
        return [self.source] if self.source else []

    def history(self, market: Market) -> int:
        self._check_against(market)
        first = int(market.dates.searchsorted(self._dates_on(market)[0]))
        if first >= len(market) - 1:
            raise DataError(f"The weights start on {day_text(self._dates[0])}, when the prices have ended.")
        return first

    def check_data(self, market: Market) -> None:
        self._check_against(market)
        dates = self._dates_on(market)
        if not len(late := dates[dates > market.dates[-1]]):
            return
        if not isinstance(late, pd.DatetimeIndex):
            raise DataError(
                f"The weights have a row {late[-1]}, and the prices' rows end with {market.day(-1)}."
            )
        if (stray := np.diff(late.insert(0, market.dates[-1]).to_numpy()) > _LONGEST_REACH).any():
            raise DataError(
                f"The weights have a row for {day_text(late[stray][0])}, years after the row before it and "
                "after the last price. Is its date mistyped?"
            )
        note(f"The weights from {day_text(late[0])} on come after the last price, and are not traded.")

    def check(self, scenario: Scenario) -> None:
        if self._positions and not scenario.terms.trades_each_bar_at_once:
            raise SettingError(
                "These weights are what a backtest held after its lag and schedule, which would now apply twice. "
                "Give its decisions (decisions/LABEL.csv, or result.decisions), or leave out --lag and --rebalance."
            )

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        self._check_against(market)
        latest = self._dates_on(market).searchsorted(market.dates[scenario.days], side="right") - 1
        targets, trades = self._rows.take(latest, axis=0), np.diff(latest, prepend=-1) > 0
        if (assets := market.spelt(self._assets)) != list(market.assets):
            targets = pd.DataFrame(targets, columns=assets).reindex(columns=market.assets, fill_value=0.0)
            targets = targets.to_numpy(copy=True)
        targets[: np.searchsorted(latest, 0)] = 0
        return Plan(targets, None if trades.all() else trades)

    def _dates_on(self, market: Market) -> pd.Index:
        """Daily prices have no time of day, so weights stamped with the close belong to that day."""
        dates = self._dates
        if isinstance(dates, pd.DatetimeIndex) and has_times(dates) and not has_times(market.dates):
            return dates.normalize()
        return dates

    def _check_against(self, market: Market) -> None:
        if isinstance(self._dates, pd.DatetimeIndex) != isinstance(market.dates, pd.DatetimeIndex):
            raise DataError("The weights and the prices must both have dates, or both have none.")
        for asset in sorted(set(market.spelt(self._remarks)).intersection(market.assets)):
            raise DataError(f"The weights of {asset} are words, not numbers.")
        for asset in sorted(set(market.spelt(self._assets)).difference(market.assets)):
            raise unknown("asset in the table of weights", asset, market.assets)


def fingerprint(table: pd.DataFrame) -> int:
    return zlib.crc32(table.iloc[-1:].to_numpy().tobytes())


def _from_long(table: Table, assets: pd.Series) -> pd.DataFrame:
    """A row for each date and asset. An asset that a date leaves out has no weight then."""
    if len(columns := [name for name in table.names if name.lower() in _WEIGHT_HEADERS]) != 1:
        raise DataError("Weights with a row for each asset need one column named weight.")
    return by_date_and_asset(assets, table.numbers(columns, gaps=[""]))[0]
