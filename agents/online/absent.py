"""What online strategies assume about an asset on the days when it could not be held."""

import numpy as np

from ...markets import Market


def filled_relatives(market: Market) -> np.ndarray:
    """The relatives, with an absent asset earning the mean of the others: it has neither merit nor blame."""
    if market.complete:
        return market.relatives
    relatives, held = market.relatives.copy(), market.listed[:-1]
    count = held.sum(axis=1, keepdims=True)
    mean = 1 + (relatives[1:] - 1).sum(axis=1, keepdims=True) / np.maximum(count, 1)
    np.copyto(relatives[1:], mean, where=~held)
    return relatives
