"""From a saved run back to the agent that it was before training."""

from typing import Any

from ...core.errors import RunError
from ...core.plugins import as_list, missing_plugins
from ...core.settings import has_own_init, options_of
from ...features.saved_signals import is_recorded_signal
from ...features.signal_tables import is_table
from ..policy import Policy
from ..registry import POLICIES
from .record import REGISTRIES, is_recorded_plugin
from .run import Run
from .signals import signals_of


def untrained(run: Run, given: Any) -> Policy:
    """The run's agent with its recorded settings. `given` has its plug-ins again, as `features` and `reward`."""

    def restored(setting: str, value: Any) -> Any:
        if isinstance(value, list):
            return [restored(setting, part) for part in value]
        if is_recorded_signal(value):
            return signals_of(run)[value["name"]]
        if not is_recorded_plugin(value):
            return value
        if setting in REGISTRIES:
            code = [spec for spec in as_list(getattr(given, setting)) if not is_table(spec)]
            return REGISTRIES[setting].named_again(value, code, setting)
        raise missing_plugins({setting: [value]})

    record, cls = run.record, run.agent_class
    if record.needed_agent and cls is None:
        raise missing_plugins({"agent": [record.needed_agent]})
    if not options_of(cls := cls or POLICIES.load(record.agent)) or has_own_init(cls):
        raise RunError(
            f"{run.name} was built with arguments that a run does not record. Pass the policy itself, unfitted."
        )
    return cls.from_settings({name: restored(name, value) for name, value in record.settings.items()})
