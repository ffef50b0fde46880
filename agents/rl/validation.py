"""Scoring a network on days that it was not trained on, and how far that lets it depart from its benchmark."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...envs.lanes import State
from ...envs.observer import Observer
from ...envs.rewards import Reward
from .tilts.allocator import neutral_weights

_STRETCH = 48
_SETTLING_STEPS = 16
_REVERSED = -2.0
NO_EVIDENCE, FULL_EVIDENCE = 1.5, 3.5
"""t-values. The best of a dozen checkpoints passes the first by luck now and then, and the second hardly ever."""


class Score(NamedTuple):
    validation: float
    """The mean reward per decision, after costs."""
    turnover: float
    """A year's."""
    t_value: float
    """Of the reward's lead over the benchmark's."""
    active_share: float
    """Half of the mean distance of its weights from the benchmark's."""
    latest_t_value: float
    """Of the lead in the last fifth of the days."""


def share_to_hold(t_value: float, active_share: float, latest_t_value: float = 0) -> float:
    """The share of its tilt that an agent holds. Evidence buys active share, from none to the whole book."""
    allowed = float(np.clip((t_value - NO_EVIDENCE) / (FULL_EVIDENCE - NO_EVIDENCE), 0, 1)) ** 1.5
    allowed *= latest_t_value > _REVERSED
    return allowed and min(allowed / min(max(active_share, 1e-9), 1), 1.0)


def explain(log: Sequence[Mapping[str, Any]], *, long_short: bool) -> str:
    """How far an agent departs from its benchmark, and why."""
    kept, neutral = next(row for row in log if row["kept"]), "cash" if long_short else "the benchmark"
    evidence = f"on held-out days, its lead in reward over {neutral} has a t-value of {kept['t_value']:.1f}"
    if kept["t_value"] > NO_EVIDENCE and kept.get("latest_t_value", 0) <= _REVERSED:
        return f"{evidence}, but of {kept['latest_t_value']:.1f} on the latest fifth of them, so it holds {neutral}."
    if not (share := kept.get("share", 1)):
        why = "which luck explains" if kept["t_value"] > 0 else "which is no lead"
        return f"{evidence}, {why}, so it holds {neutral}. --validation 0 holds all that it learned."
    held = f"{evidence}, so it holds {100 * share:.3g}% of the tilt that it had learned by step {kept['steps']:,}"
    return (
        f"{held}."
        if share == 1
        else f"{held}, and {neutral} with the rest. Any tilt is held from {FULL_EVIDENCE} on."
    )


class Validator:
    """Plays a window in overlapping stretches side by side, which is many times quicker than end to end.

    Each stretch first settles into the network's own holdings, unscored. Every decision is scored once.
    """

    def __init__(self, observer: Observer, reward: object) -> None:
        self.observer, scenario = observer, observer.lanes.scenario
        decisions = len(scenario.days)
        self._steps = min(_STRETCH + _SETTLING_STEPS, decisions)
        firsts = np.arange(self._steps - _STRETCH, decisions, _STRETCH).clip(min=0)
        firsts[0] = 0
        starts = (firsts - _SETTLING_STEPS).clip(0, decisions - self._steps)
        played = starts + np.arange(self._steps)[:, None]
        scored = (played >= firsts) & (played < np.append(firsts[1:], decisions))
        self._scored = torch.tensor(np.flatnonzero(scored)[played[scored].argsort()], device=scenario.device)
        self._starts = torch.tensor(starts, device=scenario.device)
        self._reward, self._neutral = Reward(reward), neutral_weights(self.observer)
        self._years = (scenario.last - scenario.first) / scenario.periods_per_year
        self._benchmark = self._play(lambda state: self._neutral.index_select(0, state.decision))[0]

    def score(self, decide: Callable[[State], Tensor]) -> Score:
        rewards, turnover, distance = self._play(decide)
        leads = rewards - self._benchmark
        rounding = 1e-9 * float(rewards.abs().mean())
        whole, latest = (_t_value(part, rounding) for part in (leads, leads[-max(len(leads) // 5, 10) :]))
        turnover = float(turnover.sum()) / self._years
        return Score(float(rewards.mean()), turnover, whole, float(distance.mean()) / 2, latest)

    @torch.no_grad()
    def _play(self, decide: Callable[[State], Tensor]) -> list[Tensor]:
        lanes, steps = self.observer.lanes, []
        state = lanes.starting_at(self._starts)
        self._reward.reset(torch.ones_like(self._starts, dtype=torch.bool))
        for _ in range(self._steps):
            gaps = (targets := decide(state)) - self._neutral.index_select(0, state.decision)
            state, step = lanes.step(state, targets)
            steps.append((self._reward(step), step.turnover, gaps.abs().sum(-1) + gaps.sum(-1).abs()))
        self._reward.verify()
        return [torch.cat(parts).index_select(0, self._scored) for parts in zip(*steps, strict=True)]


def _t_value(leads: Tensor, rounding: float) -> float:
    return float(leads.mean()) / (
        float(leads.std(correction=0)) / math.sqrt(len(leads)) + rounding or math.inf
    )
