"""The exact long-only portfolio of least tracking error."""

from typing import ClassVar

import numpy as np

from ...core.settings import settings
from .sample import Sample, Solution
from .tracker import Tracker


@settings
class LeastSquares(Tracker):
    """The long-only portfolio of minimum in-sample tracking error, by non-negative least squares."""

    kept_in_pruning: ClassVar[float] = 0.9

    def solve(self, sample: Sample) -> Solution:
        from scipy.optimize import nnls

        scale = sample.day_weights(self.recency).sqrt().unsqueeze(1)
        active = (sample.active_returns * scale).double().cpu().numpy()
        active /= np.linalg.norm(active) / np.sqrt(active.shape[1])
        # The minimum of |Au|^2 + (sum(u) - 1)^2 for u >= 0 is a multiple of that of |Aw|^2 on the simplex.
        system = np.vstack([active, np.ones(active.shape[1])])
        weights, _ = nnls(system, np.append(np.zeros(len(active)), 1), maxiter=30 * active.shape[1])
        return Solution(weights / weights.sum())
