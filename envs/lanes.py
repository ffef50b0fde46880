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
from .simulator.costs import Costs
from .simulator.ledger import HoldingPeriod
from .simulator.limits.weights import apply_constraints
from .simulator.trader import Executed, Trader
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
    past_holdings: Tensor
    """Where trades come later than decisions: for the last ones, what each had become by the later decisions' closes."""
    entered: Tensor
    """Whether the book has held anything. It is kept only for a band or a limit on turnover."""


class _Holding(NamedTuple):
    """What becomes of a trade's weights while its open orders are filled."""

    growth: Tensor
    holdings: Tensor
    cost: Tensor
    traded: Tensor
    seen: Tensor | None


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
        starts = self._starts = self.simulator.rows(trade_rows)
        ends = self._ends = self.simulator.rows(np.append(trade_rows[1:], scenario.last))
        self._periods = self.simulator.periods.between(starts, ends)
        self._plan_fills(trade_rows)
        simulator, meets_halts = self.simulator, bool(self.simulator.frozen(trade_rows).any())
        self.trader = Trader(simulator, self.ledger, meets_halts=meets_halts, fills=bool(self._most_fills))
        has_rules = simulator.status or simulator.limits or simulator.band
        self._is_plain = simulator.costs.is_constant and not has_rules
        # An episode's wealth is 1 at its first trade. Until then, under a lag, the capital has earned interest.
        self._interest = float(scenario.cash_index[trade_rows[0]] / scenario.cash_index[scenario.first])
        wealth = pad(scenario.benchmark.growth_between_trades.cumprod(0), (1, 0), value=1)
        growth = wealth[ends - scenario.first] / wealth[starts - scenario.first]
        self._benchmark_returns = (growth - 1).nan_to_num(0)

        self._observed_days = self.simulator.rows(scenario.observed_days)
        self._listed_at_close = None
        if simulator.can_ruin:
            self._listed_at_close = torch.tensor(
                scenario.market.listed[scenario.observed_days], device=scenario.device
            )
        weights = self._starting_weights()
        self._start_holdings = self.simulator.holdings_at(trade_rows, weights)
        self._start_entered = (self._start_holdings != 0).any(-1, keepdim=True)
        self._trades_later = bool(self.lag or simulator.at_open)
        if self._trades_later:
            self._plan_observations(trade_rows, weights)

    def _plan_fills(self, trade_rows: np.ndarray) -> None:
        """The most trades that can follow a decision's first, and by row the next at which prices could lead to one."""
        fill_rows, last = self.simulator.fill_rows(trade_rows), self.scenario.last
        longest = int(np.diff(trade_rows).max())
        self._most_fills = longest - 1 if self.simulator.has_caps else max(map(len, fill_rows))
        if self._most_fills:
            events = np.concatenate([*fill_rows, [last, last]])
            self._next_event = self.simulator.rows(events[events[:-1].searchsorted(range(last + 1), "right")])

    def _plan_observations(self, trade_rows: np.ndarray, weights: Tensor) -> None:
        """A step runs past the closes of later decisions, and notes the holdings at each for when it is taken."""
        scenario, simulator, days = self.scenario, self.simulator, self.scenario.observed_days
        executed = np.searchsorted(trade_rows[:-1], days)
        pending, place = (
            np.arange(len(days)) - executed,
            np.arange(len(days)) - executed.searchsorted(executed),
        )
        place[executed == 0] = 0
        rows = np.repeat(np.append(trade_rows[1:], scenario.last)[:, None], place.max() + 1, axis=1)
        rows[executed[executed > 0] - 1, place[executed > 0]] = days[executed > 0]
        self._seen_rows, self._pending_count = simulator.rows(rows), simulator.rows(pending)
        self._seen_place = simulator.rows(pending * rows.shape[1] + place)
        self._seen_periods = self._to_seen_closes(
            self._starts.unsqueeze(-1).expand(rows.shape), self._seen_rows
        )

        self._ages = torch.arange(self.lag + 1, device=scenario.device)
        seen = simulator.holdings_at(rows.ravel(), weights, to_close=True).unflatten(0, rows.shape)
        self._start_seen = pad(seen, (0, 0, 0, 0, self.lag + 1, 0))
        self._start_weights = pad(weights[self._starts[:-1] - scenario.first], (0, 0, self.lag + 1, 0))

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

    def step(self, state: State, targets: Tensor, trader: Trader | None = None) -> tuple[State, Step]:
        """Trade to `targets`, (lanes, assets) in float64, and hold until the next decision's trade."""
        decision, end, seed, holdings, wealth, peak, past_targets, past_holdings, entered = state
        period, seen, trader = self._periods.at(decision), None, trader or self.trader
        if self._is_plain:
            weights, done = apply_constraints(targets, None, self.simulator.constraints), None
            cost, traded = self.ledger.trade(holdings, weights)
        else:
            done = trader.rebalance(
                targets, holdings, self._starts.index_select(0, decision), self._size(wealth), entered
            )
            weights, cost, traded = done.trade
        if done is not None and self._most_fills:
            growth, holdings, cost, traded, seen = self._with_fills(decision, trader, done, wealth)
        else:
            growth, holdings = self.ledger.drift(weights, period)
            growth = self.ledger.after_cost(growth, cost)
            if self._trades_later:
                seen = self.ledger.drift(weights.unsqueeze(1), self._seen_periods.at(decision))[1]
        if done is not None and self.simulator.has_memory:
            entered = entered | (traded != 0).any(-1, keepdim=True)
        growth, held = growth.squeeze(-1), self._shown(weights, decision)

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
        if seen is not None:
            past_holdings = torch.cat([seen, past_holdings[:, : -seen.shape[1]]], 1)
        peak = torch.maximum(peak, new_wealth)
        return State(
            decision + _NEXT, end, seed, holdings, new_wealth, peak, past_targets, past_holdings, entered
        ), step

    def seen_holdings(self, state: State) -> Tensor:
        """The holdings at the close of the decision's own day, before any trade at that close."""
        decision, holdings = state.decision, state.holdings
        if self._trades_later:
            place = self._seen_place.index_select(0, decision)
            holdings = state.past_holdings.take_along_dim(place.view(-1, 1, 1), dim=1).squeeze(1)
        if self._listed_at_close is not None:
            holdings = holdings * self._listed_at_close.index_select(0, decision)
        if self._account is None:
            return holdings
        return torch.where((decision == self.decisions - 1).unsqueeze(-1), self._account, holdings)

    def pending_targets(self, state: State) -> Tensor:
        """Targets that are decided but not yet traded, newest first, then zeros: (lanes, lag, assets)."""
        if not self.lag:
            return state.past_targets
        waiting = self._ages[:-1] < self._pending_count.index_select(0, state.decision).unsqueeze(-1)
        return state.past_targets[:, :-1] * waiting.unsqueeze(-1)

    def trading_costs(self, state: State) -> Costs:
        """Those of each lane's next trade."""
        rows = self._starts.index_select(0, state.decision)
        return self.ledger.at(rows, self._size(state.wealth)).costs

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
        rows = self._starts.index_select(0, decision).unsqueeze(-1) + offsets
        return returns[rows * (rows <= self._ends.index_select(0, decision).unsqueeze(-1))]

    @cached_property
    def _bar_returns(self) -> tuple[Tensor, Tensor]:
        scenario = self.scenario
        longest = np.diff(scenario.days + self.lag, append=scenario.last).max()
        returns = torch.tensor(scenario.market.relatives - 1, device=scenario.device)
        return returns, self.simulator.rows(np.arange(longest) + 1)

    def _with_fills(self, decision: Tensor, trader: Trader, done: Executed, wealth: Tensor) -> _Holding:
        """From a decision's first trade to the next one's."""
        simulator, ledger = self.simulator, self.ledger
        since, until = self._starts.index_select(0, decision), self._ends.index_select(0, decision)
        (weights, cost, traded), working = done.trade, done.working
        growth, size = (1 - cost).clamp(min=0), self._size(wealth)
        last_before = None
        if self._trades_later:
            closes = self._seen_rows.index_select(0, decision)
            last_before = closes, since.unsqueeze(-1).expand_as(closes), weights.unsqueeze(1)
        for _ in range(self._most_fills):
            rows = self._next_event.index_select(0, since)
            if simulator.has_caps:
                rows = torch.where(working.orders.are_open(), since + 1, rows)
            in_time = rows < until
            if rows.is_cpu and not in_time.any():
                break
            rows = torch.where(in_time, rows, since)
            gross, holdings = ledger.drift(weights, simulator.periods.between(since, rows))
            done = trader.fill(
                working, holdings, rows, size * (growth * gross).detach(), in_time.unsqueeze(-1)
            )
            weights, since, working = done.trade.weights, rows, done.working
            growth = growth * ledger.after_cost(gross, done.trade.cost)
            cost, traded = cost + done.trade.cost, traded + done.trade.traded
            if last_before is not None:
                closes, their_rows, their_weights = last_before
                later = closes > rows.unsqueeze(-1)
                their_weights = torch.where(later.unsqueeze(-1), weights.unsqueeze(1), their_weights)
                last_before = closes, torch.where(later, rows.unsqueeze(-1), their_rows), their_weights
        gross, holdings = ledger.drift(weights, simulator.periods.between(since, until))
        seen = (
            last_before
            and ledger.drift(last_before[2], self._to_seen_closes(last_before[1], last_before[0]))[1]
        )
        return _Holding(growth * gross, holdings, cost, traded, seen)

    def _size(self, wealth: Tensor) -> Tensor:
        """Each book as a multiple of the capital, which sets its costs and caps."""
        return wealth.detach().unsqueeze(-1) * self._interest

    def _to_seen_closes(self, starts: Tensor, closes: Tensor) -> HoldingPeriod:
        period = self.simulator.periods.between(starts.flatten(), closes.flatten(), to_close=True)
        return HoldingPeriod(*(part if part is None else part.unflatten(0, closes.shape) for part in period))  # pyright: ignore[reportArgumentType]

    def _shown(self, weights: Tensor, decision: Tensor) -> Tensor:
        """A trade's weights without the delisted positions, which count as cash."""
        if self.simulator.status is None or not self.simulator.can_ruin:
            return weights
        return weights * self.simulator.status.listed.index_select(0, self._starts.index_select(0, decision))

    def _fresh(self, seed: Tensor, skip: Tensor | int) -> State:
        seed = seed * _MULTIPLIER % _MODULUS
        start = seed % (self.decisions - self.episode_length + 1)
        decision = start + skip
        holdings = self._start_holdings.index_select(0, decision)
        wealth = holdings.new_ones(len(seed))
        past_targets = past_holdings = holdings.new_empty(len(seed), 0, holdings.shape[-1])
        if self._trades_later:
            earlier = decision.unsqueeze(-1) + self.lag - self._ages
            past_holdings = self._start_seen[earlier].flatten(1, 2)
            past_targets = self._start_weights[earlier] if self.lag else past_targets
        end, entered = start + self.episode_length, self._start_entered.index_select(0, decision)
        return State(decision, end, seed, holdings, wealth, wealth, past_targets, past_holdings, entered)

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
