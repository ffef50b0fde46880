"""Sensitivity to transaction costs, capital and execution delay, by replaying the policies and the benchmark."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from torch import Tensor

from ...agents import Plan
from ...core.settings.shared import DEFAULT_COST_BPS
from ...core.settings.units import Stated
from ...envs import Scenario
from ...envs.simulator.replay import Book
from ..metrics import log_growth, performance
from ..performance import Performance

# Up to here every portfolio that the simulator accepts can pay for its trades.
_MOST_REPLAYED_BPS = 400
_SIZES = (0.001, 0.01, 0.03, 0.1, 0.3, 1, 2, 5, 10, 20, 50, 100, 300, 1000)
"""Multiples of the capital."""
_CLOSER = 2
"""More of them, between the two where a lead ends."""
_NO_LEAD = 1e-9


def cost_lines(result: Performance) -> pd.DataFrame:
    """Each policy's lead when trading is `free`, and what it loses `per_bp` of cost.

    Log growth is linear in the cost rate, up to a relative error of about that rate.
    """
    scenario, cost = result.scenario, result.scenario.terms.cost_bps
    # A second point on the line. The backtest is one, if it has a single rate.
    bps = cost if isinstance(cost, float) and cost >= 1 else DEFAULT_COST_BPS
    free, paid, rows = scenario.repriced(cost_bps=0.0), scenario.repriced(cost_bps=bps), []
    for label, plan in result.plans.items():
        lead = _lead(free.replay(*plan), free)
        after_costs = _lead(result.books[label], scenario) if bps == cost else _lead(paid.replay(*plan), paid)
        rows.append((lead, (lead - after_costs) / bps))
    return _table(rows, result, ["free", "per_bp"])


def break_even_bps(result: Performance, label: str, lead: float, free: float, per_bp: float) -> float:
    """The break-even cost in basis points: 0 if there is no lead, infinite if no higher cost ends it."""
    if per_bp <= 1e-12:
        return np.inf if lead > 0 else 0.0
    cost = max(free / per_bp, 0.0)
    if 0 < cost <= _MOST_REPLAYED_BPS:
        scenario = result.scenario.repriced(cost_bps=Stated(cost))
        cost += _lead(scenario.replay(*result.plans[label]), scenario) / per_bp
    return cost


def delayed_performance(result: Performance) -> pd.DataFrame:
    """Each policy's lead and Sharpe ratio when the same decisions are traded one bar later."""
    scenario, columns = result.scenario, ["delayed_lead", "delayed_sharpe"]
    lag = scenario.terms.lag + 1
    if scenario.days[0] + lag >= scenario.last:
        return _table([(np.nan, np.nan)] * len(result.plans), result, columns)
    later, rows = scenario.repriced(lag=lag), []
    kept = len(later.days)
    for targets, trades in result.plans.values():
        book = later.replay(targets[:kept], None if trades is None else trades[:kept])
        figures = performance(book.growth.cpu().numpy() - 1, result.cash_returns, later.periods_per_year)
        rows.append((_lead(book, later), figures["sharpe"]))
    return _table(rows, result, columns)


def capacity_curves(result: Performance) -> pd.DataFrame:
    """Each policy's lead by starting capital, if there is market impact. The benchmark has the same capital."""
    scenario, capital = result.scenario, result.scenario.terms.capital
    if not (scenario.terms.impact and capital and result.plans):
        return pd.DataFrame()
    theirs = scenario.benchmark.growth_at(_SIZES)
    leads = {label: _leads(scenario, plan, _SIZES, theirs) for label, plan in result.plans.items()}
    return pd.DataFrame(leads, pd.Index(capital * np.array(_SIZES), name="capital"))


def capacity(result: Performance, curve: pd.Series) -> float:
    """The capital at which a lead is gone: 0 if there is none even when small, infinite if the curve never gets there."""
    scenario, leads, given = result.scenario, curve.to_numpy(), _SIZES.index(1)
    if not (ahead := leads > _NO_LEAD)[: given + 1].any():
        return 0.0
    last = int(np.flatnonzero(ahead[: given + 1])[-1])
    if ahead[last:].all():
        return np.inf
    gone = last + int(ahead[last:].argmin())
    sizes = np.geomspace(_SIZES[gone - 1], _SIZES[gone], _CLOSER + 2).tolist()
    between = _leads(
        scenario, result.plans[str(curve.name)], sizes[1:-1], scenario.benchmark.growth_at(sizes[1:-1])
    )
    leads = np.array([leads[gone - 1], *between, leads[gone]])
    gone = int((leads > _NO_LEAD).argmin())
    # Impact per unit traded grows with the root of the capital.
    root = np.interp(0, leads[[gone, gone - 1]], np.sqrt([sizes[gone], sizes[gone - 1]]))
    return float(curve.index[given] * root**2)


def _leads(scenario: Scenario, plan: Plan, sizes: Sequence[float], benchmarks: list[Tensor]) -> list[float]:
    return [
        _lead(book, scenario, own)
        for book, own in zip(scenario.replay_at(sizes, *plan), benchmarks, strict=True)
    ]


def _lead(book: Book, scenario: Scenario, benchmark: Tensor | None = None) -> float:
    sides = book.growth, scenario.benchmark.growth if benchmark is None else benchmark
    ours, theirs = (log_growth(growth.cpu().numpy() - 1) for growth in sides)
    return float((ours - theirs).mean()) * scenario.periods_per_year


def _table(rows: list[tuple[float, float]], result: Performance, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, list(result.plans), columns, dtype=float)
