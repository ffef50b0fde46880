"""What trading and borrowing cost. The ledger charges it, in training, backtests and orders alike."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...core.errors import SettingError
from ...core.settings import Terms
from ...core.settings.shared import DEFAULT_COST_BPS
from ...markets import Market
from .constraints import per_asset


class Costs(NamedTuple):
    """The cost model. Amounts and costs are shares of wealth, and assets are the last axis."""

    rates: Tensor
    """Cost per unit traded: (assets, 1)."""
    highest_rate: float
    """A bound on the marginal cost of any trade. It sets the rounds that `Ledger.trade` needs to be exact."""
    borrow_fee: float
    """Per bar, on each unit sold short. `HoldingPeriods` accrues it, and `Ledger.drift` charges it."""

    def total(self, traded: Tensor) -> Tensor:
        """The transaction cost of trading these unsigned amounts: (..., 1)."""
        return traded @ self.rates

    def by_asset(self, traded: Tensor) -> Tensor:
        """The terms of that sum, for orders. A step has no time to form them."""
        return traded * self.rates.squeeze(-1)


def read_costs(terms: Terms, market: Market, first: int, device: torch.device) -> Costs:
    rates = per_asset(terms.cost_bps, market, DEFAULT_COST_BPS, "--cost-bps") / 1e4
    if rates.min() < 0 or rates.max() > 0.2:
        raise SettingError("--cost-bps must be from 0 to 2000.")
    borrow_fee = terms.borrow_fee and float(terms.borrow_fee) / market.periods_from(first)
    return Costs(torch.tensor(rates, device=device).unsqueeze(-1), float(rates.max()), float(borrow_fee))
