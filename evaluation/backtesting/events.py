"""What happened in a backtest that its figures do not show."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from ...agents import Plan, Policy
from ...agents.planning import history_of
from ...core.errors import some_of
from ...envs import Scenario
from ...envs.simulator.replay import Book
from ...markets import DELISTING_BARS, Market
from ...markets.side_tables import read_rates
from ...markets.universe import membership
from ..performance import BENCHMARK

_FEW_MEMBERS, _SMALL_CAPITAL = 0.005, 1000


def events(
    scenario: Scenario, policies: Mapping[str, Policy], plans: Mapping[str, Plan], books: Mapping[str, Book]
) -> Iterator[str]:
    """A sentence each for delistings, targets that could not be bought, late starts and ruin."""
    market, first = scenario.market, scenario.first
    if not (market.complete and scenario.benchmark.market.complete):
        yield from _delistings(scenario, books)
    yield from _coverage(scenario)
    for label, policy in policies.items():
        targets, trades = plans[label]
        if not (market.complete and market.members is None) and not policy.hindsight:
            unlisted = (targets != 0) & ~market.investable[scenario.days]
            if (wanted := (unlisted if trades is None else unlisted[trades]).any(axis=0)).any():
                yield (
                    f"{label} wants {some_of(np.array(market.assets)[wanted], 5)} on days when not listed{' or not in the universe' * (market.members is not None)}. "
                    "That share of the book waits in cash."
                )
        if not targets[0].any() and (idle := _days_in_cash(targets)) > 1:
            until = "throughout" if idle == len(targets) else f"until {market.day(scenario.days[idle])}"
            advice = (
                " It needs that history: give a later --start." if history_of(policy, market) > first else ""
            )
            yield f"{label} holds only cash {until}, and is scored on those days too.{advice}"
    for label, book in books.items():
        if (ruin := book.growth.cpu().numpy() <= 0).any():
            yield f"{label} lost everything on {market.day(first + 1 + int(ruin.argmax()))}."


def breaches_after_trades(breaches: pd.DataFrame) -> Iterator[str]:
    reasons = {"halt": "a halt", "volume": "too little volume", "other limits": "the other limits"}
    for label, own in breaches[breaches.cause.isin(reasons)].reset_index().groupby("policy", sort=False):
        first = min(own.start, key=lambda day: int(day) if day.isdigit() else day)
        causes = " or ".join(reasons[cause] for cause in own.cause.unique())
        yield (
            f"{label} lay outside {some_of(own.limit.unique(), 4)} after {own.start.nunique():,} of its decisions, "
            f"because of {causes}. The first was on {first}."
        )


def _coverage(scenario: Scenario) -> Iterator[str]:
    """What the tables among the terms leave out."""
    market, tables = scenario.market, scenario.terms.tables
    if "rebalance" in tables and len(scenario.days) == 1:
        yield "None of the dates for rebalancing falls in the window, so only the entry is traded."
    elif "rebalance" in tables:
        waits = np.diff(scenario.days, append=scenario.last)
        longest = max(0, len(waits) - 1, key=waits.__getitem__)  # The file may start late, or end early.
        if waits[longest] > 3 * np.median(waits):
            start = scenario.days[longest]
            yield f"There is no date for rebalancing from {market.day(start)} to {market.day(start + waits[longest])}."
    if (capital := scenario.terms.capital) and capital < _SMALL_CAPITAL:
        yield f"The capital is {capital:g}, in the money of the prices. For millions, write {capital:g}M."
    if "cost_bps" in tables:
        named = market.spelt(list(scenario.outside.table(tables["cost_bps"], read_rates).columns))
        if (rest := sorted({*market.assets} - {*named})) and (
            unused := sorted({*named} - {*market.known_assets, "*"})
        ):
            yield f"The cost rates name {some_of(unused, 5)}, which the data lacks, and not {some_of(rest, 5)}."
    if ungrouped := scenario.simulator.groups.ungrouped:
        yield f"No group limit covers {some_of(ungrouped, 5)}, for lack of a group."
    if market.universe is None or market.members is None:
        return
    if (never := ~np.isin(market.assets, market.universe.asset)).any():
        yield f"The universe does not name {some_of(np.array(market.assets)[never], 5)}, so no policy holds them."
    if market.whole is None:
        names, days = list(market.universe.asset.unique()), scenario.days
        wanted = membership(market.universe, market.dates, names)[days].sum()
        if (share := 1 - market.investable[days].sum() / wanted) > _FEW_MEMBERS:
            yield f"On average, {share:.0%} of the universe has no prices. If those members failed, the results flatter."


def _days_in_cash(targets: np.ndarray) -> int:
    return int(np.append(targets.any(axis=1), True).argmax())


def _delistings(scenario: Scenario, books: Mapping[str, Book]) -> Iterator[str]:
    by_market = {scenario.market: [book for label, book in books.items() if label != BENCHMARK]}
    if BENCHMARK in books:
        by_market.setdefault(scenario.benchmark.market, []).append(books[BENCHMARK])
    found = {
        (row, market.assets[column]): (market, column)
        for market, own in by_market.items()
        for row, column in _held_until_delisted(market, scenario.first, own)
    }
    cashed, returned = [], []
    for (row, asset), (market, column) in sorted(found.items(), key=lambda item: item[0][0]):
        cashed.append(f"{asset} on {market.day(row)}")
        if (later := market.relisted[row:, column]).any():
            back = row + later.argmax()
            move = market.prices[back, column] / market.prices[row, column] - 1
            returned.append(f"{asset} on {market.day(back)} ({move:+.0%})")
    if cashed:
        payout = scenario.terms.delisting_return
        haircut = f" ({payout:+.0%} where the data has no delisting return)" if payout else ""
        yield f"Turned to cash at the last price{haircut}, after {DELISTING_BARS} bars without one: {some_of(cashed)}."
    if returned:
        yield f"The price came back, and the move across the gap was booked: {some_of(returned)}."


def _held_until_delisted(market: Market, first: int, books: Sequence[Book]) -> Iterator[tuple[int, int]]:
    """The rows and columns at which a position in one of these books turned to cash."""
    ends = market.listed[first:-1] & ~market.listed[first + 1 :] & (market.prices[first + 1 :] > 0)
    bars, columns = np.nonzero(ends)
    held = np.zeros(len(bars), dtype=bool)
    for book in books:
        held |= book.weights.cpu().numpy()[bars, columns] != 0
    return zip(first + 1 + bars[held], columns[held], strict=True)
