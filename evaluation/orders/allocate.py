"""`allocate`: what a policy holds after the last close, and the orders to get there."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...agents import Plan, Policy
from ...agents.policy import mean_plan
from ...agents.portable import fitting_device
from ...core.compute.devices import pick_device
from ...core.compute.parallel import on_cluster
from ...core.errors import SettingError, some_of
from ...core.notes import note
from ...core.settings.declaring import build_each
from ...core.settings.jobs import AllocationSettings
from ...core.settings.reading import Reading
from ...core.settings.shared import Cluster, Runtime, Terms, Window
from ...envs import Scenario
from ...envs.lanes import Lanes, State
from ...envs.scenario import scenario_rows
from ...markets import Market, window_rows
from ...markets.calendar import day_text, scheduled_rows
from ...markets.future import pad_with_last_bar, with_coming_dates
from ...markets.loading import Data
from ..backtesting.fitting import gathered
from ..backtesting.inputs import inherited_market, inherited_terms
from ..backtesting.look_ahead import refuse_peeking
from ..backtesting.plan_checks import checked, gross_allowed
from ..backtesting.training_days import last_seen
from ..backtesting.unused_settings import refuse_idle_cluster, refuse_unused_plugins
from ..backtesting.walk_forward import fitted_before
from .allocation import Allocation
from .holdings import Holdings, read_holdings
from .sizing import orders_for


def allocate(market: Data = None, policy: Any = None, *, assets: Any = None, **options: Any) -> Allocation:
    """The backtest's decision at the last close, or at that of `end`.

    `options` are the fields of `AllocationSettings`, `Window`, `Terms`, `Runtime` and `Reading`.
    A policy that needs fitting is fitted on the days before `start`, or with none on all days.
    """
    settings, window, runtime, where, *_ = build_each(
        options, AllocationSettings, Window, Runtime, Cluster, Terms, Reading
    )
    policies, runs = gathered([policy], settings.features)
    (label, policy), *others = policies.items()
    if others or policy.hindsight:
        raise SettingError("Name one policy that can be traded, not a group or a hindsight yardstick.")
    refuse_unused_plugins(policies, settings.features, None)
    refuse_idle_cluster(policies, where.cluster)
    market, terms = inherited_market(market, assets, options, runs), inherited_terms(options, policies)
    policy.check_data(market)
    today = window_rows(market, Window(end=window.end))[1]
    market = market.until(today)
    holdings = _holdings(settings, market)

    # A scenario decides only where a trade and a return can follow.
    extended = pad_with_last_bar(market, terms.lag + 1)
    first = _entry(label, policy, extended, today, terms, window)
    fit_until = today if window.start is None else first
    entry = today if settings.now else fit_until if policy.needs_fit else first
    scenario = Scenario(extended, terms, entry, len(extended) - 1, pick_device(runtime.device), runtime.seed)
    policy.check(scenario)
    if policy.needs_fit:
        with on_cluster(where.cluster):
            [policy] = fitted_before(
                label, policy, scenario, [fit_until], fitting_device(runtime.device, where.cluster)
            )
    if settings.audit:
        refuse_peeking(label, policy, scenario)

    decides = bool(scenario.days[-1] == today)
    plan = _plan_seeing(policy, scenario, holdings) if holdings and decides else policy.plan(scenario)
    plan = checked(label, plan, scenario, gross_allowed(policy, settings.max_gross))
    targets, drifted, decided_on = _standing(plan, scenario, today)
    if holdings and entry != first and not settings.now:
        # An agent that was just fitted enters today, but an account that is running keeps to its schedule.
        decided_on = int(scheduled_rows(market.dates, first, today + 1, terms.rebalance)[-1])
    held, fresh = drifted if holdings is None else holdings.weights, decided_on == today
    if fresh:  # Under a lag, the orders are for a close whose prices are not known yet.
        trading = (market.investable if terms.lag else market.tradable)[-1]
        _note_unpriced(market, ~trading & ((targets != 0) | (holdings is not None and held != 0)))
    else:
        trading = _open_orders(market, decided_on + terms.lag, targets, held)
    weights = targets * market.investable[-1] if fresh or holdings else drifted
    orders = holdings and orders_for(
        holdings, weights, trading, scenario.simulator, market, fractional=settings.fractional, hedge=fresh
    )
    return Allocation(
        label,
        pd.Series(weights, pd.Index(market.assets, name="asset"), name="weight"),
        market.day(-1),
        fresh or bool(trading.any()),
        _next_decision(market, first, terms.rebalance),
        terms.lag if fresh or not trading.any() else 0,
        orders,
        holdings and holdings.wealth,
    )


def _holdings(settings: AllocationSettings, market: Market) -> Holdings | None:
    if settings.holdings is None:
        if (settings.cash, settings.wealth) != (None, None) or settings.fractional:
            raise SettingError(
                "--cash, --wealth and --fractional need --holdings, which may hold quotes and no shares."
            )
        return None
    holdings = read_holdings(settings.holdings, market, settings.cash, settings.wealth)
    if settings.fractional and holdings.quotes is None:
        raise SettingError("--fractional orders shares, so the holdings need a column price, of quotes.")
    return holdings


def _entry(label: str, policy: Policy, extended: Market, today: int, terms: Terms, window: Window) -> int:
    """The row on which the policy's backtest begins."""
    if (history := policy.history(extended)) > today:
        raise SettingError(
            f"{label} needs {history + 1} bars, and the data up to {extended.day(today)} has {today + 1}."
        )
    first, _ = scenario_rows(extended, terms, Window(start=window.start), history)
    fitted_on = last_seen(extended, policy, None, None)
    if not fitted_on.comparable:
        return first
    if fitted_on.row > today:
        note(f"{label} was {fitted_on.how}, so these weights are in-sample.")
    return max(first, min(fitted_on.row, today)) if window.start is None else first


def _standing(plan: Plan, scenario: Scenario, today: int) -> tuple[np.ndarray, np.ndarray, int]:
    """The last decision's targets, the weights that they have become, and its row."""
    simulator = scenario.simulator
    trades = np.ones(len(scenario.days), bool) if plan.trades is None else plan.trades
    if not trades.any():
        cash = np.zeros(len(scenario.market.assets))
        return cash, cash, today + 1
    last = np.flatnonzero(trades)[-1:]
    rows, day = simulator.rows(scenario.days[last] + scenario.terms.lag), int(scenario.days[last[0]])
    targets = (
        simulator.allowed(torch.tensor(plan.targets[last], device=scenario.device), rows)[0].cpu().numpy()
    )
    # That the backtest was once ruined says nothing of the user's account.
    for replayed in (trades, np.arange(len(trades)) == last) if day < today else ():
        if (book := scenario.replay(plan.targets, replayed)).growth.all():
            return targets, book.weights[-1].cpu().numpy(), day
    return targets, targets, day


def _open_orders(market: Market, traded_on: int, targets: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The assets that the last close trades, of a decision whose trade fell on an earlier row."""
    priced, since = market.tradable[-1], market.tradable[traded_on:-1]
    reopened = priced & ~since.any(axis=0) & ((targets != 0) | (held != 0)) & (len(since) > 0)
    # Other orders may have been cut for lack of this one's cash, or of its hedge.
    if (reopened & ((held > targets) | (targets < 0).any())).any():
        return reopened | (priced & (np.abs(held) < np.abs(targets)))
    return reopened


def _note_unpriced(market: Market, unpriced: np.ndarray) -> None:
    if unpriced.any():
        note(
            f"{market.day(-1)} has no price for {some_of(np.array(market.assets)[unpriced])}. Such an order stays "
            "open, and its money waits in cash: allocate again at the next price, or complete the last row."
        )


class _LanesEndingIn(Lanes):
    """Lanes whose last decision sees the user's holdings in place of the backtest's."""

    def __init__(self, weights: pd.Series, scenario: Scenario, gross_exposure: float) -> None:
        super().__init__(scenario, gross_exposure=gross_exposure)
        self._real = torch.tensor(
            weights.loc[list(scenario.market.assets)].to_numpy(), device=scenario.device
        )

    def seen_holdings(self, state: State) -> Tensor:
        return self._real[None] if int(state.decision) == self.decisions - 1 else super().seen_holdings(state)


def _plan_seeing(policy: Policy, scenario: Scenario, holdings: Holdings) -> Plan:
    if members := policy.components:
        return mean_plan([_plan_seeing(member, scenario, holdings) for member in members])
    weights = pd.Series(holdings.weights, scenario.market.close.columns)
    acting = policy.stepper(scenario, partial(_LanesEndingIn, weights))
    return policy.plan(scenario) if acting is None else acting.plan(scenario)


def _next_decision(market: Market, first: int, schedule: str | int) -> str:
    bars = 1
    while True:
        dates = with_coming_dates(market.dates, bars)
        rows = scheduled_rows(dates, first, len(dates), schedule)
        if rows[-1] >= len(market):
            return day_text(dates[rows[rows >= len(market)][0]])
        bars *= 4
