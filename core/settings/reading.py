"""Options that settle what a price file leaves ambiguous."""

import codecs
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from .declaring import settings, stored_as
from .shared import Names

ROLES = (
    *("date", "time", "asset", "id", "currency", "open", "high", "low", "close", "adjusted", "volume"),
    *("return", "previous", "delisting"),
)


def _read_roles(value: Any) -> Any:
    return [f"{role}={name}" for role, name in value.items()] if isinstance(value, Mapping) else value


def _roles(columns: tuple[str, ...]) -> dict[str, str]:
    pairs = (column.partition("=") for column in columns)
    return {role.strip(): name.strip() for role, sign, name in pairs if sign and role.strip() in ROLES}


def _check_columns(columns: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if columns is None:
        return None
    # In order, a name may be a ticker such as GC=F.
    by_role = _roles(columns) or all("=" in column for column in columns)
    if by_role and len(_roles(columns)) < len(columns):
        raise ValueError(f"Give names in order, or ROLE=NAME once for any of {', '.join(ROLES)}")
    return columns


def _check_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise ValueError(
            "Give one of Python's names for an encoding, such as gbk, cp1251 or shift_jis"
        ) from None


@settings
class Reading:
    """Each field is a flag, a TOML key and a keyword of `load_market`, and is kept in saved runs."""

    values: Literal["prices", "returns", "percent-returns", "log-returns", "relatives"] | None = None
    """What the data holds: prices (the default), returns (0.01), percent-returns (1.0), log-returns or
    relatives (1.01)."""
    columns: Annotated[
        Any, stored_as(Names), BeforeValidator(_read_roles), AfterValidator(_check_columns)
    ] = None
    """Which column is which: asset=Stkcd,date=Trddt,close=Clsprc. Or names for all of them, in order:
    date,open,high,low,close. Write _ for none."""
    jumps: Literal["real", "splits"] | None = None
    """For prices that jump by a whole ratio: real counts the jumps as returns, and splits takes them out."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """dmy, mdy or ymd, for dates such as 01/02/2020 where the file does not show which."""
    decimal: Literal["point", "comma"] | None = None
    """point or comma, for numbers such as 1,234 where the file does not show which."""
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    """The text's encoding, such as gbk, if it is not UTF-8, UTF-16 or Windows-1252."""
    wide: bool = False
    """Take every column for an asset, even if they look like one asset's bars."""
    sheet: str | None = None
    """The sheet to read, if a workbook has several tables."""
    slow_dates: Literal["period-end", "as-written"] | None = None
    """For a slower series among faster ones, dated at the start of each period: period-end moves each value
    to when its period ended; as-written says that it was known on its date."""
    stale: Names = None
    """Assets whose gaps were filled with the last price. They are not traded on repeated prices."""

    @property
    def roles(self) -> dict[str, str]:
        """The column that `columns` names for each role."""
        return _roles(self.columns or ())

    @property
    def positions(self) -> tuple[str, ...]:
        """`columns`, where it names them in order."""
        return () if self.roles else self.columns or ()

    def with_roles(self, roles: Mapping[str, str]) -> "Reading":
        return self if roles == self.roles else replace(self, columns=tuple(_read_roles(roles)))
