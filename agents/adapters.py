"""A user's own policy: a function of an observation, or an object with `act` or `plan`."""

import copy
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.errors import PluginError, unknown
from ..core.notes import note
from ..core.plugins.registry import plugin_errors
from ..core.settings.agents import AgentSettings
from ..core.settings.reading import Reading
from ..envs import Scenario
from ..envs.interface import fit_interface
from ..envs.lanes import Lanes, State
from ..envs.observer import Observer
from ..markets import Market
from ..markets.calendar import day_text
from ..markets.io import read_table
from .policy import Plan, Policy
from .stepping import Stepper
from .weight_table import WeightTable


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


class CustomPolicy(Policy):
    """Holds a user's code to the `Policy` contract, and names it in any error."""

    def __init__(self, name: str, code: Any, fitted_until: str | None = None) -> None:
        self.name, self.code, self._fitted_until = name, code, fitted_until
        if not (callable(code) or self._defines("plan") or self._defines("act") or self._defines("fit")):
            raise PluginError(f"The policy '{name}' needs a method act(observation) or plan(scenario).")

    @property
    def hindsight(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return bool(getattr(self.code, "hindsight", False))

    @property
    def fitted_until(self) -> str | None:
        day = self._fitted_until or getattr(self.code, "fitted_until", None)
        return None if day is None else day_text(day)

    @property
    def needs_fit(self) -> bool:
        return self._defines("fit") and self.fitted_until is None

    @property
    def plans(self) -> bool:
        """Whether the code sees all of the window's prices at once."""
        return self._defines("plan")

    def history(self, market: Market) -> int:
        history: Any = getattr(self.code, "history", 0)
        with plugin_errors("policy", self.name):
            bars = history(market) if callable(history) else history
        return int(bars) if isinstance(bars, int | np.integer) else 0

    def fit(self, scenario: Scenario) -> Policy:
        with plugin_errors("policy", self.name):
            code = copy.deepcopy(self.code)
            return CustomPolicy(self.name, code.fit(scenario) or code, scenario.market.day(-1))

    def plan(self, scenario: Scenario) -> Plan:
        with plugin_errors("policy", self.name):
            acting = self.stepper(scenario)
            return acting.plan(scenario) if acting else self._as_plan(self.code.plan(scenario), scenario)

    def stepper(self, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> Stepper | None:
        if self.plans:
            return None
        lanes = make_lanes(scenario, gross_exposure=2)
        return Stepper(lanes, self._decider(lanes))

    def _defines(self, method: str) -> bool:
        inherited = getattr(type(self.code), method, None) is getattr(Policy, method, ...)
        return hasattr(self.code, method) and not inherited

    def _as_plan(self, result: Any, scenario: Scenario) -> Plan:
        if isinstance(result, pd.DataFrame):
            return WeightTable(read_table(result, Reading())).plan(scenario)
        targets, trades = result if isinstance(result, Plan) else (result, None)
        targets, days = _as_array(targets), len(scenario.days)
        if targets.shape != (days, len(scenario.market.assets)) or (
            trades is not None and len(trades) != days
        ):
            raise PluginError(
                f"The policy '{self.name}' planned shape {targets.shape}, not a row for each of scenario.days: "
                f"{(days, len(scenario.market.assets))}. A DataFrame by date works too."
            )
        return Plan(targets, None if trades is None else np.asarray(trades, dtype=bool))

    def _decider(self, lanes: Lanes) -> Callable[[State], Tensor]:
        """The function from a state of one lane to the code's targets."""
        scenario, assets = lanes.scenario, lanes.scenario.market.assets
        code = copy.deepcopy(self.code)  # What it remembers must not reach the next backtest.
        act = code.act if self._defines("act") else code
        note_once = cache(
            lambda: note(f"{self.name} reads features, so it holds cash until they have a year of history.")
        )
        observer = cache(lambda: Observer(fit_interface(scenario, AgentSettings()), lanes))

        @plugin_errors("policy", self.name)
        def decide(state: State) -> Tensor:
            observation = Observation(lanes, state, observer)
            try:
                weights = act(observation)
            except _TooEarlyError:
                note_once()
                weights = {}
            if isinstance(weights, Mapping | pd.Series):
                for asset in set(weights.keys()).difference(assets):
                    raise unknown(f"asset from the policy '{self.name}',", str(asset), assets)
                weights = [weights.get(asset, 0) for asset in assets]
            weights = _as_array(weights)
            if weights.shape not in ((len(assets),), (1, len(assets))):
                raise PluginError(
                    f"The policy '{self.name}' gave shape {weights.shape}, not {len(assets)} weights."
                )
            return torch.tensor(weights, device=scenario.device).view(1, -1)

        return decide


def _as_array(values: Any) -> np.ndarray:
    return np.array(values.detach().cpu().numpy() if isinstance(values, Tensor) else values, dtype=float)
