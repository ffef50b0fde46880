"""From a table in any layout to numbers by date and asset."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import DataError, UnsettledError, some_of
from ...core.notes import note
from ..calendar import day_text
from ..market import MONEY_VOLUME, UNADJUSTED_CLOSE
from .assets import assets_of_rows, is_one_asset, places_of, refusal, refuse_fields
from .headers import PRICES, assets_and_fields, key_of, role_of, word_of
from .numbers import GAPS
from .table import Table, refuse_size

EVIDENCE = {role: f"({role})" for role in ("return", "previous", "delisting")}
"""The keys in `Part.fields` of what tells a holder's return better than the prices do."""

_CRSP_CODES = [*GAPS, *(f"{dot}{chr(letter)}" for letter in range(65, 91) for dot in ("", "."))]
NO_RETURN = -99
"""In the evidence, marks a row that is there and has no return."""


@dataclass
class Part:
    """What one table holds."""

    dates: pd.Index
    assets: list[str]
    fields: dict[str, np.ndarray]
    """`close` and the other numbers, each (dates, assets), oldest first."""
    origin: str = ""
    unused: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    """Why an asset cannot be used. That refuses the data only if the asset is."""
    currencies: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of an asset and a currency that it is quoted in."""
    adjusted: set[str] = field(default_factory=set)
    """The assets whose prices are headed as adjusted."""
    tickers: dict[str, str] = field(default_factory=dict)
    """The last ticker of each permanent id."""
    has_vendors_returns: bool = False
    """Whether any returns come from a database such as CRSP, and not from the prices beside them."""
    paid_out: set[str] = field(default_factory=set)
    """The assets that have a delisting return."""


def to_parts(table: Table, name: str = "asset") -> list[Part]:
    """The table's prices; in several parts if it has several columns of dates. A lone asset gets `name`."""
    return [_part(block.dated(), name) for block in _side_by_side(table)]


def _side_by_side(table: Table) -> list[Table]:
    """Series that each have their own dates, as terminals export them."""
    # Dates such as 20191231 are numbers, and too large for prices.
    first_row: Any = (
        table.cells.iloc[0].to_numpy() if table.kinds[:1] in (["i"], ["f"]) and len(table.cells) else [0]
    )
    digits = bool(1e7 < first_row[0] < 1e8)
    starts = [at for at, kind in enumerate(table.kinds) if kind in "MO" or (digits and first_row[at] > 1e7)]
    starts = [at for at in starts if len(starts) > 1 and table.holds_dates(at, digits=digits)]
    if len(starts) < 2 or starts[0] or "asset" in table.roles:
        return [table]
    blocks = [table.cells.iloc[:, start:stop] for start, stop in itertools.pairwise([*starts, None])]
    with_close = {any(role_of(name) in PRICES for name in block.columns) for block in blocks}
    if len(with_close) > 1 or any(block.shape[1] < 2 for block in blocks):
        return [table]
    if with_close == {True}:
        raise DataError("Series stand side by side with no names. Put each asset's name above its columns.")
    blocks = [block.dropna(how="all").set_axis(["date", *block.columns[1:]], axis=1) for block in blocks]
    return [replace(table, cells=block) for block in blocks]


def _part(table: Table, name: str) -> Part:
    if not table.names:
        raise DataError("The table has no values.")
    if table.reading.wide:
        return _wide(table)
    if len(table.names) <= 8 and {*"ohlc"} <= {*table.names}:
        words = {"o": "open", "h": "high", "l": "low", "c": "close", "v": "volume"}
        table = replace(table, cells=table.cells.rename(columns=words))
    if found := assets_of_rows(table):
        return replace(_long(table, found.names, found.columns), tickers=found.tickers)
    if "close" not in table.roles and (pairs := assets_and_fields(table.names)):
        return _by_asset_and_field(table, pairs)
    return _long(table, name, []) if is_one_asset(table) else _wide(table)


def _in_order(table: Table, asset: str) -> Table:
    if not (dates := table.cells.index).is_unique:
        repeated = dates.duplicated()
        reason = f"{asset} has two rows for {day_text(dates[repeated][0])}"
        raise refusal(table, reason, "", asset="COLUMN") if repeated.mean() > 0.3 else DataError(f"{reason}.")
    return table if dates.is_monotonic_increasing else replace(table, cells=table.cells.sort_index())


def _wide(table: Table) -> Part:
    if table.cells.index.name == "row":
        table = replace(table, cells=table.cells.reset_index(drop=True))
    unused = [name for name in table.texts if table.is_remark(name)]
    unused += [name for name in table.names if role_of(name) in ("date", "time") and table.is_whole(name)]
    if not (assets := [name for name in table.names if name not in unused]):
        raise DataError("The table has no column of numbers.")
    if "" in assets:
        raise DataError("A column of numbers has no name. Add one, or name all columns with --columns.")
    table = _in_order(table, assets[0])
    close, bad = table.parse(assets)
    if not table.reading.wide:
        refuse_fields(table, assets, close)
    if unused:
        note(f"Left out {some_of(dict.fromkeys(name or 'a column' for name in unused))}: no prices there.")
    part = Part(table.cells.index, assets, {"close": close}, unused=unused)
    for name in set(table.texts).intersection(assets):
        if (rows := bad[:, assets.index(name)]).any():
            part.faults[name] = table.not_a_number(int(rows.argmax()), name)
    for name in assets if table.texts or table.currencies or "(" in assets[0] else ():
        if (units := table.currencies_of(name)) is not None:
            part.currencies |= {(name, unit) for unit in units.unique() if unit}
    return part


def _by_asset_and_field(table: Table, pairs: dict[str, tuple[str, str]]) -> Part:
    """Headers that name both, as yfinance's do, are stacked into a long table."""
    assets = list(dict.fromkeys(asset for asset, _ in pairs.values()))
    cells = (
        _in_order(table, assets[0])
        .cells[list(pairs)]
        .set_axis(pd.MultiIndex.from_tuples(pairs.values()), axis=1)
    )
    long = pd.concat([cells[asset] for asset in assets])
    part = _long(replace(table, cells=long), pd.Series(np.repeat(assets, len(cells)), long.index), [])
    others = [name for name in table.names if name not in pairs]
    part.unused += [name for name in others if table.is_remark(name)]
    strays = [name for name in others if name not in part.unused]
    part.faults |= {
        name: f"The column '{name}' names no field, as the others do. Add one, or give --wide if each column is an asset."
        for name in strays
    }
    strays = [name for name in strays if name not in assets]
    order = pd.Index(part.assets).get_indexer(pd.Index(assets))
    blank = np.full((len(part.dates), len(strays)), np.nan)
    fields = {key: np.hstack([grid[:, order], blank]) for key, grid in part.fields.items()}
    return replace(part, assets=[*assets, *strays], fields=fields)


def _long(table: Table, assets: pd.Series | str, labels: list[str]) -> Part:
    """The part of a table with a column for each field, given each row's asset or the only one."""
    if not isinstance(table.cells.index, pd.DatetimeIndex):
        raise DataError("The table has no dates. Only plain closes, a column for each asset, can do without.")
    if isinstance(assets, str):
        table = _in_order(table, assets)
        dates, names, cells = table.cells.index, [assets], (slice(None), np.zeros(len(table.cells), int))
    else:
        dates, names, cells = places_of(assets)
    ours = _our_names(table, labels)
    numeric = [name for name in table.names if name in ours.values() or name not in (*labels, *table.texts)]
    numeric += [name for name in table.texts if name not in (*numeric, *labels) and not table.is_remark(name)]
    refuse_size(len(dates) * len(names) * len(numeric))
    values, bad = table.parse(numeric)
    part, columns = Part(dates, names, {}), dict(zip(numeric, values.T, strict=True))
    for at in np.flatnonzero(bad.any(axis=0)) if table.texts else ():
        if (name := numeric[at]) not in ours.values():
            del columns[name]
            continue
        is_return = name in map(table.roles.get, ("return", "delisting"))
        rows = np.flatnonzero(bad[:, at] & ~(is_return & table.cells[name].isin(_CRSP_CODES).to_numpy()))
        for place, first in zip(*np.unique(cells[1][rows], return_index=True), strict=True):
            part.faults[names[place]] = table.not_a_number(int(rows[first]), name)
    for name in filter(lambda name: key_of(name) == "prc", columns):
        # CRSP gives the midpoint of the quotes a minus sign, and writes 0 for no price.
        columns[name] = np.where(columns[name] == 0, np.nan, np.abs(columns[name]))

    bars = [name for key, name in ours.items() if key not in (*EVIDENCE.values(), UNADJUSTED_CLOSE)]
    others = {name: name for name in columns if name and name not in bars and name not in ours}
    part.unused = [name for name in table.names if name not in (*labels, *ours.values(), *others)]
    for key, name in (ours | others).items():
        column = np.nan_to_num(columns[name], nan=NO_RETURN) if key == EVIDENCE["return"] else columns[name]
        if isinstance(assets, str):
            part.fields[key] = column[:, None]
        else:
            part.fields[key] = np.full((len(dates), len(names)), np.nan)
            part.fields[key][cells] = column
    if (units := table.currencies_of(ours["close"])) is not None:
        pairs = pd.DataFrame({"place": cells[1], "unit": units.array}).drop_duplicates()
        part.currencies = {(names[place], unit) for place, unit in pairs.itertuples(index=False) if unit}
    part.has_vendors_returns = key_of(ours["close"]) == "prc" or "id" in table.roles
    return _adjusted(part, headed=UNADJUSTED_CLOSE in table.names or role_of(ours["close"]) == "adjusted")


def _our_names(table: Table, labels: list[str]) -> dict[str, str]:
    """The columns of a bar, and of evidence about it, by their key in `Part.fields`."""
    roles, given = table.roles, table.reading.roles
    price = next((roles[role] for role in PRICES if role in roles), None)
    twins = [
        name
        for name in table.names
        if price and (word_of(name), role_of(name)) == (word_of(price), role_of(price))
    ]
    if len(twins) > 1 and not given.keys() & {*PRICES}:
        raise refusal(table, f"Any of {some_of(twins)} could be the close", twins[0])
    if table.reading.values in (None, "prices"):
        keys = {"close": price, "adjusted": roles.get("adjusted") if roles.get("adjusted") != price else None}
        keys |= {key: roles.get(role) for role, key in EVIDENCE.items()}
    else:
        close = roles.get("return") if "return" in given or "close" not in given else None
        keys = {"close": close or price, UNADJUSTED_CLOSE: close and price}
        keys[EVIDENCE["delisting"]] = roles.get("delisting")
    if not keys["close"]:
        if "return" in roles:
            raise UnsettledError(
                f"It has returns in {roles['return']}, and no prices.",
                "Give --values returns, or percent-returns.",
            )
        columns = some_of(name for name in table.names if name not in labels)
        raise refusal(table, f"None of the columns {columns} is named as the close", asset=[*labels, ""][0])
    for role in ("open", "high", "low", "volume"):
        # Without a high and a low beside it, `vol` or `max` is more likely a signal.
        is_signal = (
            roles.get(role, "").lower() in ("vol", "max", "min") and not {"high", "low"} <= roles.keys()
        )
        keys[role] = (
            None if is_signal and role not in given and key_of(price or "") != "prc" else roles.get(role)
        )
    return {key: name for key, name in keys.items() if name}


def _adjusted(part: Part, *, headed: bool) -> Part:
    """Use the adjusted close of each asset that has one."""
    if headed:
        part.adjusted = set(part.assets)
    if (adjusted := part.fields.pop("adjusted", None)) is not None:
        has_one = ~np.isnan(adjusted).all(axis=0)
        part.adjusted = {part.assets[at] for at in np.flatnonzero(has_one)}
        set_close(part.fields, np.where(has_one, adjusted, part.fields["close"]))
    return part


def set_close(fields: dict[str, np.ndarray], close: np.ndarray) -> None:
    """Put an adjusted close in place, and scale the open, high and low to match.

    Money volume comes from the unadjusted pair: an adjusted price knows of other days' splits and dividends.
    """
    unadjusted = fields.setdefault(UNADJUSTED_CLOSE, fields["close"])
    if "volume" in fields:
        fields.setdefault(MONEY_VOLUME, unadjusted * fields["volume"])
    with np.errstate(all="ignore"):
        for name in fields.keys() & {"open", "high", "low"}:
            fields[name] = fields[name] * (close / fields["close"])
    fields["close"] = close
