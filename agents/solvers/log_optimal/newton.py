"""Batched Newton's method for each sample's optimum on its own working set of assets."""

import torch
from torch import Tensor

from .objective import Objective, gap
from .quadratic import solve_newton_qp
from .samples import Samples

_GAP = 1e-9
_MOST_STEPS = 100
_RIDGE = 1e-12
_ROUNDING = 1e-15


def maximise(
    samples: Samples, table: Tensor, weights: Tensor, returns: Tensor, allowed: Tensor, risk: float
) -> tuple[Tensor, Tensor]:
    """Improve `weights`, which earn `returns` on the assets' returns in `table` (tiles, assets, TILE).

    Gives the new weights and their returns. The caller checks that they are optimal.
    """
    best_weights, best_returns = weights.clone(), returns.clone()
    pending, tiles = (torch.arange(len(part), device=table.device) for part in (weights, returns))
    objective, step_size = Objective(samples, returns, risk), torch.ones_like(weights[:, 0])
    for _ in range(_MOST_STEPS):
        gradient = samples.total((table @ objective.slopes().unsqueeze(2)).squeeze(2))
        unsolved = (gap(gradient, weights, allowed) > _GAP).nonzero().squeeze(1)
        if not len(unsolved):
            break
        if len(unsolved) < len(pending):
            samples, kept = samples.select(unsolved)
            pending, weights, allowed, gradient, step_size = (
                part.index_select(0, unsolved) for part in (pending, weights, allowed, gradient, step_size)
            )
            tiles, table, returns = (part.index_select(0, kept) for part in (tiles, table, returns))
            objective = Objective(samples, returns, risk)

        step = _newton_step(objective, table, gradient, weights, allowed) * step_size.unsqueeze(1)
        moved = (weights + step).clamp(min=0)
        trial = Objective(samples, (samples.spread(moved).unsqueeze(2) * table).sum(1), risk)
        better = trial.value - objective.value >= 1e-4 * (gradient * step).sum(1) - _ROUNDING
        if better.all():
            weights, objective = moved, trial
        else:  # Backtrack in the next iteration, so that the other samples need not wait.
            weights = torch.where(better.unsqueeze(1), moved, weights)
            returns = torch.where(samples.spread(better).unsqueeze(1), trial.returns, returns)
            objective = Objective(samples, returns, risk)
        returns, step_size = objective.returns, torch.where(better, 1, step_size / 3)
        best_weights.index_copy_(0, pending, weights)
        best_returns.index_copy_(0, tiles, returns)
    return best_weights, best_returns


def _newton_step(
    objective: Objective, table: Tensor, gradient: Tensor, weights: Tensor, allowed: Tensor
) -> Tensor:
    samples = objective.samples
    sizes = samples.sizes.unsqueeze(1)
    effects = table * objective.discounts.unsqueeze(1)  # Of each weight on each day's log growth.
    if not objective.risk:
        return solve_newton_qp(_moments(samples, effects, effects), gradient, weights, allowed) - weights

    # A day's weight falls as its centred log return rises. A positive weight keeps the model concave.
    aversion = samples.spread(objective.aversion).unsqueeze(1)
    penalty = (aversion * objective.centred_log_returns).clamp_(max=0.9)
    sample_weights = (1 + aversion - penalty).div_(1 + aversion)
    moments = _moments(samples, effects * sample_weights.unsqueeze(1), effects)
    means = samples.total(effects.sum(2)) / sizes
    covariance = moments - means.unsqueeze(1) * means.unsqueeze(2)
    exposure = samples.total((effects @ objective.centred_log_returns.unsqueeze(2)).squeeze(2)) / sizes
    scale = (objective.bessel / objective.deviation.square()).view(-1, 1, 1)
    across = covariance - scale * exposure.unsqueeze(1) * exposure.unsqueeze(2)
    curvature = moments + objective.aversion.view(-1, 1, 1) * across
    step = solve_newton_qp(curvature, gradient, weights, allowed) - weights

    # The quadratic model misses the kink at zero variance, so a step that passes close to it stops there.
    fall = -(exposure * step).sum(1, keepdim=True)
    nearest = fall / ((covariance * step.unsqueeze(1)).sum(2) * step).sum(1, keepdim=True)
    at_kink = (nearest > 0) & (nearest < 1) & (scale[:, 0] * fall * nearest > 0.75)
    return torch.where(at_kink, step * nearest, step)


def _moments(samples: Samples, left: Tensor, right: Tensor) -> Tensor:
    """Second moments, with a ridge: they are singular if there are fewer days than assets."""
    moments = samples.total(left @ right.mT) / samples.sizes.view(-1, 1, 1)
    moments.diagonal(dim1=1, dim2=2).mul_(1 + _RIDGE).add_(1e-30)
    return moments
