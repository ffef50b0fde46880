"""The probability of backtest overfitting (PBO), by combinatorially symmetric cross-validation."""

import itertools

import numpy as np

_BLOCKS = 12


def overfitting_probability(returns: np.ndarray, blocks: int = _BLOCKS) -> float:
    """How often the best trial in sample ranks below the median out of sample.

    Bailey, Borwein, López de Prado and Zhu (2017). `returns` are (days, trials), and trials rank by Sharpe
    ratio. The days are cut into `blocks`, and every choice of half of these is the in-sample set once. NaN
    with one distinct trial, or too few days.
    """
    returns = np.unique(returns, axis=1)
    if returns.shape[1] < 2 or len(returns) < 2 * blocks:
        return np.nan
    parts = np.array_split(returns, blocks)
    sums = np.array([[(part**power).sum(axis=0) for part in parts] for power in range(3)])
    halves = np.array(
        [np.isin(range(blocks), half) for half in itertools.combinations(range(blocks), blocks // 2)]
    )

    def sharpes(chosen: np.ndarray) -> np.ndarray:
        count, total, squares = chosen @ sums
        return total / np.sqrt(np.maximum(count * squares - total**2, 1e-30))

    held_out = sharpes(~halves)
    winners = np.take_along_axis(held_out, sharpes(halves).argmax(axis=1, keepdims=True), axis=1)
    beaten_by = np.sign(held_out - winners).sum(axis=1)
    return float((np.sign(beaten_by).mean() + 1) / 2)  # The exact median counts half.
