"""A backtest's plans replayed on other terms. The benchmark is put on those terms too."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.settings.units import Stated
from ...envs import Scenario
from ...envs.simulator.simulator import Book
from ..metrics import log_growth, performance
from ..result import Result

# Up to here every book that the ledger accepts can pay for its trades.
_MOST_REPLAYED_BPS = 400


def cost_lines(result: Result) -> pd.DataFrame:
    """Each policy's lead when trading is `free`, and what it loses `per_bp` of cost.

    Log growth falls in a line with the cost rate, to within a share of about that rate.
    """
    free = _on_terms(result.scenario, cost_bps=0.0)
    rows = {}
    for label, plan in result.plans.items():
        book = free.replay(*plan)
        extra = _turnover(book) - _turnover(free.benchmark.book)
        rows[label] = _lead(book, free), extra * free.periods_per_year / 1e4
    return _table(rows.values(), result, ["free", "per_bp"])


def break_even_bps(result: Result, label: str, lead: float, free: float, per_bp: float) -> float:
    """The cost at which the lead vanishes: 0 if there is none to lose, infinite if no higher cost ends it."""
    if per_bp <= 1e-12:
        return np.inf if lead > 0 else 0.0
    cost = max(free / per_bp, 0.0)
    if 0 < cost <= _MOST_REPLAYED_BPS:
        scenario = _on_terms(result.scenario, cost_bps=Stated(cost))
        cost += _lead(scenario.replay(*result.plans[label]), scenario) / per_bp
    return cost


def traded_later(result: Result) -> pd.DataFrame:
    """Each policy's lead and Sharpe ratio when the same decisions are traded one bar later."""
    scenario, columns = result.scenario, ["delayed_lead", "delayed_sharpe"]
    lag = scenario.terms.lag + 1
    if scenario.days[0] + lag >= scenario.last:
        return _table([(np.nan, np.nan)] * len(result.plans), result, columns)
    later, rows = _on_terms(scenario, lag=lag), []
    kept = len(later.days)
    for targets, trades in result.plans.values():
        book = later.replay(targets[:kept], None if trades is None else trades[:kept])
        figures = performance(book.growth.cpu().numpy() - 1, result.cash_returns, later.periods_per_year)
        rows.append((_lead(book, later), figures["sharpe"]))
    return _table(rows, result, columns)


def _on_terms(scenario: Scenario, **changes: Any) -> Scenario:
    return scenario.but(terms=replace(scenario.terms, **changes))


def _lead(book: Book, scenario: Scenario) -> float:
    ours, theirs = (log_growth(side.growth.cpu().numpy() - 1) for side in (book, scenario.benchmark))
    return float((ours - theirs).mean()) * scenario.periods_per_year


def _turnover(book: Book | None) -> float:
    return float(book.turnover.mean()) if book else 0.0


def _table(rows: Iterable[tuple[float, float]], result: Result, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), list(result.plans), columns, dtype=float)
