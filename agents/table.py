"""Weights that were decided elsewhere."""

import re

import numpy as np
import pandas as pd

from ..core.errors import DataError, unknown
from ..envs import Scenario
from ..markets import Market
from ..markets.calendar import day_text
from .policy import Plan, Policy


class WeightTable(Policy):
    """Targets by date and asset. Each row is traded once, at the first decision on or after its date."""

    def __init__(self, weights: pd.DataFrame) -> None:
        if weights.index.has_duplicates:
            raise DataError(
                f"The weights have two rows for {day_text(weights.index[weights.index.duplicated()][0])}."
            )
        # Saved results put a quote before a name that a spreadsheet would run.
        weights = weights.rename(columns=lambda name: re.sub(r"^'(?=[=+@-])", "", str(name)))
        self.weights = weights.dropna(how="all").sort_index()
        if self.weights.empty:
            raise DataError("The table of weights has no values.")

    def history(self, market: Market) -> int:
        self._check_against(market)
        first = int(market.dates.searchsorted(self.weights.index[0]))
        if first >= len(market) - 1:
            raise DataError(
                f"The weights start on {day_text(self.weights.index[0])}, when the prices have ended."
            )
        return first

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        self._check_against(market)
        latest = self.weights.index.searchsorted(market.dates[scenario.days], side="right") - 1
        targets = self.weights.reindex(columns=list(market.assets)).to_numpy(dtype=float)[latest]
        targets[np.isnan(targets) | (latest < 0)[:, None]] = 0
        return Plan(targets, np.diff(latest, prepend=-1) > 0)

    def _check_against(self, market: Market) -> None:
        if isinstance(self.weights.index, pd.DatetimeIndex) != isinstance(market.dates, pd.DatetimeIndex):
            raise DataError("The weights and the prices must both have dates, or both have none.")
        for asset in self.weights.columns.difference(list(market.assets)):
            raise unknown("asset in the table of weights", asset, market.assets)
