"""Twins: assets with identical returns in a sample. They are solved as one and split its weight equally."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .samples import Samples

# Equal returns that were derived from different prices differ in their last digits.
_SAME = 1e-14


def first_twins(returns: Tensor, samples: Samples, means: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """The samples that may have twins, and in each the first twin of every asset, which may be itself."""
    means = means.masked_fill(~allowed, torch.nan)
    tied = (means.sort(1).values.diff(dim=1) < _SAME).any(1).nonzero().squeeze(1)
    if not len(tied):
        return tied, tied.new_empty((0, means.shape[1]))

    # A mean with pseudo-random day weights serves as a hash: only twins agree in it too.
    samples, _ = samples.select(tied)
    hashes = samples.weighted_rows(returns, samples.shares() * (2 + samples.days.double().square().sin()))
    hashes, order = hashes.masked_fill(~allowed[tied], torch.nan).sort(1)
    same = (hashes.diff(dim=1) < 3 * _SAME) & (means[tied].gather(1, order).diff(dim=1).abs() < _SAME)
    group = pad((~same).cumsum(1), (1, 0))
    first = torch.zeros_like(order).scatter_reduce(1, group, order, "amin", include_self=False)
    return tied, torch.empty_like(order).scatter_(1, order, first.gather(1, group))


def shared_equally(weights: Tensor, first: Tensor) -> Tensor:
    members = torch.zeros_like(weights).scatter_add_(1, first, torch.ones_like(weights))
    return (weights / members).gather(1, first)
