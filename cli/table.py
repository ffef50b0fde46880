"""A backtest's result on the terminal."""

from collections.abc import Mapping

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..evaluation import Result
from ..evaluation.display import LUCK, OWN, RELATIVE, Column, describe_terms, describe_window, mark
from .market_summary import describe_market


def print_result(result: Result) -> None:
    """One table of figures where the terminal is wide enough, else two, so that none is cut. Then the verdict."""
    describe_market(result.scenario.market.whole or result.scenario.market)
    out = Console(highlight=False, markup=False, emoji=False)
    out.print(f"{describe_window(result)}\n{describe_terms(result)}", soft_wrap=True)
    unlimited = out.options.update(max_width=1000)
    metrics, verdict = result.metrics, result.verdict
    tables = [_table(metrics, OWN | RELATIVE)]
    if out.measure(tables[0], options=unlimited).maximum > out.width:
        tables = [_table(metrics, OWN), _table(metrics, RELATIVE)]
    if result.policies:
        tables.append(_table(metrics.join(verdict.table).iloc[:-1], LUCK))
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
        "\nFigures are a year's, after costs. Lead is log growth over the benchmark's, from Low to High with 95% "
        f"confidence. DSR is the deflated Sharpe ratio (trials: {verdict.trials:,}). Break-even is the cost in bp "
        "that ends the lead, and Delayed is the lead when traded a bar later.",
        soft_wrap=True,
    )
    out.print(f"\nVerdict: {verdict.sentence}", style="bold", soft_wrap=True)
    for caution in verdict.cautions:
        out.print(caution, soft_wrap=True)


def _table(figures: pd.DataFrame, columns: Mapping[str, Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("Policy", no_wrap=True)
    for column in columns.values():
        table.add_column(column.title, justify="right", no_wrap=True)
    for label, row in figures.to_dict("index").items():
        name = f"{label} ({mark(row)})" if mark(row) else str(label)
        table.add_row(Text(name), *(column.text(row[key]) for key, column in columns.items()))
    return table
