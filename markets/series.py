"""One column of a file beside the prices, for a benchmark or the cash rate."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..core.errors import DataError, unknown
from ..core.settings import Reading
from .io import side_table
from .io.headers import PRICES, role_of
from .io.joining import joined
from .io.layouts import Part, to_parts
from .io.sources import asset_name
from .market import JUMPS_SETTLED
from .prices.jumps import settle_jumps
from .prices.total_returns import follow_total_returns

PERCENT_SIGNS = "percent_signs"


def load_series(spec: str) -> pd.Series:
    """One column of an outside file, named as FILE:COLUMN. Values of any sign are kept.

    Cells such as 5% become fractions, and `attrs[PERCENT_SIGNS]` then says so.
    """
    text, _, column = spec.rpartition(":")
    path, role = Path(text).expanduser(), role_of(column)
    with side_table(path) as table:
        # Beside an adjusted close or total returns, the close and its bar are adjusted too.
        price = next((table.roles[role] for role in PRICES if role in table.roles), None)
        is_adjusted = table.roles.keys() & {"adjusted", "return", "previous"} and (
            column == price or role in ("open", "high", "low")
        )
        as_written = column in table.names and not is_adjusted
        part = joined(to_parts(replace(table, reading=Reading(wide=as_written)), asset_name(path)))
        vouched = follow_total_returns(part).vouched is not None or role == "adjusted"
        fields = part.fields if len(part.assets) == 1 else {}
        asset, key = (
            (column, "close")
            if column in part.assets
            else (part.assets[0], "close" if role in PRICES else role)
        )
        if column not in part.assets and key not in fields:
            raise unknown("column", column, [*part.assets, *fields])
        if asset in part.faults:
            raise DataError(part.faults[asset])
    series = pd.Series(part.fields[str(key)][:, part.assets.index(asset)], part.dates, name=column).dropna()
    written = {column} if column in table.names else {table.roles.get(role, "") for role in PRICES}
    series.attrs = {
        PERCENT_SIGNS: any(
            table.labels(name).str.contains("%").any() for name in written.intersection(table.texts)
        ),
        JUMPS_SETTLED: vouched or asset in part.adjusted,
    }
    return series


def refuse_jumps(series: pd.Series, spec: str) -> None:
    """For a series that serves as prices."""
    part = Part(series.index, [spec], {"close": series.to_numpy()[:, None]})
    settle_jumps(part, "real" if series.attrs.get(JUMPS_SETTLED) else None, None, part.assets)
    for fault in part.faults.values():
        raise DataError(f"{fault} That option is for --data: add the file there, and name its asset.")
