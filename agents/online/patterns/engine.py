"""Running a grid of pattern-matching experts, a block of days at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ....core.progress import progress
from ....envs import Scenario
from ....envs.simulator.benchmarks import equal_weights
from ...solvers.log_optimal import Returns, log_optimal, room_on
from ..absent import filled_relatives
from .matching import Comparison, Rule

_TIE = 1e-12


@dataclass(frozen=True)
class ExpertGrid:
    """An expert for each window, matching threshold and risk penalty, and how they are combined."""

    name: str
    windows: Sequence[int]
    rule: Rule
    levels: int
    matched: float
    """The share of past days that an expert typically takes, for estimating the work."""
    risks: Sequence[float] = (0.0,)
    blend_risks: bool = False
    """Whether the portfolios for all penalties are blended into one expert."""
    whole_history: bool = False
    """Whether one more expert takes every past day."""
    top: float = 1.0
    """The fraction of the experts, ranked by wealth, that the portfolio combines."""

    @property
    def samples(self) -> int:
        return len(self.windows) * self.levels + self.whole_history

    @property
    def experts(self) -> int:
        return self.samples * (1 if self.blend_risks else len(self.risks))

    def days_to_run(self, scenario: Scenario) -> np.ndarray:
        """Ranking experts needs their wealth from the first bar. A single expert needs no history."""
        return scenario.days if self.experts == 1 else np.arange(scenario.days[-1] + 1)


@torch.no_grad()
def play(grid: ExpertGrid, scenario: Scenario) -> np.ndarray:
    """The grid's portfolio on each of the scenario's days."""
    market, device, days = scenario.market, scenario.device, grid.days_to_run(scenario)
    returns = Returns(torch.tensor(filled_relatives(market) - 1, device=device))
    relatives = torch.tensor(market.relatives, device=device)
    # A stale price would look riskless to an expert with a risk penalty.
    eligible = market.active if any(grid.risks) else market.investable
    listed = torch.tensor(eligible, device=device)
    listing_rows = torch.tensor(market.tradable.argmax(axis=0), device=device)

    portfolios = np.empty((len(days), len(market.assets)))
    log_wealth = relatives.new_zeros(grid.experts)
    with progress(grid.name, int((days + 1).sum())) as advance:
        for block in _blocks(grid, days, len(market.assets), room_on(device)):
            today = torch.tensor(days[block], device=device)
            ages = torch.where(listed[today], today.unsqueeze(1) - listing_rows, -1)
            equal = torch.tensor(equal_weights(eligible[days[block]]), device=device)
            weights = _expert_weights(grid, returns, today, int(days[block][-1]), ages, equal)

            gains = (weights @ (relatives[today + 1] - 1).unsqueeze(2)).squeeze(2).log1p()
            path = torch.cat([log_wealth.unsqueeze(0), gains]).cumsum(0)
            log_wealth = path[-1]
            portfolios[block] = (_top_shares(path[:-1], grid.top).unsqueeze(1) @ weights)[:, 0].cpu().numpy()
            advance(int((days[block] + 1).sum()))
    return portfolios[np.searchsorted(days, scenario.days)]


def _blocks(grid: ExpertGrid, days: np.ndarray, assets: int, room: int) -> Iterator[slice]:
    """Blocks of days whose comparisons and portfolios fit in a budget of `room` tensor elements."""
    portfolios = max(grid.samples * len(grid.risks), max(grid.windows)) * assets
    compared = (days + 1) * max(len(grid.windows), 4) // 4
    start = 0
    while start < len(days):
        ahead = compared[start : start + max(4 * room // portfolios, 1)]
        size = max(int((ahead * np.arange(1, len(ahead) + 1) <= room).sum()), 1)
        yield slice(start, start + size)
        start += size


def _expert_weights(
    grid: ExpertGrid, returns: Returns, days: Tensor, last_day: int, ages: Tensor, equal: Tensor
) -> Tensor:
    """Each expert's portfolio: (days, experts, assets). One with no matches holds `equal`."""
    pool, starts, sizes, history = _samples(grid, returns.by_day, days, last_day, ages)
    sizes = sizes * (ages.amax(1, keepdim=True) >= history)
    # Neighbouring experts often take the same days.
    repeats = pad((sizes.diff(dim=1) == 0) & (starts.diff(dim=1) == 0), (1, 0))
    distinct = (sizes > 0) & ~repeats
    day, expert = distinct.nonzero(as_tuple=True)
    allowed = ages[day] >= history[expert].unsqueeze(1)
    weights, growth = log_optimal(returns, pool, starts[day, expert], sizes[day, expert], allowed, grid.risks)
    if grid.blend_risks:
        weights = growth.softmax(1).unsqueeze(1) @ weights

    choices = torch.cat([equal.unsqueeze(1).expand(-1, weights.shape[1], -1), weights])
    solved = distinct.view(-1).cumsum(0).view_as(distinct) + len(days) - 1
    picks = torch.where(sizes > 0, solved, torch.arange(len(days), device=days.device).unsqueeze(1))
    return choices.index_select(0, picks.view(-1)).view(len(days), grid.experts, -1)


def _samples(
    grid: ExpertGrid, returns: Tensor, days: Tensor, last_day: int, ages: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A pool of days, each sample's start and size in it, and the bars of history that its assets need."""
    pools = [torch.arange(1, last_day + 1, dtype=torch.int32, device=days.device)]
    starts, sizes, history = [], [], []
    rows = torch.arange(len(days), device=days.device).unsqueeze(1)
    for window in grid.windows:
        counts, offset = days.new_zeros((len(days), grid.levels)), sum(map(len, pools))
        if last_day > window:
            ranked, counts = grid.rule(Comparison(returns, days, last_day, window, ages >= window))
            pools.append(ranked.view(-1))
        starts.append((offset + rows * (last_day - window)).expand_as(counts))
        sizes.append(counts)
        history += [window] * grid.levels
    if grid.whole_history:
        starts.append(torch.zeros_like(rows))
        sizes.append((days * (days > 1)).unsqueeze(1))
        history.append(1)
    return torch.cat(pools), torch.cat(starts, 1), torch.cat(sizes, 1), days.new_tensor(history)


def _top_shares(log_wealth: Tensor, top: float) -> Tensor:
    """Weights by wealth among the `top` fraction of the experts, including ties at the cut-off."""
    kept = max(math.ceil(top * log_wealth.shape[1] - 1e-9), 1)
    cut = log_wealth.topk(kept).values[:, -1:]
    return log_wealth.masked_fill(log_wealth < cut - _TIE, -torch.inf).softmax(1)
