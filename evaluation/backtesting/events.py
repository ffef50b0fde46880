"""What happened in a backtest that its figures do not show."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...agents import Plan, Policy
from ...agents.planning import history_of
from ...core.errors import some_of
from ...envs import Scenario
from ...envs.simulator.simulator import Book
from ...markets import DELISTING_BARS, Market
from ..performance import BENCHMARK


def events(
    scenario: Scenario, policies: Mapping[str, Policy], plans: Mapping[str, Plan], books: Mapping[str, Book]
) -> Iterator[str]:
    """A sentence each for delistings, targets that could not be bought, late starts and ruin."""
    market, first = scenario.market, scenario.first
    if not (market.complete and scenario.benchmark.market.complete):
        yield from _delistings(scenario, books)
    for label, policy in policies.items():
        targets, trades = plans[label]
        if not market.complete and not policy.hindsight:
            unlisted = (targets != 0) & ~market.investable[scenario.days]
            if (wanted := (unlisted if trades is None else unlisted[trades]).any(axis=0)).any():
                yield (
                    f"{label} wants {some_of(np.array(market.assets)[wanted], 5)} on days when not listed. "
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
        yield f"Turned to cash at the last price, after {DELISTING_BARS} bars without one: {some_of(cashed)}."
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
