"""What a reward is told about a step."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .simulator.ledger import HoldingPeriod


@dataclass(slots=True)
class Step:
    """One decision's outcome, from its trade to the next one's.

    Values are float64 tensors of shape (lanes,), or (lanes, assets) where noted. Do not change them in place.
    """

    portfolio_return: Tensor
    """Simple return, net of costs and fees."""
    benchmark_return: Tensor
    weights: Tensor
    """Held after the trade: (lanes, assets)."""
    wealth: Tensor
    """At the step's end; each episode starts at 1."""
    _cost: Tensor
    _traded: Tensor
    _period: HoldingPeriod
    _wealth_before: Tensor
    _peak_before: Tensor
    _lanes: Any
    _decision: Tensor

    @property
    def assets(self) -> tuple[str, ...]:
        """The names of the columns of `weights`."""
        return self._lanes.scenario.market.assets

    @property
    def benchmark_weights(self) -> Tensor:
        """The benchmark's targets, or equal weights if the traded assets cannot hold it: (lanes, assets)."""
        return self._lanes.benchmark_weights.index_select(0, self._decision)

    @property
    def variance(self) -> Tensor:
        """Realised variance: the sum of the squared returns of `weights` on each bar of the step."""
        return (self._lanes.bar_returns(self._decision) * self.weights.unsqueeze(1)).sum(-1).square().sum(-1)

    @property
    def cost(self) -> Tensor:
        """Paid for the trade, as a share of wealth. Borrow fees are not in it."""
        return self._cost.squeeze(-1)

    @property
    def turnover(self) -> Tensor:
        """Bought plus sold, as a share of wealth: 2 for a swap of the whole book."""
        return self._traded.sum(-1)

    @property
    def trades(self) -> Tensor:
        """Bought or sold of each asset, as a share of wealth: (lanes, assets)."""
        return self._traded

    @property
    def asset_returns(self) -> Tensor:
        """Simple returns: (lanes, assets)."""
        return self._period.excess + (self._period.cash - 1)

    @property
    def cash_return(self) -> Tensor:
        return self._period.cash.squeeze(-1) - 1

    @property
    def drawdown(self) -> Tensor:
        """The share of the episode's highest wealth that is lost at the step's end."""
        return (1 - self.wealth / self._peak_before).clamp(min=0)

    @property
    def previous_drawdown(self) -> Tensor:
        return 1 - self._wealth_before / self._peak_before
