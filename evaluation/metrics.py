"""Performance figures from net returns. Rates are annual, and ratios with no risk beneath them are NaN."""

import numpy as np

_NO_RISK = 1e-13


def performance(returns: np.ndarray, cash: np.ndarray, periods_per_year: float) -> dict[str, float]:
    """A policy's own figures. Sharpe and Sortino are over the `cash` returns."""
    wealth = np.cumprod(1 + returns)
    drawdown = float(1 - (wealth / np.maximum.accumulate(np.maximum(wealth, 1))).min())
    with np.errstate(over="ignore"):
        cagr = float(wealth[-1] ** (periods_per_year / len(returns)) - 1)
    excess, root = returns - cash, np.sqrt(periods_per_year)
    return {
        "final_wealth": float(wealth[-1]),
        "cagr": cagr,
        "volatility": _deviation(returns) * root,
        "sharpe": _ratio(excess.mean(), _deviation(excess)) * root,
        "sortino": _ratio(excess.mean(), np.sqrt(np.mean(np.minimum(excess, 0) ** 2))) * root,
        "calmar": _ratio(cagr, drawdown),
        "max_drawdown": drawdown,
    }


def against(
    returns: np.ndarray, benchmark: np.ndarray, cash: np.ndarray, periods_per_year: float
) -> dict[str, float]:
    """A policy's figures relative to the benchmark."""
    lead, root = returns - benchmark, np.sqrt(periods_per_year)
    excess, market = returns - cash, benchmark - cash
    centred, spread = market - market.mean(), _deviation(lead)
    beta = float(excess @ centred / (centred @ centred)) if _deviation(market) > _NO_RISK else np.nan
    return {
        "excess_return": float(lead.mean() * periods_per_year),
        "tracking_error": spread * root,
        "information_ratio": _ratio(lead.mean(), spread) * root,
        "alpha": float((excess.mean() - beta * market.mean()) * periods_per_year),
        "beta": beta,
    }


def log_growth(returns: np.ndarray) -> np.ndarray:
    """Ruin counts as keeping a trillionth, so that sums stay finite."""
    return np.log1p(np.maximum(returns, 1e-12 - 1))


def _deviation(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan


def _ratio(reward: float, risk: float) -> float:
    return float(reward / risk) if risk > _NO_RISK else np.nan
