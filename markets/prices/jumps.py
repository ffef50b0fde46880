"""Jumps by a whole ratio: splits that were not adjusted for, and slips between pence and pounds."""

from collections.abc import Collection

import numpy as np

from ...core.errors import some_of
from ...core.notes import note
from ..calendar import day_text
from ..io.layouts import Part, set_close
from .returns import previous_prices

_RATIOS = np.array([*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 100, 1000])
_LARGE = 0.25  # As a log return.
_TAIL = 2.5
"""The share of large moves that pass x falls as x to this power. US stocks show about 3."""
_NEVER_BY_CHANCE = 50


def settle_jumps(
    part: Part, choice: str | None, explained: np.ndarray | None, traded: Collection[str]
) -> None:
    """Take out, let pass or refuse the jumps that the data has not `explained`."""
    close = part.fields["close"]
    if choice == "real" or not len(columns := _with_large_moves(close)):
        return
    with np.errstate(all="ignore"):
        before = previous_prices(close[:, columns])
        moves = np.log(close[:, columns] / before)
    sizes = np.where(np.isfinite(moves), np.abs(moves), np.nan)
    rows, places = np.nonzero(sizes > _LARGE)
    # A split lies as far from its ratio as the asset usually moves in a bar.
    usual = np.array([_usual(sizes[:, at]) for at in range(len(columns))])[places]
    size, reach, assets = (
        sizes[rows, places],
        (4 * usual).clip(0.04, 0.2),
        np.array(part.assets)[columns[places]],
    )
    ratio = _RATIOS[np.abs(size[:, None] - np.log(_RATIOS)).argmin(axis=1)]
    near = np.abs(size - np.log(ratio)) < reach
    ratio = np.where(near, ratio, np.exp(size).round())
    suspect = (near | (ratio > 10)) & (size > 4 * usual) & ~np.isin(assets, [*part.adjusted, *part.faults])
    if explained is not None:
        suspect &= ~explained[rows, columns[places]]
    if not suspect.any():
        return
    texts = {
        at: f"{assets[at]} on {day_text(part.dates[rows[at]])} "
        f"({before[rows[at], places[at]]:g} to {close[rows[at], columns[places[at]]]:g})"
        for at in np.flatnonzero(suspect)
    }
    if choice == "splits":
        factors = np.ones(close.shape)
        factors[rows, columns[places]] = np.where(suspect, ratio ** -np.sign(moves[rows, places]), 1)
        set_close(part.fields, close * factors.cumprod(axis=0))
        return note(f"Took out {len(texts):,} jump(s) as splits: {some_of(texts.values(), 5)}.")
    refused = suspect & (ratio >= _NEVER_BY_CHANCE)
    for least in (2, 3):
        if (chosen := suspect & (ratio >= least)).sum() > _by_chance(reach[~suspect], least):
            refused |= chosen
    for at in np.flatnonzero(refused)[::-1]:
        others = f", like {refused.sum() - 1:,} more in the data" if refused.sum() > 1 else ""
        part.faults[str(assets[at])] = (
            f"The jump of {texts[at]} looks like a split or a change of unit{others}. Give adjusted prices; "
            "or --jumps splits to take such jumps out, or --jumps real if holders had them."
        )
    if passed := [text for at, text in texts.items() if not refused[at] and assets[at] in traded]:
        note(
            f"A jump near a whole ratio counts as a return, as the data has enough large moves for that to be chance: "
            f"{some_of(passed, 5)}. If these are splits, give adjusted prices."
        )
    return None


def _with_large_moves(close: np.ndarray) -> np.ndarray:
    """The assets that may have one. A few at a time stay in the processor's cache."""
    calm = []
    for start in range(0, close.shape[1], 16):
        with np.errstate(all="ignore"):
            moves = close[1:, start : start + 16] / close[:-1, start : start + 16]
        calm.append(
            (moves.min(axis=0, initial=1) > np.exp(-_LARGE)) & (moves.max(axis=0, initial=1) < np.exp(_LARGE))
        )
    return np.flatnonzero(~np.concatenate(calm))


def _usual(sizes: np.ndarray) -> float:
    return float(np.median(sizes[~np.isnan(sizes)])) if (sizes > _LARGE).any() else 0.0


def _by_chance(reaches: np.ndarray, least: int) -> float:
    """The most jumps near a ratio of `least` or more that these other large moves make plausible."""
    logs = np.log(np.arange(least, 11))
    edges = np.r_[np.log(least - 0.5), (logs[1:] + logs[:-1]) / 2, logs[-1]]
    low = np.maximum(logs - reaches[:, None], edges[:-1])
    high = np.minimum(logs + reaches[:, None], edges[1:])
    high[:, -1] = np.inf
    expected = ((_LARGE / low) ** _TAIL - (_LARGE / high) ** _TAIL).sum()
    return min(3 * expected, expected + 2.5 * np.sqrt(expected))
