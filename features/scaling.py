"""Standardising user-named features, whose scale is not known in advance."""

import numpy as np

Scaling = dict[str, tuple[float, float]]
"""The mean and standard deviation of each such feature over a training window, pooled across assets."""


def fit_scale(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return 0.0, 1.0
    return float(finite.mean()), float(finite.std()) or 1.0
