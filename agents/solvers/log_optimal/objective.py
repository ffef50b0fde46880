"""The mean log return over a sample, less `risk` times its standard deviation."""

from functools import cached_property

import torch
from torch import Tensor

from .samples import Samples

# Added to the variance: with two or three days the optimum can lie where it is 0, at a kink.
_SMOOTHING = 1e-16


class Objective:
    """The objective of portfolios that earn `returns` on their samples' days."""

    def __init__(self, samples: Samples, returns: Tensor, risk: float) -> None:
        self.samples, self.returns, self.risk = samples, returns, risk

    @cached_property
    def logs(self) -> Tensor:
        return self.returns.log1p()

    @cached_property
    def discounts(self) -> Tensor:
        """The derivative of each day's log growth by its return."""
        return (1 + self.returns).reciprocal_()

    @cached_property
    def growth(self) -> Tensor:
        return self.samples.mean(self.logs)

    @cached_property
    def value(self) -> Tensor:
        return self.growth - self.risk * self.deviation if self.risk else self.growth

    @cached_property
    def centred_log_returns(self) -> Tensor:
        """Each day's log growth less the mean."""
        return self.logs.addcmul(self.samples.spread(self.growth).unsqueeze(1), self.samples.real, value=-1)

    @cached_property
    def bessel(self) -> Tensor:
        """Bessel's correction n / (n - 1), and 0 for a single day."""
        sizes = self.samples.sizes.double()
        return torch.where(sizes > 1, sizes / (sizes - 1), 0)

    @cached_property
    def deviation(self) -> Tensor:
        return (self.samples.mean(self.centred_log_returns.square()) * self.bessel + _SMOOTHING).sqrt()

    @cached_property
    def aversion(self) -> Tensor:
        """How much a day's weight in the gradient falls per unit of its centred log return."""
        return self.risk * self.bessel / self.deviation

    def slopes(self) -> Tensor:
        """The derivative by each day's return. Weighting the assets' returns by it gives the gradient."""
        day_weights = self.samples.shares()
        if self.risk:
            aversion = self.samples.spread(self.aversion / self.samples.sizes).unsqueeze(1)
            day_weights.addcmul_(aversion, self.centred_log_returns, value=-1)
        return day_weights.mul_(self.discounts)


def gap(gradient: Tensor, weights: Tensor, allowed: Tensor) -> Tensor:
    """The Frank-Wolfe duality gap: 0 at the optimum, and a bound on a concave objective's shortfall."""
    steepest = gradient.masked_fill(~allowed, -torch.inf).amax(1)
    return (steepest - (weights * gradient).sum(1)).nan_to_num(nan=torch.inf)
