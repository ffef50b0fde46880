"""Performance metrics from net returns. Rates are annualised, and a ratio with zero risk is NaN."""

import numpy as np

_NO_RISK = 1e-13


def performance(returns: np.ndarray, cash: np.ndarray, periods_per_year: float) -> dict[str, float]:
    """Return, volatility, drawdown and risk-adjusted ratios.

    The ratios of Sharpe (1966) and of Sortino and Price (1994) use returns in excess of `cash`.
    """
    wealth = np.cumprod(1 + returns)
    drawdown = float(1 - (wealth / np.maximum.accumulate(np.maximum(wealth, 1))).min())
    with np.errstate(over="ignore"):
        cagr = float(wealth[-1] ** (periods_per_year / len(returns)) - 1)
    excess, root = returns - cash, np.sqrt(periods_per_year)
    return {
        "final_wealth": float(wealth[-1]),
        "cagr": cagr,
        "volatility": _std(returns) * root,
        "sharpe": _ratio(excess.mean(), _std(excess)) * root,
        "sortino": _ratio(excess.mean(), np.sqrt(np.mean(np.minimum(excess, 0) ** 2))) * root,
        "calmar": _ratio(cagr, drawdown),
        "max_drawdown": drawdown,
    }


def against(
    returns: np.ndarray, benchmark: np.ndarray, cash: np.ndarray, periods_per_year: float
) -> dict[str, float]:
    """Active return, tracking error, information ratio, beta and Jensen's (1968) alpha."""
    active, root = returns - benchmark, np.sqrt(periods_per_year)
    excess, market = returns - cash, benchmark - cash
    centred, tracking_error = market - market.mean(), _std(active)
    beta = float(excess @ centred / (centred @ centred)) if _std(market) > _NO_RISK else np.nan
    return {
        "excess_return": float(active.mean() * periods_per_year),
        "tracking_error": tracking_error * root,
        "information_ratio": _ratio(active.mean(), tracking_error) * root,
        "alpha": float((excess.mean() - beta * market.mean()) * periods_per_year),
        "beta": beta,
    }


def log_growth(returns: np.ndarray) -> np.ndarray:
    """Log returns. Bankruptcy counts as keeping 1e-12 of wealth, so that sums stay finite."""
    return np.log1p(np.maximum(returns, 1e-12 - 1))


def _std(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan


def _ratio(reward: float, risk: float) -> float:
    return float(reward / risk) if risk > _NO_RISK else np.nan
