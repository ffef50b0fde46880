"""A backtest's result on the terminal."""

import math

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..evaluation import Result
from .market_summary import describe_market

_OWN = {
    "final_wealth": ("Wealth", "#.4g"),
    "cagr": ("CAGR", "z.1%"),
    "volatility": ("Vol", "z.1%"),
    "sharpe": ("Sharpe", "z.2f"),
    "sortino": ("Sortino", "z.2f"),
    "calmar": ("Calmar", "z.2f"),
    "max_drawdown": ("Drawdown", "z.1%"),
}
_RELATIVE = {
    "turnover": ("Turnover", "z.1f"),
    "costs": ("Costs", "z.2%"),
    "excess_return": ("Excess", "+z.1%"),
    "tracking_error": ("Tracking", "z.1%"),
    "information_ratio": ("IR", "z.2f"),
    "alpha": ("Alpha", "+z.1%"),
    "beta": ("Beta", "z.2f"),
}


def print_result(result: Result) -> None:
    """One table where the terminal is wide enough, else two, so that no figure is ever cut."""
    describe_market(result.scenario.market.whole or result.scenario.market)
    out = Console(highlight=False, markup=False, emoji=False)
    out.print(_terms_line(result), soft_wrap=True)
    unlimited = out.options.update(max_width=1000)
    tables = [_table(result, _OWN | _RELATIVE)]
    if out.measure(tables[0], options=unlimited).maximum > out.width:
        tables = [_table(result, _OWN), _table(result, _RELATIVE)]
    out.width = max(out.width, *(out.measure(table, options=unlimited).maximum for table in tables))
    for table in tables:
        out.print()
        out.print(table)
    for label, seeds in result.seeds.groupby(level="policy", sort=False):
        out.print(
            f"\n{label} holds the mean of {len(seeds)} seeds. On their own, their CAGR runs from {seeds.cagr.min():.1%} "
            f"to {seeds.cagr.max():.1%}, and their Sharpe ratio from {seeds.sharpe.min():.2f} to {seeds.sharpe.max():.2f}.",
            soft_wrap=True,
        )
    out.print(
        "\nFigures are a year's, after costs. One window is one sample: a lead here may be luck.",
        soft_wrap=True,
    )


def _terms_line(result: Result) -> str:
    scenario = result.scenario
    market, terms, cash = scenario.market, scenario.terms, scenario.cash_rate
    cash_a_year = (1 + result.cash_returns).prod() ** (market.periods_per_year / len(result.returns)) - 1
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
    if scenario.broker.limits is not None:
        parts.append("with weight limits")
    window = f"{market.day(scenario.first + 1)} to {market.day(-1)}, {len(result.returns):,} bars"
    return f"{window}, {len(market.assets):,} assets\n{', '.join(parts)}"


def _table(result: Result, columns: dict[str, tuple[str, str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("Policy", no_wrap=True)
    for title, _ in columns.values():
        table.add_column(title, justify="right", no_wrap=True)
    for label, row in result.metrics.to_dict("index").items():
        mark = " (hindsight)" if row["hindsight"] else " (in-sample)" if row["in_sample"] else ""
        cells = (
            "-" if math.isnan(row[name]) else format(row[name], form) for name, (_, form) in columns.items()
        )
        table.add_row(Text(f"{label}{mark}"), *cells)
    return table
