"""Losses of predictions, (groups, assets), against returns. `present` is 0 on padding, and 1 elsewhere."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from .settings import HedgeSettings

_EPSILON = 1e-8


def mse(predictions: Tensor, returns: Tensor, present: Tensor) -> Tensor:
    return ((predictions - returns).square() * present).sum() / present.sum()


def hedge(predictions: Tensor, returns: Tensor, present: Tensor, *, diversify: bool) -> Tensor:
    """Minus the mean return of a dollar-neutral portfolio that is weighted by prediction.

    That return is highest with all weight on the two most extreme assets. `diversify` divides it by the
    concentration, which is 1 for weights of equal size. The optimal weights then follow expected returns.
    """
    count = present.sum(-1, keepdim=True)
    tilts = (predictions - (predictions * present).sum(-1, keepdim=True) / count) * present
    size = tilts.norm(dim=-1) * count.squeeze(-1).sqrt() if diversify else tilts.abs().sum(-1)
    return -(2 * (tilts * returns).sum(-1) / (size + _EPSILON)).mean()


def literal(predictions: Tensor, returns: Tensor, present: Tensor) -> Tensor:
    """McDowall's loss: minus the predicted return of weights p / sum(p). It ignores realised returns."""
    predictions = predictions * present
    return -(predictions.square().sum(-1) / predictions.sum(-1)).mean()


def loss_function(settings: HedgeSettings) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    losses = {"mse": mse, "hedge": partial(hedge, diversify=settings.diversify), "literal": literal}
    return losses[settings.loss]
