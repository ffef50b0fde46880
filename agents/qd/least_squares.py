"""The exact long-only portfolio of least tracking error."""

from typing import ClassVar

import numpy as np

from ...core.settings import settings
from .sample import Sample, Solution
from .tracker import Tracker


@settings
class LeastSquares(Tracker):
    """The tracker with the least squared error in training, solved exactly."""

    kept_in_pruning: ClassVar[float] = 0.9

    def solve(self, sample: Sample) -> Solution:
        from scipy.optimize import nnls

        leads = (sample.leads * sample.day_weights(self.recency).sqrt().unsqueeze(1)).double().cpu().numpy()
        leads /= np.linalg.norm(leads) / np.sqrt(leads.shape[1])
        # The minimum of |Au|^2 + (sum(u) - 1)^2 for u >= 0 is a multiple of that of |Aw|^2 on the simplex.
        system = np.vstack([leads, np.ones(leads.shape[1])])
        weights, _ = nnls(system, np.append(np.zeros(len(leads)), 1), maxiter=30 * leads.shape[1])
        return Solution(weights / weights.sum())
