"""skfolio's optimisers as policies, refitted on a rolling window."""

import enum
import importlib
import sys
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

from ...core.errors import PluginError, SettingError, unknown
from ...core.progress import progress
from ...core.settings import build, given_for, options_of, settings
from ...envs import Scenario
from ...features.characteristics import bars_in_month
from ..policy import Plan, Trailing

NO_RISK = 1e-12
_SOLVER_NOISE = 1e-6
_NEED_HOLDINGS = ("max_turnover", "transaction_costs", "previous_weights")


def is_optimiser(thing: Any) -> bool:
    """Whether this is one of skfolio's optimisers, or its class. If so, skfolio is imported already."""
    module = sys.modules.get("skfolio.optimization")
    cls = thing if isinstance(thing, type) else type(thing)
    return module is not None and issubclass(cls, module.BaseOptimization)


@settings
class Rolling(Trailing):
    refit: Annotated[int | None, Field(ge=1)] = None
    """Bars between fits. Default: a month's with --rebalance daily, else each decision."""
    parameters: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_settings(cls, values: Mapping[str, Any]) -> Self:
        """The policy, with the settings that are not its own passed on to the optimiser."""
        rest = {name: value for name, value in values.items() if name not in options_of(cls)}
        policy = build(cls, given_for(cls, values) | {"parameters": {**values.get("parameters", {}), **rest}})
        policy.estimator()  # A mistyped name is reported before any work is done.
        return policy

    def template(self) -> Any:
        """An optimiser, its class, or the name of that."""
        raise NotImplementedError

    def estimator(self) -> Any:
        from sklearn.base import clone

        template = self.template()
        template = _optimiser_class(template) if isinstance(template, str) else template
        if not is_optimiser(template):
            raise SettingError(f"{template!r} is not one of skfolio's optimisers.")
        try:
            estimator: Any = template() if isinstance(template, type) else clone(template)
        except TypeError:
            raise SettingError(
                f"{template.__name__} needs arguments. Pass an instance from Python."
            ) from None
        defaults = estimator.get_params()
        for name in self.parameters.keys() - defaults.keys():
            raise unknown(f"setting of {type(estimator).__name__}", name, ["lookback", "refit", *defaults])
        values = {name: _parse_enum(defaults[name], name, value) for name, value in self.parameters.items()}
        for name, value in estimator.set_params(**values).get_params().items():
            if name.rpartition("__")[2] in _NEED_HOLDINGS and value is not None and np.any(value != 0):
                raise SettingError(
                    f"skfolio's {name} needs the current holdings, which an optimiser is not given here. "
                    "Leave it out: --cost-bps charges for trades, and refit or --rebalance makes them rarer."
                )
        return estimator

    def plan(self, scenario: Scenario) -> Plan:
        market, lookback, estimator = scenario.market, self.history(scenario.market), self.estimator()
        eligible = market.risk_is_known(lookback)
        rows, latest = np.unique(self._last_fits(scenario, eligible)[scenario.days], return_inverse=True)
        targets = np.zeros((len(rows), len(market.assets)))
        with progress(type(estimator).__name__, len(rows)) as advance:
            for fit, row in enumerate(rows):
                if eligible[row].any():
                    days = slice(row - lookback + 1, row + 1)
                    targets[fit] = _fit_weights(estimator, scenario, days, eligible[row])
                advance(1)
        return Plan(targets[latest])

    def _last_fits(self, scenario: Scenario, eligible: np.ndarray) -> np.ndarray:
        """The row of the latest fit at each row. Fits count from the data's start, whatever the window."""
        monthly = bars_in_month(scenario.market)
        spacing = self.refit or (monthly if scenario.terms.rebalance in ("daily", 1) else 1)
        rows = np.arange(len(eligible))
        due = (rows - self.history(scenario.market)) % spacing == 0
        due[1:] |= (eligible[1:] != eligible[:-1]).any(axis=1)
        return np.maximum.accumulate(rows * due)


@settings
class HRP(Rolling):
    """Hierarchical risk parity, by skfolio; other settings go to its HierarchicalRiskParity.

    López de Prado (2016).
    """

    def template(self) -> Any:
        return "HierarchicalRiskParity"


@settings
class InverseVolatility(Rolling):
    """Weights in inverse proportion to each asset's volatility over a trailing window, by skfolio."""

    def template(self) -> Any:
        from skfolio.moments import EmpiricalCovariance
        from skfolio.prior import EmpiricalPrior

        # Only the diagonal is read, so a singular covariance needs no repair.
        prior = EmpiricalPrior(covariance_estimator=EmpiricalCovariance(nearest=False))
        return _optimiser_class("InverseVolatility")(prior_estimator=prior)


@settings
class Skfolio(Rolling):
    """Any optimiser of skfolio, with its own settings: skfolio:optimiser=MeanRisk,risk_measure=cvar."""

    optimiser: Any = "InverseVolatility"
    """A class in skfolio.optimization."""

    def template(self) -> Any:
        return self.optimiser


def _optimiser_class(name: str) -> type:
    module = importlib.import_module("skfolio.optimization")
    known = {key: cls for key, cls in vars(module).items() if is_optimiser(cls) and "Base" not in key}
    if name not in known:
        raise unknown("optimiser", name, known)
    return known[name]


def _parse_enum(default: Any, name: str, value: Any) -> Any:
    """The value, or the member that it names if the parameter is an enumeration."""
    if not (isinstance(default, enum.Enum) and isinstance(value, str)) or isinstance(value, enum.Enum):
        return value
    members = {member.name.lower(): member for member in type(default)}
    if value.lower() not in members:
        raise unknown(name, value, members)
    return members[value.lower()]


def _fit_weights(estimator: Any, scenario: Scenario, days: slice, eligible: np.ndarray) -> np.ndarray:
    """Weights for all of the market's assets, from one fit on `days`."""
    market, name, day = scenario.market, type(estimator).__name__, scenario.market.day(days.stop - 1)
    returns = pd.DataFrame(market.relatives[days] - 1, market.dates[days], list(market.assets))
    # An asset with no risk has no correlations, on which most optimisers fail.
    risky = eligible & (returns.to_numpy().std(axis=0) > NO_RISK)
    weights = risky.astype(float)
    if risky.sum() < 2:
        return weights
    tracks = getattr(estimator, "max_tracking_error", None) is not None or "Tracker" in name
    benchmark = pd.Series(scenario.benchmark.history[days], returns.index) if tracks else None
    try:
        fitted = estimator.fit(returns.filter(returns.columns[risky]), benchmark).weights_
    except Exception as error:
        reason = " ".join(str(error).split())
        raise PluginError(f"skfolio's {name} failed on {day}: {reason}") from error
    if np.ndim(fitted) != 1:
        raise PluginError(f"skfolio's {name} did not give one portfolio on {day}.")
    # Solver noise would count as a position, and receive weight that a cap redistributes.
    weights[risky] = np.where(np.abs(fitted) < _SOLVER_NOISE, 0, fitted)
    return weights
