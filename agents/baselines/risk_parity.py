"""Equal risk contributions. skfolio's conic solver takes a second for 500 stocks, and fails on some windows."""

import numpy as np

from ...core.compute.kernels import kernel
from ...core.settings import settings
from .risk_based import RiskBased, Sample
from .skfolio_policies import NO_RISK

_TOLERANCE = 1e-10
_MOST_SWEEPS = 100_000


@settings
class RiskParity(RiskBased):
    """Long-only weights with which each asset contributes equally to the variance over a trailing window.

    Maillard, Roncalli and Teïletche (2010).
    """

    def improve(self, weights: np.ndarray, sample: Sample) -> None:
        risky = sample.eligible & (sample.returns.std(axis=0) > NO_RISK)
        weights[:] = 0
        if risky.any():
            returns = sample.returns.T[risky]
            centred = (returns - returns.mean(axis=1, keepdims=True)) / np.sqrt(sample.scale)
            weights[risky] = _equal_contributions(centred, sample.shrinkage)


@kernel
def _equal_contributions(centred: np.ndarray, ridge: float) -> np.ndarray:
    """Coordinate descent on x'Cx / 2 - sum(log x), with C = XX' + ridge I. At its minimum each x_i (Cx)_i is 1."""
    own = (centred * centred).sum(axis=1)
    variances = own + ridge
    sizes = 1 / np.sqrt(variances)
    portfolio = sizes @ centred
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for i in range(len(sizes)):
            with_others = centred[i] @ portfolio - own[i] * sizes[i]
            step = 2 / (with_others + np.sqrt(with_others**2 + 4 * variances[i])) - sizes[i]
            for bar in range(len(portfolio)):
                portfolio[bar] += step * centred[i, bar]
            sizes[i] += step
            largest = max(largest, abs(step) / sizes[i])
        if largest < _TOLERANCE:
            return sizes / sizes.sum()
    raise ArithmeticError("Some long-only mix of the assets has next to no risk in the window.")
