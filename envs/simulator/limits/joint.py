"""The limits that tie assets together: on groups, turnover and tracking error.

The solver runs on the host, so with these limits a step on a GPU reads its targets back.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....core.errors import FoliogymError
from ....core.settings.shared import MOST_GROSS_EXPOSURE
from ..ledger import total
from . import solver
from .groups import GroupLimit
from .solver import FIRST_SUM, GROSS, TURNOVER, Problems
from .tracking import UNIT, TrackingRisk
from .weights import Constraints, wanted_bounds

BUDGET, BORROWING, FIRST_GROUP = FIRST_SUM, FIRST_SUM + 1, FIRST_SUM + 2
# Where limits clash, the book first changes its net and gross exposure, then buys what the policy left out, then
# passes the turnover, the tracking error and a group's limit. It never borrows more than the targets do.
_PRIORITIES = {TURNOVER: 200.0, GROSS: 50.0, BUDGET: 20.0, BORROWING: 4e6}
_GROUP_PRIORITY = 1e6
_WORST_ERROR, _ROUNDING = 1e-7, 1e-12


class JointLimits(NamedTuple):
    weights: Constraints
    groups: Sequence[GroupLimit]
    risk: TrackingRisk | None
    max_tracking_error: float
    sums: np.ndarray
    ranges: np.ndarray
    """(2, 1, limits): the lowest and highest of each, as far as they are the same for all books."""
    priorities: np.ndarray
    floor: Tensor
    """The least weight of each asset in a book with shorts."""

    @classmethod
    def of(
        cls, weights: Constraints, groups: Sequence[GroupLimit], risk: TrackingRisk | None, most: float | None
    ) -> "JointLimits":
        ones = np.ones(len(weights.most))
        ranges = [*[(-np.inf, np.inf)] * FIRST_GROUP, *((group.low, group.high) for group in groups)]
        priorities = [*map(_PRIORITIES.get, range(FIRST_GROUP)), *[_GROUP_PRIORITY] * len(groups)]
        sums = np.array([ones, ones, *(group.members for group in groups)])
        floor, ranges = weights.least.nan_to_num(-MOST_GROSS_EXPOSURE), np.array(ranges).T[:, None].copy()
        return cls(weights, groups, risk, most or 0.0, sums, ranges, np.array(priorities), floor)


class _Bounds(NamedTuple):
    """What a decision's targets imply, by book."""

    targets: Tensor
    lower: Tensor
    upper: Tensor
    wanted_lower: Tensor
    wanted_upper: Tensor
    gross: Tensor


class Projection:
    """The nearest weights within the limits, for a batch of books. Each call starts from the last one's multipliers."""

    aim: Tensor
    """What `nearest` gave."""

    def __init__(self, limits: JointLimits, rows: Tensor, investable: Tensor | None) -> None:
        self._limits, self._investable, self._rows = limits, investable, rows.cpu().numpy()
        books, assets = len(rows), limits.sums.shape[1]
        self._factors, self._days, self._centres = (
            (np.zeros((1, 0, assets)), np.zeros(books, np.int64), np.zeros((books, 0)))
            if limits.risk is None
            else limits.risk.at(self._rows)
        )
        self.duals = np.zeros((books, 2, len(limits.priorities) + self._factors.shape[1]))

    def nearest(self, targets: Tensor) -> Tensor:
        """With the targets' net exposure and no more than their gross, as far as the limits allow."""
        self._bounds = bounds = self._bounds_of(
            targets if self._investable is None else targets * self._investable
        )
        highest = [torch.full_like(bounds.gross, torch.inf), bounds.gross, total(bounds.targets)]
        self.aim = self._solved((bounds.targets, *bounds[:-1]), highest)
        return self.aim

    def of_book(self, book: int, copies: int) -> "Projection":
        """After `nearest`, as if it had been called with copies of one of the books."""
        own, at, same = copy.copy(self), slice(book, book + 1), [book] * copies
        parts = [self.aim, *self._bounds, *([] if self._investable is None else [self._investable])]
        own.aim, *parts = [part[at] if copies == 1 else part[at].expand(copies, -1) for part in parts]
        own._bounds, own._investable = _Bounds(*parts[:6]), parts[6] if parts[6:] else None
        own._days, own._centres, own.duals = self._days[same], self._centres[same], self.duals[same]
        return own

    def within_reach(self, held: Tensor, turnover: Tensor, books: Tensor) -> Tensor:
        """As `nearest`, but within this turnover of `held`. Only the books of the mask are solved."""
        targets, lower, upper, least, most, gross = self._bounds
        kept = held if self._investable is None else held * self._investable
        lower = lower.minimum(kept.maximum(self._limits.floor))
        assets = targets, held, lower, upper, least.minimum(held), most.maximum(held)
        return self._solved(assets, [turnover, gross.maximum(total(held.abs())), total(self.aim)], books)

    def cut_back(self, weights: Tensor, held: Tensor, turnover: Tensor, books: Tensor) -> Tensor:
        """The nearest weights between `held` and these. A position that must be sold is left as it is."""
        furthest = held if self._investable is None else torch.where(self._investable, held, weights)
        bounds = weights.minimum(furthest), weights.maximum(furthest)
        highest = [turnover, torch.full_like(turnover, torch.inf), total(weights)]
        return self._solved((weights, held, *bounds, *bounds), highest, books)

    def _bounds_of(self, targets: Tensor) -> _Bounds:
        constraints, risk, investable = self._limits.weights, self._limits.risk, self._investable
        shorts, unset = (targets < 0).any(-1, keepdim=True), constraints.least.isnan()
        lower = torch.where(unset & ~shorts, 0, self._limits.floor)
        upper = constraints.most.expand_as(lower)
        if risk is not None and not (known := risk.is_known[risk.decisions_of(self._rows)]).all():
            own = torch.tensor(risk.benchmark[self._rows, : risk.assets], device=targets.device)
            unknown = torch.tensor(~known, device=targets.device)
            upper = torch.where(unknown, own.clamp(min=0).clamp(lower, upper), upper)
            lower = torch.where(unknown, own.clamp(max=0).clamp(lower, upper), lower)
        if investable is not None:
            lower, upper = lower * investable, upper * investable
        if risk is None:
            least, most = wanted_bounds(targets, investable, constraints)
            # A short position may grow, as a long one may.
            least = torch.where(unset & (targets < 0), lower, least)
        else:  # Any asset may be needed to stay near the benchmark.
            least, most = torch.where(shorts, lower, lower.clamp(min=0)), upper
        return _Bounds(
            targets, lower, upper, least, most, torch.where(shorts, total(targets.abs()), torch.inf)
        )

    def _solved(
        self, assets: tuple[Tensor, ...], highest: list[Tensor], books: Tensor | None = None
    ) -> Tensor:
        """`highest` are the turnover, the gross and the net exposure. Books that are not solved get zeros."""
        limits, stacked, most = self._limits, torch.stack(assets, 1), torch.cat(highest, -1)
        ranges = limits.ranges.repeat(len(most), axis=1)
        low, high = ranges[0], ranges[1]
        high[:, :BORROWING] = _on_host(most)
        low[:, BUDGET] = net = high[:, BUDGET]
        high[:, BORROWING] = np.maximum(net, 1) + _ROUNDING
        chosen = np.arange(len(most)) if books is None else _on_host(books).nonzero()[0].copy()
        risk = self._factors, self._days, self._centres, limits.max_tracking_error / UNIT
        problems = Problems(_on_host(stacked), limits.sums, low, high, limits.priorities, *risk, chosen)
        weights, free = np.zeros(assets[0].shape), np.zeros(assets[0].shape, bool)
        if solver.solve(problems, self.duals, weights, free) > _WORST_ERROR:
            raise FoliogymError("No weights within the limits were found. Widen any that nearly clash.")
        solved = torch.from_numpy(weights).to(most.device)
        if not (stacked.requires_grad or most.requires_grad):
            return solved
        # A weight follows its target, or else the first of its bounds that it has met.
        is_met = problems.assets == weights[:, None]
        is_met[:, solver.TARGET] = free
        sources = torch.from_numpy(is_met.argmax(axis=1)[:, None]).to(most.device)
        followed = stacked.gather(1, sources).squeeze(1)
        return _Implicit.apply(followed, assets[solver.HELD], most, solved, problems, self.duals.copy())  # pyright: ignore[reportReturnType]


class _Implicit(torch.autograd.Function):
    """Gives the solved weights, with the derivative that the limits which bind imply."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *_, solved, ctx.problems, ctx.duals = arguments
        return solved

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Any, ...]:
        by_weight = np.array(_on_host(gradients[0]), order="C")
        by_limit, by_held = np.zeros(ctx.problems.low.shape), np.zeros(by_weight.shape)
        solver.pull_back(ctx.problems, ctx.duals, by_weight, by_limit, by_held)
        by_limit[:, BUDGET] += by_limit[:, BORROWING]
        parts = by_weight, by_held, by_limit[:, :BORROWING]
        return *(torch.from_numpy(part).to(gradients[0].device) for part in parts), None, None, None


def _on_host(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)
