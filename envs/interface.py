"""What an agent sees and does: all that must be the same wherever it runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box

from ..core.errors import SettingError
from ..core.settings import AgentSettings, Terms
from ..features import Feature, Scaling, resolve_features
from ..features.catalogue import signals_among
from ..features.covariance import default_lookback
from ..features.scaling import fit_scale
from ..markets import Market
from .actions import ActionMap
from .scenario import Scenario

OBSERVATION_BOUND = 10.0

Covariance = Literal["full", "summary", "market"]
"""The whole matrix; three values for each asset; or the two of those that do not depend on the holdings."""


@dataclass(frozen=True, eq=False)
class Interface:
    """The layout of observations and actions. An observation is a flattened (rows, assets) matrix."""

    assets: tuple[str, ...]
    features: tuple[Feature, ...]
    covariance: Covariance
    lookback: int
    lag: int
    actions: ActionMap
    scaling: Scaling
    benchmark: str | dict[str, float]
    """What the summary of the covariance refers to."""
    seen_until: str
    """The last day of the window that the interface was made for."""
    terms: Terms | None = None
    periods_per_year: float | None = None
    """Those of the env. A saved run keeps them in its own record."""
    window: int = 1
    """Bars of each feature of the market. A full covariance and the holdings are the latest alone."""

    @cached_property
    def fields(self) -> dict[str, slice]:
        """The rows of each field."""
        fields, row = {}, 0
        for feature in self.features:
            for name, count in self._rows_of(feature.name).items():
                fields[name], row = slice(row, row + count), row + count
        return fields

    @property
    def rows(self) -> int:
        return max(rows.stop for rows in self.fields.values())

    def unpack(self, observation: Any) -> dict[str, Any]:
        """An observation's fields by name: (..., assets), or (..., rows, assets) for covariance, pending and windows."""
        matrix = observation.reshape(*observation.shape[:-1], -1, len(self.assets))
        return {
            name: matrix[
                ...,
                rows if name in ("covariance", "pending") or rows.stop - rows.start > 1 else rows.start,
                :,
            ]
            for name, rows in self.fields.items()
        }

    def observation_space(self) -> "ObservationSpace":
        space = ObservationSpace(
            -OBSERVATION_BOUND, OBSERVATION_BOUND, (self.rows * len(self.assets),), np.float32
        )
        space.interface = self
        return space

    def action_space(self) -> Box:
        return Box(-1.0, 1.0, (self.actions.size(len(self.assets)),), np.float32)

    def _rows_of(self, name: str) -> dict[str, int]:
        if name == "covariance" and self.covariance != "full":
            own = {"holdings_covariance": 1} if self.covariance == "summary" else {}
            return {"variance": self.window, "benchmark_covariance": self.window, **own}
        if name == "holdings" and self.lag:
            return {"holdings": 1, "pending": self.lag}
        return {name: len(self.assets) if name == "covariance" else 1 if name == "holdings" else self.window}


class ObservationSpace(Box):
    """A Box that remembers its interface, so that a model trained on it can be backtested as it is."""

    interface: Interface
    successors: tuple[Interface, ...] = ()
    """Those of the envs that such a model was given later."""

    def __ne__(self, other: object) -> bool:
        # Stable-Baselines3 keeps and saves only a model's first space. All that it does with a later env's, in
        # `set_env` and `load`, is this comparison, and the days of that env must not pass for a test.
        differs = not self.__eq__(other)
        if not differs and isinstance(other, ObservationSpace):
            self.successors = (*self.successors, other.interface)
        return differs


def history_needed(settings: AgentSettings, market: Market) -> int:
    return settings.lookback or default_lookback(market)


def check_signals(features: tuple[Feature, ...], scenario: Scenario) -> None:
    for signal in signals_among(features):
        signal.check_coverage(scenario.market, scenario.days)


def fit_interface(
    scenario: Scenario,
    settings: AgentSettings,
    covariance: Covariance = "full",
    scaling: Scaling | None = None,
) -> Interface:
    """The interface for a scenario. Features that need scaling get it from its window, if none is given."""
    market = scenario.market
    features = resolve_features(settings.features, market)
    check_signals(features, scenario)
    to_scale = [feature for feature in features if feature.kind not in ("env", "standard")]
    if scaling is None:
        listed = market.investable[scenario.first :]
        scaling = {f.name: fit_scale(f.values(market)[scenario.first :][listed]) for f in to_scale}
    for feature in to_scale:
        if feature.name not in scaling:
            raise SettingError(f"The scaling given has no entry for the feature '{feature.name}'.")
    return Interface(
        assets=market.assets,
        features=features,
        covariance=covariance,
        lookback=history_needed(settings, market),
        lag=scenario.terms.lag,
        actions=ActionMap(settings.with_cash, settings.long_short, settings.gross),
        scaling=scaling,
        benchmark=scenario.terms.benchmark,
        seen_until=market.day(-1),
        terms=scenario.terms,
        periods_per_year=market.periods_per_year,
        window=settings.window,
    )
