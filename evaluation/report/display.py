"""How figures and terms are worded, on the terminal and in the report alike."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..performance import Performance


class Column(NamedTuple):
    title: str
    form: str
    meaning: str
    endless: str = ""

    def text(self, value: float) -> str:
        if value == math.inf and self.endless:
            return self.endless
        return "-" if math.isnan(value) else format(value, self.form)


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
        f"costs {terms.cost_bps:g} bp" if isinstance(terms.cost_bps, float) else "costs by asset",
        f"rebalanced {terms.rebalance}"
        if isinstance(terms.rebalance, str)
        else f"every {terms.rebalance} bars",
        f"lag {terms.lag}",
        f"cash {cash_a_year:.2%}" + (f" ({cash})" if isinstance(cash, str) else ""),
    ]
    if terms.borrow_fee:
        parts.append(f"borrow fee {terms.borrow_fee:.2%}")
    if scenario.simulator.constraints is not None:
        parts.append("with weight limits")
    return ", ".join(parts)
