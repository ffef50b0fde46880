"""Regressions with Newey-West errors whose t-values keep their meaning in short samples."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .significance import LEVEL

LAGS = 6
_AUTOCORRELATION = 0.1  # About that of monthly factor returns.


class Fit(NamedTuple):
    params: pd.Series
    tvalues: pd.Series
    """Shrunk so that, with no true effect, they pass 1.96 in size one time in twenty."""
    rsquared: float
    resid: pd.Series


def newey_west(returns: pd.Series, factors: pd.DataFrame, lags: int = LAGS) -> Fit:
    """statsmodels' regression on a constant, `alpha`, and the factors, over the months that have both."""
    from scipy import special
    from statsmodels.regression.linear_model import OLS

    regressors = factors.reindex(returns.index).assign(alpha=1.0)
    fit = OLS(returns, regressors, missing="drop").fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    bias, freedom = _small_sample_terms(fit.model.exog, lags)
    shrink = np.sqrt(bias) * special.ndtri(1 - LEVEL / 2) / special.stdtrit(freedom, 1 - LEVEL / 2)
    return Fit(fit.params, fit.tvalues * shrink, fit.rsquared, fit.resid)


def _small_sample_terms(regressors: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """For each coefficient, the share of its variance that the estimate finds, and its degrees of freedom.

    The estimate is a quadratic form in the errors. As Bell and McCaffrey (2002) do for clusters, its mean and
    variance under mildly autocorrelated errors are matched to those of a scaled chi-squared.
    """
    rows, weights = np.arange(len(regressors)), np.linalg.pinv(regressors)
    bartlett = np.maximum(1 - np.abs(rows[:, None] - rows) / (lags + 1), 0)
    bias, freedom = np.empty((2, len(weights)))
    for at, own in enumerate(weights):
        form = bartlett * np.outer(own, own)
        # Only residuals are seen, and each error is tied to its neighbours.
        form -= form @ regressors @ weights
        form = _with_neighbours(form - regressors @ (weights @ form))
        bias[at] = form.trace() / (own @ _with_neighbours(own))
        freedom[at] = form.trace() ** 2 / (form * form.T).sum()
    return bias, freedom


def _with_neighbours(values: np.ndarray) -> np.ndarray:
    """The errors' assumed correlation matrix times `values`."""
    mixed = values.copy()
    mixed[1:] += _AUTOCORRELATION * values[:-1]
    mixed[:-1] += _AUTOCORRELATION * values[1:]
    return mixed
