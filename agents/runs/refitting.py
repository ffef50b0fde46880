"""From a saved run back to the agent that it was before training."""

from collections.abc import Sequence
from typing import Any

from ...core.errors import RunError
from ...core.plugins.records import require_same
from ...core.plugins.registry import is_file_spec
from ...envs import REWARDS
from ...features import FEATURES
from ..catalogue import POLICIES, make_policy
from ..policy import Policy
from .resuming import missing_plugins
from .run import Run


def untrained(run: Run, features: Sequence[Any], reward: Any) -> Policy:
    """The run's agent with its recorded settings. Its plug-ins must be given again."""
    if run.record["agent"] not in POLICIES.built_in:
        raise RunError(f"{run.name} is not one of foliogym's agents. Pass the policy itself, unfitted.")
    offered = {"features": [(FEATURES.record_of(spec), spec) for spec in features]}
    offered["reward"] = [(REWARDS.record_of(reward), reward)]

    def restored(value: Any, setting: str) -> Any:
        if isinstance(value, list):
            return [restored(part, setting) for part in value]
        if isinstance(value, dict) and "digest" in value:
            for described, spec in offered.get(setting, ()):
                if isinstance(described, dict) and described["name"] == value["name"]:
                    require_same(value, described, setting)
                    return spec
            raise missing_plugins({setting: [value]})
        if isinstance(value, str) and is_file_spec(value):
            raise missing_plugins({setting: [value]})
        return value

    settings = {name: restored(value, name) for name, value in run.record["settings"].items()}
    return make_policy(run.record["agent"], settings=settings)[1]
