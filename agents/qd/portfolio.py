"""A fitted tracker as a policy, and its form in a saved run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...core.errors import RunError, SettingError, some_of
from ...core.plugins import describe_class, is_ours
from ...core.progress import progress
from ...core.settings import given_for, values_of
from ...envs import REWARDS, Scenario
from ...markets.calendar import scheduled_rows
from ...markets.windows import last_row_by
from ..policy import Plan, Policy
from .member_shares import member_shares
from .quality import TRACKING_ERROR
from .sample import Sample, Solution, target_mask


@dataclass(frozen=True, eq=False)
class TrackingPortfolio(Policy):
    """A fitted index tracker, which rebalances to its fixed weights."""

    tracker: Any
    """The `Tracker` that fitted it, and refits it."""
    weights: pd.Series
    """By asset."""
    members: pd.DataFrame | None
    """The generator's last population: a row of weights for each member."""
    chosen: dict[str, Any]
    """The settings that validation picked."""
    start: str
    end: str
    """The first and last close of training."""
    bars: int

    @classmethod
    def of(cls, tracker: Policy, sample: Sample, solution: Solution) -> "TrackingPortfolio":
        market = sample.scenario.market
        assets = market.close.columns[sample.columns]
        members = None
        if solution.members is not None:
            members = pd.DataFrame(solution.members, columns=assets).loc[:, lambda table: table.any()]
        weights = pd.Series(solution.weights, assets)[solution.weights > 0].sort_values(ascending=False)
        training = market.day(sample.first), market.day(-1), len(sample.active_returns)
        return cls(tracker, weights, members, solution.chosen or {}, *training)

    @property
    def fitted_until(self) -> str:
        return self.end

    @property
    def is_plugin(self) -> bool:
        return self.tracker.is_plugin and self.tracker.refit is not None

    def plan(self, scenario: Scenario) -> Plan:
        market, days, refit = scenario.market, scenario.days, self.tracker.refit
        if refit is None:
            return Plan(self._targets(scenario, days))
        due = np.searchsorted(days, scheduled_rows(market.dates, scenario.first, days[-1] + 1, refit))
        periods = np.split(days, np.unique(due)[1:])
        first, fitted_on = max(last_row_by(market, self.start), 0), last_row_by(market, self.end)
        targets = []
        with progress("Refitting", len(periods)) as advance:
            for period in periods:
                fitted: Any = self
                # Newer data may not reach back to the first training.
                if period[0] > fitted_on and period[0] - first >= min(self.bars, market.periods_per_year):
                    fitted = self.tracker.fit(scenario.window(first, int(period[0])))
                targets.append(fitted._targets(scenario, period))
                advance(1)
        return Plan(np.concatenate(targets))

    def _targets(self, scenario: Scenario, days: np.ndarray) -> np.ndarray:
        market = scenario.market
        columns = market.close.columns.get_indexer(self.weights.index)
        if (columns < 0).any():
            raise SettingError(
                f"This tracker holds {some_of(self.weights.index[columns < 0])}, which the data lacks."
            )
        live = getattr(self.tracker, "live", None)
        weights = self.weights.to_numpy() if live is None else self._reweighted(scenario, days, columns, live)
        targets = np.zeros((len(days), len(market.assets)))
        targets[:, columns] = weights
        targets *= market.active[days] & ~target_mask(scenario)
        return targets / np.maximum(targets.sum(axis=1, keepdims=True), 1e-300)

    def _reweighted(self, scenario: Scenario, days: np.ndarray, columns: np.ndarray, bars: int) -> np.ndarray:
        """Weights for each day, with the members' shares set from the `bars` up to it."""
        assert self.members is not None
        members = self.members[self.weights.index].to_numpy()
        residuals = (scenario.market.relatives[:, columns] - 1) @ members.T
        residuals -= scenario.benchmark.history[:, None]
        shares, rows = None, []
        for day in days:
            shares = member_shares(self.tracker.combine, residuals[max(day + 1 - bars, 0) : day + 1], shares)
            rows.append(shares)
        return np.array(rows) @ members

    def member_weights(self) -> pd.DataFrame | None:
        return self.members

    def to_record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        # A user's subclass is needed again only if it refits.
        parent = next(filter(is_ours, type(self.tracker).__mro__))
        needs_agent = self.is_plugin
        values = values_of(self.tracker) if needs_agent else given_for(parent, values_of(self.tracker))
        if not is_built_in(values.get("reward", TRACKING_ERROR)):
            if self.tracker.refit is not None:
                raise RunError(
                    "A run never imports code by itself, so it cannot refit with a reward plug-in. "
                    "Pass these settings to `evaluate`, which fits them."
                )
            del values["reward"]
        record = {
            "tracker": parent.__name__,
            "needs_agent": needs_agent and describe_class(type(self.tracker)),
            "settings": values,
            "assets": list(self.weights.index),
            "members_assets": None if self.members is None else list(self.members.columns),
            "chosen": self.chosen,
            "start": self.start,
            "end": self.end,
            "bars": self.bars,
        }
        tables = {"weights": self.weights, "members": self.members}
        return record, {
            name: torch.tensor(table.to_numpy().copy()) for name, table in tables.items() if table is not None
        }


def is_built_in(reward: Any) -> bool:
    return isinstance(reward, str) and not REWARDS.is_plugin(reward)
