"""Prices that cannot be right, each charged to its asset."""

from collections.abc import Sequence

import numpy as np

from ...core.errors import some_of
from ..calendar import day_text
from ..io.layouts import Part
from .returns import hint_of_returns


def find_bad_prices(part: Part) -> None:
    prices = part.fields["close"]
    if 0 < np.fmin.reduce(prices, axis=None) <= np.fmax.reduce(prices, axis=None) < np.inf:
        return
    bad = (prices < 0) | np.isinf(prices)
    if (zero := prices == 0).any():  # Only after an asset's last price is it a total loss.
        priced_so_far = (prices > 0).cumsum(axis=0)
        bad |= zero & ((priced_so_far < priced_so_far[-1]) | (priced_so_far == 0))
        part.fields["close"] = np.where(zero & (zero.cumsum(axis=0) > 1), np.nan, prices)
    hint = hint_of_returns(prices) if "high" not in part.fields else None
    for column in np.flatnonzero(bad.any(axis=0)):
        own, row = prices[:, column], int(bad[:, column].argmax())
        advice = "Prices must be above zero; leave a gap empty."
        if (own[row : row + 2] < 0).sum() == 2:
            advice = (
                "Prices that were adjusted by subtracting dividends go below zero, and their returns are wrong "
                "on all earlier days. Give prices that were adjusted by ratios."
            )
        part.faults.setdefault(
            part.assets[column],
            f"{part.assets[column]} has the price {own[row]:g} on {day_text(part.dates[row])}. {hint or advice}",
        )


def find_other_currencies(part: Part, traded: Sequence[str]) -> None:
    """Wealth is counted in the currency of the first traded asset that has one."""
    places = {asset: at for at, asset in enumerate(traded)}
    known = sorted((places[asset], asset, unit) for asset, unit in part.currencies if asset in places)
    if not known:
        return
    _, first, ours = known[0]
    units = some_of(sorted({unit for _, unit in part.currencies}))
    for asset, unit in sorted(part.currencies):
        if unit != ours:
            part.faults[asset] = (
                f"The prices are in several currencies ({units}): {first} in {ours}, and {asset} in {unit}. "
                "Convert them to one, or choose assets of one with --assets."
            )
