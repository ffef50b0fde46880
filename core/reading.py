"""Options that settle what a price file leaves ambiguous."""

from typing import Literal

from .options import option, settings
from .settings import Names


@settings
class Reading:
    """Each field is a flag, a TOML key and a keyword of `load_market`, and is kept in saved runs."""

    values: Literal["prices", "returns", "percent-returns", "log-returns", "relatives"] | None = option(
        None,
        "What the data holds: prices (the default), returns (0.01), percent-returns (1.0), log-returns "
        "or relatives (1.01).",
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = option(
        None, "dmy, mdy or ymd, for dates such as 01/02/2020 where the file does not show which."
    )
    decimal: Literal["point", "comma"] | None = option(
        None, "point or comma, for numbers such as 1,234 where the file does not show which."
    )
    columns: Names | None = option(
        None, "Names for the file's columns, in order: date,open,high,low,close. Write _ to skip one."
    )
    wide: bool = option(False, "Take every column for an asset, even if they look like one asset's bars.")
    sheet: str | None = option(None, "The sheet to read, if a workbook has several tables.")
    slow_dates: Literal["period-end", "as-written"] | None = option(
        None,
        "For a slower series among faster ones, dated at the start of each period: period-end moves each "
        "value to when its period ended; as-written says that it was known on its date.",
    )
    stale: Names | None = option(
        None, "Assets whose gaps were filled with the last price. They are not traded on repeated prices."
    )
