"""`backtest`: every policy through the same env, window and terms."""

from functools import partial
from typing import Any

from ...agents.policy import mean_plan
from ...core.notes import collected_notes, note
from ...markets.loading import Data
from ..result import Result
from .events import events
from .fitting import Setup, prepared
from .look_ahead import refuse_peeking
from .plan_checks import checked, gross_allowed


def backtest(market: Data = None, policies: Any = (), *, assets: Any = None, **options: Any) -> Result:
    """Run `policies`, a list or a mapping from labels, beside the benchmark.

    `options` are the fields of `Window`, `Terms`, `Runtime`, `Cluster` and `EvaluationSettings`.
    Data and terms that are not given come from the saved runs among the policies. With no `start`,
    the window begins after all fitting and tuning, and once every policy has its history.
    """
    with collected_notes() as notes:
        result = _played(prepared(market, policies, assets, options))
        for event in events(result.scenario, result.policies, result.plans, result.books):
            note(event)
    result.notes = notes
    return result


def _played(setup: Setup) -> Result:
    scenario, settings, plans, member_plans = setup.scenario, setup.settings, {}, {}
    for label, policy in setup.policies.items():
        if settings.audit:
            refuse_peeking(label, policy, scenario)
        check = partial(
            checked, label, scenario=scenario, max_gross=gross_allowed(policy, settings.max_gross)
        )
        if members := [member.plan(scenario) for member in policy.components]:
            member_plans[label] = [check(plan) for plan in members]
        plans[label] = check(mean_plan(members) if members else policy.plan(scenario))
    return Result(
        scenario, setup.policies, plans, member_plans, setup.in_sample, setup.trials, setup.asked, settings
    )
