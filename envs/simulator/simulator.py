"""The simulator: the prices, costs and limits on which a market's assets are traded."""

import copy

import numpy as np
import torch
from torch import Tensor

from ...core.errors import SettingError, flag
from ...core.settings import Terms
from ...markets import Market
from .costs import CostModel
from .execution import Status, fill_rows
from .holding_periods import HoldingPeriods
from .ledger import Ledger
from .limits.clashes import room_in
from .limits.groups import Groups, read_group_limits
from .limits.joint import JointLimits, Projection
from .limits.tracking import TrackingRisk
from .limits.weights import Constraints, apply_constraints, read_constraints
from .liquidity import trailing_liquidity
from .outside_series import OutsideSeries
from .quotes import closing_quotes, opening_quotes

PROJECTED_TOGETHER = 128
"""Rows. Each may bring its own covariance."""


class Simulator:
    """Trades a market's assets on given terms, from row `first` to the market's last close.

    A row's trade is at its close, or at the open that follows. Limits and the band are added by `with_limits`.
    """

    constraints: Constraints | None = None
    limits: JointLimits | None = None
    groups = Groups([], [])
    band: float | None = None
    max_turnover: float | None = None

    def __init__(
        self,
        market: Market,
        terms: Terms,
        first: int,
        cash_index: np.ndarray,
        outside: OutsideSeries,
        device: torch.device,
    ) -> None:
        self.market, self.terms, self.first, self.device = market, terms, first, device
        self.cash_index, self.outside, self.at_open = cash_index, outside, terms.trade_at == "open"
        sized = [name for name in ("impact", "max_participation", "fee_per_trade") if getattr(terms, name)]
        if sized and terms.capital is None:
            raise SettingError(f"{flag(sized[0])} needs --capital, the starting wealth in money.")
        liquidity = None
        if terms.impact or terms.max_participation:
            liquidity = trailing_liquidity(market, first, flag(sized[0]))
        self.costs = CostModel(terms, market, first, liquidity, outside, device)

        closing = closing_quotes(market, cash_index, float(terms.delisting_return or 0))
        quotes = opening_quotes(market, closing) if self.at_open else closing
        if liquidity is not None:
            quotes = quotes._replace(tradable=quotes.tradable & liquidity.is_known)
        self.quotes = quotes
        self.periods = HoldingPeriods(quotes, closing, cash_index, self.costs.borrow_fee, device)
        self.status = None
        """By row; None if every asset can always be traded."""
        always_priced = market.complete and (quotes is closing or quotes.tradable[first:].all())
        if not always_priced or market.members is not None:
            never = np.zeros_like(quotes.listed)
            relisted = never if quotes.relisted is None else quotes.relisted
            masks = (
                quotes.tradable,
                quotes.listed,
                relisted,
                never if market.members is None else ~market.members,
            )
            self.status = Status(*(torch.tensor(mask, device=device) for mask in masks))
            self._investable = self.status.listed & ~self.status.barred
        self.can_ruin = not market.complete and bool((market.prices[-1] == 0).any() or market.relisted.any())
        """Whether a book without shorts can lose all: by a total loss, or when a delisted asset returns."""

    def with_limits(self, risk: TrackingRisk | None) -> "Simulator":
        limited, terms = copy.copy(self), self.terms
        limited.band = float(terms.band) if terms.band else None
        limited.max_turnover = None if terms.max_turnover is None else float(terms.max_turnover)
        limited.groups = read_group_limits(terms, self.market, self.first, self.outside)
        is_joint = limited.groups.limits or limited.max_turnover or risk
        if is_joint or terms.min_weight is not None or terms.max_weight is not None:
            limited.constraints = weights = read_constraints(terms, self.market, self.device)
            if is_joint:
                most = float(terms.max_tracking_error or 0)
                limited.limits = JointLimits.of(weights, limited.groups.limits, risk, most)
                if limited.groups.limits and (room := room_in(limited.limits)) < min(weights.room, 1) - 1e-7:
                    limited.constraints = weights._replace(room=room, room_is_set_by="--group-limits")
        return limited

    def for_market(self, market: Market) -> "Simulator":
        """For other assets, on the same costs and timing."""
        return Simulator(market, self.terms, self.first, self.cash_index, self.outside, self.device)

    @property
    def has_caps(self) -> bool:
        return self.terms.max_participation is not None

    @property
    def has_memory(self) -> bool:
        """Whether a trade's weights depend on the holdings, even where every asset has a price."""
        return self.has_caps or self.band is not None or self.max_turnover is not None

    def ledger(self, gross_exposure: float, *, may_short: bool) -> Ledger:
        demands_shorts = self.limits is not None and self.limits.weights.allow_shorts
        return Ledger(
            self.costs, gross_exposure, may_short=may_short or demands_shorts, can_ruin=self.can_ruin
        )

    def rows(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(rows, dtype=torch.int64, device=self.device)

    def projection(self, rows: Tensor) -> Projection | None:
        return self.limits and Projection(self.limits, rows, self._investable_at(rows))

    def allowed(self, targets: Tensor, rows: Tensor) -> Tensor:
        """The targets of trades at these rows, within the universe and all limits but that on turnover."""
        if self.limits is not None:
            pieces = zip(targets.split(PROJECTED_TOGETHER), rows.split(PROJECTED_TOGETHER), strict=True)
            limits = self.limits
            return torch.cat(
                [Projection(limits, at, self._investable_at(at)).nearest(own) for own, at in pieces]
            )
        if self.status is not None and self.market.members is not None:
            targets = targets * ~self.status.barred.index_select(0, rows)
        if self.constraints is None:
            return targets
        return apply_constraints(targets, self._investable_at(rows), self.constraints)

    def frozen(self, rows: np.ndarray) -> np.ndarray:
        """By row and asset, whether a position could exist and not be tradable."""
        can_be_held = self.quotes.listed if self.quotes.can_be_held is None else self.quotes.can_be_held
        return can_be_held[rows] & ~self.quotes.tradable[rows]

    def fill_rows(self, trade_rows: np.ndarray, assets: np.ndarray | slice = slice(None)) -> list[np.ndarray]:
        """For each trade, the rows before the next at which these assets' prices or membership could lead to another."""
        fills, quotes, members = [trade_rows[:0]] * len(trade_rows), self.quotes, self.market.members
        if self.status is not None:
            tradable, ends = quotes.tradable[:, assets], np.append(trade_rows[1:], len(self.market) - 1)
            events = np.zeros(len(tradable), bool)
            if quotes.relisted is not None:
                events |= quotes.relisted[:, assets].any(axis=1)
            if members is not None:
                events[1:] |= (members[:-1] & ~members[1:])[:, assets].any(axis=1)
            rows = np.flatnonzero(events)
            for at in np.flatnonzero(ends > trade_rows + 1):
                fills[at] = fill_rows(tradable, rows, trade_rows[at], ends[at])
        return fills

    def holdings_at(self, rows: np.ndarray, weights: Tensor, *, to_close: bool = False) -> Tensor:
        """What a book with these `weights` by bar holds before the trades of `rows`, or at their closes."""
        starts = self.rows(np.maximum(rows - 1, self.first))
        period = self.periods.between(starts, self.rows(rows), to_close=to_close)
        holdings = self.ledger(1, may_short=True).drift(weights[starts - self.first], period)[1]
        return holdings * (self.rows(rows) > self.first).unsqueeze(-1)

    def _investable_at(self, rows: Tensor) -> Tensor | None:
        return None if self.status is None else self._investable.index_select(0, rows)
