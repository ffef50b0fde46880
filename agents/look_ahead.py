"""The look-ahead test: what was decided by a close must not change when the days after it do."""

import copy
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.errors import PluginError
from ..core.plugins import plugin_errors
from ..core.progress import progress
from ..envs import Scenario
from ..features.foresight import foresight
from ..markets import Market
from ..markets.market import MONEY_VOLUME, UNADJUSTED_CLOSE
from .planning import make_plan
from .policy import Policy

_QUICK_CUTS = 4
_NOISE = 0.02
_MOVE_WITH_THE_CLOSE = ("open", "high", "low", UNADJUSTED_CLOSE)


class Leak(NamedTuple):
    date: str
    """The first day whose value was seen to depend on the future."""
    changed_after: str
    """The close after which the data was changed to show it."""

    def __str__(self) -> str:
        return f"what it gives for {self.date} changes when the data after {self.changed_after} does"


def refuse_peeking(label: str, policy: Policy, scenario: Scenario) -> None:
    """The quick test, for plug-ins that plan. No other policy is shown the future."""
    if not (policy.is_plugin and any(part.plans for _, part in policy.fitted_parts())) or policy.hindsight:
        return
    if leak := policy_leak(label, policy, scenario, _QUICK_CUTS):
        raise PluginError(
            f"The policy '{label}' looks ahead: {leak}. If it is meant as a yardstick, set hindsight = True on it."
        )


def policy_leak(label: str, policy: Policy, scenario: Scenario, cuts: int) -> Leak | None:
    def decisions(market: Market) -> np.ndarray:
        with plugin_errors("policy", label):
            fresh = copy.deepcopy(policy)  # It may keep state from one plan to the next.
        targets, trades = make_plan(fresh, replace(scenario, market=market)).plan
        return targets if trades is None else np.where(trades[:, None], targets, np.inf)

    return first_leak(label, decisions, scenario.market, scenario.days, cuts)


def first_leak(
    name: str, values: Callable[[Market], np.ndarray], market: Market, rows: np.ndarray, cuts: int
) -> Leak | None:
    """Change the future after `cuts` of the `rows`, then bisect for the first that matters.

    `values` gives a line for each of `rows`.
    """
    original, leaky_columns = values(market), _columns_with_foresight(market)

    def changed(other: Market) -> Any:
        return ~np.isclose(values(other), original, rtol=1e-6, atol=1e-7, equal_nan=True).all(axis=1)

    @cache
    def leak_at(cut: int) -> Leak | None:
        early = changed(with_another_future(market, int(rows[cut]), leaky_columns))[: cut + 1]
        return Leak(market.day(rows[early.argmax()]), market.day(rows[cut])) if early.any() else None

    final = int(np.searchsorted(rows, len(market) - 1)) - 1
    clean, places = -1, np.unique(np.linspace(0, final, min(cuts, final + 1)).round().astype(int)).tolist()
    with progress(f"Auditing {name}", len(places)) as advance:
        for leaky in places:
            if leak_at(leaky):
                break
            clean = leaky
            advance(1)
        else:
            return None
    if changed(market).any():
        raise PluginError(
            f"'{name}' gives other values each time on the same data, so it cannot be checked for look-ahead. "
            "Seed its randomness; a policy has scenario.seed for that."
        )
    while leaky - clean > 1:
        middle = (clean + leaky) // 2
        clean, leaky = (clean, middle) if leak_at(middle) else (middle, leaky)
    return leak_at(leaky)


def _columns_with_foresight(market: Market) -> list[str]:
    others = market.columns.keys() - {*_MOVE_WITH_THE_CLOSE, "volume", MONEY_VOLUME}
    return [name for name in others if foresight(market.columns[name].to_numpy(dtype=float), market)]


def with_another_future(market: Market, row: int, leaky_columns: Collection[str] = ()) -> Market:
    """The same market up to `row`. After it, each move is reversed and noisy, and nothing lists, delists, joins or leaves.

    What `leaky_columns` hold on `row` belongs to the future, and changes too.
    """
    rng = np.random.default_rng(row)
    whole = market.whole or market
    known = int(whole.dates.searchsorted(market.dates[row], side="right"))
    shape = (len(whole) - known, len(whole.assets))
    path = np.cumprod(np.exp(_NOISE * rng.standard_normal(shape)) / whole.relatives[known:], axis=0)

    def changed(name: str, frame: pd.DataFrame) -> pd.DataFrame:
        values = frame.to_numpy(dtype=float, copy=True)
        last = frame.iloc[:known].ffill().to_numpy(dtype=float)[-1]
        if name == "close" or name in _MOVE_WITH_THE_CLOSE:
            values[known:] = last * path
        else:  # Volumes stay positive, and signals change sign.
            signs = np.where((values < 0).any(axis=0), -1, 1)
            values[known:] = signs * np.where(np.isnan(values[known:]), last, values[known:])
            values[known:] *= rng.lognormal(size=shape)
            if name in leaky_columns:
                values[known - 1] *= signs * rng.lognormal(size=shape[1])
        return pd.DataFrame(values, frame.index, frame.columns)

    columns = {name: changed(name, frame) for name, frame in whole.columns.items()}
    other = replace(whole, close=changed("close", whole.close), columns=columns)
    other = other if market.whole is None else replace(market, whole=other).select(market.assets)
    if (spells := market.universe) is None:
        return other
    begun = spells[spells.start <= market.dates[row]]
    return replace(other, universe=begun.assign(end=begun.end.where(begun.end <= market.dates[row])))
