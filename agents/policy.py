"""The interface that every policy has, built in or a user's."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.errors import PluginError, RunError, unknown
from ..core.plugins import is_ours, name_of
from ..core.settings import Terms, as_pairs, build, settings, values_of
from ..envs import Scenario
from ..features.covariance import default_lookback
from ..markets import Market
from .stepping import Observation, Stepper, acting_stepper


class Plan(NamedTuple):
    """A policy's decisions in a scenario."""

    targets: np.ndarray
    """Weights for each of the scenario's `days`: (days, assets). What is not in assets is cash."""
    trades: np.ndarray | None = None
    """Whether to trade on each of those days; None for all."""


class LearningCurve(NamedTuple):
    table: pd.DataFrame
    """The columns `training` and perhaps `validation`. The index's name labels the x axis."""
    kept: int
    """The row whose weights were kept."""
    measure: str


class Policy:
    """Names target weights. The simulator alone keeps the books.

    Define `plan` or `act`, and `fit` if the policy learns. All other methods have defaults.

    >>> class FirstAsset(Policy):
    ...     def act(self, observation):
    ...         return {observation.assets[0]: 1.0}
    >>> import foliogym
    >>> result = foliogym.backtest("synthetic:noise:assets=2,bars=50", FirstAsset)
    >>> result.weights["FirstAsset"].iloc[-1].tolist()
    [1.0, 0.0]
    """

    hindsight: ClassVar[bool] = False
    """Whether the policy reads the whole window on purpose, as a yardstick."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    can_be_saved: ClassVar[bool] = False
    """Whether what `fit` gives can go into a run's folder."""

    @classmethod
    def from_settings(cls, values: Mapping[str, Any]) -> Self:
        """The policy that `name:key=value,...` stands for."""
        if (preset := values.get("preset")) is not None and (cls.presets or is_ours(cls)):
            if preset not in cls.presets:
                raise unknown("preset", str(preset), cls.presets)
            values = {**cls.presets[preset], **{name: values[name] for name in values if name != "preset"}}
        return build(cls, values)

    def plan(self, scenario: Scenario) -> Plan | np.ndarray | pd.DataFrame:
        """Decide on each of `scenario.days` at once, using the market only up to that day's close.

        An array of targets, or a DataFrame of weights by date, will do for a `Plan`.
        """
        return Plan(self.stepper(scenario).play(scenario))

    def act(self, observation: Observation) -> Any:
        """One decision: weights as an array, or as a dict or Series by asset. It is slower than `plan`."""
        if callable(own := self):
            return own(observation)
        raise PluginError(f"The policy '{name_of(self)}' needs a method act(observation) or plan(scenario).")

    def stepper(self, scenario: Scenario) -> Stepper:
        """The policy as a function of the env's state. Only one that does not define `plan` needs it."""
        # What it remembers must not reach the next backtest.
        return acting_stepper(name_of(self), copy.deepcopy(self).act, scenario)

    def fit(self, scenario: Scenario) -> "Policy | None":
        """Learn from the scenario's window. Return the fitted policy, or change this one, which is a copy."""
        return self

    def history(self, market: Market) -> int:
        """The bars that must lie before the first decision. A subclass may also set it to a number."""
        return 0

    def check_data(self, market: Market) -> None:
        """Refuse data that the policy was not made for. This is all of the data, whatever the window."""

    def check(self, scenario: Scenario) -> None:
        """Refuse a scenario that is out of reach, before any policy of the backtest has started."""

    def gains_from_gpu(self, scenario: Scenario) -> bool:
        """Whether planning is work enough to repay a GPU's start-up."""
        return False

    def portable(self) -> Self:
        """The policy with its files' contents in place of their names, for workers that cannot see them."""
        return self

    @property
    def plans(self) -> bool:
        """Whether it decides all days at once, and so is shown the whole window's prices."""
        return type(self).plan is not Policy.plan

    @property
    def needs_fit(self) -> bool:
        return type(self).fit is not Policy.fit and self.fitted_until is None

    @property
    def is_plugin(self) -> bool:
        """Whether it runs a user's code, whose errors are named and whose plans are audited."""
        return not is_ours(self)

    @property
    def has_typed_weights(self) -> bool:
        """Whether a user wrote the weights, who may have meant percent. Their leverage is then limited."""
        return self.is_plugin

    @property
    def fitted_until(self) -> str | None:
        """The last day that the policy was fitted on."""
        return None

    @property
    def terms(self) -> Terms | None:
        """The terms that the policy was trained on, which a backtest takes over."""
        return None

    @property
    def components(self) -> Sequence["Policy"]:
        """The policies whose mean this one holds, such as an agent's seeds."""
        return ()

    # What a policy gives to reports and saved runs.

    def fitted_parts(self, name: str = "") -> Iterator[tuple[str, "Policy"]]:
        """The models inside any wrappers, each with a name such as `fold 2 seed 0`."""
        yield name.strip(), self

    def describe(self) -> str:
        return f"{type(self).__name__}: {as_pairs(values_of(self))}".removesuffix(": ")

    def input_files(self) -> Sequence[str]:
        """The files that it reads, which a result must not replace."""
        return ()

    def learning_curve(self) -> LearningCurve | None:
        return None

    def member_weights(self) -> pd.DataFrame | None:
        """A row of weights for each portfolio in its population, if it has one."""
        return None

    def forecasts(self, scenario: Scenario) -> pd.DataFrame | None:
        """`predicted` and `realised` returns by date and asset, if it predicts any."""
        return None

    def to_record(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The JSON and the tensors that a saved run holds."""
        raise RunError(f"'{name_of(self)}' cannot be saved: only foliogym's agents and their subclasses can.")


@settings
class Trailing(Policy):
    """A policy that estimates from a window of the latest bars."""

    lookback: Annotated[int | None, Field(ge=2)] = None
    """Bars in the window. Default: a year of bars, from 24 to 252."""

    def history(self, market: Market) -> int:
        return self.lookback or default_lookback(market)
