"""Rolling covariance of returns: full matrices, or summaries whose memory is linear in the assets."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..markets import Market

_CHUNK_VALUES = 2**21
_MAX_CACHED_VALUES = 2**24


def default_lookback(market: Market) -> int:
    return int(np.clip(round(market.periods_per_year), 24, 252))


class RollingCovariance:
    """Sample covariance of the last `lookback` simple returns, today's included.

    Returns before the data, or before a listing, count as zero.
    """

    def __init__(self, market: Market, lookback: int, device: torch.device) -> None:
        self.lookback = lookback
        self._returns = np.pad(market.relatives - 1, ((lookback - 1, 0), (0, 0)))
        self._padded = torch.tensor(self._returns, dtype=torch.float32, device=device)
        self._windows = self._padded.unfold(0, lookback, 1).mT  # A view: (bars, lookback, assets).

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
        if not rows.is_cpu:
            return self._times(self._windows.index_select(0, rows), weights.unsqueeze(1)).squeeze(1)
        if self._cached_matrices is not None:
            return (self._cached_matrices.index_select(0, rows) * weights.unsqueeze(1)).sum(-1)
        # A CPU is slow to copy each lane's window, so lanes on nearby days share one stretch of returns.
        rows, order = rows.sort(stable=True)
        sizes = (rows // self.lookback).unique_consecutive(return_counts=True)[1].tolist()
        parts = []
        for near, own in zip(rows.split(sizes), weights[order].split(sizes), strict=True):
            first, stop = int(near[0]), int(near[-1]) + self.lookback
            inside = self._band[near - first, : stop - first]
            parts.append(self._times(self._padded[first:stop], own, inside))
        return torch.empty_like(weights).index_copy_(0, order, torch.cat(parts))

    def _times(self, returns: Tensor, weights: Tensor, inside: Tensor | float = 1) -> Tensor:
        """The covariance of the `returns` that are `inside` each portfolio's window, times its weights."""
        portfolio = (weights @ returns.mT).mul_(inside)
        centred = portfolio - portfolio.sum(-1, keepdim=True) / self.lookback * inside
        return centred @ returns / (self.lookback - 1)

    @cached_property
    def _band(self) -> Tensor:
        """Row k is 1 on the window that starts k bars into a stretch."""
        return torch.ones(self.lookback, 2 * self.lookback).triu().tril(self.lookback - 1)

    @cached_property
    def _cached_matrices(self) -> Tensor | None:
        """All matrices, if they are small: reading one is then much cheaper than reading its window."""
        bars, lookback, assets = self._windows.shape
        if 4 * assets > lookback or bars * assets**2 > _MAX_CACHED_VALUES:
            return None
        return self.matrices(torch.arange(bars))

    def _covariance(self, other: np.ndarray) -> np.ndarray:
        def mean(values: np.ndarray) -> np.ndarray:
            return pd.DataFrame(values).rolling(self.lookback).mean().to_numpy()[self.lookback - 1 :]

        biased = mean(self._returns * other) - mean(self._returns) * mean(other)
        return biased * self.lookback / (self.lookback - 1)


def as_volatility(covariance: Tensor, periods_per_year: float) -> Tensor:
    """The signed square root of annualised covariance, in units of 25% a year: a stock's own is about 1."""
    return (covariance.abs() * (16 * periods_per_year)).sqrt_().copysign_(covariance)
