"""Weights that were decided elsewhere."""

import numpy as np
import pandas as pd

from ..core.errors import DataError, unknown
from ..core.spreadsheets import from_text
from ..envs import Scenario
from ..markets import Market
from ..markets.calendar import day_text
from ..markets.dates import has_times
from .policy import Plan, Policy


class WeightTable(Policy):
    """Targets by date and asset. Each row is traded once, at the first decision on or after its date."""

    def __init__(self, weights: pd.DataFrame, source: str | None = None) -> None:
        self.source = source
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

    def history(self, market: Market) -> int:
        self._check_against(market)
        first = int(market.dates.searchsorted(self._dates_on(market)[0]))
        if first >= len(market) - 1:
            raise DataError(f"The weights start on {day_text(self._dates[0])}, when the prices have ended.")
        return first

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        self._check_against(market)
        latest = self._dates_on(market).searchsorted(market.dates[scenario.days], side="right") - 1
        targets, trades = self._rows.take(latest, axis=0), np.diff(latest, prepend=-1) > 0
        if tuple(self._assets) != market.assets:
            targets = pd.DataFrame(targets, columns=self._assets).reindex(
                columns=market.assets, fill_value=0.0
            )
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
        for asset in sorted(set(self._assets).difference(market.assets)):
            raise unknown("asset in the table of weights", asset, market.assets)
