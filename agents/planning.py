"""The three calls through which every job uses a policy. They hold a user's code to the contract."""

import copy
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import PluginError
from ..core.plugins import name_of, plugin_errors
from ..core.settings import Reading
from ..envs import Scenario
from ..markets import Market
from ..markets.io import read_table
from .adapters import as_policy
from .policy import Plan, Policy
from .stepping import as_array
from .weight_table import WeightTable
from .wrappers import Fitted


class Planned(NamedTuple):
    plan: Plan
    members: list[Plan]
    """The plans of the policy's `components`, if it has any."""


def history_of(policy: Policy, market: Market) -> int:
    with _named_in_errors(policy):
        bars = policy.history(market) if callable(policy.history) else policy.history
    return int(bars) if isinstance(bars, int | np.integer) else 0


def is_neutral(policy: Policy) -> bool:
    """Whether it is to be trained as a long-short agent."""
    return policy.needs_fit and getattr(policy, "long_short", False) is True


def fit_policy(policy: Policy, scenario: Scenario) -> Policy:
    """The policy fitted on the scenario's window. The one given stays as it is."""
    with _named_in_errors(policy):
        own = copy.deepcopy(policy) if policy.is_plugin else policy
        fitted = as_policy(_name(policy), own.fit(scenario) or own)
    day = scenario.market.day(-1)
    return fitted if fitted.fitted_until == day and not fitted.needs_fit else Fitted(fitted, day)


def make_plan(policy: Policy, scenario: Scenario) -> Planned:
    """The policy's decisions. Seeds each decide as if they ran the book alone, and their mean is held."""
    if members := [make_plan(member, scenario).plan for member in policy.components]:
        return Planned(Plan(np.mean([plan.targets for plan in members], axis=0)), members)
    with _named_in_errors(policy):
        result: Any = policy.plan(scenario)
        return Planned(_as_plan(_name(policy), result, scenario) if policy.is_plugin else result, [])


def _as_plan(name: str, result: Any, scenario: Scenario) -> Plan:
    if isinstance(result, pd.DataFrame):
        return WeightTable(read_table(result, Reading())).plan(scenario)
    targets, trades = result if isinstance(result, Plan) else (result, None)
    targets, shape = as_array(targets), (len(scenario.days), len(scenario.market.assets))
    if targets.shape != shape or (trades is not None and len(trades) != len(targets)):
        raise PluginError(
            f"The policy '{name}' planned shape {targets.shape}, not a row for each of scenario.days: {shape}. "
            "A DataFrame by date works too."
        )
    return Plan(targets, None if trades is None else np.asarray(trades, dtype=bool))


def _name(policy: Policy) -> str:
    return name_of(next(policy.fitted_parts())[1])


def _named_in_errors(policy: Policy) -> AbstractContextManager[None]:
    return plugin_errors("policy", _name(policy)) if policy.is_plugin else nullcontext()
