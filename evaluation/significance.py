"""Whether a lead is more than luck: a paired bootstrap, and the deflated Sharpe ratio."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

LEVEL = 0.05
RESAMPLES = 1999
FEWEST_BARS = 30
ROUNDING = 1e-7
"""A lead that never passes this on any bar is the noise of float32 weights."""
_MOST_COUNTS = 2_000_000
_NORMAL = NormalDist()


class LeadTest(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    """The ends of each mean lead's own confidence interval, per bar."""
    p_value: np.ndarray


def bootstrap_leads(leads: np.ndarray, contenders: np.ndarray, seed: int = 0) -> LeadTest:
    """Test each column of `leads`, (bars, policies), for a mean above zero.

    The p-values of the `contenders`, a mask, hold for them all at once (Romano and Wolf's step-down
    max-t). The other columns get an interval and no p-value.
    """
    bars, count = leads.shape
    low, high = np.full(count, np.nan), np.full(count, np.nan)
    p_value = np.where(contenders, 1.0, np.nan)
    differs = np.abs(leads).max(axis=0) > ROUNDING
    low[~differs] = high[~differs] = 0
    if bars < FEWEST_BARS or not differs.any():
        return LeadTest(low, high, p_value)

    leads = leads[:, differs]
    mean, spread = leads.mean(axis=0), np.maximum(leads.std(axis=0), 1e-15)
    resampled = _resampled_ratios((leads - mean) / spread, seed)
    high[differs], low[differs] = mean - spread * np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2], axis=0)
    tested = contenders[differs]
    p_value[differs & contenders] = _step_down((mean / spread)[tested], resampled[:, tested])
    return LeadTest(low, high, p_value)


def _resampled_ratios(standardised: np.ndarray, seed: int) -> np.ndarray:
    """Mean over deviation in each resample. All columns share the days drawn, which keeps their correlation."""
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
    # A lead that is all in a few days has no spread where they are not drawn, and would swamp the others.
    return mean / np.sqrt(np.maximum(square - mean**2, 0.25))


def _step_down(observed: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """Each ratio against the resampled maximum of itself and all that are lower."""
    rising = np.argsort(observed)
    maxima = np.maximum.accumulate(resampled[:, rising], axis=1)
    shares = (1 + (maxima >= observed[rising]).sum(axis=0)) / (1 + len(resampled))
    p_value = np.empty(len(observed))
    p_value[rising] = np.maximum.accumulate(shares[::-1])[::-1]
    return p_value


def luckiest_sharpe(sharpes: np.ndarray, unseen: int, bars: int) -> float:
    """The best Sharpe ratio per bar to expect from trials with no skill: those of `sharpes`, and `unseen` more.

    Trials that were not seen spread at least as widely as independent noise does.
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
    """The confidence that the true Sharpe ratio per bar is above `hurdle`, given skew and fat tails."""
    if len(excess) < 3 or excess.std() < 1e-13:
        return np.nan
    sharpe, scores = excess.mean() / excess.std(ddof=1), (excess - excess.mean()) / excess.std()
    squares = scores**2
    variance = 1 - (squares * scores).mean() * sharpe + ((squares**2).mean() - 1) / 4 * sharpe**2
    if variance <= 0:
        return np.nan
    return _NORMAL.cdf((sharpe - hurdle) * math.sqrt((len(excess) - 1) / variance))
