"""Policies that learn nothing."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from ...core.compute.seeding import asset_streams
from ...core.errors import SettingError, some_of
from ...core.notes import note
from ...core.settings import build, given_for, settings
from ...core.settings.units import WEIGHT
from ...envs import Scenario
from ...envs.simulator.benchmarks import equal_weights
from ...envs.simulator.limits.weights import per_asset
from ...markets import DELISTING_BARS, Market
from ..policy import Plan, Policy


@settings
class Equal(Policy):
    """Equal weights (1/N) on all listed assets of the universe, restored at each rebalance."""

    def plan(self, scenario: Scenario) -> Plan:
        return Plan(equal_weights(scenario.market.investable[scenario.days]))


@settings
class Hold(Policy):
    """Buy and hold: equal weights on the first day, and no trades after it."""

    def history(self, market: Market) -> int:
        """Wait for assets that start a few bars late, as after a holiday. Later ones are new listings."""
        firsts = [0]
        for priced in market.tradable.T[~market.tradable[0]]:
            rows = np.flatnonzero(priced)[:2]
            if len(rows) == 2 and rows[0] < DELISTING_BARS + rows[1] - rows[0]:
                firsts.append(int(rows[0]))
        return max(firsts)

    def plan(self, scenario: Scenario) -> Plan:
        market, entry = scenario.market, scenario.days[0]
        if (
            late := ~market.investable[entry] & (market.tradable & market.investable)[entry:].any(axis=0)
        ).any():
            note(
                f"hold never buys {some_of(np.array(market.assets)[late], 5)}: not listed{' or no member' * (market.members is not None)} on {market.day(entry)}."
            )
        return Plan(Equal().plan(scenario).targets, scenario.days == entry)


@settings
class Fixed(Policy):
    """The weights given, as in fixed:SPY=0.6,AGG=0.4, restored at each rebalance."""

    weights: Annotated[dict[str, float], WEIGHT.validator()] = field(default_factory=dict)
    """Weight by asset, as a fraction of wealth."""

    has_typed_weights = True  # pyright: ignore[reportAssignmentType, reportIncompatibleMethodOverride]

    @classmethod
    def from_settings(cls, values: Mapping[str, Any]) -> Self:
        own = given_for(cls, values)
        weights = {asset: values[asset] for asset in values if asset not in own}
        return build(cls, own | {"weights": weights} if weights else own)

    def history(self, market: Market) -> int:
        """Wait until every asset that is named has a price."""
        named = [self.weights.get(asset, 0) != 0 for asset in market.assets]
        return int(market.tradable[:, named].argmax(axis=0).max(initial=0))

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
    """New uniform random weights at each rebalance, scaled to sum to 1."""

    seed: Annotated[int | None, Field(ge=0)] = None
    """Random seed. Default: the backtest's seed."""

    def plan(self, scenario: Scenario) -> Plan:
        market, seed = scenario.market, scenario.seed if self.seed is None else self.seed
        streams = asset_streams(seed, market.assets)
        draws = np.column_stack([stream.random(len(market))[scenario.days] for stream in streams])
        draws *= market.investable[scenario.days]
        return Plan(draws / np.maximum(draws.sum(axis=1, keepdims=True), 1e-300))
