"""Many books stepped side by side through a scenario, one decision at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..core.errors import SettingError
from .benchmarks import equal_weights
from .ledger import after_cost, drift, trade
from .limits import holdable
from .scenario import Scenario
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
    """Under a lag, the last decisions, newest first: (lanes, lag, assets)."""
    past_weights: Tensor
    """Under a lag, the weights after their trades and after one more: (lanes, lag + 1, assets)."""


class Lanes:
    """The pure core of the environment: states go in and new ones come out, with gradients.

    With no `episode_length`, an episode is the whole window and starts in cash. With one, it starts at
    a random decision, from the benchmark's drifted holdings.
    """

    def __init__(
        self, scenario: Scenario, episode_length: int | None = None, gross_exposure: float = 1
    ) -> None:
        self.scenario, self.broker, self.lag = scenario, scenario.broker, scenario.terms.lag
        self.decisions = len(scenario.days)
        self.episode_length = episode_length or self.decisions
        if self.episode_length > self.decisions:
            raise SettingError(
                f"--episode-length {episode_length} exceeds the window's {self.decisions} decisions."
            )
        self.may_short = gross_exposure > 1
        self._fees = self.broker.fees(gross_exposure)

        # One more, empty span follows the last, for a finished lane that waits to be restarted.
        trade_rows = np.append(scenario.days + self.lag, scenario.last)
        opens, closes = (
            self.broker.rows(trade_rows),
            self.broker.rows(np.append(trade_rows[1:], scenario.last)),
        )
        self._spans = self.broker.spans.between(opens, closes)
        self._tradable = None if self.broker.tradable is None else self.broker.tradable[opens]
        self._has_halts = bool(self.broker.halted[trade_rows].any())
        wealth = pad(scenario.benchmark.growth.cumprod(0), (1, 0), value=1)
        growth = wealth[closes - scenario.first] / wealth[opens - scenario.first]
        self._benchmark_returns = (growth - 1).nan_to_num(0)

        weights = self._starting_weights()
        self._start_holdings = self.broker.holdings_at(trade_rows, weights)
        if self.lag:
            self._start_weights = pad(weights[opens[:-1] - scenario.first], (0, 0, self.lag + 1, 0))
            self._ages = torch.arange(self.lag + 1, device=scenario.device)
            executed = np.searchsorted(trade_rows[:-1], scenario.observed_days)
            self._pending_count = self.broker.rows(np.arange(len(trade_rows)) - executed)
            since = np.concatenate([[scenario.first], trade_rows])[executed]
            self._seen_spans = self.broker.spans.between(
                self.broker.rows(since), self.broker.rows(scenario.observed_days)
            )

    def start(self, lanes: int, rng: np.random.Generator, *, stagger: bool = False) -> State:
        """First states. With `stagger`, first episodes are cut short at random, so that lanes end apart."""
        seed = self.broker.rows(rng.integers(1, _MODULUS, lanes))
        skip = rng.integers(0, self.episode_length, lanes) if stagger else np.zeros(lanes)
        return self._fresh(seed, self.broker.rows(skip))

    def starting_at(self, decisions: Tensor) -> State:
        """Lanes at the given decisions of a whole-window episode."""
        return self._fresh(torch.ones_like(decisions), decisions)

    def restart(self, state: State, mask: Tensor) -> State:
        """Begin a new episode in the lanes of `mask`."""
        pairs = zip(self._fresh(state.seed, 0), state, strict=True)
        return State(*(torch.where(mask.view(-1, *[1] * (new.ndim - 1)), new, old) for new, old in pairs))

    def step(self, state: State, targets: Tensor) -> tuple[State, Step]:
        """Trade to `targets`, (lanes, assets) in float64, and hold until the next decision's trade."""
        decision, end, seed, holdings, wealth, peak, past_targets, past_weights = state
        tradable = None if self._tradable is None else self._tradable.index_select(0, decision)
        weights = holdable(
            targets, holdings if self._has_halts else None, tradable, self.broker.limits, self._fees
        )
        span = self._spans.at(decision)
        cost, traded = trade(holdings, weights, self._fees)
        growth, holdings = drift(weights, span, may_short=self.may_short)
        growth = after_cost(growth, cost, may_short=self.may_short).squeeze(-1)

        new_wealth = wealth * growth
        benchmark_return = self._benchmark_returns.take(decision)
        step = Step(growth - _ONE, benchmark_return, weights, new_wealth, cost, traded, span, wealth, peak)
        if self.lag:
            past_targets = torch.cat([targets.unsqueeze(1), past_targets[:, :-1]], 1)
            past_weights = torch.cat([weights.unsqueeze(1), past_weights[:, :-1]], 1)
        peak = torch.maximum(peak, new_wealth)
        return State(
            decision + _NEXT, end, seed, holdings, new_wealth, peak, past_targets, past_weights
        ), step

    def seen_holdings(self, state: State) -> Tensor:
        """The holdings at the close of the decision's own day, before any trade at that close."""
        if not self.lag:
            return state.holdings
        age = self._pending_count.index_select(0, state.decision).view(-1, 1, 1)
        weights = state.past_weights.take_along_dim(age, dim=1).squeeze(1)
        return drift(weights, self._seen_spans.at(state.decision), may_short=self.may_short)[1]

    def pending_targets(self, state: State) -> Tensor:
        """Targets that are decided but not yet traded, newest first, then zeros: (lanes, lag, assets)."""
        if not self.lag:
            return state.past_targets
        waiting = self._ages[:-1] < self._pending_count.index_select(0, state.decision).unsqueeze(-1)
        return state.past_targets * waiting.unsqueeze(-1)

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
        return State(decision, end, seed, holdings, wealth, wealth, past_weights[:, : self.lag], past_weights)

    def _starting_weights(self) -> Tensor:
        """The benchmark's weights by bar; equal weight's if the lanes cannot hold it."""
        scenario, benchmark = self.scenario, self.scenario.benchmark
        columns = {asset: column for column, asset in enumerate(scenario.market.assets)}
        if benchmark.book is None or not columns.keys() >= set(benchmark.market.assets) or benchmark.shorts:
            return scenario.replay(equal_weights(scenario.market.listed[scenario.days])).weights
        members = self.broker.rows(np.array([columns[asset] for asset in benchmark.market.assets]))
        return benchmark.growth.new_zeros(len(benchmark.growth), len(columns)).index_copy(
            1, members, benchmark.book.weights
        )
