"""Regressions of returns on factors, and of realised returns on predicted ones."""

import numpy as np
import pandas as pd

from ..core.errors import DataError
from ..core.notes import note
from .performance import Performance
from .statistics.factor_returns import Factors, monthly_returns, read_factors
from .statistics.newey_west import LAGS, newey_west

MODELS = {
    "CAPM": ("market",),
    "FF3": ("market", "smb", "hml"),
    "FF4": ("market", "smb", "hml", "rmw"),
    "Carhart": ("market", "smb", "hml", "mom"),
    "FF5": ("market", "smb", "hml", "rmw", "cma"),
}
MONTHS = 12
_FEWEST_MONTHS = 12
_NO_RISK = 1e-13


def factor_regressions(
    returns: Performance | pd.DataFrame | pd.Series,
    factors: Factors,
    *,
    excess: bool = False,
    lags: int = LAGS,
) -> pd.DataFrame:
    """Regress monthly excess returns on each factor model that `factors` has the columns for.

    The models are the CAPM, those of Fama and French (1993, 2015) and Carhart's (1997). The table has a row
    for each policy and model. Alpha and the Treynor ratio are annualised, and t-values use the standard
    errors of Newey and West (1987).

    Args:
        returns: A backtest's result, or daily or monthly simple returns by date, as fractions.
        factors: A file or DataFrame with dates, `Mkt-RF`, and any of `SMB`, `HML`, `RMW`, `CMA`, `Mom` and
            `RF`, in percent or as fractions. A CSV from Kenneth French's data library works as it is.
        excess: Whether a table of `returns` holds excess returns already, as a long-short factor's are.
        lags: Newey-West lags, in months.

    >>> months = pd.date_range("2020-01-31", periods=36, freq="ME")
    >>> market, noise = np.random.default_rng(0).normal(0, 0.04, (2, 36))
    >>> fund = pd.Series(0.005 + 1.5 * market + noise / 100, months, name="fund")
    >>> table = factor_regressions(fund, pd.DataFrame({"Mkt-RF": market}, months), excess=True)
    >>> table.loc[("fund", "CAPM"), ["alpha", "market"]].round(2).tolist()
    [0.06, 1.5]
    """
    table = read_factors(factors)
    excess_returns = _excess_returns(returns, table, excess)
    models = {name: list(columns) for name, columns in MODELS.items() if set(columns) <= set(table.columns)}
    if len(excess_returns.index.intersection(table.index)) < _FEWEST_MONTHS:
        raise DataError(
            f"Factor regressions need {_FEWEST_MONTHS} whole months that the returns and the factors share. "
            f"The returns have {_span(excess_returns)}, and the factors {_span(table)}."
        )
    if uncovered := len(excess_returns.index.difference(table.index)):
        note(f"The factors cover {_span(table)}, so {uncovered} months of returns are left out.")
    rows = {}
    for label, column in excess_returns.items():
        for model, columns in models.items():
            rows[label, model] = _regress(column, table[columns], lags)
    result = pd.DataFrame(rows).T.rename_axis(["policy", "model"]).astype({"months": int})
    last = ["treynor", "r_squared", "months"]
    return result[[*result.columns.drop(last), *last]]


def predictive_regression(forecasts: pd.DataFrame, lags: int = LAGS) -> pd.Series:
    """Regress `realised` on `predicted` within each date, and test the mean slope and rank correlation.

    The method is Fama and MacBeth's (1973): pooling all rows would count one month's assets as independent.

    Args:
        forecasts: The columns `predicted` and `realised`, indexed by `date` and asset.
        lags: Newey-West lags, in dates.

    >>> index = pd.MultiIndex.from_product([range(24), range(50)], names=["date", "asset"])
    >>> signal, noise = np.random.default_rng(0).normal(size=(2, len(index)))
    >>> forecasts = pd.DataFrame({"predicted": signal, "realised": 2 * signal + noise / 10}, index)
    >>> print(predictive_regression(forecasts)["slope"].round(1))
    2.0
    """
    table = forecasts[["predicted", "realised"]].dropna()
    table = table[(table.groupby(level="date").transform("std") > 0).all(axis=1)]
    if (months := len(table.index.unique("date"))) < 3:
        return pd.Series({"months": months}).reindex(
            ["slope", "slope_t", "rank_correlation", "rank_t", "months"]
        )
    figures = {}
    ranks = table.groupby(level="date").rank()
    for (name, t_name), values in ((("slope", "slope_t"), table), (("rank_correlation", "rank_t"), ranks)):
        centred = values - values.groupby(level="date").transform("mean")
        sums = centred.mul(centred["predicted"], axis=0).groupby(level="date").sum()
        scale = sums["predicted"]
        if values is ranks:
            scale = (scale * (centred["realised"] ** 2).groupby(level="date").sum()) ** 0.5
        fit = newey_west(sums["realised"] / scale, pd.DataFrame(), lags)
        figures |= {name: fit.params["alpha"], t_name: fit.tvalues["alpha"]}
    return pd.Series(figures | {"months": months})


def forecast_regressions(result: Performance) -> pd.DataFrame:
    """`predictive_regression` for each policy of a backtest that predicts returns."""
    forecasts = {label: policy.forecasts(result.scenario) for label, policy in result.policies.items()}
    rows = {label: predictive_regression(table) for label, table in forecasts.items() if table is not None}
    return pd.DataFrame(rows).T.rename_axis("policy")


def _regress(returns: pd.Series, factors: pd.DataFrame, lags: int) -> dict[str, float]:
    returns = returns[factors.reindex(returns.index).notna().all(axis=1)].dropna()
    figures = dict.fromkeys(["alpha", "alpha_t", "treynor", "r_squared"], np.nan) | {"months": len(returns)}
    if len(returns) < _FEWEST_MONTHS or returns.std() < _NO_RISK:
        return figures
    fit = newey_west(returns, factors, lags)
    for name in fit.params.index:
        figures |= {name: fit.params[name], f"{name}_t": fit.tvalues[name]}
    figures |= {"alpha": MONTHS * fit.params["alpha"], "r_squared": fit.rsquared}
    if len(factors.columns) == 1:
        figures["treynor"] = MONTHS * returns.mean() / fit.params["market"]
    return figures


def _excess_returns(
    returns: Performance | pd.DataFrame | pd.Series, factors: pd.DataFrame, excess: bool
) -> pd.DataFrame:
    if not isinstance(returns, Performance):
        monthly = monthly_returns(pd.DataFrame(returns))
        if excess:
            return monthly
        if "rf" not in factors:
            raise DataError(
                "The factors have no RF column. Add one, or give returns over cash with excess=True."
            )
        return monthly.sub(factors["rf"].reindex(monthly.index), axis=0)

    daily = returns.returns
    monthly = monthly_returns(daily)
    cash = monthly_returns(pd.DataFrame(returns.cash_returns, daily.index))[0]
    risk_free = factors["rf"].reindex(monthly.index) if "rf" in factors else cash
    # Cash earned the backtest's rate. Charging it the file's risk-free rate instead would give a
    # dollar-neutral portfolio a false alpha of the difference.
    net = pd.DataFrame(
        {label: held.sum(axis=1).to_numpy() for label, held in returns.weights.items()}, daily.index
    )
    net = net.groupby(pd.DatetimeIndex(daily.index).to_period("M")).mean()
    net = net.reindex(index=monthly.index, columns=monthly.columns, fill_value=1.0)
    return monthly - net.mul(risk_free, axis=0) - (1 - net).mul(cash, axis=0)


def _span(table: pd.DataFrame) -> str:
    return f"{table.index[0]} to {table.index[-1]}" if len(table) else "none"
