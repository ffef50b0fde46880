"""Exact log-optimal portfolios.

The optimum is sparse. So each sample is solved on a small working set of assets, optimality is checked
against every asset, and only the samples that fail go on to a larger set.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from ....core.errors import FoliogymError
from .newton import maximise
from .objective import Objective, gap
from .samples import TILE, Samples, batches, room_on, tiles_for
from .twins import first_twins, shared_equally

GAP = 1e-8
"""Tolerance on the duality gap of every solution."""


class Returns:
    """The assets' simple returns, (days, assets), on a device. Day 0 is in no sample, and must be all 0."""

    def __init__(self, returns: Tensor) -> None:
        self.by_day, self.by_asset = returns.contiguous(), returns.T.contiguous()


def log_optimal(
    returns: Returns,
    pool: Tensor,
    starts: Tensor,
    sizes: Tensor,
    allowed: Tensor,
    risks: Sequence[float] = (0.0,),
) -> tuple[Tensor, Tensor]:
    """Maximise mean log growth less each of `risks` times its deviation, on days `pool[start : start + size]`.

    Every sample needs a day and an `allowed` asset. Gives the weights, (samples, risks, assets), and
    their mean log growth, (samples, risks).
    """
    weights = returns.by_day.new_empty((len(sizes), len(risks), allowed.shape[1]))
    growth = returns.by_day.new_empty((len(sizes), len(risks)))
    pool = pad(pool.int(), (0, TILE))
    for batch in batches(tiles_for(sizes) * TILE + allowed.shape[1], room_on(pool.device)):
        search = _Search(returns, Samples.cut_from(pool, starts[batch], sizes[batch]), allowed[batch])
        for column, risk in enumerate(risks):
            weights[batch, column], growth[batch, column] = search.solve(risk)
    return weights, growth


class _Search:
    """A batch of samples and their best portfolios so far, from which the next `solve` starts."""

    def __init__(self, returns: Returns, samples: Samples, allowed: Tensor) -> None:
        self.returns, self.samples = returns, samples
        means = samples.weighted_rows(returns.by_day, samples.shares())
        self.tied, self.first = first_twins(returns.by_day, samples, means, allowed)
        self.allowed = allowed.clone()
        self.allowed[self.tied] &= self.first == torch.arange(allowed.shape[1], device=allowed.device)
        best = means.masked_fill(~self.allowed, -torch.inf).argmax(1, keepdim=True)
        self.weights = torch.zeros_like(means).scatter_(1, best, 1)
        self.earned = samples.gather(returns.by_asset, best).squeeze(1)

    def solve(self, risk: float) -> tuple[Tensor, Tensor]:
        assets, room = self.weights.shape[1], room_on(self.weights.device)
        gradient = self._gradient(self.samples, self.earned, risk)
        gaps = gap(gradient, self.weights, self.allowed)
        for width in _widths(assets):
            unsolved = (gaps > GAP).nonzero().squeeze(1)
            if not len(unsolved):
                break
            if width < assets:
                unsolved = unsolved[(self.weights[unsolved] > 0).sum(1) < width]
            for batch in batches(self.samples.tiles[unsolved] * width * max(width, TILE), room):
                chosen = unsolved[batch]
                gradient[chosen], gaps[chosen] = self._improve(chosen, gradient[chosen], width, risk)
        else:
            if (worst := float(gaps.max())) > GAP:
                raise FoliogymError(
                    f"A log-optimal portfolio was not found: its gap is still {worst:.1e}, above {GAP:g}. "
                    "Look for absurd jumps in the prices, or lower the risk penalty."
                )
        weights = self.weights.index_copy(0, self.tied, shared_equally(self.weights[self.tied], self.first))
        return weights, Objective(self.samples, self.earned, risk).growth

    def _improve(self, chosen: Tensor, gradient: Tensor, width: int, risk: float) -> tuple[Tensor, Tensor]:
        """Solve on the held assets and those with the largest gradient. Gives the new gradients and gaps."""
        samples, tiles = self.samples.select(chosen)
        weights, allowed = self.weights[chosen], self.allowed[chosen]
        scores = gradient.masked_fill(~allowed, -torch.inf).masked_fill(weights > 0, torch.inf)
        working = scores.topk(width).indices
        shares, earned = maximise(
            samples,
            samples.gather(self.returns.by_asset, working),
            weights.gather(1, working),
            self.earned.index_select(0, tiles),
            allowed.gather(1, working),
            risk,
        )
        self.weights[chosen] = weights.scatter_(1, working, shares)
        self.earned.index_copy_(0, tiles, earned)
        gradient = self._gradient(samples, earned, risk)
        return gradient, gap(gradient, weights, allowed)

    def _gradient(self, samples: Samples, earned: Tensor, risk: float) -> Tensor:
        return samples.weighted_rows(self.returns.by_day, Objective(samples, earned, risk).slopes())


def _widths(assets: int) -> Iterator[int]:
    """Working-set sizes. They do not depend on the batch, so neither does any sample's solution."""
    width = 4
    while width < assets:
        yield width
        if width > 4:
            yield width
        width *= 2
    yield from (assets, assets)
