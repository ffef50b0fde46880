"""From a saved run back to the agent that it was before training."""

from collections.abc import Sequence
from typing import Any

from ..core.errors import RunError
from ..core.plugins import is_file_spec, name_of
from .catalogue import POLICIES, make_policy
from .policy import Policy
from .resuming import missing_plugin
from .runs import Run


def untrained(run: Run, plugins: Sequence[Any]) -> Policy:
    """The run's agent with its recorded settings. `plugins` are the features and reward that it used."""
    if run.record["agent"] not in POLICIES.built_in:
        raise RunError(f"{run.name} is not one of foliogym's agents. Pass the policy itself, unfitted.")
    given = {_name(plugin): plugin for plugin in plugins if plugin is not None}

    def restored(value: Any, setting: str) -> Any:
        if isinstance(value, list):
            return [restored(part, setting) for part in value]
        if isinstance(value, dict) and "digest" in value:
            if value["name"] not in given:
                raise missing_plugin(setting, [value])
            return given[value["name"]]
        if isinstance(value, str) and is_file_spec(value):
            raise missing_plugin(setting, [value])
        return value

    settings = {name: restored(value, name) for name, value in run.record["settings"].items()}
    return make_policy(run.record["agent"], settings=settings)[1]


def _name(plugin: Any) -> str:
    if not isinstance(plugin, str):
        return name_of(plugin)
    return plugin.rpartition(".py:")[2].partition(":")[0]
