"""The orders that lead from what a user holds to target weights."""

import numpy as np
import pandas as pd
import torch

from ..envs.ledger import Fees, trade
from ..markets import Market
from .holdings import Holdings, require_quotes

_DUST = 1e-9


def orders_for(holdings: Holdings, targets: np.ndarray, fees: Fees, market: Market) -> pd.DataFrame:
    """By asset: the weight `held`, its `target`, the `value` to buy and its `cost`; with quotes, `shares`."""
    weights, wealth, quotes = holdings
    rates, device = fees.rates.squeeze(-1).cpu().numpy(), fees.rates.device
    cost, _ = trade(torch.tensor(weights, device=device), torch.tensor(targets, device=device), fees)
    values = wealth * ((1 - float(cost)) * targets - weights)
    orders = pd.DataFrame({"held": weights, "target": targets}, pd.Index(market.assets, name="asset"))
    if quotes is not None:
        require_quotes(quotes, np.abs(values) > _DUST * wealth, market)
        prices = np.nan_to_num(quotes, nan=1)
        # Rounding may not open a short position, or borrow more than the targets do.
        fewest = np.where(targets >= 0, np.ceil(-wealth * weights / prices - 1e-6), -np.inf)
        spendable = wealth * (1 - weights.sum() - min(1 - targets.sum(), 0) + _DUST)
        shares = np.maximum(np.round(values / prices), fewest)
        while (shares + rates * np.abs(shares)) @ prices > spendable:
            excess = np.where((shares > fewest) & ~np.isnan(quotes), shares * prices - values, -np.inf)
            if np.isinf(excess.max()):
                break
            shares[excess.argmax()] -= 1
        orders["shares"], orders["price"], values = shares.astype(int), quotes, shares.astype(int) * prices
    return orders.assign(value=values, cost=rates * np.abs(values))
