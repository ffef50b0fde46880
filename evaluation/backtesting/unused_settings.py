"""Refusing the settings that a backtest would take and then ignore."""

from collections.abc import Mapping
from typing import Any

from ...agents import Policy, Run
from ...agents.runs.record import REGISTRIES
from ...agents.runs.signals import recorded_signals
from ...core.errors import SettingError, UnusedSettingError
from ...core.plugins import as_list
from ...core.settings import RunPlugins
from ...features.saved_signals import ambiguous, replacements, tables_among
from ...features.signal_tables import is_table


def refuse_unused_plugins(
    policies: Mapping[str, Policy], runs: Mapping[str, Run], plugins: RunPlugins, reward: Any
) -> None:
    """`--features`, `--reward`, `--network` and `--agent` may only repeat what a saved run was trained with."""
    if plugins.agent is not None and not any(run.agent_class for run in runs.values()):
        raise UnusedSettingError("agent", "it only supplies your own class to a saved run of it")
    for name, value in (("features", plugins.features), ("reward", reward), ("network", plugins.network)):
        recorded = [run.record.settings.get(name) for run in runs.values()]
        # A config's top-level key may also repeat what an agent that is fitted here was given.
        own = {
            label: getattr(one, name)
            for label, one in policies.items()
            if one.needs_fit and hasattr(one, name)
        }
        if not value or (own and all(_same(its, value) for its in own.values())):
            continue
        known = {_name(one) for its in recorded for one in as_list(its)}
        named = {_name(REGISTRIES[name].record_of(spec)) for spec in as_list(value) if not is_table(spec)}
        for unused in [*sorted(named - known), *_unused_tables(as_list(value), runs)]:
            for label in own:
                raise SettingError(
                    f"--{name} only supplies the plug-ins of saved runs. Write {label}:{name}=... or use train."
                )
            if any(its is not None for its in recorded):
                raise SettingError(
                    f"No run was trained with --{name} {unused}, and a backtest cannot change that."
                )
            raise UnusedSettingError(name, "it only supplies the plug-ins of saved runs")


def refuse_idle_cluster(policies: Mapping[str, Policy], cluster: str | None) -> None:
    if cluster and not any(policy.needs_fit for policy in policies.values()):
        raise UnusedSettingError("cluster", "no policy needs fitting")


def refuse_unrefitted(policies: Mapping[str, Policy]) -> None:
    for label, policy in policies.items():
        if policy.fitted_until is not None:
            raise SettingError(
                f"{label} is fitted already, and --walk-forward cannot fit it again. "
                "Pass an agent by name or a saved run, or leave out --walk-forward."
            )


def _unused_tables(specs: list[Any], runs: Mapping[str, Run]) -> list[str]:
    """The tables that supply no run's signal. One that would stand for different signals is refused."""
    tables, unused = tables_among(specs), []
    supplied = [(records, replacements(records, tables)) for records in map(recorded_signals, runs.values())]
    for table in tables:
        used = [one for records, found in supplied for one in records if found.get(one["name"]) is table]
        names = sorted({one["name"] for one in used})
        if len(names) > 1 and not all(table.has(one["name"], one["layout"]) for one in used):
            raise ambiguous([table], names)
        unused += [] if used else [table.file or table.name]
    return unused


def _same(one: Any, other: Any) -> bool:
    """As `==`, which a DataFrame answers cell by cell."""
    left, right = as_list(one), as_list(other)
    return len(left) == len(right) and all(
        a is b or (not hasattr(a, "shape") and not hasattr(b, "shape") and a == b)
        for a, b in zip(left, right, strict=True)
    )


def _name(record: Any) -> str:
    return record["name"] if isinstance(record, dict) else str(getattr(record, "name", record))
