"""The orders that lead from what a user holds to target weights."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...core.errors import some_of
from ...core.notes import note
from ...envs.simulator.execution import beyond_caps, trade_towards
from ...envs.simulator.simulator import Simulator
from ...envs.simulator.trader import UNLIMITED, Goal, within_limits
from ..limits import SLACK, excesses
from .holdings import Holdings, require_quotes

_DUST = 1e-9
_MOST_REPAIRS = 500


class Desk:
    """One book's trade at `row`, on the simulator's terms. Its `size` is a multiple of the capital."""

    def __init__(self, simulator: Simulator, row: int, held: np.ndarray, size: float) -> None:
        self._simulator, self._row, self._rows = simulator, row, simulator.rows(np.array([row]))
        self._held, self._size = self._batch(held), self._batch(np.array([size], dtype=float))
        self._entered = (self._held != 0).any(-1, keepdim=True)
        self._turnover = UNLIMITED

    def goal(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A new decision's targets within all limits, and the assets that the band and the turnover let trade."""
        ledger = self._simulator.ledger(np.abs(wanted).sum(), may_short=bool(wanted.min() < 0))
        goal = Goal(
            self._simulator,
            ledger.at(self._rows, self._size),
            self._batch(wanted),
            self._held,
            self._rows,
            self._entered,
        )
        self._turnover = float(goal.turnover)
        ordered = np.ones(len(wanted), bool) if goal.ordered is None else goal.ordered[0].cpu().numpy()
        return (goal.weights if goal.moving is None or goal.moving.all() else goal.aim)[
            0
        ].cpu().numpy(), ordered

    def orders(
        self,
        holdings: Holdings,
        targets: np.ndarray,
        trading: np.ndarray,
        today: int,
        *,
        fractional: bool,
        hedge: bool,
    ) -> pd.DataFrame:
        """By asset: the weights `held`, `target` and `after`; the `value` to buy and its `cost`; with quotes, `shares`.

        Only the assets in the mask `trading` get an order.
        """
        (weights, wealth, quotes), simulator, held = holdings, self._simulator, self._held
        market = simulator.market.until(today)
        ledger = simulator.ledger(max(np.abs(targets).sum(), np.abs(weights).sum()), may_short=True)
        self._costs = (ledger := ledger.at(self._rows, self._size)).costs
        # No cash has come in for a position that the user still holds, however long it has had no price.
        wanted, mask, listed = (
            self._batch(targets),
            self._batch(trading),
            torch.ones_like(held, dtype=torch.bool),
        )
        trim = within_limits(
            simulator.projection(self._rows),
            held,
            listed,
            held.new_full((1, 1), self._turnover),
            listed[:, :1],
        )
        trade = trade_towards(
            wanted, held, mask, listed, ledger, hedge=hedge and bool(trading.sum() > 0), trim=trim
        )
        values = wealth * ((1 - trade.cost) * trade.weights - held)[0].cpu().numpy()
        values[~trading | (np.abs(values) <= _DUST * wealth)] = 0
        if (capped := trading & beyond_caps(wanted, held, trade, ledger)[0].cpu().numpy()).any():
            note(
                f"--max-participation cuts the orders in {some_of(np.array(market.assets)[capped], 5)}. The rest stays open."
            )

        orders = pd.DataFrame({"held": weights, "target": targets}, pd.Index(market.assets, name="asset"))
        if quotes is not None:
            require_quotes(quotes, values != 0, market)
            prices = np.nan_to_num(quotes, nan=1)
            shares = values / prices if fractional else self._whole_shares(values, prices, holdings, targets)
            orders["shares"], orders["price"], values = shares, quotes, shares * prices
        costs = self._paid(values, wealth)
        return orders.assign(
            value=values, cost=costs, after=(wealth * weights + values) / (wealth - costs.sum())
        )

    def _paid(self, values: np.ndarray, wealth: float) -> np.ndarray:
        """In money, for orders in money."""
        traded = torch.tensor(np.abs(values) / wealth, device=self._simulator.device)
        return wealth * self._costs.by_asset(traded).cpu().numpy().reshape(values.shape)

    def _whole_shares(
        self, values: np.ndarray, prices: np.ndarray, holdings: Holdings, targets: np.ndarray
    ) -> np.ndarray:
        """The nearest numbers that open no short position, pass no limit, and borrow no more than the targets do."""
        (weights, wealth, _), constraints = holdings, self._simulator.constraints
        fewest, most = np.where(targets >= 0, np.ceil(-wealth * weights / prices - 1e-6), -np.inf), np.inf
        if constraints is not None:
            room = (
                wealth - self._paid(values, wealth).sum()
            ) * constraints.most.cpu().numpy() - wealth * weights
            most = np.floor(room / prices + 1e-6)
        if self._costs.caps is not None:
            cap = np.floor(wealth * self._costs.caps[0].cpu().numpy() / prices + 1e-6)
            fewest, most = np.maximum(fewest, -cap), np.minimum(most, cap)
        shares = np.where(values == 0, 0, np.maximum(np.minimum(np.round(values / prices), most), fewest))
        spendable = wealth * (1 - weights.sum() - min(1 - targets.sum(), 0) + _DUST)
        while shares @ prices + self._paid(shares * prices, wealth).sum() > spendable:
            excess = np.where((shares > fewest) & (values != 0), shares * prices - values, -np.inf)
            if excess.max() <= 0:  # No order was rounded up, so what is short of cash is the account itself.
                break
            shares[excess.argmax()] -= 1

        def breach(options: np.ndarray) -> np.ndarray:
            orders = options * prices
            costs = self._paid(orders, wealth).sum(axis=1)
            after = (wealth * weights + orders) / (wealth - costs)[:, None]
            beyond = [*excesses(self._simulator, after, np.full(len(after), self._row)).values()]
            beyond += [
                np.abs(orders).sum(axis=1) / wealth - self._turnover,
                (orders.sum(axis=1) + costs - spendable) / wealth,
            ]
            return np.maximum(beyond, 0).sum(axis=0)

        steps = np.eye(len(shares))[values != 0]
        for _ in range(_MOST_REPAIRS if self._simulator.limits is not None and len(steps) else 0):
            # Rounding can pass a limit that binds. One share at a time goes where it helps most.
            options = np.vstack([shares, shares + steps, shares - steps])
            options = options[((options == shares) | ((options >= fewest) & (options <= most))).all(axis=1)]
            if (breaches := breach(options))[0] <= breaches.min() + SLACK**2:
                break
            shares = options[breaches.argmin()]
        return shares.astype(int)

    def _batch(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values[None], device=self._simulator.device)
