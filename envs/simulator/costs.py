"""What trading and borrowing cost. The ledger charges it, in training, backtests and orders alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...core.errors import DataError, SettingError, some_of
from ...core.settings import Terms
from ...core.settings.shared import DEFAULT_COST_BPS
from ...core.settings.units import COST
from ...markets import Market
from ...markets.side_tables import read_rates
from .limits.weights import per_asset
from .liquidity import Liquidity
from .outside_series import OutsideSeries

DUST = 1e-11
"""A smaller share of wealth is rounding, and no trade."""


class Costs(NamedTuple):
    """The costs of some books' trades. Amounts and costs are shares of wealth, and assets are the last axis."""

    rates: Tensor
    """Per unit traded."""
    impact: Tensor | None = None
    """Per unit traded, to the power 1.5."""
    fee: Tensor | None = None
    """For each asset that is traded."""
    caps: Tensor | None = None
    """The most that can be traded."""
    only_rates: Tensor | None = None
    """The rates as a column, if they are the same for all books and nothing else is paid."""

    def total(self, traded: Tensor) -> Tensor:
        """The transaction cost of trading these unsigned amounts: (..., 1)."""
        return self.by_asset(traded).sum(-1, True) if self.only_rates is None else traded @ self.only_rates

    def by_asset(self, traded: Tensor) -> Tensor:
        costs = traded * self.per_unit(traded)
        return costs if self.fee is None else costs + self.fees(traded)

    def per_unit(self, traded: Tensor) -> Tensor:
        """Before fees."""
        return (
            self.rates
            if self.impact is None
            else torch.addcdiv(self.rates, self.impact, _inverse_root(traded))
        )

    def fees(self, traded: Tensor) -> Tensor:
        return self.fee * (traded > DUST)  # pyright: ignore[reportOptionalOperand]

    def impact_and_fees(self, traded: Tensor) -> list[Tensor]:
        """Those parts of the total."""
        none = traded.new_zeros(len(traded), 1)
        impact = none if self.impact is None else (traded * self.impact / _inverse_root(traded)).sum(-1, True)
        return [impact, none if self.fee is None else self.fees(traded).sum(-1, True)]


def _inverse_root(traded: Tensor) -> Tensor:
    """It is quicker than the root. The offset keeps the gradient finite where nothing is traded."""
    return (traded + 1e-100 if traded.requires_grad else traded).rsqrt()


class CostModel:
    """The costs at any row, for a book of any size."""

    def __init__(
        self,
        terms: Terms,
        market: Market,
        first: int,
        liquidity: Liquidity | None,
        outside: OutsideSeries,
        device: torch.device,
    ) -> None:
        if isinstance(terms.cost_bps, str):
            rates = _dated_rates(outside.table(terms.cost_bps, read_rates), market, first) / 1e4
        else:
            rates = per_asset(terms.cost_bps, market, DEFAULT_COST_BPS, "--cost-bps") / 1e4
        if rates.min() < 0 or rates.max() > 0.2:
            raise SettingError("--cost-bps must be from 0 to 2000.")
        self.highest_rate = float(rates.max())
        self.borrow_fee = float(terms.borrow_fee) / market.periods_from(first) if terms.borrow_fee else 0.0
        """Per bar, on each unit sold short. `HoldingPeriods` accrues it, and `Ledger.drift` charges it."""
        self.is_linear = not (terms.impact or terms.fee_per_trade)
        self.depends_on_wealth = not self.is_linear or terms.max_participation is not None
        self.is_constant = rates.ndim == 1 and not self.depends_on_wealth

        self._rates, capital = torch.tensor(rates, device=device), terms.capital or 1.0
        column = self._rates.unsqueeze(-1) if rates.ndim == 1 and self.is_linear else None
        self.constant = Costs(self._rates, only_rates=column)
        self._impact = self._caps = None
        self._fee = terms.fee_per_trade / capital
        if liquidity is not None and terms.impact:
            impact = terms.impact * liquidity.volatility * np.sqrt(capital / liquidity.volume)
            self._impact = torch.tensor(impact, device=device)
        if liquidity is not None and terms.max_participation is not None:
            self._caps = torch.tensor(
                float(terms.max_participation) * liquidity.volume / capital, device=device
            )

    def at(self, rows: Tensor, wealth: Tensor | None) -> Costs:
        """For books that trade at these rows, each with `wealth` times the capital: (books, 1)."""
        rates = self._rates if self._rates.ndim == 1 else self._rates.index_select(0, rows)
        if wealth is None or not self.depends_on_wealth:
            return Costs(rates, only_rates=self.constant.only_rates)
        wealth = wealth.clamp(min=1e-12)
        return Costs(
            rates,
            None if self._impact is None else self._impact.index_select(0, rows) * wealth.sqrt(),
            self._fee / wealth if self._fee else None,
            None if self._caps is None else self._caps.index_select(0, rows) / wealth,
            self.constant.only_rates,
        )


def _dated_rates(table: pd.DataFrame, market: Market, first: int) -> np.ndarray:
    """Each rate holds from its date until the next. A column `*` is for the assets that have none."""
    if isinstance(table.index, pd.DatetimeIndex) != isinstance(market.dates, pd.DatetimeIndex):
        raise DataError("The rates in --cost-bps and the prices must both have dates, or both have none.")
    if COST.is_slip(np.nanmax(np.abs(table.to_numpy()), initial=0)):
        raise DataError(
            "The rates in --cost-bps are all below 0.1. They are in basis points, so write 10 for 0.1%."
        )
    table = (
        table.set_axis(market.spelt(list(table.columns)), axis=1)
        .ffill()
        .reindex(market.dates, method="ffill")
    )
    rates = table.reindex(columns=market.assets).to_numpy()
    if "*" in table:
        rates = np.where(np.isnan(rates), table[["*"]].to_numpy(), rates)
    if (missing := (np.isnan(rates) & market.investable)[first:-1]).any():
        row = int(missing.any(axis=1).argmax())
        raise DataError(
            f"--cost-bps has no rate for {some_of(np.array(market.assets)[missing[row]], 5)} by "
            f"{market.day(first + row)}. Add one, or a column * for all others, or give a later --start."
        )
    return np.nan_to_num(rates)
