"""Imputed returns for the bars on which an asset is not listed."""

import numpy as np

from ...markets import Market


def filled_relatives(market: Market) -> np.ndarray:
    """Price relatives in which an unlisted asset gets the mean return of the others."""
    if market.complete:
        return market.relatives
    relatives, held = market.relatives.copy(), market.listed[:-1]
    count = held.sum(axis=1, keepdims=True)
    mean = 1 + (relatives[1:] - 1).sum(axis=1, keepdims=True) / np.maximum(count, 1)
    np.copyto(relatives[1:], mean, where=~held)
    return relatives
