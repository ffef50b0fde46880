"""What a policy's last decision asks of an account today."""

from typing import NamedTuple

import numpy as np
import torch

from ...agents import Plan
from ...core.errors import some_of
from ...core.notes import note
from ...envs import Scenario
from ...envs.simulator.replay import amounts_traded
from ...envs.simulator.trader import UNLIMITED, Goal
from .holdings import Holdings

_SPECK = 1e-9


class Instruction(NamedTuple):
    weights: np.ndarray
    """The targets to show."""
    goal: np.ndarray
    """Where the orders lead."""
    trading: np.ndarray
    """The assets that get one."""
    turnover: float
    """The most that they may come to."""
    row: int
    """Of the trade."""
    size: float
    """The book as a multiple of the capital."""
    is_new: bool
    due: bool


class LastDecision:
    """Of a backtest that has run up to `today`."""

    def __init__(self, plan: Plan, scenario: Scenario, today: int) -> None:
        self._scenario, self._today, simulator = scenario, today, scenario.simulator
        trades = np.ones(len(scenario.days), bool) if plan.trades is None else plan.trades
        self.day, self._book = today + 1, None
        self._wanted = self._aim = np.zeros(len(scenario.market.assets))
        if not trades.any():
            return
        last = int(np.flatnonzero(trades)[-1])
        self.day, self._wanted = int(scenario.days[last]), plan.targets[last]
        self._row = self.day + scenario.terms.lag
        wanted = torch.tensor(self._wanted[None], device=scenario.device)
        self._aim = simulator.allowed(wanted, simulator.rows(np.array([self._row])))[0].cpu().numpy()
        if self.day < today or simulator.has_memory:
            # That the backtest was once ruined says nothing of the user's account.
            books = (scenario.replay(plan.targets, own) for own in (trades, np.arange(len(trades)) == last))
            self._book = next((book for book in books if book.growth.all()), None)

    def new(self, holdings: Holdings | None) -> Instruction:
        """For a decision that is taken today. Without holdings, the backtest's count."""
        market, terms, today = self._scenario.market, self._scenario.terms, self._today
        held, size = (
            self._before(self._row) if holdings is None else (holdings.weights, self._size_of(holdings))
        )
        goal, ordered, turnover, moves = self._goal(held, size)
        # Under a lag or at the open, the orders are for prices that are not known yet.
        priced = (market.listed if terms.lag or terms.trade_at == "open" else market.tradable)[today]
        if (unpriced := ~priced & ((goal != 0) | (holdings is not None and held != 0))).any():
            note(
                f"{market.day(today)} has no price for {self._named(unpriced)}. Such an order stays "
                "open, and its money waits in cash: allocate again at the next price, or complete the last row."
            )
        if terms.lag and (leavers := self._leavers(held)).any():
            note(f"Sell {self._named(leavers)} at once, without the lag: the universe no longer has it.")
        goal = goal * market.investable[today]
        shown = goal if moves or holdings is None else self._aim * market.investable[today]
        return Instruction(
            shown, goal, priced & ordered, turnover, self._row, size, True, bool(ordered.any())
        )

    def later(self, holdings: Holdings | None, decided_on: int) -> Instruction:
        """For what is left of the decision on an earlier row, and for assets that leave the universe."""
        scenario, today, book = self._scenario, self._today, self._book
        drifted = self._aim if book is None else book.weights[-1].cpu().numpy()
        held, traded_on = drifted if holdings is None else holdings.weights, decided_on + scenario.terms.lag
        trading, goal, turnover = self._reopened(traded_on, held), self._aim, UNLIMITED
        before = self._before(today)[0]
        if book is not None and scenario.simulator.has_memory and self._row < today:
            reached, ordered, turnover, _ = self._goal(*self._before(self._row))
            if scenario.simulator.has_caps:
                trading = trading | (amounts_traded(scenario.simulator, book, np.array([today]))[0] > _SPECK)
            trading = trading & ordered
            turnover -= float(book.turnover[self._row - scenario.first : today - scenario.first].sum())
            if scenario.simulator.max_turnover is not None and holdings is not None:
                # The account's own orders then are not known. It does the rest of the backtest's, if that is its way.
                rest, gap = reached - before, self._aim - held
                same_book = np.abs(held - before) < 1e-6
                goal = held + np.where(same_book, rest, rest.clip(gap.clip(max=0), gap.clip(min=0)))
        trading = trading | self._leavers(before if holdings is None else held)
        investable, size = (
            scenario.market.investable[today],
            1.0 if holdings is None else self._size_of(holdings),
        )
        shown = drifted if holdings is None else self._aim * investable
        return Instruction(
            shown, goal * investable, trading, max(turnover, 0), today, size, False, bool(trading.any())
        )

    def _goal(self, held: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray, float, bool]:
        """For a book with these holdings: its weights, the assets with orders, the most turnover, and whether it moves."""
        simulator, rows = self._scenario.simulator, self._scenario.simulator.rows(np.array([self._row]))
        wanted, holdings, wealth = (
            torch.tensor(np.array([own], float), device=simulator.device)
            for own in (self._wanted, held, [size])
        )
        ledger = simulator.ledger(np.abs(self._wanted).sum(), may_short=bool(self._wanted.min() < 0))
        goal = Goal(
            simulator, ledger.at(rows, wealth), wanted, holdings, rows, (holdings != 0).any(-1, keepdim=True)
        )
        ordered = np.ones(len(held), bool) if goal.ordered is None else goal.ordered[0].cpu().numpy()
        return (
            goal.weights[0].cpu().numpy(),
            ordered,
            float(goal.turnover),
            goal.moving is None or bool(goal.moving),
        )

    def _before(self, row: int) -> tuple[np.ndarray, float]:
        """The backtest's holdings before the trade of a row, and its wealth as a multiple of the capital."""
        simulator, book = self._scenario.simulator, self._book
        if book is None:
            return np.zeros(len(self._aim)), 1.0
        held = (
            simulator.holdings_at(np.array([row]), book.weights)[0].cpu().numpy()
            * simulator.quotes.listed[row]
        )
        return held, float(book.growth_between_trades[: row - simulator.first].prod())

    def _reopened(self, traded_on: int, held: np.ndarray) -> np.ndarray:
        """The assets that have their first price since that row, and those that waited for them."""
        tradable, targets = self._scenario.market.tradable, self._aim
        priced, since = tradable[self._today], tradable[traded_on : self._today]
        reopened = priced & ~since.any(axis=0) & ((targets != 0) | (held != 0)) & (len(since) > 0)
        # Other orders may have been cut for lack of this one's cash, or of its hedge.
        if (reopened & ((held > targets) | (targets < 0).any())).any():
            return reopened | (priced & (np.abs(held) < np.abs(targets)))
        return reopened

    def _leavers(self, held: np.ndarray) -> np.ndarray:
        market = self._scenario.market
        return market.tradable[self._today] & ~market.investable[self._today] & (held != 0)

    def _size_of(self, holdings: Holdings) -> float:
        """An account whose worth is not given has just the capital."""
        capital = self._scenario.terms.capital
        return holdings.wealth / capital if capital and holdings.wealth != 1 else 1.0

    def _named(self, mask: np.ndarray) -> str:
        return some_of(np.array(self._scenario.market.assets)[mask])
