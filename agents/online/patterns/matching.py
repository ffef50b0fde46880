"""Similarity rules that select the past days which match today: correlation, kernel, nearest neighbour."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

_ROUNDING = 1e-12


class Comparison:
    """The latest window of each of `days` against the window before each candidate day: (days, candidates).

    Only the assets that are `present` on the day count, so one that lists later changes nothing.
    """

    def __init__(self, returns: Tensor, days: Tensor, last_day: int, window: int, present: Tensor) -> None:
        self.days, self.window, self.first_candidate = days, window, window + 1
        self._past, self._count = returns[1:last_day], last_day - window
        self._present = present.to(returns.dtype)
        lags = torch.arange(1 - window, 1, device=days.device)
        self._latest = returns[(days.unsqueeze(1) + lags).clamp(min=0)] * self._present.unsqueeze(1)

    @cached_property
    def known(self) -> Tensor:
        """How many candidates each day has. The published rule waits for two."""
        count = self.days - self.window
        return count * (count > 1)

    @cached_property
    def future(self) -> Tensor:
        return torch.arange(self._count, device=self.days.device) >= self.known.unsqueeze(1)

    def correlations(self) -> Tensor:
        """Pearson correlations, NaN where either window is constant."""
        size = self._present.sum(1, keepdim=True) * self.window
        mean = self._latest.sum((1, 2)).unsqueeze(1) / size
        centred = self._latest - (mean * self._present).unsqueeze(1)
        own = _inverse_norm(_squares(centred), _squares(self._latest))
        squares, sums = self._window_sums(self._past.square()), self._window_sums(self._past)
        others = _inverse_norm(squares - sums.square() / size[: len(sums)], squares)
        return self._products(centred * own.unsqueeze(2)).mul_(others)

    def squared_distances(self) -> Tensor:
        distances = self._products(-2 * self._latest).add_(self._window_sums(self._past.square()))
        # Rounding off the last digits lets equal distances tie.
        return distances.add_(_squares(self._latest)).mul_(2**46).round_().div_(2**46).clamp_(min=0)

    def _products(self, windows: Tensor) -> Tensor:
        products = windows[:, 0] @ self._past[: self._count].T
        for lag in range(1, self.window):
            products.addmm_(windows[:, lag], self._past[lag : lag + self._count].T)
        return products

    def _window_sums(self, values: Tensor) -> Tensor:
        """Over each candidate's window. One row serves all days if they have the same assets."""
        return (self._asset_sets @ values.T).unfold(1, self.window, 1).sum(2)

    @cached_property
    def _asset_sets(self) -> Tensor:
        return self._present[:1] if (self._present == self._present[:1]).all() else self._present


class Matches(NamedTuple):
    """Each day's candidates, best first, and how many of them each of its experts takes."""

    ranked: Tensor
    """(days, candidates)"""
    counts: Tensor
    """(days, experts)"""


Rule = Callable[[Comparison], Matches]


def correlated(comparison: Comparison, least: float, spacing: float, experts: int) -> Matches:
    """Expert k takes the days with a correlation of at least `least + k * spacing`."""
    passed = comparison.correlations().add_(spacing - least + _ROUNDING).div_(spacing)
    return _by_tests_passed(comparison, passed, experts)


def within_radius(comparison: Comparison, radius: float, experts: int) -> Matches:
    """Expert k, from 1, takes the days at a distance of at most `radius / k`."""
    passed = comparison.squared_distances().rsqrt_().mul_(radius * (1 + _ROUNDING))
    return _by_tests_passed(comparison, passed, experts)


def nearest(comparison: Comparison, experts: int) -> Matches:
    """The experts take the nearest 2% to 52% of the days so far, in even steps."""
    distances = comparison.squared_distances().masked_fill_(comparison.future, torch.inf)
    # Keep the published formula in floating point: exact fractions sometimes take one more day, which moves
    # final wealth on NYSE(O) by 1%.
    shares = distances.new_tensor([0.02 + 0.5 * expert / max(experts - 1, 1) for expert in range(experts)])
    counts = (comparison.days.unsqueeze(1) * shares).long()
    order = distances.argsort(dim=1, stable=True)
    return Matches(order.int() + comparison.first_candidate, counts.minimum(comparison.known.unsqueeze(1)))


def _by_tests_passed(comparison: Comparison, passed: Tensor, experts: int) -> Matches:
    """Matches for ever stricter experts, from how many of them accept each candidate, before rounding down."""
    days, candidates = passed.shape
    passed = passed.nan_to_num_(nan=0).clamp_(0, experts).int().masked_fill_(comparison.future, 0)
    rows = torch.arange(days, dtype=torch.int32, device=passed.device).unsqueeze(1)
    # One flat sort of small integers is a radix sort: ten times quicker than sorting each row's scores.
    keys, order = (rows * (experts + 1) + experts - passed).view(-1).sort(stable=True)
    wanted = rows * (experts + 1) + torch.arange(experts, 0, -1, dtype=torch.int32, device=passed.device)
    ranked = order.view(days, candidates).int() - (rows * candidates - comparison.first_candidate)
    return Matches(ranked, torch.searchsorted(keys, wanted) - rows * candidates)


def _squares(windows: Tensor) -> Tensor:
    return windows.square().sum((1, 2)).unsqueeze(1)


def _inverse_norm(centred_squares: Tensor, squares: Tensor) -> Tensor:
    varies = centred_squares > _ROUNDING * squares + _ROUNDING**2
    return torch.where(varies, centred_squares.rsqrt(), torch.nan)
