"""Running policies that decide one day at a time, so that their targets can depend on their holdings."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.errors import PluginError, unknown
from ..core.notes import note
from ..core.plugins import plugin_errors
from ..core.progress import progress
from ..core.settings import AgentSettings
from ..envs import Scenario
from ..envs.interface import fit_interface
from ..envs.lanes import Lanes, State
from ..envs.observer import Observer


class Stepper(NamedTuple):
    """A policy that acts, ready to be stepped."""

    lanes: Lanes
    decide: Callable[[State], Tensor]
    """The targets in a state of those lanes, whose assets may be in the policy's own order."""

    @torch.no_grad()
    def play(self, scenario: Scenario) -> np.ndarray:
        """The targets for the whole window, in the order of the scenario's assets."""
        state, decided = self.lanes.start(1, np.random.default_rng(0)), []
        with progress("Stepping", self.lanes.decisions) as advance:
            for _ in range(self.lanes.decisions):
                decided.append(self.decide(state))
                state, _ = self.lanes.step(state, decided[-1])
                advance(1)
        order = self.lanes.scenario.market.close.columns.get_indexer(scenario.market.close.columns)
        return torch.cat(decided).cpu().numpy()[:, order]


class _TooEarlyError(Exception):
    """Features were read before any asset had the history for them."""


class Observation:
    """What is known at one close. `observation["rsi_30"]` is a field of the env's default observation,
    and `np.asarray(observation)` is all of it. Features are computed only if one is read.
    """

    def __init__(self, lanes: Lanes, state: State, observer: Callable[[], Observer]) -> None:
        self._lanes, self._state, self._observer = lanes, state, observer
        self._market = lanes.scenario.market
        self._row = int(lanes.scenario.days[int(state.decision)])

    @property
    def assets(self) -> tuple[str, ...]:
        return self._market.assets

    @property
    def date(self) -> Any:
        return self._market.dates[self._row]

    @property
    def prices(self) -> pd.DataFrame:
        """Closes up to and including today's."""
        return self._market.close.iloc[: self._row + 1].copy(deep=False)

    @property
    def holdings(self) -> np.ndarray:
        return self._lanes.seen_holdings(self._state)[0].cpu().numpy().copy()

    @property
    def pending(self) -> np.ndarray:
        """Under a lag, the targets not yet traded, newest first: (lag, assets)."""
        return self._lanes.pending_targets(self._state)[0].cpu().numpy()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        available = self._observer().available(self._state)
        if available is not None and not available.any():
            raise _TooEarlyError
        return np.asarray(self._observer()(self._state)[0].cpu().numpy(), dtype)

    def __getitem__(self, field: str) -> np.ndarray:
        fields = self._observer().interface.unpack(np.asarray(self))
        if field not in fields:
            raise unknown("field of the observation", str(field), fields)
        return fields[field]


def acting_stepper(name: str, act: Callable[[Observation], Any], scenario: Scenario) -> Stepper:
    """Show `act` an `Observation` at each decision, and check the weights that it gives."""
    lanes, assets = Lanes(scenario, gross_exposure=2), scenario.market.assets
    note_once = cache(
        lambda: note(f"{name} reads features, so it holds cash until they have a year of history.")
    )
    observer = cache(lambda: Observer(fit_interface(scenario, AgentSettings()), lanes))

    @plugin_errors("policy", name)
    def decide(state: State) -> Tensor:
        try:
            weights = act(Observation(lanes, state, observer))
        except _TooEarlyError:
            note_once()
            weights = {}
        if isinstance(weights, Mapping | pd.Series):
            for asset in set(weights.keys()).difference(assets):
                raise unknown(f"asset from the policy '{name}',", str(asset), assets)
            weights = [weights.get(asset, 0) for asset in assets]
        if (weights := as_array(weights)).shape not in ((len(assets),), (1, len(assets))):
            raise PluginError(f"The policy '{name}' gave shape {weights.shape}, not {len(assets)} weights.")
        return torch.tensor(weights, device=scenario.device).view(1, -1)

    return Stepper(lanes, decide)


def as_array(values: Any) -> np.ndarray:
    return np.array(values.detach().cpu().numpy() if isinstance(values, Tensor) else values, dtype=float)
