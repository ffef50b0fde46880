"""Many small quadratic programmes on the simplex: the steps of Newton's method."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_TOLERANCE = 1e-10


def solve_newton_qp(curvature: Tensor, slope: Tensor, start: Tensor, allowed: Tensor) -> Tensor:
    """The weights `start + d` that maximise slope'd - d'Cd/2, by the active-set method."""
    count, width = start.shape
    solutions, pending = torch.empty_like(start), torch.arange(count, device=start.device)
    system = pad(curvature, (0, 1, 0, 1), value=1.0)  # The border holds the sum of the weights fixed.
    system[:, -1, -1] = 0
    identity = torch.eye(width + 1, dtype=start.dtype, device=start.device)
    slots = torch.arange(width, device=start.device)

    weights, free = start, start > 0
    level = slope.masked_fill(~free, -torch.inf).amax(1) - (weights * slope).sum(1) < _TOLERANCE
    free = free | (level.unsqueeze(1) & _entering(slope, weights, allowed & ~free, slots))
    for _ in range(4 * width + 10):
        bordered = pad(free, (0, 1), value=True)
        face = torch.where(bordered.unsqueeze(1) & bordered.unsqueeze(2), system, identity)
        step = torch.linalg.solve_ex(face, pad(slope * free, (0, 1)).unsqueeze(2)).result[:, :-1, 0]

        reach, blocking = torch.where(step < 0, weights / -step, torch.inf).min(1, keepdim=True)
        blocked = reach < 1
        step = step * reach.clamp(max=1)
        free = free & ~(blocked & (slots == blocking))
        weights = (weights + step).clamp(min=0) * free
        slope = slope - (system[:, :-1, :-1] * step.unsqueeze(1)).sum(2)
        entering = ~blocked & _entering(slope, weights, allowed & ~free, slots)

        solutions[pending] = weights
        unsolved = (blocked | entering).any(1).nonzero().squeeze(1)
        if not len(unsolved):
            break
        pending, system, slope, weights, allowed, free = (
            part.index_select(0, unsolved)
            for part in (pending, system, slope, weights, allowed, free | entering)
        )
    return solutions / solutions.sum(1, keepdim=True)


def _entering(slope: Tensor, weights: Tensor, inactive: Tensor, slots: Tensor) -> Tensor:
    """Marks the inactive asset with the steepest slope, if that beats the portfolio's."""
    steepest, slot = slope.masked_fill(~inactive, -torch.inf).max(1, keepdim=True)
    return (slots == slot) & (steepest > (weights * slope).sum(1, keepdim=True) + _TOLERANCE)
