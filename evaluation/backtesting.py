"""`backtest`: every policy through the same env, window and terms."""

import logging
from typing import Any

from ..agents.policy import mean_plan
from ..markets.loading import Data
from .look_ahead import refuse_peeking
from .plan_checks import checked
from .preparing import prepared
from .result import Result

logger = logging.getLogger(__name__)


def backtest(market: Data = None, policies: Any = (), *, assets: Any = None, **options: Any) -> Result:
    """Run `policies`, a list or a mapping from labels, beside the benchmark.

    `options` are the fields of `Window`, `Terms`, `Runtime`, `Cluster` and `EvaluationSettings`.
    Data and terms that are not given come from the saved runs among the policies. With no `start`,
    the window begins after all fitting and tuning, and once every policy has its history.
    """
    setup = prepared(market, policies, assets, options)
    scenario, plans, member_plans = setup.scenario, {}, {}
    for label, policy in setup.policies.items():
        if setup.settings.audit:
            refuse_peeking(label, policy, scenario)
        if members := [member.plan(scenario) for member in policy.components]:
            member_plans[label] = [checked(label, plan, scenario) for plan in members]
        plans[label] = checked(label, mean_plan(members) if members else policy.plan(scenario), scenario)
    result = Result(
        scenario,
        setup.policies,
        plans,
        member_plans,
        setup.in_sample,
        setup.trials,
        setup.asked,
        setup.settings,
    )
    for note in result.notes:
        logger.warning("%s", note)
    return result
