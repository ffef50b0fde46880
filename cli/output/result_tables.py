"""A backtest's result on the terminal."""

from collections.abc import Mapping

import pandas as pd
from rich.table import Table

from ...evaluation import Result
from ...evaluation.report.display import (
    LIMITS,
    OWN,
    RELATIVE,
    Column,
    book_columns,
    describe_terms,
    describe_window,
    luck_columns,
    mark,
    shown_limits,
)
from .market_summary import describe_market
from .printing import figures_table, plain_console, print_table, width_of


def print_result(result: Result) -> None:
    """One table of figures where the terminal is wide enough, else two, so that none is cut. Then the verdict."""
    describe_market(result.scenario.market.whole or result.scenario.market)
    out = plain_console()
    out.print(f"{describe_window(result)}\n{describe_terms(result)}", soft_wrap=True)
    metrics, verdict = result.metrics, result.verdict
    tables = [_table(metrics, OWN | RELATIVE)]
    if width_of(tables[0]) > out.width:
        tables = [_table(metrics, OWN), _table(metrics, RELATIVE)]
    if columns := book_columns(metrics):
        tables.append(_table(metrics, columns))
    if not result.limits.empty:
        rows = (
            [*names, *(column.text(row[key]) for key, column in LIMITS.items())]  # pyright: ignore[reportGeneralTypeIssues]
            for names, row in shown_limits(result.limits).to_dict("index").items()
        )
        tables.append(figures_table(["Policy", "Limit"], (column.title for column in LIMITS.values()), rows))
    if result.policies:
        tables.append(_table(metrics.join(verdict.table), luck_columns(verdict.table)))
    for table in tables:
        print_table(table)
    for label, seeds in result.seeds.groupby(level="policy", sort=False):
        out.print(
            f"\n{label} holds the mean of {len(seeds)} seeds. On their own, their CAGR runs from {seeds.cagr.min():.1%} "
            f"to {seeds.cagr.max():.1%}, and their Sharpe ratio from {seeds.sharpe.min():.2f} to {seeds.sharpe.max():.2f}.",
            soft_wrap=True,
        )
    out.print(
        "\nFigures are a year's, after costs. Lead is log growth over the benchmark's, from Low to High with 95% "
        f"confidence. DSR is the deflated Sharpe ratio (trials: {verdict.trials:,}). It is over cash, so read it "
        "beside the benchmark's. Break-even is the cost in bp "
        "at which the lead is zero, and Delayed is the lead when traded a bar later.",
        soft_wrap=True,
    )
    out.print(f"\nVerdict: {verdict.sentence}", style="bold", soft_wrap=True)
    for caution in verdict.cautions:
        out.print(caution, soft_wrap=True)


def _table(figures: pd.DataFrame, columns: Mapping[str, Column]) -> Table:
    rows = (
        [
            f"{label} ({mark(row)})" if mark(row) else str(label),
            *(column.text(row[key]) for key, column in columns.items()),
        ]
        for label, row in figures.to_dict("index").items()
    )
    return figures_table(["Policy"], (column.title for column in columns.values()), rows)
