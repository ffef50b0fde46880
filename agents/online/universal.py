"""Cover's universal portfolio, by Monte Carlo sampling."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from ...core.compute.seeding import asset_streams
from ...core.errors import SettingError
from ...core.progress import progress
from ...core.settings import settings
from ...envs import Scenario
from ..policy import Plan, Policy
from ..solvers.log_optimal import room_on

_MOST_DRAWS = 5 * 10**8
_MOST_DAYS_IN_A_BLOCK = 1024  # Wealth is rescaled between blocks, and must not overflow within one.


@settings
class UP(Policy):
    """Universal portfolio: the wealth-weighted average of all constant rebalanced portfolios.

    Cover (1991).
    """

    samples: Annotated[int, Field(ge=1)] = 10_000
    """Number of constant rebalanced portfolios, drawn uniformly from the simplex."""
    seed: Annotated[int | None, Field(ge=0)] = None
    """Random seed. Default: the backtest's seed."""

    def plan(self, scenario: Scenario) -> Plan:
        market, device = scenario.market, scenario.device
        draws = torch.tensor(self._draws(scenario), device=device).T.contiguous()
        listed = torch.tensor(market.investable[:-1], dtype=draws.dtype, device=device)
        returns = torch.tensor(market.relatives[1:], device=device) - 1

        portfolios, wealth = torch.empty_like(listed), draws.new_ones((self.samples, 1))
        size = min(max(room_on(device) // (2 * self.samples), 1), _MOST_DAYS_IN_A_BLOCK)
        scratch = draws.new_empty(2, self.samples * (size + 1))  # New blocks would each be faulted in again.
        with progress("up", len(listed)) as advance:
            for start in range(0, len(listed), size):
                days = slice(start, start + size)
                # A sample's weights are its draws for the listed assets, over their sum.
                sums = (draws @ listed[days][: 1 if market.investable.all() else None].T).clamp_(min=1e-100)
                growth = scratch[0, : self.samples * len(returns[days])].view(self.samples, -1)
                history = scratch[1, : growth.numel() + self.samples].view(self.samples, -1)
                torch.mm(draws, returns[days].T, out=growth).div_(sums).add_(1)
                torch.cat([wealth, growth], 1, out=history).cumprod_(1)
                portfolios[days] = torch.div(history[:, :-1], sums, out=growth).T @ draws * listed[days]
                wealth = history[:, -1:] / history[:, -1].max()
                advance(growth.shape[1])
        portfolios /= portfolios.sum(1, keepdim=True).clamp(min=1e-300)
        return Plan(portfolios.cpu().numpy()[scenario.days])

    def _draws(self, scenario: Scenario) -> np.ndarray:
        """Exponential draws, (assets, samples). Any subset, normalised, is uniform on its simplex."""
        assets, seed = scenario.market.assets, scenario.seed if self.seed is None else self.seed
        if self.samples * len(assets) > _MOST_DRAWS:
            raise SettingError(
                f"up cannot hold {self.samples:,} samples of {len(assets):,} assets. "
                f"Use at most up:samples={_MOST_DRAWS // len(assets)}."
            )
        streams = asset_streams(seed, assets)
        return np.stack([stream.standard_exponential(self.samples) for stream in streams])
