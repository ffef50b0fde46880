"""Correlations between an ensemble's members, and the weight that each gets in it."""

from typing import Literal

import numpy as np
import torch
from entmax import sparsemax
from torch import Tensor

from ..solvers.simplex import minimise_quadratic

Combination = Literal["logits", "weights", "inverse-variance", "correlation", "min-variance"]
BY_RESIDUALS = ("inverse-variance", "correlation", "min-variance")

_RIDGE = 1e-6  # Members can be identical.
_LIKELY_HOLDINGS = 256
_TINY = 1e-30


def sparse_weights(logits: Tensor) -> Tensor:
    """Sparsemax (Martins and Astudillo, 2016): the Euclidean projection onto the simplex."""
    # Sorting only the largest logits is quicker on a CPU. On a GPU, checking that they suffice would sync.
    return sparsemax(logits, k=_LIKELY_HOLDINGS if logits.is_cpu else None)  # pyright: ignore[reportReturnType]


def largest_correlations(residuals: Tensor) -> Tensor:
    """For each row of `residuals`, its largest correlation with another row."""
    unit = torch.nn.functional.normalize(residuals - residuals.mean(1, keepdim=True), dim=1)
    with torch.no_grad():  # Only the nearest pairs have a gradient, so the whole matrix needs none.
        nearest = (unit @ unit.T).fill_diagonal_(-2).argmax(1)
    return (unit * unit.index_select(0, nearest)).sum(1)


def member_shares(
    combination: Combination, residuals: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Shares that sum to 1, from the members' `residuals`: (bars, members). `start` is a warm start."""
    count = residuals.shape[1]
    centred = residuals - residuals.mean(axis=0)
    variances = np.einsum("tp,tp->p", centred, centred) + _TINY
    if combination == "inverse-variance":
        shares = 1 / variances
    elif combination == "correlation":
        unit = centred / np.sqrt(variances)
        # A member's correlation with itself is the floor: negative ones could take the sum through zero.
        shares = 1 / np.maximum(unit.sum(axis=1) @ unit, 1)
    elif combination == "min-variance":
        covariance = centred.T @ centred / variances.mean() + _RIDGE * np.eye(count)
        shares = np.zeros(count) if start is None else start.copy()
        minimise_quadratic(covariance, np.zeros(count), np.ones(count, dtype=bool), shares)
    else:
        shares = np.ones(count)
    return shares / shares.sum()
