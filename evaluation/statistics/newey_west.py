"""Regressions with Newey-West (HAC) standard errors and a small-sample correction."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .significance import LEVEL

LAGS = 6
_AUTOCORRELATION = 0.1  # About that of monthly factor returns.


class Fit(NamedTuple):
    params: pd.Series
    tvalues: pd.Series
    """Shrunk so that, under the null hypothesis, they exceed 1.96 in size 5% of the time."""
    rsquared: float
    resid: pd.Series


def newey_west(returns: pd.Series, factors: pd.DataFrame, lags: int = LAGS) -> Fit:
    """OLS on a constant, `alpha`, and the factors, over the months that have both.

    Standard errors are Newey and West's (1987), with a small-sample correction after Bell and McCaffrey
    (2002).
    """
    from scipy import special
    from statsmodels.regression.linear_model import OLS

    regressors = factors.reindex(returns.index).assign(alpha=1.0)
    fit = OLS(returns, regressors, missing="drop").fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    bias, dof = _small_sample_terms(fit.model.exog, lags)
    shrink = np.sqrt(bias) * special.ndtri(1 - LEVEL / 2) / special.stdtrit(dof, 1 - LEVEL / 2)
    return Fit(fit.params, fit.tvalues * shrink, fit.rsquared, fit.resid)


def _small_sample_terms(regressors: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """For each coefficient, the estimated variance over the true one, and its degrees of freedom.

    The estimate is a quadratic form in the errors. As Bell and McCaffrey (2002) do for clusters, its mean and
    variance under mildly autocorrelated errors are matched to those of a scaled chi-squared.
    """
    rows, weights = np.arange(len(regressors)), np.linalg.pinv(regressors)
    bartlett = np.maximum(1 - np.abs(rows[:, None] - rows) / (lags + 1), 0)
    bias, dof = np.empty((2, len(weights)))
    for at, own in enumerate(weights):
        form = bartlett * np.outer(own, own)
        # Only residuals are seen, and the errors are autocorrelated.
        form -= form @ regressors @ weights
        form = _autocorrelate(form - regressors @ (weights @ form))
        bias[at] = form.trace() / (own @ _autocorrelate(own))
        dof[at] = form.trace() ** 2 / (form * form.T).sum()
    return bias, dof


def _autocorrelate(values: np.ndarray) -> np.ndarray:
    """The errors' assumed correlation matrix times `values`."""
    mixed = values.copy()
    mixed[1:] += _AUTOCORRELATION * values[:-1]
    mixed[:-1] += _AUTOCORRELATION * values[1:]
    return mixed
