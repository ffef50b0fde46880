"""One seed's training: the split of the days, and the loop that validates and checkpoints a trainer."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ...core.compute.seeding import global_generators_kept
from ...core.progress import progress
from ...core.settings import with_values
from ...envs import REWARDS, BatchedEnv, Scenario
from ...envs.interface import Interface
from ...features.indicators import share_with_past
from .catalogue import PER_LANE
from .network_agent import Design, NetworkAgent
from .tilts.stretches import StretchEnv
from .validation import Validator, share_to_hold
from .workspace import Workspace

_MOST_FOLDS = 10


@dataclass
class Training:
    """Checkpoints fall on the same steps however long training is, so resuming is exact."""

    learner: Any
    """The `Learner` that is fitted."""
    scenario: Scenario
    interface: Interface
    seed: int
    workspace: Workspace | None
    callback: Any

    def run(self) -> NetworkAgent:
        with global_generators_kept():
            # The trainer goes with the copy, before the next seed builds its own.
            return copy.copy(self)._run()

    def _run(self) -> NetworkAgent:
        env = self._holding_out_the_end() if self.learner.network in PER_LANE else self._holding_out_folds()
        learner = self.learner
        self.trainer, self.rollout = learner.trainer(env), learner.lanes * learner.rollout_steps
        if self.callback is not None:
            self.trainer.watch(self.callback)
        self.log: list[dict[str, Any]] = []
        self.best: dict[str, torch.Tensor] = {}
        done, total = 0, math.ceil(learner.steps / self.rollout)
        if checkpoint := self.workspace and self.workspace.read(self.seed, env.device):
            done, self.log, self.best = checkpoint["rollouts"], checkpoint["log"], checkpoint["best"]
            self.trainer.restore(checkpoint["trainer"])
            if done >= total:
                record, weights = checkpoint["agent"]
                return self._agent(record["log"], weights)

        board = self.workspace and self.workspace.board(self.seed, done * self.rollout)
        try:
            with progress("Training", total * self.rollout) as advance:
                advance(done * self.rollout)
                return self._loop(done, total, advance, board)
        finally:
            if board:
                board.close()

    def _holding_out_the_end(self) -> BatchedEnv:
        learner, scenario, interface = self.learner, self.scenario, self.interface
        self.design, self.validator, fitting = Design(learner.network, learner.hidden), None, scenario
        if learner.validation:
            split = int(scenario.days[-round(len(scenario.days) * learner.validation)])
            self.validator = Validator(BatchedEnv(scenario.window(split), interface).observer, learner.reward)
            fitting = scenario.window(last=split)
            share_with_past(scenario.market, fitting.market, [feature.name for feature in interface.features])
        fitting = fitting.with_seed(self.seed)
        return BatchedEnv(fitting, interface, learner.lanes, learner.reward, learner.episode_length)

    def _holding_out_folds(self) -> StretchEnv:
        learner, scenario = self.learner, self.scenario.with_seed(self.seed)
        folds, group = min(int(1 / (learner.validation or 1)), _MOST_FOLDS), learner.lanes_per_day
        # Each fold needs a whole group of lanes, and room for a rollout beside it.
        lanes = max(math.ceil(learner.lanes_for(scenario) / group), folds) * group
        longest = min(learner.episode_length or math.inf, max(len(scenario.days) // (2 * folds), 1))
        self.learner = with_values(learner, lanes=lanes, rollout_steps=min(learner.rollout_steps, longest))
        self.design = Design(learner.network, learner.hidden, folds, REWARDS.built_in_name(learner.reward))
        torch.manual_seed(self.seed)
        env = StretchEnv(scenario, self.interface, self.learner, self.design.build(self.interface))
        self.validator = Validator(env.observer, learner.reward) if learner.validation else None
        return env

    def _loop(self, done: int, total: int, advance: Callable[[int], object], board: Any) -> NetworkAgent:
        interval = max(1, round(self.learner.checkpoint_every / self.rollout))
        while True:
            figures = self.trainer.advance(done / total)
            done += 1
            advance(self.rollout)
            total = done if self.trainer.stopped else total
            # Learning is quickest at first, so checkpoints begin at 1, 2, 4, ... rollouts.
            regular = done % interval == 0 or (done < interval and done.bit_count() == 1)
            if not regular and done < total:
                continue
            log, best = self._assess({"steps": done * self.rollout, **figures})
            if regular:
                self.log, self.best = log, best
            agent = self._agent(log, best)
            if self.workspace:
                state = {"rollouts": done, "log": self.log, "best": self.best, "agent": agent.to_record()}
                self.workspace.write(self.seed, state | {"trainer": self.trainer.state()}, log)
            for name, value in log[-1].items() if board else ():
                board.add_scalar(name, value, done * self.rollout)
            if done == total:
                self.trainer.finish()
                return agent

    def _assess(self, row: dict[str, Any]) -> tuple[list[dict[str, Any]], dict[str, torch.Tensor]]:
        """The log and the best weights, with the network as it is now taken into account."""
        network, env = self.trainer.network, self.trainer.env
        if self.validator:
            if isinstance(env, StretchEnv):
                score = self.validator.score(network.held_out_decider(env.days))
            else:
                score = self.validator.score(
                    network.decider(self.validator.observer, 1, self.trainer.squashed)
                )
            row |= score._asdict() | {
                "share": share_to_hold(score.t_value, score.active_share, score.latest_t_value)
            }
            if any(earlier["kept"] and earlier["validation"] >= score.validation for earlier in self.log):
                return [*self.log, row | {"kept": False}], self.best
        weights = {name: value.detach().clone() for name, value in network.state_dict().items()}
        return [*(earlier | {"kept": False} for earlier in self.log), row | {"kept": True}], weights

    def _agent(self, log: list[dict[str, Any]], weights: dict[str, torch.Tensor]) -> NetworkAgent:
        trainer = self.trainer
        agent = NetworkAgent(self.interface, self.design, trainer.network, squashed=trainer.squashed, log=log)
        agent.network.load_state_dict(weights)
        return agent
