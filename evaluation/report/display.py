"""How figures and terms are worded, on the terminal and in the report alike."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.quoting import money
from ..performance import Performance

_MOST_LIMITS = 12


class Column(NamedTuple):
    title: str
    form: str
    meaning: str
    endless: str = ""

    def text(self, value: float) -> str:
        if value == math.inf and self.endless:
            return self.endless
        return (
            "-" if math.isnan(value) else money(value) if self.form == "money" else format(value, self.form)
        )


OWN = {
    "final_wealth": Column("Wealth", "#.4g", "What 1 became"),
    "cagr": Column("CAGR", "z.1%", "Compound annual growth"),
    "volatility": Column("Vol", "z.1%", "Annual volatility"),
    "sharpe": Column("Sharpe", "z.2f", "Return over cash, per unit of volatility"),
    "sortino": Column("Sortino", "z.2f", "Return over cash, per unit of downside deviation"),
    "calmar": Column("Calmar", "z.2f", "CAGR over the largest drawdown"),
    "max_drawdown": Column("Drawdown", "z.1%", "Largest fall from a peak"),
}
RELATIVE = {
    "turnover": Column("Turnover", "z.1f", "Multiples of wealth bought and sold in a year"),
    "costs": Column("Costs", "z.2%", "Share of wealth paid in a year"),
    "excess_return": Column("Excess", "+z.1%", "Mean return over the benchmark's"),
    "tracking_error": Column("Tracking", "z.1%", "Volatility of the return over the benchmark's"),
    "information_ratio": Column("IR", "z.2f", "Excess return over tracking error"),
    "alpha": Column("Alpha", "+z.1%", "Return that the benchmark does not explain"),
    "beta": Column("Beta", "z.2f", "Slope on the benchmark"),
}
LUCK = {
    "lead": Column("Lead", "+z.2%", "A year's log growth over the benchmark's"),
    "p_value": Column("p", ".4f", "p-value of beating the benchmark, corrected for the policies compared"),
    "lead_low": Column("Low", "+z.2%", "Low end of the lead's 95% interval"),
    "lead_high": Column("High", "+z.2%", "High end of the lead's 95% interval"),
    "deflated_sharpe": Column("DSR", ".2f", "Confidence that the Sharpe ratio is above the luckiest trial's"),
    "break_even_bps": Column("Break-even", ",.1f", "Cost in basis points at which the lead is zero", "never"),
    "delayed_lead": Column("Delayed", "+z.2%", "The lead when traded a bar later"),
}
CAPACITY = {"capacity": Column("Capacity", "money", "Starting capital at which the lead is zero", "beyond")}
BOOK = {
    "gross_exposure": Column("Gross", "z.2f", "Mean of long plus short positions, as a multiple of wealth"),
    "net_exposure": Column("Net", "z.2f", "Mean of long less short positions"),
    "linear_costs": Column("Linear", "z.2%", "A year's costs in proportion to the amounts traded"),
    "impact_costs": Column("Impact", "z.2%", "A year's market impact"),
    "trade_fees": Column("Fees", "z.2%", "A year's fees per trade"),
    "borrow_fees": Column("Borrow", "z.2%", "A year's fees on short positions"),
}
LIMITS = {
    "bound": Column("Bound", ".0%", "Share of the decisions that it changed or held back"),
    "trades_outside": Column("Trades outside", ",.0f", "Decisions whose trade left the book outside it"),
    "bars_outside": Column("Bars outside", ",.0f", "Bars that the book began outside it, also by drift"),
    "worst": Column("Worst", "z.2%", "Furthest that the book lay outside it"),
}
FACTORS = {
    "alpha": Column("Alpha", "+z.1%", "A year's return that the factors do not explain"),
    "alpha_t": Column("t", "z.2f", "Alpha over its standard error"),
    "market": Column("Market", "z.2f", "Loading on the market"),
    **{name: Column(name.upper(), "z.2f", "Loading") for name in ("smb", "hml", "rmw", "cma", "mom")},
    "r_squared": Column("R2", "z.2f", "Share of the variance that the factors explain"),
    "treynor": Column("Treynor", "z.2f", "A year's return over cash, per unit of market loading"),
}


FORECASTS = {
    "slope": Column("Slope", "z.3g", "Of realised on predicted returns"),
    "slope_t": Column("t", "z.2f", "The slope over its standard error"),
    "rank_correlation": Column("Rank correlation", "z.3f", "Of realised with predicted returns"),
    "rank_t": Column("t", "z.2f", "The correlation over its standard error"),
    "months": Column("Months", ".0f", "Months with a forecast and a return"),
}


def mark(row: Mapping[Any, Any]) -> str:
    """Why a row of `Result.metrics` is no fair test, if it is none."""
    return "hindsight" if row["hindsight"] else "in-sample" if row["in_sample"] else ""


def luck_columns(table: pd.DataFrame) -> dict[str, Column]:
    return LUCK | (CAPACITY if "capacity" in table else {})


def book_columns(metrics: pd.DataFrame) -> dict[str, Column]:
    """Exposures and costs by kind, if they say more than the other tables."""
    others = metrics[["impact_costs", "trade_fees", "borrow_fees"]].to_numpy()
    return BOOK if others.any() or (metrics.gross_exposure > metrics.net_exposure + 1e-9).any() else {}


def shown_limits(limits: pd.DataFrame) -> pd.DataFrame:
    """For each policy, those that it lay outside or met most. A sector study may have hundreds."""
    order = np.lexsort((-limits.bound, -limits.bars_outside, -limits.trades_outside))
    ranks = limits.iloc[order].groupby(level="policy").cumcount().reindex(limits.index)
    return limits[ranks < _MOST_LIMITS]


def describe_window(result: Performance) -> str:
    market = result.scenario.market
    days = f"{market.day(result.scenario.first + 1)} to {market.day(-1)}"
    return f"{days}, {len(result.returns):,} bars, {len(market.assets):,} assets"


def describe_terms(result: Performance) -> str:
    scenario = result.scenario
    terms, cash = scenario.terms, scenario.cash_rate
    cash_a_year = (1 + result.cash_returns).prod() ** (scenario.periods_per_year / len(result.returns)) - 1
    parts = [
        f"benchmark {scenario.benchmark.name}",
        f"costs {terms.cost_bps:g} bp"
        if isinstance(terms.cost_bps, float)
        else f"costs by {'date and ' * ('cost_bps' in terms.tables)}asset",
        "rebalanced on given dates"
        if "rebalance" in terms.tables
        else f"rebalanced {'at ' * terms.rebalance.endswith('-end')}{terms.rebalance}"
        if isinstance(terms.rebalance, str)
        else f"every {terms.rebalance} bars",
        f"lag {terms.lag}",
        f"cash {cash_a_year:.2%}" + (f" ({cash})" if isinstance(cash, str) else ""),
    ]
    optional = [
        (terms.trade_at == "open", "traded at the open"),
        (terms.borrow_fee, "borrow fee {:.2%}"),
        (terms.capital and money(terms.capital), "capital {}"),
        (terms.impact, "impact {:g}"),
        (terms.fee_per_trade, "fee per trade {:g}"),
        (terms.max_participation, "at most {:.3g} of volume"),
        (terms.band, "band {:.3g}"),
        (terms.max_turnover, "turnover at most {:.3g}"),
        (terms.max_tracking_error, "tracking error at most {:.2%}"),
        (terms.min_weight is not None or terms.max_weight is not None, "with weight limits"),
        (terms.group_limits, "with group limits"),
        (terms.universe, "point-in-time universe"),
        (terms.delisting_return, "delisting return {:.0%}"),
    ]
    return ", ".join([*parts, *(text.format(value) for value, text in optional if value)])
