"""Observations: a table of all that depends on the market alone, and the holdings written into it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..core.compute.memory import require_memory
from ..features import Feature
from ..features.catalogue import prepare
from ..features.covariance import RollingCovariance, as_volatility
from .interface import OBSERVATION_BOUND, Interface
from .lanes import Lanes, State

_FEATURE_BOUND = 5.0


class Observer:
    """Builds an interface's observations for lanes in a scenario. Each bar is stored once, whatever the window."""

    def __init__(self, interface: Interface, lanes: Lanes) -> None:
        self.interface, self.lanes = interface, lanes
        one_bar, scenario = replace(interface, window=1), lanes.scenario
        self._market, self._device, self._fields = scenario.market, scenario.device, one_bar.fields
        # Before the data starts, its first bar repeats.
        windows = (scenario.observed_days[:, None] + np.arange(1 - interface.window, 1)).clip(min=0)
        self._days, places = np.unique(windows, return_inverse=True)
        shape = (len(self._days), one_bar.rows, len(self._market.assets))
        require_memory(
            np.prod(shape, dtype=float),
            f"Observations of {shape[2]:,} assets over {shape[0]:,} days",
            "Use the default network (covariance='summary' in an env), or fewer assets or days.",
        )

        available = torch.tensor(self._market.has_history(interface.lookback)[self._days], device="cpu")
        self._windows = torch.tensor(places.reshape(windows.shape), device=self._device)
        self.availability = None if available.all() else available.to(self._device)[self._windows[:, -1]]
        """By decision, which assets are listed with enough history; None if all always are."""
        self.rows = torch.tensor(scenario.observed_days, device=self._device)
        self._table = torch.zeros(shape, dtype=torch.float32, device=self._device)
        prepare(interface.features, self._market)
        for feature in interface.features:
            if feature.name == "covariance":
                self._fill_covariance(available)
            elif feature.name != "holdings":
                self._table[:, self._fields[feature.name].start] = self._scaled(feature)
        if self.availability is not None:
            self._table *= available.to(self._device).unsqueeze(1)
        self._holdings_row = interface.fields["holdings"].start if "holdings" in self._fields else None
        self._layout = None if interface.window == 1 else self._windowed_layout()

    def available(self, state: State) -> Tensor | None:
        return None if self.availability is None else self.availability.index_select(0, state.decision)

    def windows(self, decisions: Tensor) -> Tensor:
        """The market's part of the observations: (decisions, window, rows of one bar, assets), oldest first."""
        bars = self._windows.index_select(0, decisions)
        return self._table.index_select(0, bars.flatten()).unflatten(0, bars.shape)

    def __call__(self, state: State) -> Tensor:
        """New float32 observations: (lanes, rows x assets)."""
        if self._layout is None:
            observation = self._table.index_select(0, state.decision)
        else:
            bars, rows = self._layout
            observation = self._table[self._windows.index_select(0, state.decision)[:, bars], rows]
        holdings, fields = self.lanes.seen_holdings(state), self.interface.fields
        if self.lanes.may_ruin:
            holdings = holdings.clamp(-OBSERVATION_BOUND, OBSERVATION_BOUND)
        if self._holdings_row is not None:
            observation.select(1, self._holdings_row).copy_(holdings)
        if "pending" in fields:
            # An agent may be run with another lag than it was trained on.
            pending = self.lanes.pending_targets(state)[:, : self.interface.lag]
            observation[:, fields["pending"]] = pad(pending, (0, 0, 0, self.interface.lag - pending.shape[1]))
        if "holdings_covariance" in fields:
            rows, available = self.rows.index_select(0, state.decision), self.available(state)
            values = self._in_units(self._covariance.with_portfolio(rows, holdings.detach().float()))
            observation[:, fields["holdings_covariance"].start] = (
                values if available is None else values * available
            )
        return observation.flatten(1)

    def _windowed_layout(self) -> tuple[Tensor, ...]:
        """For each row of an observation, the bar of the window and the table's row that it shows."""
        places = []
        for name, own in self._fields.items():
            shown = self.interface.fields[name]
            bars = range(self.interface.window) if shown.stop - shown.start > own.stop - own.start else [-1]
            places += [(bar, row) for bar in bars for row in range(own.start, own.stop)]
        return torch.tensor(places, device=self._device).unbind(1)

    def _scaled(self, feature: Feature) -> Tensor | float:
        if feature.name == "available":
            return 1
        if feature.name == "benchmark_weight":
            latest = np.searchsorted(self.lanes.scenario.observed_days, self._days, side="right") - 1
            multiples = self.lanes.benchmark_weights[latest.clip(min=0)] * len(self._market.assets)
            return (multiples.sqrt() - 1).clamp(max=_FEATURE_BOUND)
        mean, deviation = self.interface.scaling.get(feature.name, (0, 1))
        values = np.nan_to_num((feature.values(self._market)[self._days] - mean) / deviation)
        return self._tensor(values.clip(-_FEATURE_BOUND, _FEATURE_BOUND))

    def _fill_covariance(self, available: Tensor) -> None:
        self._covariance = RollingCovariance(self._market, self.interface.lookback, self._device)
        if self.interface.covariance == "full":
            matrices = self._in_units(
                self._covariance.matrices(torch.tensor(self._days, device=self._device))
            )
            if self.availability is not None:
                matrices *= available.to(self._device).unsqueeze(-1)
            self._table[:, self._fields["covariance"]] = matrices
            return
        with_benchmark = self._covariance.with_series(self.lanes.scenario.benchmark.history)
        for name, values in (
            ("variance", self._covariance.variances()),
            ("benchmark_covariance", with_benchmark),
        ):
            self._table[:, self._fields[name].start] = self._in_units(self._tensor(values[self._days]))

    def _in_units(self, covariance: Tensor) -> Tensor:
        scaled = as_volatility(covariance, self._market.periods_per_year)
        return scaled.clamp_(-OBSERVATION_BOUND, OBSERVATION_BOUND)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)
