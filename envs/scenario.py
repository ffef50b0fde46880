"""A market, a window and the terms of trading: all that a backtest or an episode is played on."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from ..core.errors import DataError, SettingError, some_of
from ..core.settings import Job, Terms, Window, specs, with_values
from ..core.settings.tables import is_inline, located
from ..core.storage.manifests import digest_of
from ..markets import Market, window_rows
from ..markets.calendar import scheduled_rows
from ..markets.io.dates import has_times
from ..markets.side_tables import read_dates, read_spells
from .simulator.benchmarks import Benchmark, BenchmarkBook, Decisions, PolicyFinder, read_benchmark
from .simulator.cash import cash_series, cash_values
from .simulator.limits.clashes import refuse_clashes
from .simulator.limits.weights import by_name
from .simulator.liquidity import fewest_bars
from .simulator.outside_series import OutsideSeries, first_row_of
from .simulator.replay import Book, replay
from .simulator.simulator import Simulator

TEST_SHARE = 0.2
LIMITS = ("min_weight", "max_weight", "group_limits", "max_turnover", "max_tracking_error", "band")
"""The terms that bind policies, and not their benchmark."""


@dataclass(frozen=True, eq=False)
class Scenario:
    """What policies are fitted on and plan for. All that follows from its fields is computed on first use.

    Make one with `Scenario.of`, and vary it with `window` or `dataclasses.replace`.

    >>> from foliogym import load_market
    >>> market = load_market("synthetic:noise:assets=2,bars=100")
    >>> scenario = Scenario.of(market, Terms(rebalance=20), torch.device("cpu")).window(first=10, last=60)
    >>> scenario.days.tolist(), len(scenario.market)
    ([10, 30, 50], 61)
    """

    market: Market
    """It ends with the window, so later data is not there."""
    terms: Terms
    first: int
    """The market's row of the first decision."""
    device: torch.device
    seed: int = 0
    outside: OutsideSeries = field(default_factory=OutsideSeries)
    """The files that the terms name. Each is read once, and travels to workers with the scenario."""
    account: pd.Series | None = None
    """A real account's weights. At the last decision, a policy sees them in place of its own holdings."""
    benchmark_decisions: Decisions | None = None
    """Those of a benchmark that is a policy, if they are not to be made again."""
    policy_named: PolicyFinder | None = None
    """Finds such a policy."""

    @classmethod
    def of(cls, market: Market, terms: Terms, device: torch.device, seed: int = 0) -> Self:
        """All days of the market."""
        terms, outside = located_terms(by_name(terms, market)), OutsideSeries()
        if terms.universe is not None or market.universe is not None:
            spells = None if terms.universe is None else _spells(terms.universe, market, outside)
            market = replace(market, universe=spells)
        whole = cls(market, terms, 0, device, seed, outside)
        if (
            isinstance(dates := whole.schedule, pd.Index)
            and len(scheduled_rows(market.dates, 0, len(market), dates)) < 2
        ):
            raise DataError(
                f"None of the dates in --rebalance lies after {market.day(0)} and by {market.day(-1)}."
            )
        return whole

    def window(self, first: int | None = None, last: int | None = None) -> Self:
        """The same scenario from a decision on row `first` to the close of row `last`."""
        market = self.market if last is None else self.market.until(last)
        account = self.account if market is self.market else None
        first = self.first if first is None else first
        return replace(self, market=market, first=first, account=account, benchmark_decisions=None)

    def entered_later(self, first: int) -> Self:
        """From that row on, beside a benchmark that has been running."""
        later = self.window(first)
        if first == self.first or self._benchmark.policy is None:
            return later
        return replace(later, benchmark_decisions=Decisions(later.days, self.benchmark.targets(later.days)))

    def with_seed(self, seed: int) -> Self:
        """It keeps all that has been computed."""
        return with_values(self, seed=seed)

    def on_terms(self, **changes: Any) -> Self:
        return replace(self, terms=replace(self.terms, **changes), benchmark_decisions=None)

    def repriced(self, **changes: Any) -> Self:
        """On other costs or a longer lag, with the same decisions by the benchmark."""
        other, decided = self.on_terms(**changes), self.benchmark.decisions
        if decided is not None:
            decided = Decisions(*(part if part is None else part[: len(other.days)] for part in decided))  # pyright: ignore[reportArgumentType]
        return replace(other, benchmark_decisions=decided)

    def seen_against(self, benchmark: str | dict[str, float]) -> Self:
        """With another benchmark for features and rewards. A limit on tracking error keeps this one."""
        other = self.on_terms(benchmark=benchmark)
        _ = other.benchmark
        return with_values(other, simulator=self.simulator) if self.terms.max_tracking_error else other

    def validate(self) -> Self:
        """Refuse now, before any work, terms that do not fit the data or the window."""
        members, _ = self.market.members, self.benchmark
        if members is not None and not (filled := members[self.days].any(axis=1)).all():
            raise DataError(
                f"No asset is in the --universe on {self.market.day(self.days[filled.argmin()])}. "
                "Leave the end of a spell empty while it lasts, or narrow --start and --end."
            )
        if (limits := self.simulator.limits) is not None:
            refuse_clashes(limits, self.terms, self.market, self.days + self.terms.lag)
        return self

    @property
    def input_files(self) -> list[str]:
        """Those that the terms name."""
        tables = [table for table in self.terms.tables.values() if not is_inline(table)]
        return [*tables, *(spec.rpartition(":")[0] for spec in self.outside), *self._benchmark.input_files]

    @property
    def table_digests(self) -> dict[str, str]:
        """By term, of the files that it names. A job that resumes must find them as they were."""
        files = {name: Path(table) for name, table in self.terms.tables.items() if not is_inline(table)}
        return {name: digest_of(file) for name, file in files.items() if file.is_file()}

    @property
    def schedule(self) -> str | int | pd.Index:
        table = self.terms.tables.get("rebalance")
        if table is None:
            return self.terms.rebalance
        dates = self.outside.table(table, read_dates)
        # Daily prices have no time of day, so a date that is stamped with the close belongs to that day.
        return (
            dates.normalize()
            if isinstance(dates, pd.DatetimeIndex) and not has_times(self.market.dates)
            else dates
        )

    @property
    def last(self) -> int:
        return len(self.market) - 1

    @cached_property
    def observed_days(self) -> np.ndarray:
        """The rows of `days`, and that of the observation which follows the last decision."""
        lag = self.terms.lag
        scheduled = scheduled_rows(self.market.dates, self.first, self.last + 1, self.schedule)
        if not (decisions := np.count_nonzero(scheduled + lag < self.last)):
            raise SettingError(
                f"With --lag {lag}, nothing is traded in a window of {self.last - self.first} bars."
            )
        return np.append(scheduled, self.last)[: decisions + 1]

    @cached_property
    def days(self) -> np.ndarray:
        """The rows of the market at whose close a decision is taken."""
        return self.observed_days[:-1]

    @cached_property
    def periods_per_year(self) -> float:
        """Bars a year within the window, which differs from the market's if its calendar changes."""
        return self.market.periods_from(self.first)

    @cached_property
    def earliest(self) -> int:
        """The first row at which the benchmark, the cash rate, the universe and any trailing risk and volume exist."""
        market, terms = self.market, self.terms
        rate, row = terms.cash_rate, self._benchmark.first_row(market)
        if terms.max_tracking_error and self._benchmark.policy is None:
            row += fewest_bars(
                market
            )  # The benchmark may lie outside the traded assets, and need its own history.
        elif terms.impact or terms.max_participation or terms.max_tracking_error:
            row = max(row, fewest_bars(market))
        if market.members is not None:
            row = max(row, int(market.investable.any(axis=1).argmax()))
        if not isinstance(rate, str):
            return row
        return max(
            row, first_row_of(cash_values(rate, self.terms.cash_unit, market, self.outside)[0], market)
        )

    @property
    def cash_rate(self) -> float | str:
        return (self._benchmark.cash or 0.0) if self.terms.cash_rate is None else self.terms.cash_rate

    @cached_property
    def cash_index(self) -> np.ndarray:
        """The value of a unit of cash at each close."""
        from_benchmark = self.terms.cash_rate is None and self._benchmark.cash
        unit = self.terms.cash_unit or ("prices" if from_benchmark else None)
        return cash_series(self.cash_rate, unit, self.market, self.first, self.outside)

    @cached_property
    def simulator(self) -> Simulator:
        return self._unlimited.with_limits(self.benchmark.risk() if self.terms.max_tracking_error else None)

    @cached_property
    def benchmark(self) -> BenchmarkBook:
        if (policy := self._benchmark.policy) is None:
            return BenchmarkBook(self._benchmark, self._unlimited, self.days)
        free = self.on_terms(benchmark="equal", **dict.fromkeys(LIMITS))
        # Before the window, costs and rates may not be known. They matter little to a covariance.
        bare = with_values(Terms(), rebalance=self.terms.rebalance)
        before = replace(free, terms=bare, first=policy.first_row(self.market), account=None)
        decisions = self.benchmark_decisions or policy.decide(replace(free, account=None))
        earlier = partial(policy.decide, before) if before.first < self.first else None
        return BenchmarkBook(self._benchmark, self._unlimited, self.days, decisions, earlier)

    @cached_property
    def _unlimited(self) -> Simulator:
        return Simulator(self.market, self.terms, self.first, self.cash_index, self.outside, self.device)

    @cached_property
    def _benchmark(self) -> Benchmark:
        return read_benchmark(self.terms.benchmark, self.market, self.outside, self.policy_named)

    def replay(self, targets: np.ndarray, trades: np.ndarray | None = None) -> Book:
        """Settle a row of `targets` for each decision, skipping those where `trades` is false."""
        return self.replay_at([1], targets, trades)[0]

    def replay_at(
        self, sizes: Sequence[float], targets: np.ndarray, trades: np.ndarray | None = None
    ) -> list[Book]:
        """As `replay`, with each of these multiples of the capital."""
        chosen = slice(None) if trades is None else trades
        return replay(self.simulator, self.days[chosen] + self.terms.lag, targets[chosen], sizes)


def choose_window(
    whole: Scenario,
    asked: Window,
    history: int = 0,
    *,
    used: int = -1,
    share: float = 1,
    keep_back: bool = False,
) -> Scenario:
    """The one rule for a job's days. A start or an end that the user gave always holds.

    Args:
        whole: All days of the data.
        asked: The user's start and end.
        history: Bars that must lie before the first decision.
        used: The last row that fitting or tuning has seen. The default start is after it.
        share: If none of the days was used, the default start takes this share of them, and leaves the rest to fit on.
        keep_back: Whether the default end leaves the last fifth of the days for a test.
    """
    first, last = window_rows(whole.market, asked, max(history, whole.earliest))
    if asked.end is None and keep_back:
        last -= round((last - first) * TEST_SHARE)
    if asked.start is None:
        first = used if used > first else last - max(int((last - first) * share + 0.5), 1)
    return whole.window(first, last)


def terms_for(job: Job, *, neutral: bool) -> Terms:
    """A job's terms. A `neutral` book has no market to beat, so its default benchmark is cash."""
    terms = job.part(Terms)
    return with_values(terms, benchmark="cash") if neutral and "benchmark" not in job.given else terms


def located_terms(terms: Terms) -> Terms:
    """With a full path for each file, so that a saved run finds it from any folder."""
    files = {name: located_column(getattr(terms, name)) for name in ("benchmark", "cash_rate")}
    if isinstance(own := terms.benchmark, str) and os.path.exists(own) and re.search(r"[./\\]", own):  # noqa: PTH110
        files["benchmark"] = located(own)
    elif specs.names_a_file(own):
        files["benchmark"] = specs.with_full_path(own)
    return with_values(terms, **files, **{name: located(table) for name, table in terms.tables.items()})


def _spells(source: str, market: Market, outside: OutsideSeries) -> pd.DataFrame:
    spells = outside.table(source, read_spells)
    if (spells.start.dtype.kind == "M") != isinstance(market.dates, pd.DatetimeIndex):
        raise DataError("The --universe and the prices must both have dates, or both have row numbers.")
    names = list(spells.asset.unique())
    spells = spells.assign(asset=spells.asset.map(dict(zip(names, market.spelt(names), strict=True))))
    if not spells.asset.isin(market.assets).any():
        raise DataError(f"The --universe has none of the assets. It names {some_of(names, 5)}.")
    return spells


def located_column(spec: Any) -> Any:
    """So that a saved run finds its FILE:COLUMN from any folder. Anything else stays as it is."""
    path, _, column = str(spec).rpartition(":")
    # Unlike Path.is_file, this takes text of any length.
    return f"{Path(path).resolve()}:{column}" if path and os.path.isfile(path) else spec  # noqa: PTH113
