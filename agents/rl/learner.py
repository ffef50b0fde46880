"""What all agents that learn in the env share: the split, the seeds, and the loop around a trainer."""

import copy
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from ...core.compute.memory import require_memory
from ...core.compute.parallel import run_each
from ...core.compute.seeding import global_generators_kept
from ...core.notes import note
from ...core.progress import progress
from ...core.settings import LearnerSettings, names_a_file, settings, with_full_path, with_values
from ...envs import REWARDS, BatchedEnv, Scenario
from ...envs.interface import Interface, fit_interface, history_needed
from ...features.catalogue import load_plugin, note_missing_ranges
from ...features.indicators import share_with_past
from ...markets import Market
from ..policy import Policy
from .ensemble import as_one
from .network_agent import NetworkAgent
from .trainer import Trainer
from .validation import Validator
from .workspace import Workspace, take_workspace

logger = logging.getLogger(__name__)

_FEWEST_TO_VALIDATE_ON = 10


@settings
class Learner(LearnerSettings, Policy):
    """An untrained agent. Subclasses supply the trainer."""

    can_be_saved = True

    def trainer(self, env: BatchedEnv) -> Trainer:
        raise NotImplementedError

    def portable(self) -> Self:
        features = tuple(load_plugin(spec) if names_a_file(spec) else spec for spec in self.features)
        return with_values(self, reward=REWARDS.portable(self.reward), features=features)

    def history(self, market: Market) -> int:
        return history_needed(self, market)

    def interface(self, scenario: Scenario) -> Interface:
        if self.network == "flat":
            return fit_interface(scenario, self, "full")
        return fit_interface(scenario, with_values(self, features=(*self.features, "available")), "summary")

    def fit(self, scenario: Scenario) -> Policy:
        interface, workspace = self.interface(scenario), take_workspace()
        note_missing_ranges(interface.features, scenario.market)
        inputs, steps = interface.rows * len(interface.assets), self.lanes * self.rollout_steps
        require_memory(inputs * steps, "A rollout", "Use the shared network, or fewer --lanes.")
        # Each of about four layers has weights, their gradient and Adam's two moments, and a value for each lane.
        first, per_lane = (inputs, 1) if self.network == "flat" else (interface.rows, len(interface.assets))
        network = 4 * self.hidden * (4 * (first + self.hidden) + self.lanes * per_lane)
        require_memory(network, "The network", "Lower --hidden.")
        held_back = round(len(scenario.days) * self.validation)
        split = int(scenario.days[-held_back]) if held_back >= _FEWEST_TO_VALIDATE_ON else None
        if split is None and self.validation:
            note("The window is too short to validate on, so the last checkpoint is kept.")

        learner = with_values(self, reward=with_full_path(self.reward))
        jobs = [
            Training(learner, scenario, interface, split, scenario.seed + offset, workspace).run
            for offset in range(self.seeds)
        ]
        agents = run_each(jobs, "Training seeds", in_parallel=scenario.device.type == "cpu")
        for offset, agent in enumerate(agents):
            if split is not None:
                days = f"{scenario.market.day(split + 1)} to {scenario.market.day(-1)}"
                logger.info("Seed %d, validated on %s: %s", scenario.seed + offset, days, _choice(agent.log))
        return as_one(agents)


@dataclass
class Training:
    """One seed's training. Checkpoints fall on the same steps however long it is, so resuming is exact."""

    learner: Learner
    scenario: Scenario
    interface: Interface
    split: int | None
    """The row after which the window validates."""
    seed: int
    workspace: Workspace | None

    def __post_init__(self) -> None:
        self.rollout = self.learner.lanes * self.learner.rollout_steps
        self.log: list[dict[str, Any]] = []
        self.best: dict[str, torch.Tensor] = {}

    def run(self) -> NetworkAgent:
        with global_generators_kept():
            # The trainer goes with the copy, before the next seed builds its own.
            return copy.copy(self)._run()

    def _run(self) -> NetworkAgent:
        learner, scenario = self.learner, self.scenario
        later = scenario.window(self.split)
        self.validator = Validator(later, self.interface, learner.reward) if self.split else None
        fitting = replace(scenario.window(last=self.split), seed=self.seed)
        share_with_past(
            scenario.market, fitting.market, [feature.name for feature in self.interface.features]
        )
        self.trainer = learner.trainer(
            BatchedEnv(fitting, self.interface, learner.lanes, learner.reward, learner.episode_length)
        )
        done, total = 0, math.ceil(learner.steps / self.rollout)
        if checkpoint := self.workspace and self.workspace.read(self.seed, scenario.device):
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

    def _loop(self, done: int, total: int, advance: Callable[[int], object], board: Any) -> NetworkAgent:
        interval = max(1, round(self.learner.checkpoint_every / self.rollout))
        while True:
            figures = self.trainer.advance(done / total)
            done += 1
            advance(self.rollout)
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
                return agent

    def _assess(self, row: dict[str, Any]) -> tuple[list[dict[str, Any]], dict[str, torch.Tensor]]:
        """The log and the best weights, with the network as it is now taken into account."""
        network, keep = self.trainer.network, True
        if self.validator:
            score = self.validator.score(network.actor_function(self.trainer.squashed))
            row |= {"validation": score.reward, "turnover": score.turnover}
            row |= {"t_value": score.t_value, "t_value_needed": score.t_value_needed}
            if kept := next((earlier for earlier in self.log if earlier["kept"]), None):
                keep = score.t_value > score.t_value_needed and score.reward > kept["validation"]
        if not keep:
            return [*self.log, row | {"kept": False}], self.best
        weights = {name: value.detach().clone() for name, value in network.state_dict().items()}
        return [*(earlier | {"kept": False} for earlier in self.log), row | {"kept": True}], weights

    def _agent(self, log: list[dict[str, Any]], weights: dict[str, torch.Tensor]) -> NetworkAgent:
        kind, hidden, trainer = self.learner.network, self.learner.hidden, self.trainer
        agent = NetworkAgent(
            self.interface, kind, hidden, trainer.network, squashed=trainer.squashed, log=log
        )
        agent.network.load_state_dict(weights)
        return agent


def _choice(log: list[dict[str, Any]]) -> str:
    kept = next(row for row in log if row["kept"])
    if kept["t_value"] > kept["t_value_needed"]:
        return f"kept the checkpoint at {kept['steps']:,} steps (t = {kept['t_value']:.1f} against an untrained agent)."
    return (
        "no checkpoint did better than an untrained agent by more than luck, so the first is kept. "
        "--validation 0 keeps the last."
    )
