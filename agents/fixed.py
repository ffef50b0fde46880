"""Policies that learn nothing."""

import numpy as np

from ..core.errors import SettingError
from ..core.options import option, settings
from ..core.seeding import asset_streams
from ..envs import Scenario
from ..envs.benchmarks import equal_weights
from ..envs.limits import per_asset
from .policy import Plan, Policy


@settings
class Equal(Policy):
    """Equal weights on all listed assets, restored at each rebalance."""

    def plan(self, scenario: Scenario) -> Plan:
        return Plan(equal_weights(scenario.market.listed[scenario.days]))


@settings
class Hold(Policy):
    """Buy equal weights on the first day, and never trade again."""

    def plan(self, scenario: Scenario) -> Plan:
        return Plan(Equal().plan(scenario).targets, scenario.days == scenario.days[0])


@settings
class Fixed(Policy):
    """The weights given, as in fixed:SPY=0.6,AGG=0.4, restored at each rebalance."""

    weights: dict[str, float] = option(..., "Weight by asset.")

    def plan(self, scenario: Scenario) -> Plan:
        market = scenario.market
        if not self.weights:
            raise SettingError(f"Give the weights, as in fixed:{market.assets[0]}=0.6.")
        weights = per_asset(self.weights, market, 0, "the fixed weights")
        for asset in self.weights.keys() - {"*", *market.assets}:
            raise SettingError(f"The fixed weights name {asset}, which --assets leaves out.")
        return Plan(np.tile(weights, (len(scenario.days), 1)))


@settings
class Random(Policy):
    """Fresh uniform weights at each rebalance, scaled to sum to 1."""

    seed: int | None = option(None, "Default: the backtest's seed.", ge=0)

    def plan(self, scenario: Scenario) -> Plan:
        market, seed = scenario.market, scenario.seed if self.seed is None else self.seed
        streams = asset_streams(seed, market.assets)
        draws = np.column_stack([stream.random(len(market))[scenario.days] for stream in streams])
        draws *= market.listed[scenario.days]
        return Plan(draws / np.maximum(draws.sum(axis=1, keepdims=True), 1e-300))
