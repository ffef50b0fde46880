"""The interface that every policy has."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from ..core.settings.declaring import settings
from ..core.settings.shared import Terms
from ..envs import Scenario
from ..envs.lanes import Lanes
from ..features.covariance import default_lookback
from ..markets import Market

if TYPE_CHECKING:
    from .stepping import Stepper


class Plan(NamedTuple):
    """A policy's decisions in a scenario."""

    targets: np.ndarray
    """Weights for each of the scenario's `days`: (days, assets). What is not in assets is cash."""
    trades: np.ndarray | None = None
    """Whether to trade on each of those days; None for all."""


class Policy:
    """Names target weights. The env alone keeps the books."""

    hindsight: ClassVar[bool] = False
    """Whether the policy reads the whole window on purpose, as a yardstick."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @property
    def fitted_until(self) -> str | None:
        """The last day that the policy was fitted on."""
        return None

    @property
    def terms(self) -> Terms | None:
        """The terms that the policy was trained on, which a backtest takes over."""
        return None

    @property
    def needs_fit(self) -> bool:
        return type(self).fit is not Policy.fit

    @property
    def components(self) -> Sequence["Policy"]:
        """The policies whose mean this one holds, such as an agent's seeds."""
        return ()

    def history(self, market: Market) -> int:
        """The bars that must lie before the first decision."""
        return 0

    def check_data(self, market: Market) -> None:
        """Refuse data that the policy was not made for. This is all of the data, whatever the window."""

    def check(self, scenario: Scenario) -> None:
        """Refuse a scenario that is out of reach, before any policy of the backtest has started."""

    def fit(self, scenario: Scenario) -> "Policy":
        """Learn from the scenario's window, and return the fitted policy. This one stays as it is."""
        return self

    def gains_from_gpu(self, scenario: Scenario) -> bool:
        """Whether planning is work enough to repay a GPU's start-up."""
        return False

    def stepper(self, scenario: Scenario, make_lanes: Callable[..., Lanes] = Lanes) -> "Stepper | None":
        """For a policy that acts, the means to show it other holdings than its own. None for one that plans."""
        return None

    def plan(self, scenario: Scenario) -> Plan:
        """Decide on each of `scenario.days`, using the market only up to that day's close."""
        raise NotImplementedError


@settings
class Trailing(Policy):
    """A policy that estimates from a window of the latest bars."""

    lookback: Annotated[int | None, Field(ge=2)] = None
    """Bars in the window. Default: a year of bars, from 24 to 252."""

    def history(self, market: Market) -> int:
        return self.lookback or default_lookback(market)


def mean_plan(plans: Sequence[Plan]) -> Plan:
    """The mean of plans that trade on every day."""
    return Plan(np.mean([plan.targets for plan in plans], axis=0))
