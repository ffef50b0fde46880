"""What policies are measured against."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from ...core.errors import DataError, SettingError, unknown
from ...core.settings import parse_pairs
from ...core.settings.shared import USUAL_GROSS_EXPOSURE
from ...core.settings.units import WEIGHT
from ...markets import Market
from ...markets.series import refuse_jumps
from .outside_series import OutsideSeries, aligned, first_row_of
from .simulator import Book, Simulator

# Each leg's tradable fund comes first, then its name in the Dragon study's index data.
_DRAGON_CASH = ("BIL", "CSH")
_DRAGON = {
    ("AGG",): 0.095,
    ("DJP", "COM"): 0.19,
    _DRAGON_CASH: 0.05,
    ("EEM",): 0.095,
    ("GLD",): 0.19,
    ("IEF",): 0.095,
    ("VIXM", "LOV"): 0.19,
    ("SPY", "SNP"): 0.095,
}


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Equal weight (the default), fixed `weights`, or an outside `series` of prices."""

    name: str
    weights: dict[str, float] | None = None
    series: pd.Series | None = None
    cash: str | None = None
    """The member that sets the cash rate when the user does not."""

    def first_row(self, market: Market) -> int:
        """The first close at which the benchmark exists."""
        if self.series is not None:
            return first_row_of(self.series, market)
        return int(market.select(list(self.weights)).tradable.argmax(axis=0).max()) if self.weights else 0


def read_benchmark(spec: str | dict[str, float], market: Market, outside: OutsideSeries) -> Benchmark:
    if isinstance(spec, dict):
        return _weighted(",".join(f"{name}={weight:g}" for name, weight in spec.items()), spec, market)
    if spec == "equal":
        return Benchmark(spec)
    if spec == "dragon":
        weights = {_dragon_member(leg, market): weight for leg, weight in _DRAGON.items()}
        return Benchmark(spec, weights, cash=_dragon_member(_DRAGON_CASH, market))
    if spec in market.known_assets:
        return Benchmark(spec, {spec: 1.0})
    if "=" in spec and not os.path.isfile(spec.rpartition(":")[0]):  # noqa: PTH113
        return _weighted(spec, parse_pairs(spec), market)
    if ":" not in spec:
        raise unknown("benchmark", spec, ["equal", "dragon", *market.known_assets])
    series = outside[spec]
    if (series <= 0).any():
        raise DataError(f"The benchmark {spec} has values of zero or less. It must be prices, not returns.")
    refuse_jumps(series, spec)
    return Benchmark(spec, series=series)


def equal_weights(eligible: np.ndarray) -> np.ndarray:
    return eligible / np.maximum(eligible.sum(axis=-1, keepdims=True), 1)


class BenchmarkBook:
    """A benchmark on the policies' terms: the same costs, lag and schedule, but no weight constraints."""

    def __init__(self, benchmark: Benchmark, simulator: Simulator, days: np.ndarray) -> None:
        self.name = benchmark.name
        self.market = market = simulator.market
        self.book: Book | None = None
        self.shorts = any(weight < 0 for weight in (benchmark.weights or {}).values())
        self._benchmark = benchmark
        if benchmark.series is not None:
            self._prices = aligned(benchmark.series, f"The benchmark {self.name}", market, simulator.first)
            prices = torch.tensor(self._prices[simulator.first :], device=simulator.device)
            self.growth = prices[1:] / prices[:-1]
            return

        if benchmark.weights is not None:
            self.market = market.select(list(benchmark.weights))
            self._require_members(simulator.first)
        if simulator.constraints is not None or self.market is not market:
            unlimited = replace(simulator.terms, min_weight=None, max_weight=None)
            simulator = Simulator(
                self.market, unlimited, simulator.first, simulator.cash_index, simulator.device
            )
        self.book = simulator.replay(days + simulator.terms.lag, self.targets(days))
        self.growth = self.book.growth

    @cached_property
    def history(self) -> np.ndarray:
        """Its return on every bar of the market, before costs and rebalanced each bar: for covariances."""
        if self._benchmark.series is not None:
            return np.nan_to_num(self._prices / np.concatenate([[np.nan], self._prices[:-1]]) - 1)
        weights = self.targets(np.arange(len(self.market) - 1))
        return np.concatenate([[0], (weights * (self.market.relatives[1:] - 1)).sum(axis=1)])

    def targets(self, days: np.ndarray) -> np.ndarray:
        weights, assets = self._benchmark.weights, len(self.market.assets)
        if weights is None and not self.market.complete:
            return equal_weights(self.market.in_benchmark[days])
        return np.broadcast_to(
            list(weights.values()) if weights else np.full(assets, 1 / assets), (len(days), assets)
        )

    def _require_members(self, first: int) -> None:
        """A halt is borne as any book bears it. But without a member, this would not be the benchmark named."""
        market = self.market
        for row in (first, -1):
            if (missing := ~market.listed[row] & (market.prices[row] != 0)).any():
                raise SettingError(
                    f"The benchmark needs {market.assets[missing.argmax()]}, which has no price on "
                    f"{market.day(row)}. Narrow --start and --end, or choose another --benchmark."
                )


def _weighted(name: str, weights: dict[str, float], market: Market) -> Benchmark:
    weights = {member: WEIGHT.read(weight) for member, weight in weights.items()}
    for member, weight in weights.items():
        if member not in market.known_assets:
            raise unknown("member of the benchmark", member, market.known_assets)
        if not isinstance(weight, int | float) or not np.isfinite(weight):
            raise SettingError(f"The benchmark's weight for {member} must be a number, not '{weight}'.")
    if not weights or sum(weights.values()) > 1 + 1e-6:
        raise SettingError(
            f"The benchmark's weights must add up to 1 or less, not {sum(weights.values()):g}."
        )
    if sum(map(abs, weights.values())) > USUAL_GROSS_EXPOSURE:
        raise SettingError("The benchmark's weights are fractions: write 0.25 or 25%.")
    return Benchmark(name, {member: float(weight) for member, weight in weights.items()})


def _dragon_member(leg: tuple[str, ...], market: Market) -> str:
    for name in leg:
        if name in market.known_assets:
            return name
    funds = ", ".join(names[0] for names in _DRAGON)
    raise SettingError(f"The Dragon benchmark needs {leg[0]}, which the data lacks. Its members are {funds}.")
