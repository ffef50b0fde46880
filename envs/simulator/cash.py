"""What cash earns."""

import numpy as np
import pandas as pd

from ...core.errors import DataError, SettingError
from ...core.settings.shared import CashUnit
from ...markets import Market
from ...markets.calendar import periods_per_year
from ...markets.prices.returns import prices_from
from ...markets.series import PERCENT_SIGNS
from .outside_series import OutsideSeries, aligned

_HIGHEST_USUAL_PERCENT = 30
_ROUGHEST_CASH = 0.05


def cash_series(
    rate: float | str, unit: CashUnit | None, market: Market, first: int, outside: OutsideSeries
) -> np.ndarray:
    """The value at each close of a unit of cash, from an annual rate, a ticker or FILE:COLUMN."""
    if not isinstance(rate, str):
        if unit is not None:
            raise SettingError(
                "--cash-unit says what a file or a ticker in --cash-rate holds, and none is named."
            )
        if not -0.5 < rate < 1:
            raise SettingError(f"--cash-rate must be from -50% to 100% a year, not {rate:.0%}.")
        return (
            (1 + rate) ** (np.arange(len(market)) / market.periods_from(first))
            if rate
            else np.ones(len(market))
        )

    series, are_rates = cash_values(rate, unit, market, outside)
    values = aligned(series, f"The cash rate {rate}", market, first, announced=are_rates)
    values = np.where(np.arange(len(market)) < first, values[first], values)
    if are_rates:  # Each bar earns the rate that was known at its start.
        return np.concatenate([[1], np.cumprod((1 + values[:-1]) ** (1 / market.periods_from(first)))])
    return values


def cash_values(
    rate: str, unit: CashUnit | None, market: Market, outside: OutsideSeries
) -> tuple[pd.Series, bool]:
    """The series as annual rates in fractions or else as prices, and whether it is rates."""
    from_file = ":" in rate and rate not in market.known_assets
    series = outside[rate] if from_file else (market.whole or market).select([rate]).close[rate].dropna()
    signed = series.attrs.get(PERCENT_SIGNS, False)
    unit = unit or _unmistakable_unit(rate, series, from_file, signed)
    if unit.startswith("percent") and not signed:
        series = series / 100

    if unit == "prices":
        problem = None if (series > 0).all() else "has prices of zero or less"
    else:
        per_bar = unit.endswith("returns")
        annual = series.abs().mean() * periods_per_year(series.index) if per_bar else series.abs().max()
        problem = f"earns {annual:.0%} a year" if annual >= 1 else None
    if problem:
        raise DataError(f"Read as {unit}, the cash rate {rate} {problem}. Give another --cash-unit.")
    if unit.endswith("returns"):
        return prices_from(series.to_frame(), "returns").iloc[:, 0], False
    return series, unit != "prices"


def _unmistakable_unit(rate: str, series: pd.Series, from_file: bool, signed: bool) -> CashUnit:
    """0.02 may be 2% a year, 0.02% a year or 0.02% a day, and a steady 5.33 a rate or a fund's price."""
    periods = periods_per_year(series.index)
    if signed and 100 * series.mean() * periods >= _HIGHEST_USUAL_PERCENT:  # Too much for a return per row.
        return "percent"
    if len(series) > 2 and series.min() > 0 and not signed:
        moves = np.diff(np.log(series.to_numpy()))
        calm = moves.std() * np.sqrt(periods) <= _ROUGHEST_CASH
        above_any_rate = series.min() > _HIGHEST_USUAL_PERCENT
        accrues = series.min() > 0.5 and len(moves) >= 20 and (moves > 0).mean() > 0.9
        if calm and (accrues or (above_any_rate and (moves != 0).mean() > 0.25)):
            return "prices"
        # Among the prices, only what could be a yield is in doubt. A series made from returns starts at 1.
        if not from_file and (above_any_rate or (calm and series.iloc[0] == 1)):
            return "prices"
    raise DataError(
        f"The cash rate {rate} runs from {series.min():g} to {series.max():g}, which does not show its unit. Give "
        "--cash-unit percent or fraction for annual rates, returns or percent-returns for a return per row, or prices."
    )
