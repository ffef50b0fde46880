"""`allocate`: what a policy holds after the last close, and the orders to get there."""

from dataclasses import field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from ...agents import Plan, Policy
from ...agents.plan_checks import gross_allowed, validate_plan
from ...agents.planning import history_of, make_plan
from ...core.compute.devices import fitting_device
from ...core.compute.parallel import on_cluster
from ...core.errors import SettingError, some_of
from ...core.notes import note
from ...core.settings import AllocateSettings, Terms, Window, settings, takes
from ...envs.scenario import Scenario, choose_window
from ...envs.simulator.replay import Book
from ...envs.simulator.simulator import Simulator
from ...markets import Market, window_rows
from ...markets.calendar import day_text, scheduled_rows
from ...markets.future import pad_with_last_bar, with_coming_dates
from ...markets.loading import OnPrices
from ..backtesting.inputs import resolve_policies, resolve_scenario
from ..backtesting.look_ahead import refuse_peeking
from ..backtesting.training_days import last_seen
from ..backtesting.unused_settings import refuse_idle_cluster
from ..backtesting.walk_forward import fit_before
from .allocation import Allocation
from .holdings import Holdings, read_holdings
from .sizing import Desk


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
    scenario = whole.window(entry)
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
    standing = _standing(plan, scenario, today)
    decided_on = standing.day
    if holdings and entry != first and not job.now:
        # An agent that was just fitted enters today, but an account that is running keeps to its schedule.
        decided_on = int(scheduled_rows(whole.market.dates, first, today + 1, whole.schedule)[-1])
    if decided_on == today:
        weights, due, orders = _new_orders(standing, holdings, scenario, today, job.fractional)
    else:
        weights, due, orders = _later_orders(
            standing._replace(day=decided_on), holdings, scenario, today, job.fractional
        )
    return Allocation(
        label,
        pd.Series(weights, pd.Index(market.assets, name="asset"), name="weight"),
        market.day(-1),
        due,
        _next_decision(market, first, whole.schedule),
        terms.lag if decided_on == today or not due else 0,
        orders,
        holdings and holdings.wealth,
        terms.trade_at,
    )


class _Standing(NamedTuple):
    """A policy's last decision, and what the backtest has made of it by today."""

    day: int
    wanted: np.ndarray
    """The policy's own targets."""
    targets: np.ndarray
    """Those within the limits."""
    before: np.ndarray
    after: np.ndarray
    """The weights before and after the latest trade, or today's."""
    wealth: float
    """As a multiple of the capital."""
    trading: np.ndarray
    """The assets in which the backtest trades there."""


_Outcome = tuple[np.ndarray, bool, pd.DataFrame | None]


def _new_orders(
    standing: _Standing, holdings: Holdings | None, scenario: Scenario, today: int, fractional: bool
) -> _Outcome:
    market, terms = scenario.market, scenario.terms
    held = standing.before if holdings is None else holdings.weights
    desk = Desk(scenario.simulator, today + terms.lag, held, _size(holdings, standing, terms))
    targets, moves = desk.goal(standing.wanted)
    # Under a lag or at the open, the orders are for prices that are not known yet.
    trading = (market.listed if terms.lag or terms.trade_at == "open" else market.tradable)[today]
    _note_unpriced(market.until(today), ~trading & ((targets != 0) | (holdings is not None and held != 0)))
    weights = targets * market.investable[today]
    orders = holdings and desk.orders(
        holdings, weights, trading & moves, today, fractional=fractional, hedge=True
    )
    return weights, bool(moves.any()), orders


def _later_orders(
    standing: _Standing, holdings: Holdings | None, scenario: Scenario, today: int, fractional: bool
) -> _Outcome:
    market, simulator = scenario.market.until(today), scenario.simulator
    held = standing.after if holdings is None else holdings.weights
    trading = _open_orders(market, standing.day + scenario.terms.lag, standing.targets, held)
    if market.members is not None:
        trading = trading | (
            ~market.members[-1]
            & market.tradable[-1]
            & (standing.before if holdings is None else held).astype(bool)
        )
    if simulator.has_caps and standing.day + scenario.terms.lag < today:
        trading = trading | standing.trading
    if holdings is None:
        return standing.after, bool(trading.any()), None
    weights = standing.targets * market.investable[-1]
    desk = Desk(simulator, today, held, _size(holdings, standing, scenario.terms))
    return (
        weights,
        bool(trading.any()),
        desk.orders(holdings, weights, trading, today, fractional=fractional, hedge=False),
    )


def _size(holdings: Holdings | None, standing: _Standing, terms: Terms) -> float:
    """The book as a multiple of the capital. An account whose worth is not given has just that."""
    if holdings is None:
        return standing.wealth
    return holdings.wealth / terms.capital if terms.capital and holdings.wealth != 1 else 1.0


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


def _standing(plan: Plan, scenario: Scenario, today: int) -> _Standing:
    simulator, cash = scenario.simulator, np.zeros(len(scenario.market.assets))
    trades = np.ones(len(scenario.days), bool) if plan.trades is None else plan.trades
    if not trades.any():
        return _Standing(today + 1, cash, cash, cash, cash, 1, cash != 0)
    last = np.flatnonzero(trades)[-1:]
    rows, day = simulator.rows(scenario.days[last] + scenario.terms.lag), int(scenario.days[last[0]])
    wanted = plan.targets[last]
    targets = simulator.allowed(torch.tensor(wanted, device=scenario.device), rows)[0].cpu().numpy()
    # That the backtest was once ruined says nothing of the user's account.
    for replayed in (trades, np.arange(len(trades)) == last) if day < today or simulator.has_memory else ():
        if (book := scenario.replay(plan.targets, replayed)).growth.all():
            row = max(today, int(rows[0]))
            bar, held = row - scenario.first, book.weights.cpu().numpy()
            before = (
                simulator.holdings_at(np.array([row]), book.weights)[0].cpu().numpy()
                * simulator.quotes.listed[row]
            )
            moved = np.abs(held[bar] * float(1 - book.cost[bar] + book.borrowing[bar]) - before) > 1e-9
            if simulator.max_turnover is not None and day < today:
                targets = _goal_then(simulator, book, int(rows[0]), wanted[0])
            wealth = float(book.growth_between_trades[:bar].prod())
            return _Standing(day, wanted[0], targets, before, held[-1], wealth, moved)
    return _Standing(day, wanted[0], targets, cash, targets, 1, cash != 0)


def _goal_then(simulator: Simulator, book: Book, row: int, wanted: np.ndarray) -> np.ndarray:
    """As far towards its targets as the limit on turnover let the backtest go."""
    held = simulator.holdings_at(np.array([row]), book.weights)[0].cpu().numpy()
    return Desk(simulator, row, held, float(book.growth_between_trades[: row - simulator.first].prod())).goal(
        wanted
    )[0]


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
