"""`backtest`: every policy through the same env, window and terms."""

from dataclasses import field
from typing import Any

from ...agents.look_ahead import refuse_peeking
from ...agents.plan_checks import gross_allowed, validate_plan
from ...agents.planning import Planned, make_plan
from ...core.notes import collected_notes, note
from ...core.settings import BacktestSettings, settings, takes
from ...markets.loading import OnPrices
from ..result import Result
from .events import breaches_after_trades, events
from .fitting import Setup, fit_policies, prepare_backtest


@settings
class _Backtest(BacktestSettings, OnPrices):
    policies: Any = field(default=(), kw_only=False)
    """One policy, a list, or a mapping from labels. Each is a name (eg:eta=0.01), a `Run` or its folder, a table of
    weights, a function, a class, a `Policy`, a Stable-Baselines3 model or a skfolio optimiser."""


@takes(_Backtest)
def backtest(job: _Backtest) -> Result:
    """Run policies on the same days and terms, beside the benchmark.

    Data and terms that are not given come from the saved runs among the policies. With no `start`, the window
    begins after all fitting and tuning, and once every policy has its history.

    >>> result = backtest(policies=["eg", "hold"], assets="AAPL,KO", start=2020, cost_bps=10)
    >>> list(result.metrics.index)
    ['eg', 'hold', 'benchmark']
    """
    with collected_notes() as notes:
        result = run_backtest(prepare_backtest(job.market, job.policies, job))
    result.notes = notes
    return result


def run_backtest(setup: Setup) -> Result:
    """Fit what learns, let each policy decide, and settle its plan."""
    (scenario, fitted), asked, planned = fit_policies(setup), setup.settings, {}
    for label, policy in fitted.items():
        if asked.audit:
            refuse_peeking(label, policy, scenario)
        (plan, members), most = make_plan(policy, scenario), gross_allowed(policy, asked.max_gross)
        *members, plan = (validate_plan(label, one, scenario, most) for one in (*members, plan))
        planned[label] = Planned(plan, members)
    trials = max([asked.trials, *(run.record.trials for run in setup.runs.values())])
    result = Result(scenario, asked, setup.policies, fitted, planned, setup.in_sample, trials)
    for event in events(scenario, fitted, result.plans, result.books):
        note(event)
    for event in breaches_after_trades(result.breaches) if scenario.simulator.limits else ():
        note(event)
    return result
