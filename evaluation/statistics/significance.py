"""Significance of a lead (active log return): a paired bootstrap, and the deflated Sharpe ratio."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

LEVEL = 0.05
RESAMPLES = 1999
FEWEST_BARS = 30
ROUNDING = 1e-7
"""A lead that never exceeds this on any bar is rounding error from float32 weights."""
_MOST_COUNTS = 2_000_000
_TERMS_FOR_CORRELATION = 250
_NORMAL = NormalDist()


class LeadTest(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    """The ends of each mean lead's own confidence interval, per bar."""
    p_value: np.ndarray


def bootstrap_leads(leads: np.ndarray, contenders: np.ndarray, seed: int = 0) -> LeadTest:
    """Test each column of `leads`, (bars, policies), for a mean above zero.

    The p-values of the `contenders`, a mask, carry a multiple-testing correction: the step-down max-t of
    Romano and Wolf (2005), on the stationary bootstrap of Politis and Romano (1994). The other columns get a
    confidence interval and no p-value. The bootstrap alone over-rejects in short samples, so a cosine test is
    run as well, and the larger p-value and the wider interval are returned.
    """
    bars, count = leads.shape
    low, high = np.full(count, np.nan), np.full(count, np.nan)
    p_value = np.where(contenders, 1.0, np.nan)
    differs = np.abs(leads).max(axis=0) > ROUNDING
    low[~differs] = high[~differs] = 0
    if bars < FEWEST_BARS or not differs.any():
        return LeadTest(low, high, p_value)

    leads = leads[:, differs]
    mean, std = leads.mean(axis=0), np.maximum(leads.std(axis=0), 1e-15)
    standardised, ratios, tested = (leads - mean) / std, mean / std, contenders[differs]
    resampled, cosine = _resampled_ratios(standardised, seed), _cosine_test(standardised, ratios, seed)
    below, above = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2], axis=0)
    low[differs] = mean - std * np.maximum(above, cosine.margin)
    high[differs] = mean - std * np.minimum(below, -cosine.margin)
    p_value[differs & contenders] = np.maximum(
        _step_down(ratios[tested], resampled[:, tested]),
        _step_down(cosine.scores[tested], cosine.null[:, tested]),
    )
    return LeadTest(low, high, p_value)


class _CosineTest(NamedTuple):
    scores: np.ndarray
    """Each mean's t-value, as the z-score with the same tail probability."""
    null: np.ndarray
    """Normal scores with the columns' correlation: (draws, columns)."""
    margin: np.ndarray
    """Half the width of each confidence interval."""


def _cosine_test(standardised: np.ndarray, means: np.ndarray, seed: int) -> _CosineTest:
    """The equal-weighted cosine test of Lazarus, Lewis, Stock and Watson (2018).

    The long-run variance is estimated from the lowest-frequency cosine terms alone, which makes it robust to
    short-lived autocorrelation. Student's t allows for how few of those terms there are.
    """
    from scipy import fft, special

    bars = len(standardised)
    dof = int(0.4 * bars ** (2 / 3))
    transform = np.asarray(fft.dct(standardised, axis=0, norm="ortho"))
    cosines = transform[1 : max(dof, _TERMS_FOR_CORRELATION) + 1]
    errors = np.maximum(np.sqrt((cosines[:dof] ** 2).mean(axis=0) / bars), 1e-15)
    null = np.random.default_rng(seed).standard_normal((RESAMPLES, len(cosines))) @ cosines
    null = (null - null.mean(axis=0)) / np.maximum(null.std(axis=0), 1e-15)
    tails = np.maximum(special.stdtr(dof, -np.abs(means) / errors), 1e-300)
    scores = -np.sign(means) * special.ndtri(tails)
    return _CosineTest(scores, null, errors * special.stdtrit(dof, 1 - LEVEL / 2))


def _resampled_ratios(standardised: np.ndarray, seed: int) -> np.ndarray:
    """Mean over standard deviation in each resample. Columns share the days drawn, to keep correlations."""
    from arch.bootstrap import StationaryBootstrap

    bars = len(standardised)
    bootstrap = StationaryBootstrap(round(bars ** (1 / 3)), np.arange(bars), seed=np.random.default_rng(seed))
    powers = np.hstack([standardised, standardised**2]) / bars
    moments, at_once = [], max(_MOST_COUNTS // bars, 1)
    for done in range(0, RESAMPLES, at_once):
        counts = np.empty((min(at_once, RESAMPLES - done), bars))
        for row in counts:
            row[:] = np.bincount(np.asarray(bootstrap.update_indices()), minlength=bars)
        moments.append(counts @ powers)
    mean, square = np.hsplit(np.concatenate(moments), 2)
    # A lead that is all in a few days has no variance where they are not drawn, and would swamp the others.
    return mean / np.sqrt(np.maximum(square - mean**2, 0.25))


def _step_down(observed: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """Step-down p-values: each statistic against the resampled maximum of itself and all lower ones."""
    rising = np.argsort(observed)
    maxima = np.maximum.accumulate(resampled[:, rising], axis=1)
    shares = (1 + (maxima >= observed[rising]).sum(axis=0)) / (1 + len(resampled))
    p_value = np.empty(len(observed))
    p_value[rising] = np.maximum.accumulate(shares[::-1])[::-1]
    return p_value


def expected_max_sharpe(sharpes: np.ndarray, unseen: int, bars: int) -> float:
    """The expected maximum Sharpe ratio per bar of unskilled trials: `sharpes`, and `unseen` more.

    This is the hurdle of the deflated Sharpe ratio (Bailey and López de Prado, 2014). Unseen trials are
    assumed to vary at least as much as independent noise does.
    """
    sharpes = sharpes[~np.isnan(sharpes)]
    trials = len(sharpes) + unseen
    if trials < 2:
        return 0.0
    variance = float(sharpes.var(ddof=1)) if len(sharpes) > 1 else 0.0
    variance += max(1 / bars - variance, 0) * min(unseen / (trials - 1), 1)
    quantile, gamma = _NORMAL.inv_cdf, np.euler_gamma
    return math.sqrt(variance) * (
        (1 - gamma) * quantile(1 - 1 / trials) + gamma * quantile(1 - 1 / (trials * math.e))
    )


def probabilistic_sharpe(excess: np.ndarray, hurdle: float) -> float:
    """The probability that the true Sharpe ratio per bar exceeds `hurdle`, given skewness and kurtosis.

    The probabilistic Sharpe ratio of Bailey and López de Prado (2012).
    """
    if len(excess) < 3 or excess.std() < 1e-13:
        return np.nan
    sharpe, scores = excess.mean() / excess.std(ddof=1), (excess - excess.mean()) / excess.std()
    squares = scores**2
    variance = 1 - (squares * scores).mean() * sharpe + ((squares**2).mean() - 1) / 4 * sharpe**2
    if variance <= 0:
        return np.nan
    return _NORMAL.cdf((sharpe - hurdle) * math.sqrt((len(excess) - 1) / variance))
