"""A backtest's factor regressions on the terminal."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ..core.files import staged
from ..evaluation import Result
from ..evaluation.display import FACTORS
from ..evaluation.factor_files import Factors
from ..evaluation.factor_models import LAGS, factor_regressions, forecast_regressions
from .console import say

_FORECASTS = {
    "slope": ("Slope", "z.3g"),
    "slope_t": ("t", "z.2f"),
    "rank_correlation": ("Rank correlation", "z.3f"),
    "rank_t": ("t", "z.2f"),
    "months": ("Months", ".0f"),
}


def print_factors(result: Result, file: Factors, out: str | os.PathLike[str] | None = None) -> None:
    """Print the regressions, and write `factors.csv` in the folder `out`, with `forecasts.csv` if there are any."""
    tables = {"factors.csv": factor_regressions(result, file)}
    months = tables["factors.csv"]["months"].max()
    title = (
        f"Factor regressions on {months} months. Alpha is a year's; t has Newey-West errors with {LAGS} lags."
    )
    _print(title, tables["factors.csv"], FACTORS)
    if len(forecasts := forecast_regressions(result)):
        tables["forecasts.csv"] = forecasts
        _print("Realised on predicted returns, within each month.", forecasts, _FORECASTS)
    if out is not None:
        with staged(Path(out).expanduser()) as stage:
            for name, table in tables.items():
                table.to_csv(stage / name)
        say(f"Wrote {' and '.join(tables)} in {out}.")


def _print(title: str, figures: pd.DataFrame, columns: Mapping[str, tuple[str, ...]]) -> None:
    columns = {name: column for name, column in columns.items() if name in figures}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    labels = [str(name) for name in figures.index.names]
    for name in labels:
        table.add_column(name.capitalize(), no_wrap=True)
    for heading, *_ in columns.values():
        table.add_column(heading, justify="right", no_wrap=True)
    rows = figures.reset_index()
    rows.loc[rows["policy"].duplicated(), "policy"] = ""
    for row in rows.to_dict("records"):
        cells = (
            "" if pd.isna(row[name]) else format(row[name], form) for name, (_, form, *_) in columns.items()
        )
        table.add_row(*(row[name] for name in labels), *cells)
    # A wide console never cuts a figure, and the table takes only the width that it needs.
    out = Console(highlight=False, markup=False, emoji=False, width=1000)
    out.print(f"\n{title}\n")
    out.print(table)
