"""A trained network as a policy, and its form in a saved run."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Self

import pandas as pd
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from ...core.compute.seeding import seeded
from ...core.plugins import describe, missing_plugins, require_same
from ...core.settings import RunPlugins, StoredDay
from ...envs.actions import ActionMap
from ...envs.interface import Interface
from ...features import FEATURES, Feature
from ...features.catalogue import built_in_feature, load_plugin
from ..policy import LearningCurve
from .agent import Agent
from .networks import Network, make_network


class _Checkpoint(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, float]  # pyright: ignore[reportIncompatibleVariableOverride]
    steps: int
    kept: bool


class _Record(BaseModel):
    """What `from_record` could take without an error, and then fail on."""

    squashed: bool
    log: list[_Checkpoint]
    assets: list[str]
    covariance: Literal["full", "summary"]
    lookback: int = Field(ge=2, strict=True)
    lag: int = Field(ge=0, strict=True)
    with_cash: bool
    long_short: bool
    scaling: dict[str, tuple[float, float]]
    benchmark: str | dict[str, float]
    seen_until: StoredDay


class NetworkAgent(Agent):
    """Acts on its network's mean action, without the noise of training."""

    def __init__(
        self,
        interface: Interface,
        kind: str,
        hidden: int,
        network: Network,
        *,
        squashed: bool = False,
        log: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.squashed = squashed
        """Whether actions pass through tanh, as those of SAC, TD3 and DDPG do."""
        self.log = list(log)
        """Training's figures at each checkpoint."""
        self.interface, self.kind, self.hidden = interface, kind, hidden
        self.network = copy.deepcopy(network).cpu().requires_grad_(False)
        self.takes_any_assets = kind == "shared"

    def actor(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        return copy.deepcopy(self.network).to(device).actor_function(self.squashed)

    def learning_curve(self) -> LearningCurve | None:
        if not self.log:
            return None
        log = pd.DataFrame(self.log).set_index("steps").rename_axis("Steps")
        return LearningCurve(
            log.rename(columns={"reward": "training"}), int(log.kept.argmax()), "Mean reward"
        )

    def to_record(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        interface = self.interface
        record = {
            "network": self.kind,
            "hidden": self.hidden,
            "squashed": self.squashed,
            "log": self.log,
            "assets": interface.assets,
            "features": [_describe_feature(feature) for feature in interface.features],
            "covariance": interface.covariance,
            "lookback": interface.lookback,
            "lag": interface.lag,
            "with_cash": interface.actions.with_cash,
            "long_short": interface.actions.long_short,
            "scaling": interface.scaling,
            "benchmark": interface.benchmark,
            "seen_until": interface.seen_until,
        }
        return record, self.network.state_dict()

    @classmethod
    def from_record(cls, record: dict[str, Any], tensors: dict[str, Tensor], plugins: RunPlugins) -> Self:
        given = {one.name: one for one in map(load_plugin, filter(FEATURES.is_plugin, plugins.features))}
        _Record.model_validate(record)
        interface = Interface(
            assets=tuple(record["assets"]),
            features=tuple(_restore_feature(entry, given) for entry in record["features"]),
            covariance=record["covariance"],
            lookback=record["lookback"],
            lag=record["lag"],
            actions=ActionMap(record["with_cash"], record["long_short"]),
            scaling={name: (mean, deviation) for name, (mean, deviation) in record["scaling"].items()},
            benchmark=record["benchmark"],
            seen_until=record["seen_until"],
        )
        with seeded(0, torch.device("cpu")):  # Opening a run must not disturb the caller's random numbers.
            network = make_network(record["network"], interface, record["hidden"])
        network.load_state_dict(tensors)
        kind, hidden, squashed, log = (record[key] for key in ("network", "hidden", "squashed", "log"))
        return cls(interface, kind, hidden, network, squashed=squashed, log=log)


def _describe_feature(feature: Feature) -> dict[str, Any]:
    source = describe(feature.function) if feature.kind == "plug-in" else {}
    return {**source, "name": feature.name, "kind": feature.kind}


def _restore_feature(entry: dict[str, Any], plugins: Mapping[str, Feature]) -> Feature:
    name = entry["name"]
    if entry["kind"] != "plug-in":
        return built_in_feature(name, entry["kind"])
    if name not in plugins:
        raise missing_plugins({"features": [entry]})
    require_same(entry, describe(plugins[name].function), "features")
    return plugins[name]
