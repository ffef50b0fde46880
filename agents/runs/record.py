"""The form of `run.json`.

Format 2 added the term `cash_unit`, the dates' part of the digest, `data.last_day`, `agent_plugin`, and one past
decision to each lane of a checkpoint. Format 1 is read as it is.
"""

import uuid
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, Field

from ...core.plugins import describe, describe_class
from ...core.settings import AgentSettings, StoredDay, Tuned, has_own_init, names_a_file, values_of
from ...envs import REWARDS, Scenario
from ...features import FEATURES
from ...features.catalogue import with_signals
from ...features.saved_signals import is_recorded_signal, record_of
from ...features.signals import Signal
from ..policy import Policy
from ..registry import POLICIES
from ..rl.catalogue import NETWORKS

FORMAT = 2
REGISTRIES = {"features": FEATURES, "reward": REWARDS, "network": NETWORKS}
"""The settings of an agent that can name plug-ins."""

_LIBRARIES = ("foliogym", "torch", "stable-baselines3", "gymnasium", "stockstats", "numpy", "pandas")


class DataRecord(BaseModel, strict=True):
    source: str | None
    reading: dict[str, Any]
    assets: list[str] = Field(min_length=1)
    selected: bool
    start: StoredDay
    end: StoredDay
    periods_per_year: float = Field(gt=0)
    digest: str
    last_day: str | None = None
    """Of all the data, with the days that were kept back."""
    tables: dict[str, str] = {}
    """By term, the digest of the file that it names."""


class RunRecord(BaseModel, strict=True):
    """What a run was trained on and with. The file adds the fitted `policy`, and the name of its `weights`."""

    format: int = FORMAT
    training_id: str = Field(pattern="^[0-9a-f]{8}$")
    agent: str
    agent_plugin: dict[str, Any] | None = None
    """The class, if it is a user's."""
    settings: dict[str, Any]
    """With a name and digest in place of each plug-in and signal."""
    seed: int = Field(ge=0, lt=2**31)
    terms: dict[str, Any]
    data: DataRecord
    versions: dict[str, str] = {}
    trials: int = Field(default=0, ge=0)
    tuned_until: str | None = None

    @property
    def needed_agent(self) -> Any:
        """What the user must name again to train it further; None for a built-in agent."""
        return self.agent_plugin or (None if self.agent in POLICIES.built_in else self.agent)


def record_training(name: str, agent: Policy, scenario: Scenario, last_day: str, tuned: Tuned) -> RunRecord:
    market = scenario.market
    data = DataRecord(
        source=market.source,
        reading=dict(market.reading),
        assets=list(market.assets),
        selected=market.assets != market.known_assets,
        start=market.day(scenario.first + 1),
        end=market.day(-1),
        periods_per_year=market.periods_per_year,
        digest=market.digest,
        last_day=last_day,
        tables=scenario.table_digests,
    )
    values = values_of(agent)
    if isinstance(agent, AgentSettings):
        specs = with_signals(agent.features, market)
        values["features"] = [record_of(one, data.end) if isinstance(one, Signal) else one for one in specs]
    plugin = describe(agent) if has_own_init(type(agent)) else describe_class(type(agent))
    return RunRecord(
        training_id=uuid.uuid4().hex[:8],
        agent=name,
        agent_plugin=plugin | {"name": name} if agent.is_plugin else None,
        settings={key: _recorded(key, value) for key, value in values.items()},
        seed=scenario.seed,
        terms=values_of(scenario.terms),
        data=data,
        versions={library: version(library) for library in _LIBRARIES},
        **values_of(tuned),
    )


def is_recorded_plugin(value: Any) -> bool:
    return (isinstance(value, dict) and "digest" in value and not is_recorded_signal(value)) or names_a_file(
        value
    )


def _recorded(setting: str, value: Any) -> Any:
    if is_recorded_signal(value):
        return value
    if isinstance(value, tuple | list):
        return [_recorded(setting, item) for item in value]
    if isinstance(value, dict):
        return {key: _recorded(setting, item) for key, item in value.items()}
    if setting in REGISTRIES:
        return REGISTRIES[setting].record_of(value)
    return describe(value) if callable(value) else value
