"""Long-short factors from tercile sorts on a panel's characteristics."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import DataError, SettingError, unknown
from ..features.characteristics import LOW_IS_LONG, NEXT_RETURN
from ..features.leaks import safe_columns
from ..features.panels import Panel, column_named, month_ends, months_of, next_returns, read_panel
from .factor_models import MONTHS
from .statistics.newey_west import newey_west

_COUNTRY_NAMES = ("country", "excntry")
_SIZE_NAMES = ("market_value", "market_equity", "market_cap", "mkt_cap", "me")
_EXCESS_RETURN = "ret_exc_lead1m"
_MICRO, _CAP = 0.2, 0.8
_EVERYWHERE = "all"


@dataclass(frozen=True, eq=False)
class TercileFactors:
    """Monthly returns, dated at the end of the month that earned them."""

    returns: pd.DataFrame
    """A column for each country and characteristic. A panel with no countries has one, `all`."""
    market: pd.DataFrame
    """A column for each country: all of its stocks, weighted as the factors are."""

    @cached_property
    def alphas(self) -> pd.DataFrame:
        """Each factor's annualised mean and CAPM alpha on its country's market, with Newey-West t-values."""
        rows = [
            {
                "mean": MONTHS * self.returns[key].mean(),
                "alpha": MONTHS * fit.params["alpha"],
                "alpha_t": fit.tvalues["alpha"],
                "beta": fit.params["market"],
                "months": len(fit.resid),
            }
            for key, fit in self._fits.items()
        ]
        return pd.DataFrame(rows, self.returns.columns)

    def clusters(self, count: int) -> pd.Series:
        """Each characteristic's theme, from 1 to `count`: Ward's linkage on 1 - correlation of CAPM residuals."""
        from scipy.cluster.hierarchy import cut_tree, linkage
        from scipy.spatial.distance import squareform

        by_country = pd.DataFrame({key: fit.resid for key, fit in self._fits.items()})
        residuals = by_country.T.groupby(level=1).mean().T
        names = residuals.columns.rename("characteristic")
        if not 1 <= count <= len(names):
            raise SettingError(f"The number of clusters must be from 1 to {len(names)}, not {count}.")
        if count == 1:
            return pd.Series(1, names, name="cluster")
        distances = squareform(1 - residuals.corr().fillna(0).to_numpy(), checks=False)
        return pd.Series(cut_tree(linkage(distances, "ward"), count)[:, 0] + 1, names, name="cluster")

    def cluster_returns(self, count: int) -> pd.DataFrame:
        """The equal-weighted mean of each country's factors in each theme."""
        countries, names = (self.returns.columns.get_level_values(level) for level in (0, 1))
        return self.returns.T.groupby([countries, pd.Index(self.clusters(count)[names])]).mean().T

    @cached_property
    def _fits(self) -> dict[Any, Any]:
        keys: Any = self.returns.columns
        return {key: newey_west(self.returns[key], self.market[key[0]].to_frame("market")) for key in keys}


def tercile_factors(
    panel: Panel,
    returns: str | None = None,
    *,
    signs: Mapping[str, int] = {},
    fewest_stocks: int = 5,
    fewest_months: int = 60,
) -> TercileFactors:
    """For each numeric characteristic, the top third of stocks less the bottom third, by country and month.

    The method is Jensen, Kelly and Pedersen's (2023). With a column of market values, stocks have capped
    value weights and micro caps do not set the breakpoints. Columns that leak the return are left out.

    Args:
        panel: A file or DataFrame with a row for each `date` and `asset`, once a month.
        returns: The column with the next month's return. Default: `ret_exc_lead1m`, else `ret_lead1m`.
        signs: -1 for a characteristic whose low end is bought. Known names default to the literature's sign,
            and others to 1.
        fewest_stocks: Stocks needed in each leg for a month to count.
        fewest_months: Months needed for a factor to be kept.

    >>> from foliogym.features.characteristics import characteristic_panel
    >>> from foliogym.markets import load_market
    >>> panel = characteristic_panel(load_market("synthetic:noise:assets=15,bars=600"))
    >>> factors = tercile_factors(panel[["ret_12_1", "rvol_21d", "ret_lead1m"]], fewest_months=12)
    >>> factors.returns.columns.tolist()
    [('all', 'ret_12_1'), ('all', 'rvol_21d')]
    """
    table = read_panel(panel)
    for name in signs.keys() - set(table.columns):
        raise unknown("characteristic", name, table.columns)
    returns = returns or (_EXCESS_RETURN if _EXCESS_RETURN in table else NEXT_RETURN)
    table = table[next_returns(table, returns).notna()]
    country, size, nyse = (column_named(table, *names) for names in (_COUNTRY_NAMES, _SIZE_NAMES, ("nyse",)))
    if size is not None:
        table = table[table[size] > 0]
    months, earned = months_of(table), table[returns]
    groups = [month_ends(months + 1), pd.Index(table[country] if country else [_EVERYWHERE] * len(table))]
    weights, non_micro = _weights(table, months, size, nyse)

    def mean_return(among: pd.Series, fewest: int) -> pd.Series:
        held = pd.DataFrame({"gain": weights * earned * among, "weight": weights * among, "stocks": among})
        sums = held.groupby(groups).sum()
        return (sums["gain"] / sums["weight"]).where(sums["stocks"] >= fewest)

    others = [name for name in (returns, NEXT_RETURN, country, nyse) if name in table]
    numbers, spreads = table.drop(columns=others).select_dtypes("number"), {}
    for name in safe_columns(numbers, earned):
        values = numbers[name]
        large = values.where(non_micro).groupby(groups)
        low, high = values <= large.transform("quantile", 1 / 3), values > large.transform("quantile", 2 / 3)
        sign = np.sign(signs.get(name, -1 if name in LOW_IS_LONG or name == size else 1))
        spreads[name] = sign * (mean_return(high, fewest_stocks) - mean_return(low, fewest_stocks))
    factors = pd.DataFrame(spreads)
    if spreads:
        factors = pd.DataFrame(factors.unstack()).swaplevel(axis=1).sort_index(axis=1)
        factors = factors.loc[:, factors.count() >= max(fewest_months, 3)]
    if factors.empty:
        raise DataError(
            f"No characteristic has {fewest_stocks} stocks in each leg for {fewest_months} months."
        )
    market = mean_return(earned.notna(), 1).unstack().rename_axis(columns="country")
    return TercileFactors(factors.rename_axis(columns=["country", "characteristic"]), market)


def _weights(
    table: pd.DataFrame, months: pd.PeriodIndex, size: str | None, nyse: str | None
) -> tuple[pd.Series, pd.Series]:
    """Market values capped at the NYSE's 80th percentile, and whether a stock is above its 20th."""
    if size is None:
        return pd.Series(1.0, table.index), pd.Series(True, table.index)
    reference = (table[size].where(table[nyse] == 1) if nyse else table[size]).groupby(months)
    cap, micro = reference.transform("quantile", _CAP), reference.transform("quantile", _MICRO)
    return table[size].clip(upper=cap), ~(table[size] < micro)
