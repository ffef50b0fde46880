"""Observations: a table of all that depends on the market alone, and the holdings written into it."""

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
    """Builds an interface's observations for lanes in a scenario."""

    def __init__(self, interface: Interface, lanes: Lanes) -> None:
        self.interface, self._lanes, self._fields = interface, lanes, interface.fields
        scenario = lanes.scenario
        self._market, self._days, self._device = scenario.market, scenario.observed_days, scenario.device
        shape = (len(self._days), interface.rows, len(self._market.assets))
        require_memory(
            np.prod(shape, dtype=float),
            f"Observations of {shape[2]:,} assets over {shape[0]:,} days",
            "Use the shared network (covariance='summary' in an env), or fewer assets or days.",
        )

        available = self._market.has_history(interface.lookback)[self._days]
        self._available = None if available.all() else torch.tensor(available, device=self._device)
        self._rows = scenario.simulator.rows(self._days)
        self._table = torch.zeros(shape, dtype=torch.float32, device=self._device)
        prepare(interface.features, self._market)
        for feature in interface.features:
            if feature.name == "covariance":
                self._fill_covariance()
            elif feature.name == "available":
                self._table[:, self._fields["available"]] = 1
            elif feature.name != "holdings":
                self._table[:, self._fields[feature.name].start] = self._scaled(feature)
        if self._available is not None:
            self._table *= self._available.unsqueeze(1)
        self._holdings_row = self._fields["holdings"].start if "holdings" in self._fields else None

    def available(self, state: State) -> Tensor | None:
        """Which assets are listed with enough history, per lane; None if all always are."""
        return None if self._available is None else self._available.index_select(0, state.decision)

    def __call__(self, state: State) -> Tensor:
        """New float32 observations: (lanes, rows x assets)."""
        observation = self._table.index_select(0, state.decision)
        holdings = self._lanes.seen_holdings(state)
        if self._lanes.may_ruin:
            holdings = holdings.clamp(-OBSERVATION_BOUND, OBSERVATION_BOUND)
        if self._holdings_row is not None:
            observation.select(1, self._holdings_row).copy_(holdings)
        if "pending" in self._fields:
            # An agent may be run with another lag than it was trained on.
            pending = self._lanes.pending_targets(state)[:, : self.interface.lag]
            observation[:, self._fields["pending"]] = pad(
                pending, (0, 0, 0, self.interface.lag - pending.shape[1])
            )
        if "holdings_covariance" in self._fields:
            rows = self._rows.index_select(0, state.decision)
            values = self._in_units(self._covariance.with_portfolio(rows, holdings.detach().float()))
            available = self.available(state)
            observation[:, self._fields["holdings_covariance"].start] = (
                values if available is None else values * available
            )
        return observation.flatten(1)

    def _scaled(self, feature: Feature) -> Tensor:
        mean, deviation = self.interface.scaling.get(feature.name, (0, 1))
        values = np.nan_to_num((feature.values(self._market)[self._days] - mean) / deviation)
        return self._tensor(values.clip(-_FEATURE_BOUND, _FEATURE_BOUND))

    def _fill_covariance(self) -> None:
        self._covariance = RollingCovariance(self._market, self.interface.lookback, self._device)
        if self.interface.covariance == "full":
            matrices = self._in_units(self._covariance.matrices(self._rows))
            if self._available is not None:
                matrices *= self._available.unsqueeze(-1)
            self._table[:, self._fields["covariance"]] = matrices
            return
        with_benchmark = self._covariance.with_series(self._lanes.scenario.benchmark.history)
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
