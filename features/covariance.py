"""Rolling covariance of returns, whole or in the parts that keep memory linear in the assets."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..core.devices import in_pieces
from ..markets import Market

_CHUNK_VALUES = 2**21
_MOST_KEPT_VALUES = 2**24


def default_lookback(market: Market) -> int:
    return int(np.clip(round(market.periods_per_year), 24, 252))


class RollingCovariance:
    """Sample covariance of the last `lookback` simple returns, today's included.

    Returns before the data, or before a listing, count as zero.
    """

    def __init__(self, market: Market, lookback: int, device: torch.device) -> None:
        self.lookback = lookback
        self._returns = np.pad(market.relatives - 1, ((lookback - 1, 0), (0, 0)))
        returns = torch.tensor(self._returns, dtype=torch.float32, device=device)
        self._windows = returns.unfold(0, lookback, 1).mT  # A view: (bars, lookback, assets).

    def matrices(self, rows: Tensor) -> Tensor:
        """The full matrices at `rows`: (rows, assets, assets)."""
        assets = self._windows.shape[-1]
        matrices = self._windows.new_empty(len(rows), assets, assets)
        chunk = max(1, _CHUNK_VALUES // (self.lookback * assets))
        for some_rows, out in zip(rows.split(chunk), matrices.split(chunk), strict=True):
            windows = self._windows.index_select(0, some_rows)
            windows -= windows.mean(dim=1, keepdim=True)
            torch.bmm(windows.mT, windows, out=out)
        return matrices.div_(self.lookback - 1)

    def variances(self) -> np.ndarray:
        """Each asset's variance: (bars, assets)."""
        return self._covariance(self._returns)

    def with_series(self, returns: np.ndarray) -> np.ndarray:
        """Each asset's covariance with one series of returns: (bars, assets)."""
        return self._covariance(np.pad(returns, (self.lookback - 1, 0))[:, None])

    def with_portfolio(self, rows: Tensor, weights: Tensor) -> Tensor:
        """Each asset's covariance with a portfolio per lane: (lanes, assets)."""
        if self._kept is not None:
            return (self._kept.index_select(0, rows) * weights.unsqueeze(1)).sum(-1)
        return in_pieces(self._with_portfolio, rows, weights, values_per_row=self._windows[0].numel())

    @cached_property
    def _kept(self) -> Tensor | None:
        """All matrices, where they are small: for a CPU, one is then much less to read than its window."""
        bars, lookback, assets = self._windows.shape
        if not self._windows.is_cpu or 2 * assets > lookback or bars * assets**2 > _MOST_KEPT_VALUES:
            return None
        return self.matrices(torch.arange(bars))

    def _with_portfolio(self, rows: Tensor, weights: Tensor) -> Tensor:
        windows = self._windows.index_select(0, rows)
        portfolio = weights.unsqueeze(1) @ windows.mT
        centred = portfolio - portfolio.mean(dim=-1, keepdim=True)
        return (centred @ windows).squeeze(1) / (self.lookback - 1)

    def _covariance(self, other: np.ndarray) -> np.ndarray:
        def mean(values: np.ndarray) -> np.ndarray:
            return pd.DataFrame(values).rolling(self.lookback).mean().to_numpy()[self.lookback - 1 :]

        biased = mean(self._returns * other) - mean(self._returns) * mean(other)
        return biased * self.lookback / (self.lookback - 1)


def as_volatility(covariance: Tensor, periods_per_year: float) -> Tensor:
    """The signed root of annual covariance, in units of 25% a year: a stock's own is about 1."""
    return (covariance.abs() * (16 * periods_per_year)).sqrt_().copysign_(covariance)
