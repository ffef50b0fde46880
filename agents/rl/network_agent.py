"""A trained network as a policy, and its form in a saved run."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from ...core.compute.seeding import seeded
from ...core.errors import RunError
from ...core.plugins import describe, missing_plugins, require_same
from ...core.settings import RunPlugins, StoredDay
from ...envs.actions import ActionMap
from ...envs.interface import Covariance, Interface
from ...envs.lanes import State
from ...envs.observer import Observer
from ...features import FEATURES, Feature
from ...features.catalogue import built_in_feature, load_plugin, signal_feature
from ...features.saved_signals import is_recorded_signal, record_of, restored
from ...features.signal_tables import is_table
from ...features.signals import Signal
from ..policy import LearningCurve
from .agent import Agent
from .catalogue import NETWORKS, PER_LANE
from .networks import make_network
from .tilts.committee import Committee


class _Checkpoint(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, float]  # pyright: ignore[reportIncompatibleVariableOverride]
    steps: int
    kept: bool


class _Record(BaseModel):
    """What `from_record` could take without an error, and then fail on."""

    squashed: bool
    log: list[_Checkpoint]
    assets: list[str]
    covariance: Covariance
    lookback: int = Field(ge=2, strict=True)
    lag: int = Field(ge=0, strict=True)
    with_cash: bool
    long_short: bool
    scaling: dict[str, tuple[float, float]]
    benchmark: str | dict[str, float]
    seen_until: StoredDay
    window: int = Field(default=1, ge=1, le=1000)
    gross: float | None = None
    folds: int = Field(default=1, ge=1, le=1000)
    reward: str = ""


class Design(NamedTuple):
    """What builds a network again."""

    network: Any
    """A name, or a user's class."""
    hidden: int
    folds: int = 1
    reward: str = ""
    """The name of a built-in one, which tells the risk model which risk is meant."""

    def build(self, interface: Interface) -> Any:
        if self.network in PER_LANE:
            return make_network(self.network, interface, self.hidden)
        return Committee(NETWORKS.make(self.network)[1], interface, self.hidden, self.folds, self.reward)


class NetworkAgent(Agent):
    """Acts on its network's mean action, without the noise of training."""

    def __init__(
        self,
        interface: Interface,
        design: Design,
        network: Any,
        *,
        squashed: bool = False,
        log: Sequence[dict[str, Any]] = (),
    ) -> None:
        self.interface, self.design, self.takes_any_assets = interface, design, design.network != "flat"
        self.network = copy.deepcopy(network).cpu().requires_grad_(False)
        self.squashed = squashed
        """Whether actions pass through tanh, as those of SAC, TD3 and DDPG do."""
        self.log = list(log)
        """Training's figures at each checkpoint."""
        self.share: float = next((row.get("share", 1.0) for row in log if row["kept"]), 1.0)
        """How much of its tilt from the benchmark it holds."""

    @property
    def uses_benchmark(self) -> bool:
        return self.share < 1 or super().uses_benchmark

    def decider(self, observer: Observer) -> Callable[[State], Tensor]:
        if isinstance(self.network, Committee):
            return self.network.decider(observer, self.share)
        return (
            copy.deepcopy(self.network).to(observer.rows.device).decider(observer, self.share, self.squashed)
        )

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
            **self.design._asdict(),
            "network": NETWORKS.record_of(self.design.network),
            "window": interface.window,
            "gross": interface.actions.gross,
            "squashed": self.squashed,
            "log": self.log,
            "assets": interface.assets,
            "features": [_describe_feature(feature, interface.seen_until) for feature in interface.features],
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
        code = [spec for spec in plugins.features if not is_table(spec) and FEATURES.is_plugin(spec)]
        given = {one.name: one for one in map(load_plugin, code)}
        signals = restored(list(filter(is_recorded_signal, record["features"])), plugins.features)
        own = _Record.model_validate(record)
        interface = Interface(
            assets=tuple(record["assets"]),
            features=tuple(_restore_feature(entry, given, signals) for entry in record["features"]),
            covariance=record["covariance"],
            lookback=record["lookback"],
            lag=record["lag"],
            actions=ActionMap(record["with_cash"], record["long_short"], own.gross),
            scaling={name: (mean, deviation) for name, (mean, deviation) in record["scaling"].items()},
            benchmark=record["benchmark"],
            seen_until=record["seen_until"],
            window=own.window,
        )
        if not NETWORKS.built_in_name(spec := record["network"]):
            spec = NETWORKS.named_again(spec, plugins.network, "network")
        design = Design(spec, record["hidden"], own.folds, own.reward)
        with seeded(0, torch.device("cpu")):  # Opening a run must not disturb the caller's random numbers.
            network = design.build(interface)
        try:
            network.load_state_dict(tensors)
        except RuntimeError as error:
            if not NETWORKS.is_plugin(design.network):
                raise
            raise RunError(
                "The run's weights do not fit this network, whose layers have changed since."
            ) from error
        return cls(interface, design, network, squashed=own.squashed, log=record["log"])


def _describe_feature(feature: Feature, until: str) -> dict[str, Any]:
    if isinstance(feature.function, Signal):
        return record_of(feature.function, until)
    source = describe(feature.function) if feature.kind == "plug-in" else {}
    return {**source, "name": feature.name, "kind": feature.kind}


def _restore_feature(
    entry: dict[str, Any], plugins: Mapping[str, Feature], signals: Mapping[str, Signal]
) -> Feature:
    name = entry["name"]
    if name in signals:
        return signal_feature(signals[name])
    if entry["kind"] != "plug-in":
        return built_in_feature(name, entry["kind"])
    if name not in plugins:
        raise missing_plugins({"features": [entry]})
    require_same(entry, describe(plugins[name].function), "features")
    return plugins[name]
