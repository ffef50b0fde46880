"""`backtest`: every policy through the same env, window and terms."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..agents import Plan, Policy, Run
from ..agents.catalogue import label_policies
from ..agents.policy import mean_plan
from ..core.devices import pick_device
from ..core.errors import PluginError, SettingError, some_of
from ..core.options import build_each
from ..core.reading import Reading
from ..core.settings import EvaluationSettings, Runtime, Terms, Window
from ..envs import Scenario
from ..envs.limits import MOST_GROSS_EXPOSURE
from ..envs.scenario import scenario_rows
from ..markets import Market
from ..markets.loading import Data
from ..markets.windows import holdout_row, last_row_by
from .inheritance import inherited_market, inherited_terms
from .result import Result

logger = logging.getLogger(__name__)

_ROUNDING = 0.01


def backtest(market: Data = None, policies: Any = (), *, assets: Any = None, **options: Any) -> Result:
    """Run `policies`, a list or a mapping from labels, beside the benchmark.

    `options` are the fields of `Window`, `Terms`, `Runtime` and `EvaluationSettings`. Data and terms
    that are not given come from the saved runs among the policies. With no `start`, the window begins
    after all fitting, and once every policy has its history.
    """
    window, runtime, settings, *_ = build_each(options, Window, Runtime, EvaluationSettings, Terms, Reading)
    one_only = isinstance(policies, str | os.PathLike | pd.DataFrame) or not hasattr(policies, "__iter__")
    specs: Any = [policies] if one_only else policies
    policies = label_policies(specs, settings.features)
    runs = {label: policy for label, policy in policies.items() if isinstance(policy, Run)}
    market, terms = inherited_market(market, assets, options, runs), inherited_terms(options, runs)

    first, last = _window_rows(market, terms, window, policies, settings.in_sample)
    in_sample = [label for label, policy in policies.items() if _last_row_fitted(policy, market) > first]
    if in_sample and not settings.in_sample:
        raise SettingError(
            f"{in_sample[0]} was fitted on days up to {policies[in_sample[0]].fitted_until}, so a window from "
            f"{market.day(first + 1)} overlaps its training. Start later, or add --in-sample."
        )
    scenario = Scenario(market, terms, first, last, pick_device(runtime.device), runtime.seed)

    fitted, plans, member_plans = {}, {}, {}
    for label, policy in policies.items():
        fitted[label] = _fitted(label, policy, scenario, runtime) if policy.needs_fit else policy
        if members := [member.plan(scenario) for member in fitted[label].components]:
            member_plans[label] = [_checked(label, plan, scenario) for plan in members]
        plans[label] = _checked(
            label, mean_plan(members) if members else fitted[label].plan(scenario), scenario
        )
    result = Result(scenario, fitted, plans, member_plans, in_sample, settings.trials)
    for note in result.notes:
        logger.warning("%s", note)
    return result


def _window_rows(
    market: Market, terms: Terms, window: Window, policies: Mapping[str, Policy], in_sample: bool
) -> tuple[int, int]:
    history = max((policy.history(market) for policy in policies.values()), default=0)
    first, last = scenario_rows(market, terms, window, history)
    if window.start is not None:
        return first, last
    fitted = {label: _last_row_fitted(policy, market) for label, policy in policies.items()}
    latest = 0 if in_sample else max(fitted.values(), default=0)
    if latest >= last:
        label = max(fitted, key=fitted.__getitem__)
        raise SettingError(
            f"No days are left to test on: {label} was fitted on days up to {policies[label].fitted_until}. "
            "Give later data, train with an earlier --end, or add --in-sample."
        )
    if latest <= first and any(policy.needs_fit for policy in policies.values()):
        return min(holdout_row(first, last), last - 1), last
    return max(first, latest), last


def _last_row_fitted(policy: Policy, market: Market) -> int:
    day = policy.fitted_until
    if day is None or day.isdigit() == isinstance(market.dates, pd.DatetimeIndex):
        return -1  # Row numbers and dates cannot be compared.
    return last_row_by(market, day)


def _fitted(label: str, policy: Policy, scenario: Scenario, runtime: Runtime) -> Policy:
    """The policy fitted on all that lies before the window."""
    market = scenario.market
    first, _ = scenario_rows(market, scenario.terms, Window(), min(policy.history(market), len(market) - 2))
    if first >= scenario.first:
        raise SettingError(
            f"{label} is fitted on the days before the window, and there are none after its "
            f"{policy.history(market)} bars of history. Give a later --start."
        )
    logger.info("Fitting %s on %s to %s.", label, market.day(first + 1), market.day(scenario.first))
    device = pick_device(runtime.device, parallel=True)
    return policy.fit(scenario.but(first=first, last=scenario.first, device=device))


def _checked(label: str, plan: Plan, scenario: Scenario) -> Plan:
    """Refuse targets that cannot have been meant."""
    targets, trades = plan
    if trades is not None and not trades.all():
        targets = np.where(trades[:, None], targets, 0)
    ones = np.ones(targets.shape[1])
    net = targets @ ones
    shorts = targets.min() < 0

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            day = scenario.market.day(scenario.days[rows.argmax()])
            raise PluginError(f"The weights of '{label}' on {day} {problem}.")

    if not np.isfinite(net).all():
        row = targets[np.isfinite(net).argmin()]
        refuse(
            ~np.isfinite(net),
            f"are not numbers, for {some_of(np.array(scenario.market.assets)[~np.isfinite(row)])}",
        )
    if shorts:
        gross = np.abs(targets) @ ones
        refuse(gross > MOST_GROSS_EXPOSURE, f"come to {gross.max():g} times wealth. Weights are fractions")
        return Plan(targets, trades)
    too_much = net > 1 + _ROUNDING
    refuse(too_much, f"add up to {net[too_much.argmax()]:g}. Without short positions, the most is 1")
    limits = scenario.broker.limits
    if limits is not None and (net if trades is None else net[trades]).min(initial=1) > 1 - 1e-9:
        limits.require_room()
    return Plan(targets / np.maximum(net, 1)[:, None] if net.max() > 1 + 1e-12 else targets, trades)
