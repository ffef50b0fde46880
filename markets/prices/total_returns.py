"""Following the total returns, previous closes and delisting returns that stand beside the prices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.errors import some_of
from ...core.notes import note
from ..calendar import day_text
from ..io.layouts import EVIDENCE, Part, set_close
from .returns import MISSING_IN_CRSP, MISSING_PERCENT, previous_prices

_UNITS = {"fraction": lambda r: r, "percent": lambda r: r / 100, "log": np.expm1}
_FEWEST_TO_JUDGE = 10
_SMALLEST_REVERSE_SPLIT = 0.1


class Followed(NamedTuple):
    vouched: np.ndarray | None = None
    """Where a return that is independent of the prices confirms their move."""
    in_percent: bool = False


@np.errstate(all="ignore")
def follow_total_returns(part: Part) -> Followed:
    """Adjust the closes, from each asset's first on."""
    close, followed = part.fields["close"], Followed()
    written, previous = (part.fields.pop(EVIDENCE[role], None) for role in ("return", "previous"))
    if written is None and previous is None:
        return followed
    before = previous_prices(close)
    moves = np.where(
        (close > 0) & ~np.isin(part.assets, [*part.adjusted, *part.faults]), close / before - 1, np.nan
    )
    earned = moves
    if previous is not None:
        told = np.where(np.abs(previous / before - 1) > 1e-6, close / previous - 1, moves)
        told = _trusted(part, np.where(previous > 0, told, np.nan), moves, np.isnan(close), "previous closes")
        earned = np.where(np.isnan(told), earned, told)
    if written is not None:
        told, unit = _as_fractions(written, moves)
        told = _trusted(part, told, moves, np.isnan(written) & np.isnan(close), "returns")
        earned = np.where(np.isnan(told), earned, told)
        # Returns that never differ from the moves may have been computed from them.
        is_independent = part.has_vendors_returns or (np.abs(told - moves) > 0).any()
        followed = Followed(~np.isnan(told) if is_independent else None, unit == "percent")
    if ((factors := np.nan_to_num((1 + earned) / (1 + moves), nan=1, posinf=1)) != 1).any():
        set_close(part.fields, close * factors.cumprod(axis=0))
        source = "previous closes" if written is None else "returns"
        note(f"Wealth follows the {source} in the data, which differ from its prices' moves.")
    return followed


@np.errstate(all="ignore")
def add_delisting_returns(part: Part, *, in_percent: bool) -> None:
    """Book each on its row, on top of that row's own return."""
    if (returns := part.fields.pop(EVIDENCE["delisting"], None)) is None:
        return
    close = part.fields["close"]
    returns = returns / 100 if in_percent else np.where(np.isin(returns, MISSING_IN_CRSP), np.nan, returns)
    for row, column in np.argwhere(returns < -1):
        part.faults[part.assets[column]] = (
            f"{part.assets[column]} has a delisting return of {returns[row, column]:.0%} on "
            f"{day_text(part.dates[row])}. Write it in the unit of the other returns, or else as a fraction."
        )
    before, known = previous_prices(close), returns >= -1
    part.paid_out = {part.assets[column] for column in np.flatnonzero(known.any(axis=0))}
    is_booked = np.abs(close / before - 1 - returns) < 1e-6  # Some tables have merged it into their returns.
    factors = np.where(known & ~is_booked, 1 + returns, 1).cumprod(axis=0)
    close = np.where(known & np.isnan(close), before, close) * factors
    if part.fields.keys() & {"open", "high", "low"}:
        set_close(part.fields, close)
    part.fields["close"] = np.where((close == 0).cumsum(axis=0) > 1, np.nan, close)


def _as_fractions(written: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, str]:
    """The returns in the unit that fits the prices' moves. Within its rounding, a return is the move."""
    written = np.where(np.isin(written, (*MISSING_IN_CRSP, *MISSING_PERCENT)), np.nan, written)
    some, their_moves = (
        grid[np.isfinite(written + moves) & (moves != 0)][:100_000] for grid in (written, moves)
    )
    unit = min(_UNITS, key=lambda name: np.abs(_UNITS[name](some) - their_moves).clip(max=0.05).sum())
    returns = _UNITS[unit](written)
    digits = next((n for n in range(6) if np.allclose(some.round(n), some, rtol=0, atol=1e-14)), 6)
    rounding = 0.51 * 10.0 ** -np.clip(digits + 2 * (unit == "percent"), 4, 6) * (1 + np.abs(moves))
    return np.where(np.abs(returns - moves) <= rounding, moves, np.where(returns < -1, np.nan, returns)), unit


def _trusted(part: Part, told: np.ndarray, moves: np.ndarray, absent: np.ndarray, source: str) -> np.ndarray:
    """The `told` returns, with NaN where they are not a holder's returns on these prices."""
    # After missing rows, a vendor's return spans the gap. In a filtered table it is of one bar, and misses the rest.
    excess = (1 + told) / (1 + moves) - 1
    steps = np.diff(part.dates.to_numpy(), prepend=part.dates.to_numpy()[:1]) / np.timedelta64(1, "D")
    resumed = (np.roll(absent, 1, axis=0) | (steps > max(1.5 * np.median(steps), 4))[:, None]) & np.isfinite(
        excess
    )
    if 2 * (np.abs(excess[resumed]) < 1e-3).sum() < resumed.sum():
        excess[resumed] = np.nan
    counts = np.isfinite(excess).sum(axis=0)
    fitting = (np.abs(excess) <= np.abs(moves) / 2 + 1e-4 * (told == 0)).sum(axis=0)
    # Dividends only ever add to a move, and are most of a bill fund's return.
    only_add = (excess >= -1e-4).sum(axis=0) > 0.9 * counts
    trusted = (2 * fitting > counts) | only_add | (counts < _FEWEST_TO_JUDGE)
    if 2 * fitting.sum() <= counts.sum():
        trusted = counts == 0
        for asset in pd.Index(part.assets)[only_add] if source == "returns" else ():
            part.faults[asset] = (
                f"The returns of {asset} are well above the moves of its prices. To follow them, give --values returns "
                "or percent-returns, or if they are an index, --columns close=COLUMN. For the prices, --columns return=_."
            )
    elif _takes_away(excess, part.fields["close"]):
        trusted = counts == 0
    if not trusted.all():
        others = some_of(pd.Index(part.assets)[~trusted], 5)
        note(
            f"The {source} of {others} do not fit the moves from one price to the next, so wealth follows the prices."
        )
    return np.where(trusted & np.isfinite(excess), told, np.nan)


def _takes_away(excess: np.ndarray, close: np.ndarray) -> bool:
    """Whether returns often fall a little short of the moves, as excess, clipped or a strategy's returns do.

    Neither a dividend nor a split does that, and rounded prices do it only as often as the reverse.
    """
    small = (excess != 0) & (np.abs(excess) < _SMALLEST_REVERSE_SPLIT)
    beyond_cents = small & (np.abs(excess) > 1e-4 + 0.011 / np.fmin(close, np.roll(close, 1, axis=0)))
    clearly, slightly = ((excess[cells] < 0).sum() for cells in (beyond_cents, small))
    return bool(
        clearly > max(2, 0.2 * beyond_cents.sum()) or slightly > max(_FEWEST_TO_JUDGE, 0.75 * small.sum())
    )
