"""From groups and their limits, as users give them, to sums of weights."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ....core.errors import SettingError, some_of, unknown
from ....core.settings import Terms
from ....core.settings.tables import range_of
from ....markets import Market
from ....markets.side_tables import read_groups
from ..outside_series import OutsideSeries


class GroupLimit(NamedTuple):
    name: str
    members: np.ndarray
    low: float
    high: float


class Groups(NamedTuple):
    limits: list[GroupLimit]
    ungrouped: list[str]
    """The assets that could be held and that no limited grouping knows."""


def read_group_limits(terms: Terms, market: Market, first: int, outside: OutsideSeries) -> Groups:
    """`*` stands for each group that has no limit of its own, and `sector:*` for each of one grouping."""
    if not terms.group_limits:
        return Groups([], [])
    if terms.groups is None:
        raise SettingError("--group-limits needs --groups, which says what group each asset is in.")
    table = _memberships(terms.groups, market, outside)
    table["column"] = market.close.columns.get_indexer(pd.Index(table.asset))
    if not (table.column >= 0).any():
        raise SettingError(f"--groups has none of the assets. It names {some_of(table.asset.unique(), 5)}.")
    held, ranges, ungrouped = market.investable[first:].any(axis=0), {}, np.zeros(len(market.assets), bool)
    for name in sorted(
        terms.group_limits, key=lambda name: (not name.endswith("*"), name != "*"), reverse=True
    ):
        rows = _named(table, name)
        for grouping in rows.grouping.unique():
            own = table[table.grouping == grouping]
            missing = held & ~np.isin(np.arange(len(market.assets)), own.column)
            if name.endswith("*"):
                _require_whole_grouping(name, own, np.array(market.assets)[missing])
            ungrouped |= missing
        for key in zip(rows.grouping, rows.group, strict=True):
            ranges.setdefault(key, range_of(terms.group_limits[name]))

    limits, shared = [], pd.Series([group for _, group in ranges]).duplicated(keep=False).any()
    for (grouping, group), (low, high) in ranges.items():
        members = np.isin(
            np.arange(len(market.assets)), table.column[(table.grouping == grouping) & (table.group == group)]
        )
        name = f"{grouping}:{group}" if shared else group
        # A table may cover more assets than the data. Their groups matter only if the user has named them.
        if members.any() or {group, f"{grouping}:{group}"} & terms.group_limits.keys():
            limits.append(
                GroupLimit(name, members, -np.inf if low is None else low, np.inf if high is None else high)
            )
    return Groups(limits, list(np.array(market.assets)[ungrouped]))


def _memberships(groups: str | dict[str, list[str]], market: Market, outside: OutsideSeries) -> pd.DataFrame:
    """A row for each `asset`, `grouping` and `group`. A mapping may go from assets to groups, or the other way."""
    if isinstance(groups, str):
        table = outside.table(groups, read_groups)
        if table.index.name in market.known_assets:
            raise SettingError(
                f"--groups begins with {table.index.name}. It needs a header, such as ticker,sector."
            )
        cells = table.stack()
        rows = [(asset, grouping, str(group)) for (asset, grouping), group in cells.items() if group]  # pyright: ignore[reportGeneralTypeIssues]
        return _with_the_rest(rows, market)
    pairs, known = (
        [(key, name) for key, names in groups.items() for name in names],
        {*market.known_assets, "*"},
    )
    if sum(name in known for _, name in pairs) > sum(key in known for key, _ in pairs):
        pairs = [(name, key) for key, name in pairs]
    for asset in sorted({asset for asset, _ in pairs} - known):
        raise unknown("asset in --groups", asset, market.known_assets)
    return _with_the_rest([(asset, "group", group) for asset, group in pairs], market)


def _with_the_rest(rows: list[tuple[str, str, str]], market: Market) -> pd.DataFrame:
    """In each grouping, the asset `*` stands for all that it does not name."""
    names = list({asset: None for asset, _, _ in rows})
    spelt = dict(zip(names, market.spelt(names), strict=True))
    rows = [(spelt[asset], grouping, group) for asset, grouping, group in rows]
    named = {(asset, grouping) for asset, grouping, _ in rows}
    rest = [
        (one, *own)
        for asset, *own in rows
        if asset == "*"
        for one in market.assets
        if (one, own[0]) not in named
    ]
    return pd.DataFrame(
        [row for row in (*rows, *rest) if row[0] != "*"], columns=["asset", "grouping", "group"]
    )


def _named(table: pd.DataFrame, name: str) -> pd.DataFrame:
    full_names = table.grouping + ":" + table.group
    rows = table[
        (name == "*") | (table.group == name) | (full_names == name) | (table.grouping + ":*" == name)
    ]
    if rows.empty:
        raise unknown("group in --group-limits", name, [*table.group.unique(), *full_names.unique()])
    if name != "*" and len(groupings := rows.grouping.unique()) > 1:
        raise SettingError(f"{some_of(groupings)} each have a group {name}. Write {groupings[0]}:{name}.")
    return rows


def _require_whole_grouping(name: str, rows: pd.DataFrame, missing: np.ndarray) -> None:
    grouping = rows.grouping.iloc[0]
    if len(missing):
        raise SettingError(
            f"--group-limits {name} covers every {grouping}, and {some_of(missing, 5)} "
            f"{'has' if len(missing) == 1 else 'have'} none in --groups. Give each one, or add a row * with a group for the rest."
        )
    if name == "*" and len(rows) > 10 and rows.group.nunique() > 0.9 * len(rows):
        raise SettingError(
            f"In --groups, {grouping} differs for nearly every asset, so * would limit each alone. "
            "Name the grouping that is meant, as in sector:*."
        )
