"""`allocate`: what a policy holds after the last close, and the orders to get there."""

from dataclasses import field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...agents import Policy
from ...agents.look_ahead import refuse_peeking
from ...agents.plan_checks import gross_allowed, validate_plan
from ...agents.planning import history_of, make_plan
from ...core.compute.devices import fitting_device
from ...core.compute.parallel import on_cluster
from ...core.errors import SettingError, some_of
from ...core.notes import note
from ...core.settings import AllocateSettings, Window, settings, takes
from ...envs.scenario import Scenario, choose_window
from ...markets import Market, window_rows
from ...markets.calendar import day_text, scheduled_rows
from ...markets.future import pad_with_last_bar, with_coming_dates
from ...markets.loading import OnPrices
from ..backtesting.inputs import resolve_policies, resolve_scenario
from ..backtesting.training_days import last_seen
from ..backtesting.unused_settings import refuse_idle_cluster
from ..backtesting.walk_forward import fit_before
from ..limits import excesses
from .allocation import Allocation
from .decision import LastDecision
from .holdings import Holdings, read_holdings
from .sizing import orders_for

_SHOWN_FROM = 0.00005


@settings
class _Allocate(AllocateSettings, OnPrices):
    policy: Any = field(default=None, kw_only=False)
    """One policy, in any form that `backtest` takes."""


@takes(_Allocate)
def allocate(job: _Allocate) -> Allocation:
    """A policy's target weights at the last close, or at that of `end`, and with `holdings` the orders.

    It is the decision that a backtest would take. A policy that needs fitting is fitted on the days before `start`,
    or with none on all days.

    >>> held = {"AAPL": 0.7, "KO": 0.3}
    >>> allocate(policy="equal", assets="AAPL,KO", holdings=held, wealth=1000, cost_bps=0).orders.value.round().tolist()
    [-200.0, 200.0]
    """
    policies, runs = resolve_policies([job.policy], job)
    (label, policy), *others = policies.items()
    if others or policy.hindsight:
        raise SettingError("Name one policy that can be traded, not a group or a hindsight yardstick.")
    refuse_idle_cluster(policies, job.cluster)
    whole = resolve_scenario(job.market, job, policies, runs)
    policy.check_data(whole.market)
    today = window_rows(whole.market, Window(end=job.end))[1]
    market, terms = whole.market.until(today), whole.terms
    holdings = _holdings(job, market)

    # A scenario decides only where a trade and a return can follow.
    coming = with_coming_dates(whole.market.dates, terms.lag + 1)[today + 1 :]
    whole = replace(whole, market=pad_with_last_bar(market, terms.lag + 1, coming))
    first = _entry(label, policy, whole, today, Window(start=job.start))
    fit_until = today if job.start is None else first
    entry = today if job.now else fit_until if policy.needs_fit else first
    scenario = whole.window(first).entered_later(entry)
    if holdings and scenario.days[-1] == today:
        scenario = replace(scenario, account=pd.Series(holdings.weights, market.close.columns))
    policy.check(scenario.validate())
    if policy.needs_fit:
        with on_cluster(job.cluster):
            fitting = replace(whole, device=fitting_device(job.device, job.cluster))
            [policy] = fit_before(label, policy, fitting, [fit_until])
    if job.audit:
        refuse_peeking(label, policy, scenario)

    plan = validate_plan(
        label, make_plan(policy, scenario).plan, scenario, gross_allowed(policy, job.max_gross)
    )
    decision = LastDecision(plan, scenario, today)
    decided_on = decision.day
    if holdings and entry != first and not job.now:
        # An agent that was just fitted enters today, but an account that is running keeps to its schedule.
        decided_on = int(scheduled_rows(whole.market.dates, first, today + 1, whole.schedule)[-1])
    todo = (
        decision.new(holdings)
        if decided_on == today == decision.day
        else decision.later(holdings, decided_on)
    )
    if holdings and holdings.weights.any() and not todo.is_new:
        _note_breaches(holdings, scenario, today)
    return Allocation(
        label,
        pd.Series(todo.weights, pd.Index(market.assets, name="asset"), name="weight"),
        market.day(-1),
        todo.due,
        _next_decision(market, first, whole.schedule),
        terms.lag if todo.is_new or not todo.due else 0,
        holdings and orders_for(holdings, todo, scenario.simulator, fractional=job.fractional),
        holdings and holdings.wealth,
        terms.trade_at,
    )


def _note_breaches(holdings: Holdings, scenario: Scenario, today: int) -> None:
    beyond = excesses(scenario.simulator, holdings.weights[None], np.array([today]))
    if outside := [
        f"{name} by {excess[0]:.2%}" for name, excess in beyond.items() if excess[0] >= _SHOWN_FROM
    ]:
        note(
            f"The holdings lie outside {some_of(outside, 6)}. Only a new decision mends that: --now takes one."
        )


def _holdings(job: AllocateSettings, market: Market) -> Holdings | None:
    if job.holdings is None:
        if (job.cash, job.wealth) != (None, None) or job.fractional:
            raise SettingError(
                "--cash, --wealth and --fractional need --holdings, which may hold quotes and no shares."
            )
        return None
    holdings = read_holdings(job.holdings, market, job.cash, job.wealth)
    if job.fractional and holdings.quotes is None:
        raise SettingError("--fractional orders shares, so the holdings need a column price, of quotes.")
    return holdings


def _entry(label: str, policy: Policy, whole: Scenario, today: int, asked: Window) -> int:
    """The row on which the policy's backtest begins."""
    if (history := history_of(policy, whole.market)) > today:
        raise SettingError(
            f"{label} needs {history + 1} bars, and the data up to {whole.market.day(today)} has {today + 1}."
        )
    used, how, comparable = last_seen(whole.market, policy, None, None)
    if comparable and used > today:
        note(f"{label} was {how}, so these weights are in-sample.")
    return choose_window(whole, asked, history, used=min(used, today) if comparable else -1).first


def _next_decision(market: Market, first: int, schedule: str | int | pd.Index) -> str | None:
    if isinstance(schedule, pd.Index):
        return next(map(day_text, schedule[schedule > market.dates[-1]]), None)
    bars = 1
    while True:
        dates = with_coming_dates(market.dates, bars)
        rows = scheduled_rows(dates, first, len(dates), schedule)
        if rows[-1] >= len(market):
            return day_text(dates[rows[rows >= len(market)][0]])
        bars *= 4
