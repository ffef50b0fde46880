"""Many books stepped side by side through a scenario, one decision at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..core.errors import SettingError
from .scenario import Scenario
from .simulator.benchmarks import equal_weights
from .simulator.constraints import apply_constraints
from .simulator.execution import Status, fill, left_open, weights_after_trade, weights_with_nothing_frozen
from .step import Step

# Park and Miller's generator: three operations on the device, and the same starts on every device.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1


# Saves converting a Python number at every step.
_NEXT, _ONE = torch.tensor(1), torch.tensor(1, dtype=torch.float64)


class State(NamedTuple):
    """Each field has a row per lane."""

    decision: Tensor
    """The index into the scenario's `days` of the next decision."""
    end: Tensor
    seed: Tensor
    holdings: Tensor
    """Drifted to the moment of the next decision's trade, which under a lag lies in the future."""
    wealth: Tensor
    peak: Tensor
    past_targets: Tensor
    """Under a lag, the last decisions, newest first: (lanes, lag + 1, assets)."""
    past_weights: Tensor
    """Under a lag, the weights after their trades."""


class _Holding(NamedTuple):
    """What becomes of a trade's weights while its open orders are filled."""

    growth: Tensor
    holdings: Tensor
    cost: Tensor
    traded: Tensor


class Lanes:
    """The pure core of the environment: states go in and new ones come out, with gradients.

    With no `episode_length`, an episode is the whole window and starts in cash. With one, it starts at
    a random decision, from the benchmark's drifted holdings.
    """

    def __init__(
        self,
        scenario: Scenario,
        episode_length: int | None = None,
        gross_exposure: float = 1,
        *,
        may_short: bool = False,
    ) -> None:
        self.scenario, self.simulator, self.lag = scenario, scenario.simulator, scenario.terms.lag
        self.decisions = len(scenario.days)
        self.episode_length = self.checked_length(episode_length)
        self.ledger = self.simulator.ledger(gross_exposure, may_short=may_short or gross_exposure > 1)
        self.may_ruin = self.ledger.may_ruin
        self._account = None
        if scenario.account is not None:
            weights = scenario.account.loc[list(scenario.market.assets)].to_numpy()
            self._account = torch.tensor(weights, device=scenario.device)

        # One more, empty period follows the last, for a finished lane that waits to be restarted.
        trade_rows = np.append(scenario.days + self.lag, scenario.last)
        opens = self._opens = self.simulator.rows(trade_rows)
        closes = self._closes = self.simulator.rows(np.append(trade_rows[1:], scenario.last))
        self._periods = self.simulator.periods.between(opens, closes)
        self._has_halts = bool(self.simulator.frozen(trade_rows).any())
        self._fill_rows = self._padded(self.simulator.fill_rows(trade_rows))
        wealth = pad(scenario.benchmark.growth.cumprod(0), (1, 0), value=1)
        growth = wealth[closes - scenario.first] / wealth[opens - scenario.first]
        self._benchmark_returns = (growth - 1).nan_to_num(0)

        self._observed_days = self.simulator.rows(scenario.observed_days)
        weights = self._starting_weights()
        self._start_holdings = self.simulator.holdings_at(trade_rows, weights)
        if self.lag:
            self._start_weights = pad(weights[opens[:-1] - scenario.first], (0, 0, self.lag + 1, 0))
            self._ages = torch.arange(self.lag + 1, device=scenario.device)
            executed = np.searchsorted(trade_rows[:-1], scenario.observed_days)
            self._pending_count = self.simulator.rows(np.arange(len(trade_rows)) - executed)
            since = np.concatenate([[scenario.first], trade_rows])[executed]
            self._seen_periods = self.simulator.periods.between(
                self.simulator.rows(since), self._observed_days
            )

    def checked_length(self, episode_length: int | None) -> int:
        if (episode_length or 0) > self.decisions:
            raise SettingError(
                f"--episode-length {episode_length} exceeds the window's {self.decisions} decisions."
            )
        return episode_length or self.decisions

    def start(self, lanes: int, rng: np.random.Generator, *, stagger: bool = False) -> State:
        """First states. With `stagger`, first episodes are cut short at random, so that lanes end apart."""
        seed = self.simulator.rows(rng.integers(1, _MODULUS, lanes))
        skip = rng.integers(0, self.episode_length, lanes) if stagger else np.zeros(lanes)
        return self._fresh(seed, self.simulator.rows(skip))

    def seeds_from(self, seeds: Sequence[int | None]) -> Tensor:
        """The `State.seed` that a single env would draw from each of these."""
        return self.simulator.rows(
            np.concatenate([np.random.default_rng(one).integers(1, _MODULUS, 1) for one in seeds])
        )

    def starting_at(self, decisions: Tensor) -> State:
        """Lanes at the given decisions of a whole-window episode."""
        return self._fresh(torch.ones_like(decisions), decisions)

    def restart(self, state: State, mask: Tensor) -> State:
        """Begin a new episode in the lanes of `mask`."""
        return self.merged(mask, self._fresh(state.seed, 0), state)

    @staticmethod
    def merged(mask: Tensor, fresh: State, state: State) -> State:
        pairs = zip(fresh, state, strict=True)
        return State(*(torch.where(mask.view(-1, *[1] * (new.ndim - 1)), new, old) for new, old in pairs))

    def step(self, state: State, targets: Tensor) -> tuple[State, Step]:
        """Trade to `targets`, (lanes, assets) in float64, and hold until the next decision's trade."""
        decision, end, seed, holdings, wealth, peak, past_targets, past_weights = state
        weights = self._after_trade(decision, targets, holdings)
        period = self._periods.at(decision)
        cost, traded = self.ledger.trade(holdings, weights)
        if self._fill_rows is None:
            growth, holdings = self.ledger.drift(weights, period)
            growth = self.ledger.after_cost(growth, cost).squeeze(-1)
        else:
            later = self._with_fills(decision, targets, weights, self._closes[decision])
            growth = self.ledger.after_cost(later.growth, cost).squeeze(-1)
            holdings, cost, traded = later.holdings, cost + later.cost, traded + later.traded
        held = self._shown(weights, self._opens, decision)

        new_wealth = wealth * growth
        benchmark_return = self._benchmark_returns.take(decision)
        step = Step(
            growth - _ONE,
            benchmark_return,
            held,
            new_wealth,
            cost,
            traded,
            period,
            wealth,
            peak,
            self,
            decision,
        )
        if self.lag:
            past_targets = torch.cat([targets.unsqueeze(1), past_targets[:, :-1]], 1)
            past_weights = torch.cat([weights.unsqueeze(1), past_weights[:, :-1]], 1)
        peak = torch.maximum(peak, new_wealth)
        return State(
            decision + _NEXT, end, seed, holdings, new_wealth, peak, past_targets, past_weights
        ), step

    def seen_holdings(self, state: State) -> Tensor:
        """The holdings at the close of the decision's own day, before any trade at that close."""
        decision, holdings = state.decision, state.holdings
        if self.lag:
            age = self._pending_count.index_select(0, decision)
            weights = state.past_weights.take_along_dim(age.view(-1, 1, 1), dim=1).squeeze(1)
            if self._fill_rows is None:
                _, holdings = self.ledger.drift(weights, self._seen_periods.at(decision))
            else:
                targets = state.past_targets.take_along_dim(age.view(-1, 1, 1), dim=1).squeeze(1)
                last_traded = (decision - age - 1).clamp(min=0)  # Before the first trade, all is cash.
                holdings = self._with_fills(
                    last_traded, targets, weights, self._observed_days[decision]
                ).holdings
        holdings = self._shown(holdings, self._observed_days, decision)
        if self._account is None:
            return holdings
        return torch.where((decision == self.decisions - 1).unsqueeze(-1), self._account, holdings)

    def pending_targets(self, state: State) -> Tensor:
        """Targets that are decided but not yet traded, newest first, then zeros: (lanes, lag, assets)."""
        if not self.lag:
            return state.past_targets
        waiting = self._ages[:-1] < self._pending_count.index_select(0, state.decision).unsqueeze(-1)
        return state.past_targets[:, :-1] * waiting.unsqueeze(-1)

    @cached_property
    def benchmark_weights(self) -> Tensor:
        """By decision, the benchmark's targets; equal weights if the traded assets cannot hold it."""
        scenario, days = self.scenario, self.scenario.observed_days
        if self._members is None:
            return torch.tensor(equal_weights(scenario.market.investable[days]), device=scenario.device)
        return self._spread(torch.tensor(scenario.benchmark.targets(days), device=scenario.device))

    def bar_returns(self, decision: Tensor) -> Tensor:
        """The assets' returns on each bar that a decision is held for, then zeros: (lanes, bars, assets)."""
        returns, offsets = self._bar_returns
        rows = self._opens.index_select(0, decision).unsqueeze(-1) + offsets
        return returns[rows * (rows <= self._closes.index_select(0, decision).unsqueeze(-1))]

    @cached_property
    def _bar_returns(self) -> tuple[Tensor, Tensor]:
        scenario = self.scenario
        longest = np.diff(scenario.days + self.lag, append=scenario.last).max()
        returns = torch.tensor(scenario.market.relatives - 1, device=scenario.device)
        return returns, self.simulator.rows(np.arange(longest) + 1)

    def _after_trade(self, decision: Tensor, targets: Tensor, holdings: Tensor) -> Tensor:
        simulator = self.simulator
        if simulator.status is None:
            return apply_constraints(targets, None, simulator.constraints)
        rows = self._opens.index_select(0, decision)
        targets, tradable = simulator.allowed(targets, rows), simulator.status.tradable.index_select(0, rows)
        if not self._has_halts or (holdings.is_cpu and not (holdings * ~tradable).any()):
            return weights_with_nothing_frozen(targets, tradable, hedge=self.ledger.may_short)
        listed, ledger = simulator.status.listed[rows], self.ledger
        return weights_after_trade(targets, holdings, tradable, listed, ledger, hedge=ledger.may_short)

    def _with_fills(self, decision: Tensor, targets: Tensor, weights: Tensor, until: Tensor) -> _Holding:
        """From the decision's trade, which led to `weights`, to the close of the rows `until`."""
        simulator, since = self.simulator, self._opens[decision]
        assert simulator.status is not None and self._fill_rows is not None
        orders = left_open(simulator.allowed(targets, since), weights, simulator.status.tradable[since])
        growth = torch.ones_like(weights[:, :1])
        costs, traded = torch.zeros_like(growth), torch.zeros_like(weights)
        for rows in self._fill_rows[decision].unbind(1):
            in_time = rows < until
            if rows.is_cpu and not in_time.any():
                break
            rows = torch.where(in_time, rows, since)
            gross, holdings = self.ledger.drift(weights, simulator.periods.between(since, rows))
            status = Status(*(mask & in_time.unsqueeze(-1) for mask in simulator.status.at(rows)))
            weights, orders = fill(orders, holdings, status, self.ledger)
            cost, amounts = self.ledger.trade(holdings, weights)
            growth = growth * self.ledger.after_cost(gross, cost)
            since, costs, traded = rows, costs + cost, traded + amounts
        gross, holdings = self.ledger.drift(weights, simulator.periods.between(since, until))
        return _Holding(growth * gross, holdings, costs, traded)

    def _shown(self, positions: Tensor, rows: Tensor, decision: Tensor) -> Tensor:
        """The positions at each decision's row in `rows`, without the delisted ones, which count as cash."""
        if self.simulator.status is None or not self.simulator.can_ruin:
            return positions
        return positions * self.simulator.status.listed.index_select(0, rows.index_select(0, decision))

    def _padded(self, fill_rows: list[np.ndarray]) -> Tensor | None:
        """A table by decision, filled up with the window's last row, at which nothing is traded."""
        table = np.full((len(fill_rows), max(map(len, fill_rows))), self.scenario.last)
        for padded, rows in zip(table, fill_rows, strict=True) if table.size else ():
            padded[: len(rows)] = rows
        return self.simulator.rows(table) if table.size else None

    def _fresh(self, seed: Tensor, skip: Tensor | int) -> State:
        seed = seed * _MULTIPLIER % _MODULUS
        start = seed % (self.decisions - self.episode_length + 1)
        decision = start + skip
        holdings = self._start_holdings.index_select(0, decision)
        wealth = holdings.new_ones(len(seed))
        if self.lag:
            past_weights = self._start_weights[decision.unsqueeze(-1) + self.lag - self._ages]
        else:
            past_weights = holdings.new_empty(len(seed), 0, holdings.shape[-1])
        end = start + self.episode_length
        return State(decision, end, seed, holdings, wealth, wealth, past_weights, past_weights)

    def _starting_weights(self) -> Tensor:
        """The benchmark's weights by bar; equal weight's if the lanes cannot hold it."""
        scenario = self.scenario
        if self._members is None or scenario.benchmark.book is None:
            return scenario.replay(equal_weights(scenario.market.investable[scenario.days])).weights
        return self._spread(scenario.benchmark.book.weights)

    @cached_property
    def _members(self) -> Tensor | None:
        """The columns of the benchmark's assets, if the lanes can hold it."""
        benchmark = self.scenario.benchmark
        columns = self.scenario.market.close.columns.get_indexer(benchmark.market.close.columns)
        return (
            None
            if benchmark.book is None or benchmark.shorts or columns.min() < 0
            else self.simulator.rows(columns)
        )

    def _spread(self, weights: Tensor) -> Tensor:
        """From the benchmark's assets to the traded ones."""
        assert self._members is not None
        return weights.new_zeros(len(weights), len(self.scenario.market.assets)).index_copy(
            1, self._members, weights
        )
