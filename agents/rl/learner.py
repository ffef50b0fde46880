"""An untrained agent: its defaults, what it observes, and its seeds."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator
from pydantic_core import ArgsKwargs
from torch import nn

from ...core.compute.memory import require_memory
from ...core.compute.parallel import run_each
from ...core.notes import note
from ...core.plugins import is_ours
from ...core.settings import LearnerSettings, names_a_file, options_of, settings, with_full_path, with_values
from ...envs import REWARDS, BatchedEnv, Scenario
from ...envs.interface import Interface, fit_interface, history_needed
from ...features.catalogue import SCORER_FEATURES, load_plugin, note_missing_ranges
from ...features.signal_tables import with_tables_read
from ...markets import Market
from ..policy import Policy
from .catalogue import NETWORKS, PER_LANE
from .ensemble import as_one
from .trainer import Trainer
from .training_loop import Training
from .validation import explain
from .workspace import take_offer

logger = logging.getLogger(__name__)

_FEWEST_TO_VALIDATE_ON = 10
_ABOUT_RISK = ("variance", "mean-variance", "tracking-error", "differential-sharpe")
PER_LANE_DEFAULTS = {"rollout_steps": 16, "validation": 0.4, "checkpoint_every": 65_536}
RISK_DEFAULTS = {
    "steps": 24_000,
    "lanes": 48,
    "rollout_steps": 4,
    "learning_rate": 0.02,
    "checkpoint_every": 3_000,
}


@settings
class Learner(LearnerSettings, Policy):
    """An agent that learns in the env. Subclasses supply the trainer."""

    can_be_saved = True
    suited_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The defaults that differ with the network `risk`, and with those that run `per-lane`."""

    @model_validator(mode="before")
    @classmethod
    def _suit_the_reward_and_network(cls, arguments: Any) -> Any:
        given = dict(arguments.kwargs or {})
        network, reward = (given.get(name, options_of(cls)[name].default) for name in ("network", "reward"))
        if network == "auto":
            given["network"] = network = "risk" if REWARDS.built_in_name(reward) in _ABOUT_RISK else "mlp"
        name = NETWORKS.built_in_name(network)
        suited = cls.suited_defaults.get("per-lane" if name in PER_LANE else name, {})
        users = {key for base in cls.__mro__ if not is_ours(base) for key in vars(base)}
        return ArgsKwargs(arguments.args, {key: suited[key] for key in suited.keys() - users} | given)

    def __post_init__(self) -> None:
        if isinstance(network := NETWORKS.make(self.network)[1], nn.Module) or not callable(network):
            raise ValueError(
                "The network must be a name, or a class of torch module that is built as Net(features)"
            )

    @property
    def lanes_per_day(self) -> int:
        return 1

    def lanes_for(self, scenario: Scenario) -> int:
        return self.lanes

    def trainer(self, env: BatchedEnv) -> Trainer:
        raise NotImplementedError

    def portable(self) -> Self:
        specs = with_tables_read(self.features)
        features = tuple(load_plugin(spec) if names_a_file(spec) else spec for spec in specs)
        reward, network = REWARDS.portable(self.reward), NETWORKS.portable(self.network)
        return with_values(self, reward=reward, network=network, features=features)

    def history(self, market: Market) -> int:
        return history_needed(self, market)

    def interface(self, scenario: Scenario) -> Interface:
        if self.network == "flat":
            return fit_interface(scenario, self, "full")
        if self.network == "shared":
            return fit_interface(
                scenario, with_values(self, features=(*self.features, "available")), "summary"
            )
        specs = with_tables_read(self.features)
        named = [name for spec in specs for name in (SCORER_FEATURES if spec == "default" else [spec])]
        last = ("benchmark_weight", "available")
        features = (*(spec for spec in named if spec not in ("holdings", *last)), *last)
        return fit_interface(scenario, with_values(self, features=features), "market")

    def fit(self, scenario: Scenario) -> Policy:
        interface, (workspace, callback) = self.interface(scenario), take_offer()
        note_missing_ranges(interface.features, scenario.market)
        self._require_memory(interface)
        validates = round(len(scenario.days) * self.validation) >= _FEWEST_TO_VALIDATE_ON
        if self.validation and not validates:
            note("The window is too short to validate on, so all that was learned is held.")
        files = {name: with_full_path(getattr(self, name)) for name in ("reward", "network")}
        learner = with_values(self, **files, validation=self.validation * validates)
        seeds = range(scenario.seed, scenario.seed + self.seeds)
        jobs = [Training(learner, scenario, interface, seed, workspace, callback).run for seed in seeds]
        agents = run_each(jobs, "Training seeds", in_parallel=scenario.device.type == "cpu" and not callback)
        for seed, agent in zip(seeds, agents, strict=True) if validates else ():
            logger.info("Seed %d: %s", seed, explain(agent.log, long_short=self.long_short))
        return as_one(agents)

    def _require_memory(self, interface: Interface) -> None:
        assets, steps = len(interface.assets), self.lanes * self.rollout_steps
        inputs = interface.rows * assets
        per_step = inputs if self.network in PER_LANE else 8 * assets
        require_memory(per_step * steps, "A rollout", "Use the default network, or fewer --lanes.")
        # Each of about four layers has weights, their gradient and Adam's two moments, and a value for each lane.
        first, per_lane = (inputs, 1) if self.network == "flat" else (interface.rows, assets)
        network = 4 * self.hidden * (4 * (first + self.hidden) + self.lanes * per_lane)
        require_memory(network, "The network", "Lower --hidden.")
