"""The numbers behind the report's charts, thinned so that the page's size does not grow with the data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..performance import BENCHMARK, Performance
from ..statistics.verdict import Verdict

_POINTS = 600
_WEIGHT_POINTS = 160
_TURNOVER_POINTS = 100
_NAMED_ASSETS = 10
_MEMBER_ASSETS = 40


def chart_data(result: Performance, verdict: Verdict) -> dict[str, Any]:
    returns = result.returns
    wealth = np.vstack([np.ones(returns.shape[1]), np.cumprod(1 + returns.to_numpy(), axis=0)])
    drawdown = wealth / np.maximum.accumulate(wealth) - 1
    closes, weight_edges, turnover_edges = (
        _edges(len(returns), points) for points in (_POINTS, _WEIGHT_POINTS, _TURNOVER_POINTS)
    )
    # The worst of each stretch, so that thinning hides no trough.
    troughs = np.vstack([drawdown[:1], np.minimum.reduceat(drawdown[1:], closes[:-1])])
    periods, policies = result.scenario.periods_per_year, {}
    for column, label in enumerate(map(str, returns.columns)):
        own = policies[label] = {
            "wealth": _short(wealth[closes, column], 6),
            "drawdown": _short(troughs[:, column]),
            "sharpe": _short([result.metrics.sharpe[label]])[0],
        }
        if book := result.books.get(label):
            own["turnover"] = _short(_means(book.turnover.cpu().numpy(), turnover_edges) * periods)
            own["weights"] = _weights(result.weights[label], weight_edges)
        if label != BENCHMARK:
            own["costLine"] = _short(verdict.cost_lines.loc[label].to_numpy(), 6)
        if label in verdict.capacity:
            own["capacity"] = _short(verdict.capacity[label])
    cost = result.scenario.terms.cost_bps
    return {
        "days": _days(result, closes),
        "weightDays": _days(result, weight_edges[:-1]),
        "turnoverDays": _days(result, turnover_edges[1:]),
        "dated": isinstance(returns.index, pd.DatetimeIndex),
        "cost": cost if isinstance(cost, float) else None,
        "capital": result.scenario.terms.capital,
        "capitals": verdict.capacity.index.tolist(),
        "policies": policies,
        "seeds": {
            label: _short(seeds.sharpe) for label, seeds in result.seeds.groupby(level="policy", sort=False)
        },
        "curves": dict(_curves(result)),
        "members": dict(_members(result)),
    }


def _weights(weights: pd.DataFrame, edges: np.ndarray) -> dict[str, Any]:
    """The largest positions by name and the rest together, with the long and the short side apart."""
    values = weights.to_numpy()
    long = _means(np.maximum(values, 0), edges)
    short = _means(values, edges) - long if values.min() < 0 else np.zeros_like(long)
    sizes = (long - short).mean(axis=0)
    named = np.argsort(-sizes, kind="stable")[: min(_NAMED_ASSETS, np.count_nonzero(sizes))]
    bands = [(str(weights.columns[i]), long[:, i], short[:, i]) for i in named]
    if others := np.count_nonzero(sizes) - len(named):
        bands.append((f"{others:,} more", *(np.delete(side, named, 1).sum(axis=1) for side in (long, short))))
    return {
        "bands": [
            {"name": name, "long": _short(up, 3), "short": _short(down, 3) if down.min() < -1e-9 else None}
            for name, up, down in bands
        ],
        "held": round(np.count_nonzero(values) / len(values)),
    }


def _curves(result: Performance) -> Iterator[tuple[str, dict[str, Any]]]:
    for label, policy in result.policies.items():
        lines, axes = [], {}
        for name, part in policy.fitted_parts():
            if (curve := part.learning_curve()) is None:
                continue
            table, axes = curve.table, {"x": curve.table.index.name, "y": curve.measure}
            rows = np.union1d(_edges(len(table) - 1, _WEIGHT_POINTS), curve.kept)
            line = {"name": name, "x": table.index[rows].tolist(), "kept": int(rows.searchsorted(curve.kept))}
            shown = table.filter(["training", "validation"]).iloc[rows]
            lines.append(line | {kind: _short(values) for kind, values in shown.items()})
        if lines:
            yield label, axes | {"lines": lines}


def _members(result: Performance) -> Iterator[tuple[str, dict[str, Any]]]:
    """The last population of each tracker that has one; under walk-forward, of its last fold."""
    for label, policy in result.policies.items():
        *_, (_, part) = policy.fitted_parts()
        if (members := part.member_weights()) is not None:
            shown = members[members.mean().nlargest(_MEMBER_ASSETS).index]
            weights = [_short(row, 3) for row in shown.to_numpy()]
            yield label, {"assets": list(shown.columns), "weights": weights, "of": members.shape[1]}


def _edges(bars: int, points: int) -> np.ndarray:
    """The ends of at most `points` equal stretches, from 0 to `bars`."""
    return np.linspace(0, bars, min(bars, points) + 1).round().astype(int)


def _means(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return (np.add.reduceat(values, edges[:-1]).T / np.diff(edges)).T


def _days(result: Performance, offsets: np.ndarray) -> list[str]:
    return [result.scenario.market.day(result.scenario.first + offset) for offset in offsets]


def _short(values: Any, digits: int = 4) -> list[float | None]:
    numbers = np.asarray(values, dtype=float)
    return [
        float(f"{value:.{digits}g}") if finite else None
        for value, finite in zip(numbers.tolist(), np.isfinite(numbers).tolist(), strict=True)
    ]
