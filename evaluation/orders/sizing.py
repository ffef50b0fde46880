"""The orders that lead from what a user holds to target weights."""

import numpy as np
import pandas as pd
import torch

from ...envs.simulator.execution import weights_after_trade
from ...envs.simulator.simulator import Simulator
from ...markets import Market
from .holdings import Holdings, require_quotes

_DUST = 1e-9


def orders_for(
    holdings: Holdings,
    targets: np.ndarray,
    trading: np.ndarray,
    simulator: Simulator,
    market: Market,
    *,
    fractional: bool,
    hedge: bool,
) -> pd.DataFrame:
    """By asset: the weights `held`, `target` and `after`; the `value` to buy and its `cost`; with quotes, `shares`.

    Only the assets in the mask `trading` get an order.
    """
    weights, wealth, quotes = holdings
    ledger = simulator.ledger(max(np.abs(targets).sum(), np.abs(weights).sum()), may_short=True)
    held, wanted, mask = (
        torch.tensor(array, device=simulator.device) for array in (weights, targets, trading)
    )
    # No cash has come in for a position that the user still holds, however long it has had no price.
    after = weights_after_trade(wanted, held, mask, torch.ones_like(mask), ledger, hedge=hedge)
    values = wealth * ((1 - ledger.trade(held, after)[0]) * after - held).cpu().numpy()
    values[~trading | (np.abs(values) <= _DUST * wealth)] = 0

    orders = pd.DataFrame({"held": weights, "target": targets}, pd.Index(market.assets, name="asset"))
    if quotes is not None:
        require_quotes(quotes, values != 0, market)
        prices = np.nan_to_num(quotes, nan=1)
        shares = (
            values / prices if fractional else _whole_shares(values, prices, holdings, targets, simulator)
        )
        orders["shares"], orders["price"], values = shares, quotes, shares * prices
    costs = _costs(values, holdings, simulator)
    return orders.assign(value=values, cost=costs, after=(wealth * weights + values) / (wealth - costs.sum()))


def _costs(values: np.ndarray, holdings: Holdings, simulator: Simulator) -> np.ndarray:
    """In money, of orders in money."""
    traded = torch.tensor(np.abs(values) / holdings.wealth, device=simulator.device)
    return holdings.wealth * simulator.costs.by_asset(traded).cpu().numpy()


def _whole_shares(
    values: np.ndarray, prices: np.ndarray, holdings: Holdings, targets: np.ndarray, simulator: Simulator
) -> np.ndarray:
    """The nearest numbers that open no short position, pass no cap, and borrow no more than the targets do."""
    weights, wealth, _ = holdings
    fewest = np.where(targets >= 0, np.ceil(-wealth * weights / prices - 1e-6), -np.inf)
    shares = np.round(values / prices)
    if simulator.constraints is not None:
        room = (
            wealth - _costs(values, holdings, simulator).sum()
        ) * simulator.constraints.most.cpu().numpy() - wealth * weights
        shares = np.minimum(shares, np.floor(room / prices + 1e-6))
    shares = np.where(values == 0, 0, np.maximum(shares, fewest))
    spendable = wealth * (1 - weights.sum() - min(1 - targets.sum(), 0) + _DUST)
    while shares @ prices + _costs(shares * prices, holdings, simulator).sum() > spendable:
        excess = np.where((shares > fewest) & (values != 0), shares * prices - values, -np.inf)
        if excess.max() <= 0:  # No order was rounded up, so what is short of cash is the account itself.
            break
        shares[excess.argmax()] -= 1
    return shares.astype(int)
