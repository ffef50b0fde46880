"""A plan's trades one after another, where each depends on the holdings that the last one left."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .ledger import HoldingPeriod, Ledger, total
from .limits.joint import Projection
from .simulator import PROJECTED_TOGETHER, Simulator
from .trader import Trader

_GUESSED_VALUES, _FEWEST_GUESSED, _MOST_GUESSED = 2**15, 3, 128
_SAME = 1e-12


class Trades(NamedTuple):
    rows: np.ndarray
    weights: Tensor
    """After each."""
    charges: Tensor | None = None
    """Those that stepping has found: the cost, turnover, impact, fees, and whether it was capped."""


@torch.inference_mode()
def stepped_trades(
    simulator: Simulator,
    trade_rows: np.ndarray,
    event_rows: np.ndarray,
    targets: Tensor,
    ledger: Ledger,
    sizes: Sequence[float],
) -> list[Trades]:
    """The trades of a book at each multiple of the capital. `event_rows` are those of decisions and of possible fills."""
    path, events, last = (
        _Path(simulator, trade_rows, targets, ledger, sizes),
        set(event_rows.tolist()),
        len(simulator.market) - 1,
    )
    row = int(trade_rows[0])
    while row < last:
        row += path.trade_at(row)
        if (
            row < last
            and row not in events
            and not (simulator.has_caps and path.working.orders.are_open().any())
        ):
            row = int(np.append(event_rows, last)[event_rows.searchsorted(row)])
    made, assets = path.table[simulator.rows(np.array(path.rows))].unbind(1), targets.shape[1]
    return [Trades(np.array(path.rows), own[:, :assets].contiguous(), own[:, assets:]) for own in made]


class _Path:
    """Books that follow one plan. Tensors are (rows, books, ...).

    A cap on volume is soon forgotten. So with no other limit, decisions on adjacent bars are traded side by side, each
    from a guess of what the one before leaves, and count as far as those guesses were right.
    """

    def __init__(
        self,
        simulator: Simulator,
        trade_rows: np.ndarray,
        targets: Tensor,
        ledger: Ledger,
        sizes: Sequence[float],
    ) -> None:
        last, books, assets = len(simulator.market) - 1, len(sizes), targets.shape[1]
        self._simulator, self._ledger, self._books = simulator, ledger, books
        self._trader = Trader(simulator, ledger, fills=len(trade_rows) < last - trade_rows[0])
        self._trade_rows, self._decisions = (
            trade_rows,
            {row: place for place, row in enumerate(trade_rows.tolist())},
        )
        self._run_ends = trade_rows[np.append(np.diff(trade_rows) > 1, True)]
        self._widest = (
            1
            if simulator.band or simulator.limits
            else min(_GUESSED_VALUES // (books * assets), _MOST_GUESSED)
        )
        self._width = float(self._widest)

        self.rows: list[int] = []
        self.working: Any = None
        self.table = targets.new_zeros(last, books, assets + 5)
        """The weights after each row's trade, and then its charges. Until it is made, they are its guess."""
        self._weights, self._costs, self._turnovers, _ = self.table.split([assets, 1, 1, 3], -1)
        self._weights[simulator.rows(trade_rows)] = targets.unsqueeze(1)
        self._targets = self._weights[:, :1].clone().expand(-1, books, -1)
        self._at = simulator.rows(np.arange(last + 1))
        self._next_bar = simulator.periods.between(self._at[:-1], self._at[1:])
        interest = simulator.cash_index[trade_rows[0]] / simulator.cash_index[simulator.first]
        self._wealth = targets.new_tensor(sizes).view(1, -1, 1) * interest
        self._entered = self._wealth < 0

    def trade_at(self, row: int) -> int:
        """Gives the number of rows, from this one on, whose trades are now made."""
        count, guess = 1, None
        follows = bool(self.rows) and self.rows[-1] + 1 == row and row in self._decisions
        if follows and self._widest > 1:
            count = min(
                max(int(self._run_ends[self._run_ends.searchsorted(row)]) - row, 1), round(self._width)
            )
        block, holdings = slice(row, row + count), self._arrive(row, count).flatten(0, 1)
        rows, wealth = self._at[block].repeat_interleave(self._books), self._wealth.flatten(0, 1)
        if count > 1 and not self._simulator.terms.fee_per_trade:  # A wrong guess incurs fees of its own.
            guess = self._costs[block].flatten(0, 1)
        if row in self._decisions:
            targets = (
                self._targets[block].flatten(0, 1) if self._simulator.limits is None else self._projected(row)
            )
            done = self._trader.rebalance(targets, holdings, rows, wealth, self._entered.flatten(0, 1), guess)
        else:
            done = self._trader.fill(self.working, holdings, rows, wealth, wealth > 0)

        (weights, cost, traded), self.working, made = done.trade, done.working, 1
        capped = torch.zeros_like(cost) if done.capped is None else done.capped.any(-1, keepdim=True)
        found = torch.cat(
            [weights, cost, total(traded), *done.ledger.costs.impact_and_fees(traded), capped], -1
        )
        found = found.view(count, self._books, -1)
        if count > 1:
            as_guessed = (found - self.table[block])[:-1].abs().amax((1, 2)) <= _SAME
            made += int(as_guessed.cumprod(0).sum())
            wider = 2 * self._width if 2 * made > count else 0.95 * self._width
            self._width = min(max(wider, _FEWEST_GUESSED), self._widest)
            self._wealth, self._entered = self._wealth[made - 1 : made], self._entered[made - 1 : made]
        self.table[block] = found
        self.rows += range(row, row + made)
        return made

    def _projected(self, row: int) -> Projection:
        """The nearest weights do not depend on the holdings, so they are found for many decisions at once."""
        piece, place = divmod(self._decisions[row], PROJECTED_TOGETHER)
        if not place:
            rows = self._simulator.rows(self._trade_rows[piece * PROJECTED_TOGETHER :][:PROJECTED_TOGETHER])
            self._projection: Any = self._simulator.projection(rows)
            self._projection.nearest(self._targets[rows, 0])
        return self._projection.of_book(place, self._books)

    def _arrive(self, row: int, count: int) -> Tensor:
        """The holdings before `count` trades from `row` on. The wealth moves on with them."""
        if not self.rows:
            return torch.zeros_like(self._weights[:1])
        before, periods = slice(self.rows[-1], self.rows[-1] + count), self._simulator.periods
        if before.start + 1 == row:
            period = HoldingPeriod._make(
                part if part is None else part[before, None] for part in self._next_bar
            )
        else:
            period = periods.between(self._at[before], self._at[row : row + 1])
        growth, holdings = self._ledger.drift(self._weights[before], period)
        self._wealth = self._wealth * self._ledger.after_cost(growth, self._costs[before]).cumprod(0)
        self._entered = self._entered | self._turnovers[before].cumsum(0).bool()
        return holdings
