"""The limits that tie assets together: on groups, turnover and tracking error.

The solver runs on the host, so with these limits a step on a GPU reads its targets back.
"""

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
    """(2, limits): the lowest and highest of each, as far as they are the same for all books."""
    priorities: np.ndarray

    @classmethod
    def of(
        cls, weights: Constraints, groups: Sequence[GroupLimit], risk: TrackingRisk | None, most: float | None
    ) -> "JointLimits":
        ones = np.ones(len(weights.most))
        ranges = [*[(-np.inf, np.inf)] * FIRST_GROUP, *((group.low, group.high) for group in groups)]
        priorities = [*map(_PRIORITIES.get, range(FIRST_GROUP)), *[_GROUP_PRIORITY] * len(groups)]
        sums = np.array([ones, ones, *(group.members for group in groups)])
        return cls(weights, groups, risk, most or 0.0, sums, np.array(ranges).T, np.array(priorities))


class Projection:
    """The nearest weights within the limits, for a batch of books. Each call starts from the last one's multipliers."""

    def __init__(self, limits: JointLimits, rows: Tensor, investable: Tensor | None) -> None:
        self._limits, self._investable, self._rows = limits, investable, rows.cpu().numpy()
        books, assets = len(rows), limits.sums.shape[1]
        self._risk = (
            (np.zeros((1, 0, assets)), np.zeros(books, np.int64), np.zeros((books, 0)))
            if limits.risk is None
            else limits.risk.at(self._rows)
        )
        self.duals = np.zeros((books, 2, len(limits.priorities) + self._risk[0].shape[1]))

    def nearest(self, targets: Tensor) -> Tensor:
        """With the targets' net exposure and no more than their gross, as far as the limits allow."""
        constraints, risk, investable = self._limits.weights, self._limits.risk, self._investable
        self._targets = targets = targets if investable is None else targets * investable
        shorts = (targets < 0).any(-1, keepdim=True)
        unset = constraints.least.isnan()
        lower = torch.where(unset, shorts * targets.new_tensor(-MOST_GROSS_EXPOSURE), constraints.least)
        upper = constraints.most.expand_as(lower)
        if risk is not None and not (known := risk.is_known[risk.decisions_of(self._rows)]).all():
            own = torch.tensor(risk.benchmark[self._rows, : risk.assets], device=targets.device)
            unknown = torch.tensor(~known, device=targets.device)
            upper = torch.where(unknown, own.clamp(min=0).clamp(lower, upper), upper)
            lower = torch.where(unknown, own.clamp(max=0).clamp(lower, upper), lower)
        if investable is not None:
            lower, upper = lower * investable, upper * investable
        self._bounds = lower, upper
        if risk is None:
            least, most = wanted_bounds(targets, investable, constraints)
            self._wanted = torch.where(unset & (targets < 0) & (least == targets), lower, least), most
        else:  # Any asset may be needed to stay near the benchmark.
            self._wanted = torch.where(shorts, lower, lower.clamp(min=0)), upper
        self._net = total(targets)
        self._gross = torch.where(shorts, total(targets.abs()), torch.inf)
        assets = (targets, targets, lower, upper, *self._wanted)
        return self._solved(assets, self._net, self._gross, torch.full_like(self._net, torch.inf))

    def within_reach(self, aim: Tensor, held: Tensor, turnover: Tensor, books: Tensor) -> Tensor:
        """As `nearest`, which gave `aim`, but within this turnover of `held`. Only for the mask `books`."""
        (lower, upper), (least, most) = self._bounds, self._wanted
        kept = held if self._investable is None else held * self._investable
        lower = torch.where(self._limits.weights.least.isnan(), lower.minimum(kept), lower)
        assets = (self._targets, held, lower, upper, least.minimum(held), most.maximum(held))
        gross = self._gross.maximum(total(held.abs()))
        return torch.where(books, self._solved(assets, total(aim), gross, turnover, books), aim)

    def cut_back(self, weights: Tensor, held: Tensor, turnover: Tensor, books: Tensor) -> Tensor:
        """The nearest weights between `held` and these. A position that must be sold is left as it is."""
        furthest = held if self._investable is None else torch.where(self._investable, held, weights)
        bounds = weights.minimum(furthest), weights.maximum(furthest)
        net = total(weights)
        solved = self._solved(
            (weights, held, *bounds, *bounds), net, torch.full_like(net, torch.inf), turnover, books
        )
        return torch.where(books, solved, weights)

    def _solved(
        self,
        assets: tuple[Tensor, ...],
        net: Tensor,
        gross: Tensor,
        turnover: Tensor,
        books: Tensor | None = None,
    ) -> Tensor:
        limits, stacked, highest = self._limits, torch.stack(assets, 1), torch.cat([turnover, gross, net], -1)
        low, high = np.repeat(limits.ranges[:, None], len(net), axis=1)
        high[:, :BORROWING] = _on_host(highest)
        low[:, BUDGET], high[:, BORROWING] = high[:, BUDGET], high[:, BUDGET].clip(min=1) + 1e-12
        chosen = np.arange(len(net)) if books is None else np.flatnonzero(_on_host(books))
        radius = limits.max_tracking_error / UNIT
        problems = Problems(
            _on_host(stacked), limits.sums, low, high, limits.priorities, *self._risk, radius, chosen
        )
        weights, free = np.zeros(assets[0].shape), np.zeros(assets[0].shape, bool)
        if solver.solve(problems, self.duals, weights, free) > _WORST_ERROR:
            raise FoliogymError("No weights within the limits were found. Widen those that nearly clash.")
        weights[np.abs(weights) < _ROUNDING] = 0  # It would count as a short position, or a trade.
        solved = torch.from_numpy(weights).to(net.device)
        if not (stacked.requires_grad or highest.requires_grad):
            return solved
        # A weight follows its target, or else the first of its bounds that it has met.
        sources = (stacked == solved.unsqueeze(1))[:, 1:].byte().argmax(1) + 1
        sources = sources * (
            (stacked == solved.unsqueeze(1))[:, 1:].any(1) & ~torch.from_numpy(free).to(net.device)
        )
        followed = stacked.gather(1, sources.unsqueeze(1)).squeeze(1)
        return _Implicit.apply(followed, assets[solver.HELD], highest, solved, problems, self.duals.copy())  # pyright: ignore[reportReturnType]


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
