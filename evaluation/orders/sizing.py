"""The orders that lead from what a user holds to target weights."""

import numpy as np
import pandas as pd
import torch

from ...core.errors import some_of
from ...core.notes import note
from ...envs.simulator.costs import Costs
from ...envs.simulator.execution import beyond_caps, trade_towards
from ...envs.simulator.simulator import Simulator
from ...envs.simulator.trader import within_limits
from ..limits import excesses
from .decision import Instruction
from .holdings import Holdings, require_quotes

_DUST = 1e-9
_MOST_REPAIRS = 500


def orders_for(
    holdings: Holdings, instruction: Instruction, simulator: Simulator, *, fractional: bool
) -> pd.DataFrame:
    """By asset: the weights `held`, `target` and `after`; the `value` to buy and its `cost`; with quotes, `shares`."""
    (weights, wealth, quotes), market, trading = holdings, simulator.market, instruction.trading
    held, goal, mask, size, turnover = (
        torch.tensor(np.array([own]), device=simulator.device)
        for own in (weights, instruction.goal, trading, [instruction.size], [float(instruction.turnover)])
    )
    rows, gross = (
        simulator.rows(np.array([instruction.row])),
        max(np.abs(instruction.goal).sum(), np.abs(weights).sum()),
    )
    ledger = simulator.ledger(gross, may_short=True).at(rows, size)
    # No cash has come in for a position that the user still holds, however long it has had no price.
    listed = torch.ones_like(mask)
    trim = within_limits(simulator.projection(rows), held, listed, turnover, listed[:, :1])
    trade = trade_towards(goal, held, mask, listed, ledger, hedge=instruction.is_new, trim=trim)
    values = wealth * ((1 - trade.cost) * trade.weights - held)[0].cpu().numpy()
    values[~trading | (np.abs(values) <= _DUST * wealth)] = 0
    if (capped := trading & beyond_caps(goal, held, trade, ledger)[0].cpu().numpy()).any():
        note(
            f"--max-participation cuts the orders in {some_of(np.array(market.assets)[capped], 5)}. On the next days, "
            "allocate goes on with those that the backtest has open, and --now decides afresh."
        )

    orders = pd.DataFrame(
        {"held": weights, "target": instruction.weights}, pd.Index(market.assets, name="asset")
    )
    if quotes is not None:
        require_quotes(quotes, values != 0, market)
        prices = np.nan_to_num(quotes, nan=1)
        shares = values / prices
        if not fractional:
            shares = _Rounding(values, prices, holdings, instruction, simulator, ledger.costs).shares()
        orders["shares"], orders["price"], values = shares, quotes, shares * prices
    costs = _paid(values, wealth, ledger.costs)
    return orders.assign(value=values, cost=costs, after=(wealth * weights + values) / (wealth - costs.sum()))


def _paid(values: np.ndarray, wealth: float, costs: Costs) -> np.ndarray:
    """In money, for orders in money."""
    traded = torch.tensor(np.abs(values) / wealth, device=costs.rates.device)
    return wealth * costs.by_asset(traded).cpu().numpy().reshape(values.shape)


class _Rounding:
    """The nearest whole shares that open no short position, pass no limit, and borrow no more than the goal does."""

    def __init__(
        self,
        values: np.ndarray,
        prices: np.ndarray,
        holdings: Holdings,
        instruction: Instruction,
        simulator: Simulator,
        costs: Costs,
    ) -> None:
        self._values, self._prices, self._instruction, self._simulator = (
            values,
            prices,
            instruction,
            simulator,
        )
        (weights, wealth, _), goal = holdings, instruction.goal
        self._held, self._wealth, self._costs = wealth * weights, wealth, costs
        self._spendable = wealth * (1 - weights.sum() - min(1 - goal.sum(), 0) + _DUST)
        self._fewest, self._most = np.where(goal >= 0, np.ceil(-self._held / prices - 1e-6), -np.inf), np.inf
        if simulator.constraints is not None:
            room = (
                wealth - _paid(values, wealth, costs).sum()
            ) * simulator.constraints.most.cpu().numpy() - self._held
            self._most = np.floor(room / prices + 1e-6)
        if costs.caps is not None:
            cap = np.floor(wealth * costs.caps[0].cpu().numpy() / prices + 1e-6)
            self._fewest, self._most = np.maximum(self._fewest, -cap), np.minimum(self._most, cap)

    def shares(self) -> np.ndarray:
        values, prices = self._values, self._prices
        shares = np.where(
            values == 0, 0, np.maximum(np.minimum(np.round(values / prices), self._most), self._fewest)
        )
        while shares @ prices + _paid(shares * prices, self._wealth, self._costs).sum() > self._spendable:
            excess = np.where((shares > self._fewest) & (values != 0), shares * prices - values, -np.inf)
            if excess.max() <= 0:  # No order was rounded up, so what is short of cash is the account itself.
                break
            shares[excess.argmax()] -= 1
        return (shares if self._simulator.limits is None else self._repaired(shares)).astype(int)

    def _repaired(self, shares: np.ndarray) -> np.ndarray:
        """Rounding can pass a limit that binds. One share at a time goes where it helps most, and no order moves by
        more than two of the dearest shares. A position that is closed stays so."""
        may_change = (self._values != 0) & (self._instruction.goal != 0)
        steps, reach = np.eye(len(shares))[may_change], 2 * self._prices[may_change].max(initial=0)
        for _ in range(_MOST_REPAIRS):
            options = np.vstack([shares, shares + steps, shares - steps])
            near = np.abs(options * self._prices - self._values) <= reach
            options = options[
                ((options == shares) | (near & (options >= self._fewest) & (options <= self._most))).all(
                    axis=1
                )
            ]
            if (breaches := self._breaches(options * self._prices))[0] <= breaches.min() + _DUST**2:
                break
            shares = options[breaches.argmin()]
        return shares

    def _breaches(self, orders: np.ndarray) -> np.ndarray:
        wealth, costs = self._wealth, _paid(orders, self._wealth, self._costs).sum(axis=1)
        after, rows = (
            (self._held + orders) / (wealth - costs)[:, None],
            np.full(len(orders), self._instruction.row),
        )
        turnover, overdraft = (
            np.abs(orders).sum(axis=1) / wealth,
            (orders.sum(axis=1) + costs - self._spendable) / wealth,
        )
        beyond = [
            *excesses(self._simulator, after, rows).values(),
            turnover - self._instruction.turnover,
            overdraft,
        ]
        return np.maximum(beyond, 0).sum(axis=0)
