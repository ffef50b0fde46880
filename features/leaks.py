"""Detecting target leakage: the columns of a panel that hold or reveal the return to be predicted."""

import re

import numpy as np
import pandas as pd

from ..core.notes import note
from .panels import monthly_ranks

LEAK_LIMIT = 0.2
"""Real characteristics have rank correlations with next month's return of under 0.1, and a return over
the next twelve months has 0.29."""

_SIZE_LIMIT = 0.6  # Volatility does predict the size of a return, with correlations up to about 0.4.
_FUTURE_NAME = re.compile(
    r"(^|[^a-z])(lead|fwd|next|future|target|label)([^a-z]|$)|forward.?ret|ret[a-z]*.?forward|^y$"
)
_IDENTIFIERS = ("id", "permno", "permco", "gvkey", "iid", "cusip", "isin", "sedol", "cik", "name")
_MOST_LEVELS = 100


def safe_columns(panel: pd.DataFrame, returns: pd.Series, limit: float = LEAK_LIMIT) -> list[str]:
    """The columns that may be inputs, given each row's forward `returns`. Those left out are reported."""
    panel = panel.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"])
    panel = panel.drop(columns=[name for name in panel.columns if is_identifier(name)])
    reasons = {name: "named like a future value" for name in panel.columns if is_named_future(name)}
    reasons |= _find_leaks(panel.drop(columns=list(reasons)), returns, limit)
    if reasons:
        listed = ", ".join(f"{name} ({reason})" for name, reason in reasons.items())
        note(f"Left out of the inputs, since they would leak the target: {listed}.")
    return [name for name in panel.columns if name not in reasons]


def is_identifier(name: str) -> bool:
    return name.lower() in _IDENTIFIERS


def is_named_future(name: str) -> bool:
    return _FUTURE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()) is not None


def _find_leaks(panel: pd.DataFrame, returns: pd.Series, limit: float) -> dict[str, str]:
    targets = monthly_ranks(pd.DataFrame({"return": returns, "size": returns.abs()}))
    numbers = panel.select_dtypes("number")
    levels = monthly_ranks(numbers)
    # A price or a market value that is dated a month early leaks through its change, not its level.
    positive = numbers.where(numbers > 0)
    changes = monthly_ranks(positive / positive.groupby(level="asset").shift())
    reasons, size_limit = {}, max(limit, _SIZE_LIMIT)
    for how, ranks, target, threshold in (
        ("it correlates {:.2f} with the size of the coming return", levels, targets["size"], size_limit),
        ("its change correlates {:.2f} with the coming return", changes, targets["return"], limit),
        ("it correlates {:.2f} with the coming return", levels, targets["return"], limit),
    ):
        with np.errstate(invalid="ignore", divide="ignore"):
            varied = ranks.loc[:, ranks.count() > 2]
            correlations = varied.corrwith(target)
        significant = correlations.abs() > threshold + 3 / varied.count() ** 0.5
        reasons |= {str(name): how.format(value) for name, value in correlations[significant].items()}
    for name in panel.columns.difference(numbers.columns):
        column = panel[name].astype(str)
        common = column.value_counts().index[:_MOST_LEVELS]
        means = targets["return"].groupby(column.where(column.isin(common)), dropna=False).transform("mean")
        correlation = means.std() / targets["return"].std()
        if correlation > limit + (3 + len(common) ** 0.5) / len(column) ** 0.5:
            reasons[name] = f"its categories correlate {correlation:.2f} with the coming return"
    return reasons
