"""Following the total returns, previous closes and delisting returns that stand beside the prices."""

import numpy as np
import pandas as pd

from ...core.errors import some_of
from ...core.notes import note
from ..calendar import day_text
from ..io.layouts import EVIDENCE, Part, set_close
from .returns import MISSING_IN_CRSP, previous_prices

_UNITS = {"fraction": lambda r: r, "percent": lambda r: r / 100, "log": np.expm1}
_FEWEST_TO_JUDGE = 10


@np.errstate(all="ignore")
def follow_total_returns(part: Part) -> np.ndarray | None:
    """Adjust the closes, from each asset's first on. Gives where a return of the file's own vouches for a move."""
    close, fields = part.fields["close"], part.fields
    returns, previous = fields.pop(EVIDENCE["return"], None), fields.pop(EVIDENCE["previous"], None)
    if returns is None and previous is None:
        return None
    before = previous_prices(close)
    moves = np.where(close > 0, close / before - 1, np.nan)
    moves[:, np.isin(part.assets, list(part.adjusted))] = np.nan
    told, vouched = np.full(close.shape, np.nan), None
    if previous is not None:
        told = np.where(np.abs(previous / before - 1) > 1e-6, close / previous - 1, moves)
        told = np.where(_fits(told, moves).sum() > np.isfinite(told + moves).sum() / 2, told, np.nan)
    if returns is not None:
        returns, vouched = _as_fractions(part, returns, moves)
        told = np.where(np.isnan(returns), told, returns)
    factors = np.nan_to_num((1 + told) / (1 + moves), nan=1, posinf=1)
    if (factors != 1).any():
        set_close(fields, close * factors.cumprod(axis=0))
        source = "previous closes" if returns is None else "returns"
        note(f"Wealth follows the {source} in the data, which differ from its prices' moves.")
    return vouched


@np.errstate(all="ignore")
def add_delisting_returns(part: Part, *, in_percent: bool) -> None:
    """Book each on its row, on top of that row's own return."""
    if (returns := part.fields.pop(EVIDENCE["delisting"], None)) is None:
        return
    close = part.fields["close"]
    returns = returns / 100 if in_percent else np.where(np.isin(returns, MISSING_IN_CRSP), np.nan, returns)
    for row, column in np.argwhere(returns < -1):
        part.faults[part.assets[column]] = (
            f"{part.assets[column]} has a delisting return of {returns[row, column]:g} on "
            f"{day_text(part.dates[row])}. Write it as a fraction: -0.3 for a loss of 30%."
        )
    before, known = previous_prices(close), returns >= -1
    is_booked = np.abs(close / before - 1 - returns) < 1e-6  # Some tables have merged it into their returns.
    factors = np.where(known & ~is_booked, 1 + returns, 1).cumprod(axis=0)
    close = np.where(known & np.isnan(close), before, close) * factors
    if part.fields.keys() & {"open", "high", "low"}:
        set_close(part.fields, close)
    part.fields["close"] = np.where((close == 0).cumsum(axis=0) > 1, np.nan, close)


def _fits(returns: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return np.abs(returns - moves) <= np.abs(moves) / 2 + 1e-4 * (returns == 0)


def _as_fractions(part: Part, written: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The returns in the unit that fits the prices' moves, and NaN where they are not these prices' returns."""
    both = np.isfinite(written + moves)
    some, their_moves = (grid[both & (moves != 0)][:100_000] for grid in (written, moves))
    unit = min(_UNITS, key=lambda name: np.abs(_UNITS[name](some) - their_moves).clip(max=0.05).sum())
    returns = np.where(both, _UNITS[unit](written), np.nan)
    returns[returns < -1] = np.nan  # Codes for a missing one.
    counts, fitting = both.sum(axis=0), _fits(returns, moves).sum(axis=0)
    # Dividends only ever add to a move, and are most of a bill fund's return.
    only_add = (returns >= moves - 1e-4).sum(axis=0) > 0.9 * counts
    are_theirs = (2 * fitting > counts) | only_add | (counts < _FEWEST_TO_JUDGE)
    if 2 * fitting.sum() <= counts.sum():
        are_theirs = counts == 0
        for asset in pd.Index(part.assets)[only_add]:
            part.faults[asset] = (
                f"The returns of {asset} are well above the moves of its prices. To follow the returns, give "
                "--values returns or percent-returns; to follow the prices, --columns return=_."
            )
    if not are_theirs.all():
        others = some_of(pd.Index(part.assets)[~are_theirs], 5)
        note(
            f"The returns of {others} are not the moves from one price to the next, so wealth follows the prices."
        )
    returns[:, ~are_theirs] = np.nan

    # Within its rounding a return says nothing new, and one that was computed from these prices never does.
    digits = next((n for n in range(11) if np.allclose(some.round(n), some, rtol=0, atol=1e-14)), 11)
    last_digit = 10.0 ** -max(digits + 2 * (unit == "percent"), 4)
    same = np.abs(returns - moves) <= (0.51 * last_digit if digits <= 10 else 1e-6)
    is_derived = digits > 10 and bool((same | np.isnan(returns)).all())
    return np.where(same, moves, returns), None if is_derived else ~np.isnan(returns)
