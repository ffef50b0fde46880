"""How often each limit bound a policy, and when its book lay outside one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..agents import Plan
from ..envs import Scenario
from ..envs.simulator.replay import Book, amounts_traded
from ..envs.simulator.simulator import PROJECTED_TOGETHER, Simulator

SLACK = 1e-8
_TURNOVER = "max-turnover"
LIMIT_COLUMNS = ("limit", "bound", "trades_outside", "bars_outside", "worst")
BREACH_COLUMNS = ("limit", "start", "end", "bars", "worst", "cause")

Row = tuple[Any, ...]


def excesses(simulator: Simulator, weights: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """By limit, how far each book lies beyond it at its row: negative inside."""
    found, constraints, limits = {}, simulator.constraints, simulator.limits
    if constraints is not None and simulator.terms.min_weight is not None:
        least = constraints.least.cpu().numpy()
        least = np.where(simulator.market.investable[rows], least, least.clip(max=0))
        found["min-weight"] = np.nan_to_num(least - weights, nan=-np.inf).max(axis=1)
    if constraints is not None and simulator.terms.max_weight is not None:
        found["max-weight"] = (weights - constraints.most.cpu().numpy()).max(axis=1)
    has_shorts = weights.min(initial=0) < 0
    for name, members, low, high in simulator.groups.limits:
        net = weights @ members
        found[name] = np.maximum(net - high, low - net if low or has_shorts else -np.inf)
    if limits is not None and limits.risk is not None:
        pieces = [
            slice(start, start + PROJECTED_TOGETHER) for start in range(0, len(rows), PROJECTED_TOGETHER)
        ]
        errors = [limits.risk.predicted(weights[piece], rows[piece]) for piece in pieces]
        found["max-tracking-error"] = np.concatenate(errors) - limits.max_tracking_error
    return found


class Compliance(NamedTuple):
    limits: list[Row]
    breaches: list[Row]


def compliance(scenario: Scenario, plan: Plan, book: Book) -> Compliance:
    """From a policy's first trade on, while it has any wealth."""
    simulator, chosen = scenario.simulator, slice(None) if plan.trades is None else plan.trades
    bars = scenario.days[chosen] + scenario.terms.lag - scenario.first
    ruin = int(np.append(book.growth.cpu().numpy() <= 0, True).argmax())
    targets, bars = plan.targets[chosen][bars < ruin], bars[bars < ruin]
    if not len(bars) or not (simulator.constraints or simulator.band or simulator.has_caps):
        return Compliance([], [])
    weights, turnover = book.weights.cpu().numpy()[:ruin], book.turnover.cpu().numpy()[:ruin]
    beyond = excesses(simulator, weights, scenario.first + np.arange(ruin))
    bound = {name: (own[bars] > -SLACK) & targets.any(axis=1) for name, own in beyond.items()}
    if simulator.terms.min_weight is not None or simulator.terms.max_weight is not None:
        # Many weights lie at a bound of their own accord.
        asked = excesses(simulator, targets, scenario.first + bars)
        bound |= {
            name: bound[name] & (asked[name] > SLACK)
            for name in ("min-weight", "max-weight")
            if name in asked
        }
    rebalanced, forced = (
        np.isin(np.arange(ruin), bars) & (turnover > 0),
        _forced_sales(scenario, book, bars, ruin),
    )
    by_decision = np.add.reduceat(turnover - forced, bars)
    entered = np.cumsum(by_decision) - by_decision > 0
    if simulator.max_turnover is not None:
        beyond[_TURNOVER] = np.full(ruin, -np.inf)
        beyond[_TURNOVER][bars[entered]] = by_decision[entered] - simulator.max_turnover
        bound[_TURNOVER] = beyond[_TURNOVER][bars] > -SLACK
    capped, halted = (
        book.capped.cpu().numpy()[:ruin],
        simulator.frozen(scenario.first + np.arange(ruin)).any(axis=1),
    )
    if simulator.has_caps:
        bound["max-participation"] = capped[bars]
    if simulator.band is not None:
        bound["band"] = entered & (turnover[bars] == 0)

    conditions = [forced > 0, ~rebalanced, capped, halted]
    causes = np.select(conditions, ["universe", "drift", "volume", "halt"], "other limits")
    found = Compliance([], [])
    for name, own in bound.items():
        excess = beyond.get(name, np.zeros(ruin))
        outside = (excess > SLACK) & (np.arange(ruin) >= bars[0])
        after_trades = outside & (rebalanced | (name == _TURNOVER))
        found.limits.append(
            (name, own.mean(), after_trades.sum(), outside.sum(), excess[outside].max(initial=0))
        )
        for start, stop in _spells(outside, rebalanced):
            days = scenario.market.day(scenario.first + start), scenario.market.day(scenario.first + stop - 1)
            cause = "other limits" if name == _TURNOVER else str(causes[start])
            found.breaches.append((name, *days, stop - start, excess[start:stop].max(), cause))
    return found


def _forced_sales(scenario: Scenario, book: Book, decisions: np.ndarray, bars: int) -> np.ndarray:
    """By bar, the turnover in leavers of the universe between decisions."""
    sales, members = np.zeros(bars), scenario.market.members
    between = np.setdiff1d(np.flatnonzero(book.turnover.cpu().numpy()[:bars]), decisions)
    if members is not None and len(between):
        sold = amounts_traded(scenario.simulator, book, scenario.first + between)
        sales[between] = np.where(sold > SLACK, sold, 0).sum(axis=1, where=~members[scenario.first + between])
    return sales


def _spells(outside: np.ndarray, rebalanced: np.ndarray) -> Iterator[tuple[int, int]]:
    """Runs of bars outside a limit. A decision's trade that does not end one begins another."""
    starts = np.flatnonzero(outside & (rebalanced | ~np.append(False, outside[:-1])))
    stops = 1 + np.flatnonzero(outside & np.append(rebalanced[1:] | ~outside[1:], True))
    return zip(starts.tolist(), stops.tolist(), strict=True)


def as_table(rows: dict[str, list[Row]], columns: tuple[str, ...]) -> pd.DataFrame:
    listed = [(label, *row) for label, own in rows.items() for row in own]
    return pd.DataFrame(listed, columns=["policy", *columns]).set_index(["policy", "limit"])
