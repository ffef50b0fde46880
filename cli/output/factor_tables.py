"""A backtest's factor regressions on the terminal."""

from collections.abc import Mapping

import pandas as pd

from ...evaluation.report.display import FACTORS, FORECASTS, Column
from ...evaluation.statistics.newey_west import LAGS
from .printing import figures_table, print_table


def print_factors(tables: Mapping[str, pd.DataFrame]) -> None:
    months = tables["factors"]["months"].max()
    print(
        f"\nFactor regressions on {months} months. Alpha is a year's; t has Newey-West errors with {LAGS} lags, "
        "corrected for the number of months."
    )
    _print(tables["factors"], FACTORS)
    if len(tables["forecasts"]):
        print("\nRealised on predicted returns, within each month.")
        _print(tables["forecasts"], FORECASTS)


def _print(figures: pd.DataFrame, columns: Mapping[str, Column]) -> None:
    columns = {name: column for name, column in columns.items() if name in figures}
    labels, table = [str(name) for name in figures.index.names], figures.reset_index()
    table.loc[table["policy"].duplicated(), "policy"] = ""
    rows = (
        [
            *(row[name] for name in labels),
            *("" if pd.isna(row[name]) else column.text(row[name]) for name, column in columns.items()),
        ]
        for row in table.to_dict("records")
    )
    print_table(
        figures_table(
            [name.capitalize() for name in labels], (column.title for column in columns.values()), rows
        )
    )
