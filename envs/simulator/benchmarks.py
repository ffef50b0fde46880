"""What policies are measured against."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...core.errors import DataError, SettingError, unknown
from ...core.settings import names_a_file, parse_pairs
from ...core.settings.shared import USUAL_GROSS_EXPOSURE
from ...core.settings.units import WEIGHT
from ...markets import Market
from ...markets.series import refuse_jumps
from .limits.tracking import TrackingRisk, known_returns
from .outside_series import OutsideSeries, aligned, first_row_of
from .replay import Book, replay
from .simulator import Simulator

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


class Decisions(NamedTuple):
    """A plan, with the rows on which it is decided."""

    days: np.ndarray
    targets: np.ndarray
    trades: np.ndarray | None = None


class BenchmarkPolicy(Protocol):
    """Policies are built on the env, so a job hands it one in this form."""

    def first_row(self, market: Market) -> int: ...

    def decide(self, scenario: Any) -> Decisions: ...

    def input_files(self) -> Sequence[str]: ...


PolicyFinder = Callable[[str, Market], BenchmarkPolicy | None]


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Equal weight (the default), fixed `weights`, of which cash has none, an outside `series` of prices, or a `policy`."""

    name: str
    weights: dict[str, float] | None = None
    series: pd.Series | None = None
    cash: str | None = None
    """The member that sets the cash rate when the user does not."""
    policy: BenchmarkPolicy | None = None

    @property
    def input_files(self) -> Sequence[str]:
        return () if self.policy is None else self.policy.input_files()

    def first_row(self, market: Market) -> int:
        """The first close at which the benchmark exists."""
        if self.policy is not None:
            return self.policy.first_row(market)
        if self.series is not None:
            return first_row_of(self.series, market)
        return int(market.select(list(self.weights)).tradable.argmax(axis=0).max()) if self.weights else 0


def read_benchmark(
    spec: str | dict[str, float], market: Market, outside: OutsideSeries, policy_named: PolicyFinder | None
) -> Benchmark:
    if isinstance(spec, dict):
        return _weighted(",".join(f"{name}={weight:g}" for name, weight in spec.items()), spec, market)
    if spec == "equal":
        return Benchmark(spec)
    if spec == "dragon":
        weights = {_dragon_member(leg, market): weight for leg, weight in _DRAGON.items()}
        return Benchmark(spec, weights, cash=_dragon_member(_DRAGON_CASH, market))
    if spec in market.known_assets:
        return Benchmark(spec, {spec: 1.0})
    if spec == "cash":
        return Benchmark(spec, {})
    names_a_column = os.path.isfile(spec.rpartition(":")[0]) and not names_a_file(spec)  # noqa: PTH113
    may_be_policy = not names_a_column and spec.partition("=")[0].strip() not in market.known_assets
    if may_be_policy and policy_named is not None and (policy := policy_named(spec, market)):
        return Benchmark(spec, policy=policy)
    if "=" not in spec and ":" not in spec:
        mistake = unknown("benchmark", spec, ["equal", "cash", "dragon", *market.known_assets]).message
        raise SettingError(
            f"{mistake} A policy can be the benchmark of train and backtest, but not of a bare env."
        )
    if "=" in spec and not names_a_column:
        return _weighted(spec, parse_pairs(spec), market)
    series = outside[spec]
    if (series <= 0).any():
        raise DataError(f"The benchmark {spec} has values of zero or less. It must be prices, not returns.")
    refuse_jumps(series, spec)
    return Benchmark(spec, series=series)


def equal_weights(eligible: np.ndarray) -> np.ndarray:
    return eligible / np.maximum(eligible.sum(axis=-1, keepdims=True), 1)


class BenchmarkBook:
    """A benchmark on the policies' terms: the same costs, volumes and timing, but no limits and no band."""

    def __init__(
        self,
        benchmark: Benchmark,
        simulator: Simulator,
        days: np.ndarray,
        decisions: Decisions | None = None,
        earlier: Callable[[], Decisions] | None = None,
    ) -> None:
        """A policy brings its `decisions` in the window, and gives those from its own first day on as `earlier`."""
        self.name, self.decisions, self._earlier = benchmark.name, decisions, earlier
        self.market = self._traded = market = simulator.market
        self.book: Book | None = None
        self.shorts = any(weight < 0 for weight in (benchmark.weights or {}).values())
        self._benchmark, self._simulator, self._days = benchmark, simulator, days
        if benchmark.series is not None:
            self._prices = aligned(benchmark.series, f"The benchmark {self.name}", market, simulator.first)
            prices = torch.tensor(self._prices[simulator.first :], device=simulator.device)
            self.growth = self.growth_between_trades = prices[1:] / prices[:-1]
            return

        if benchmark.weights:  # An index fund is no member of its own index.
            self.market = replace(market.select(list(benchmark.weights)), universe=None)
            self._require_members(simulator.first)
            self._simulator = simulator.for_market(self.market)
        self.shorts |= decisions is not None and bool(decisions.targets.min() < 0)
        [self.book] = self._books([1])
        self.growth, self.growth_between_trades = self.book.growth, self.book.growth_between_trades

    def growth_at(self, sizes: Sequence[float]) -> list[Tensor]:
        """With each of these multiples of the capital."""
        return (
            [self.growth] * len(sizes) if self.book is None else [book.growth for book in self._books(sizes)]
        )

    @cached_property
    def history(self) -> np.ndarray:
        """Its return on every bar of the market, before costs: for covariances. Weights are restored on each bar."""
        if self._benchmark.series is not None:
            return np.nan_to_num(self._prices / np.concatenate([[np.nan], self._prices[:-1]]) - 1)
        weights = self.targets(np.arange(len(self.market) - 1))
        return np.concatenate([[0], (weights * (self.market.relatives[1:] - 1)).sum(axis=1)])

    def targets(self, days: np.ndarray) -> np.ndarray:
        """What it is set to hold, as known at the closes of these rows."""
        weights, assets = self._benchmark.weights, len(self.market.assets)
        if self.decisions is not None:
            early = days < self._days[0]
            before = (
                [_drifted_targets(self._earlier_decisions, self.market, days[early])] if early.any() else []
            )
            return np.concatenate([*before, _drifted_targets(self.decisions, self.market, days[~early])])
        if weights is None and not (self.market.complete and self.market.members is None):
            return equal_weights(self.market.in_benchmark[days])
        constant = 1 / assets if weights is None else list(weights.values()) or 0.0  # Cash has no weights.
        return np.broadcast_to(constant, (len(days), assets))

    def risk(self) -> TrackingRisk:
        """Of the traded assets against this benchmark, whose weights drift from each trade to the next."""
        simulator, market = self._simulator, self.market
        lag, rows = simulator.terms.lag, np.arange(len(market))
        if self._benchmark.series is not None:
            returns = pd.Series(self._prices, name="outside prices").pct_change().to_frame()
            weights = np.ones((len(rows), 1))
        else:
            latest = (np.searchsorted(self._days + lag, rows, side="right") - 1).clip(min=0)
            traded_on = self._days[latest] + lag
            period = simulator.periods.between(*map(simulator.rows, (traded_on, np.maximum(rows, traded_on))))
            targets = self.targets(self._days)[latest] * simulator.quotes.listed[traded_on]
            _, held = simulator.ledger(1, may_short=True).drift(
                torch.tensor(targets, device=simulator.device), period
            )
            members = (
                simulator.quotes.listed
                if market.members is None
                else simulator.quotes.listed & market.members
            )
            returns, weights = known_returns(market), held.cpu().numpy() * members
        return TrackingRisk(
            self._traded, self._days, lag, returns, pd.DataFrame(weights, columns=returns.columns)
        )

    @cached_property
    def _earlier_decisions(self) -> Any:
        return self.decisions if self._earlier is None else self._earlier()

    def _books(self, sizes: Sequence[float]) -> list[Book]:
        days, targets, trades = self.decisions or Decisions(self._days, self.targets(self._days))
        chosen = slice(None) if trades is None else trades
        return replay(self._simulator, days[chosen] + self._simulator.terms.lag, targets[chosen], sizes)

    def _require_members(self, first: int) -> None:
        """A halt is borne as any book bears it. But without a member, this would not be the benchmark named."""
        market = self.market
        for row in (first, -1):
            if (missing := ~market.listed[row] & (market.prices[row] != 0)).any():
                raise SettingError(
                    f"The benchmark needs {market.assets[missing.argmax()]}, which has no price on "
                    f"{market.day(row)}. Narrow --start and --end, or choose another --benchmark."
                )


def _drifted_targets(decisions: Decisions, market: Market, rows: np.ndarray) -> np.ndarray:
    """The latest targets at each row, moved by prices since. Equal weights stand in before the first."""
    days, targets, trades = decisions
    days, targets = (days, targets) if trades is None else (days[trades], targets[trades])
    if not len(days):
        return np.zeros((len(rows), len(market.assets)))
    latest = np.searchsorted(days, rows, side="right") - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        values = targets[latest] * np.nan_to_num(market.prices[rows] / market.prices[days[latest]], posinf=0)
    wealth = (1 + (values - targets[latest] * market.listed[days[latest]]).sum(axis=1, keepdims=True)).clip(
        min=1e-6
    )
    return np.where(
        latest[:, None] < 0, equal_weights(market.investable[rows]), values / wealth * market.investable[rows]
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
