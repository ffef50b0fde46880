"""A fitted tracker as a policy, and its form in a saved run."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel
from torch import Tensor

from ...core.errors import RunError, SettingError, some_of
from ...core.plugins.registry import is_file_spec
from ...core.progress import progress
from ...core.settings.declaring import build, values_of
from ...core.settings.shared import StoredDay
from ...envs import REWARDS, Scenario
from ...markets.calendar import scheduled_rows
from ...markets.windows import last_row_by
from ..policy import Plan, Policy
from . import NAMES
from .member_shares import member_shares
from .quality import TRACKING_ERROR
from .sample import Sample, target_mask
from .tracker import Solution, Tracker

_PLACES = dict(place.split(":")[::-1] for place in NAMES.values())


class _Record(BaseModel, strict=True):
    assets: list[str]
    members_assets: list[str] | None
    chosen: dict[str, Any]
    start: StoredDay
    end: StoredDay
    bars: int


@dataclass(frozen=True, eq=False)
class TrackingPortfolio(Policy):
    """Holds the fitted weights, restoring them at each rebalance."""

    tracker: Tracker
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
    def of(cls, tracker: Tracker, sample: Sample, solution: Solution) -> "TrackingPortfolio":
        market = sample.scenario.market
        assets = market.close.columns[sample.columns]
        members = None
        if solution.members is not None:
            members = pd.DataFrame(solution.members, columns=assets).loc[:, lambda table: table.any()]
        weights = pd.Series(solution.weights, assets)[solution.weights > 0].sort_values(ascending=False)
        training = market.day(sample.first), market.day(-1), len(sample.leads)
        return cls(tracker, weights, members, solution.chosen or {}, *training)

    @property
    def fitted_until(self) -> str:
        return self.end

    def plan(self, scenario: Scenario) -> Plan:
        market, days, refit = scenario.market, scenario.days, self.tracker.refit
        if refit is None:
            return Plan(self._targets(scenario, days))
        due = np.searchsorted(days, scheduled_rows(market.dates, scenario.first, days[-1] + 1, refit))
        spells = np.split(days, np.unique(due)[1:])
        first, fitted_on = max(last_row_by(market, self.start), 0), last_row_by(market, self.end)
        targets = []
        with progress("Refitting", len(spells)) as advance:
            for spell in spells:
                fitted: Any = self
                # Newer data may not reach back to the first training.
                if spell[0] > fitted_on and spell[0] - first >= min(self.bars, market.periods_per_year):
                    fitted = self.tracker.fit(scenario.but(first=first, last=int(spell[0])))
                targets.append(fitted._targets(scenario, spell))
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
        tracker: Any = self.tracker
        members = self.members[self.weights.index].to_numpy()
        residuals = (scenario.market.relatives[:, columns] - 1) @ members.T
        residuals -= scenario.benchmark.history[:, None]
        shares, rows = None, []
        for day in days:
            shares = member_shares(tracker.combine, residuals[max(day + 1 - bars, 0) : day + 1], shares)
            rows.append(shares)
        return np.array(rows) @ members

    def to_record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        values = values_of(self.tracker)
        if not _is_named(values.get("reward", TRACKING_ERROR)):
            if self.tracker.refit is not None:
                raise RunError(
                    "A run never imports code by itself, so it cannot refit with a reward plug-in. "
                    "Pass these settings to `evaluate`, which fits them."
                )
            del values["reward"]
        record = {
            "tracker": type(self.tracker).__name__,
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

    @classmethod
    def from_record(
        cls, record: dict[str, Any], tensors: dict[str, Tensor], plugins: Mapping[str, Any]
    ) -> "TrackingPortfolio":
        _Record.model_validate(record)
        if not _is_named(record["settings"].get("reward", TRACKING_ERROR)):
            raise RunError("This run names a reward in a file, and a run never imports code by itself.")
        module = import_module(f".{_PLACES[record['tracker']]}", __package__)
        members = None
        if record["members_assets"] is not None:
            members = pd.DataFrame(tensors["members"].numpy(), columns=record["members_assets"])
        return cls(
            build(getattr(module, record["tracker"]), record["settings"]),
            pd.Series(tensors["weights"].numpy(), record["assets"]),
            members,
            record["chosen"],
            record["start"],
            record["end"],
            record["bars"],
        )


def _is_named(reward: Any) -> bool:
    return (
        isinstance(reward, str) and not is_file_spec(reward) and reward.partition(":")[0] in REWARDS.built_in
    )
