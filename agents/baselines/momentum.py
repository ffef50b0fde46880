"""Cross-sectional momentum."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ...core.errors import SettingError
from ...core.settings import settings
from ...envs import Scenario
from ...envs.simulator.benchmarks import equal_weights
from ...markets import Market
from ..policy import Plan, Policy


@settings
class Momentum(Policy):
    """Equal weights on the assets with the highest return over the last year, without its last month (12-1).

    Jegadeesh and Titman (1993).
    """

    lookback: Annotated[int | None, Field(ge=1)] = None
    """Bars from the start of the return to the decision. Default: a year of bars."""
    skip: Annotated[int | None, Field(ge=0)] = None
    """The latest of those bars, which are left out. Default: a month of bars."""
    top: Annotated[float, Field(gt=0, le=1)] = 0.3
    """Share of the assets that is held, rounded to the nearest count and at least one."""
    long_short: bool = False
    """Also sell as many of the lowest short: dollar-neutral, with each leg the size of wealth."""

    def __post_init__(self) -> None:
        if self.long_short and self.top > 0.5:
            raise ValueError("With long_short, top can be 0.5 at most, or the legs would overlap")

    def history(self, market: Market) -> int:
        return self.lookback or max(round(market.periods_per_year), 1)

    def plan(self, scenario: Scenario) -> Plan:
        market, days, lookback = scenario.market, scenario.days, self.history(scenario.market)
        skip = round(market.periods_per_year / 12) if self.skip is None else self.skip
        if skip >= lookback:
            raise SettingError(f"momentum would skip {skip} of its {lookback} bars. Give it a lower skip.")
        start, end = (market.prices[(days - bars).clip(min=0)] for bars in (lookback, skip))
        eligible = market.has_history(lookback)[days] & (start > 0)
        growth = np.divide(end, start, out=np.full(start.shape, -np.inf), where=eligible)
        places = np.argsort(np.argsort(-growth, kind="stable"))
        count = eligible.sum(axis=1, keepdims=True)
        leg = np.minimum(np.floor(self.top * count + 0.5).clip(min=1), count // (1 + self.long_short))
        losers = eligible & (places >= count - leg) & self.long_short
        return Plan(equal_weights(places < leg) - equal_weights(losers))
