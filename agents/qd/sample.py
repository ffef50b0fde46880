"""A tracker's training data: the active returns of the assets that it may hold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.errors import SettingError
from ...envs import Scenario

_FEWEST_BARS = 10
_SAME_SERIES = 1e-6
"""An asset whose squared error is below this share of the benchmark's squared return is the benchmark."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The bars after the row `first` of the scenario's market."""

    scenario: Scenario
    first: int
    columns: np.ndarray
    """The market's assets that may be held."""
    active_returns: Tensor
    """Their returns less the benchmark's: (bars, columns). A portfolio's are linear in these."""

    @property
    def last(self) -> int:
        return self.first + len(self.active_returns)

    def among(self, chosen: np.ndarray) -> "Sample":
        """Only these positions in `columns`."""
        active = self.active_returns[:, torch.from_numpy(chosen)]
        return replace(self, columns=self.columns[chosen], active_returns=active)

    def split(self, share: float) -> tuple["Sample", "Sample"]:
        """The training bars, and the last `share` of the bars for validation."""
        cut = min(max(round(len(self.active_returns) * (1 - share)), 2), len(self.active_returns) - 2)
        later = replace(self, first=self.first + cut, active_returns=self.active_returns[cut:])
        return replace(self, active_returns=self.active_returns[:cut]), later

    @cached_property
    def _by_asset(self) -> Tensor:
        return self.active_returns.T.contiguous()

    def residuals(self, weights: Tensor) -> Tensor:
        """The active returns of each row of `weights`: (rows, bars).

        Assets that no row holds may get no gradient, as they would get none through sparsemax.
        """
        if weights.is_cpu:  # On a GPU the dense product is quicker than a sync to find the held assets.
            held = weights.any(0).nonzero().squeeze(1)
            if len(held) < len(self.columns) / 2:
                return weights.index_select(1, held) @ self._by_asset.index_select(0, held)
        return weights @ self._by_asset

    def day_weights(self, recency: float) -> Tensor:
        """Weights that grow as the bar's number to the power `recency`, and sum to 1."""
        bars = len(self.active_returns)
        weights = torch.linspace(1 / bars, 1, bars, device=self.active_returns.device) ** recency
        return weights / weights.sum()


class Solution(NamedTuple):
    """Weights on a sample's columns."""

    weights: np.ndarray
    members: np.ndarray | None = None
    """The portfolios that `weights` combines: (members, columns)."""
    chosen: dict[str, Any] | None = None
    """The settings that validation picked."""


def sample_of(scenario: Scenario) -> Sample:
    """The scenario's window, with the assets that are active at its end and have enough history."""
    market, first = scenario.market, scenario.first
    if (bars := scenario.last - first) < _FEWEST_BARS:
        raise SettingError(
            f"A tracker needs {_FEWEST_BARS} bars to learn from, and has {bars}. Give a later --start."
        )
    benchmark = scenario.benchmark.history[first + 1 :]
    returns, known = market.relatives[first + 1 :] - 1, market.active[first:-1]
    enough = known.sum(axis=0) >= min(market.periods_per_year, bars / 2)
    if not known.all():
        returns = _impute_inactive(returns, known)
    active = returns - benchmark[:, None]

    own_error = np.einsum("ta,ta,ta->a", active, active, known)
    is_target = own_error <= _SAME_SERIES * (benchmark @ benchmark)
    columns = np.flatnonzero(market.active[-1] & enough & ~is_target & ~target_mask(scenario))
    if not len(columns):
        raise SettingError(
            f"There is nothing to track {scenario.benchmark.name} with on {market.day(-1)}: a tracker needs "
            "assets other than its target, with prices for a year or for half of its training."
        )
    active = torch.tensor(active.astype(np.float32)[:, columns], device=scenario.device).contiguous()
    return Sample(scenario, first, columns, active)


def target_mask(scenario: Scenario) -> np.ndarray:
    """Which of the market's assets the benchmark names: as its only member, or as its outside column."""
    benchmark = scenario.benchmark
    members = (benchmark.name.rpartition(":")[2],) if benchmark.book is None else benchmark.market.assets
    return np.isin(scenario.market.assets, members if len(members) == 1 else ())


def _impute_inactive(returns: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Impute an asset's inactive bars with the market's return plus its own deviations on other bars.

    Zeros would make it look like cash, and the benchmark's return like a perfect tracker.
    """
    mean = (returns * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    for column in np.flatnonzero(known.any(axis=0) & ~known.all(axis=0)):
        seen = known[:, column]
        returns[~seen, column] = mean[~seen] + np.resize(returns[seen, column] - mean[seen], (~seen).sum())
    return returns
