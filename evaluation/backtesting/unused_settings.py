"""Refusing the settings that a backtest would take and then ignore."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...agents import Policy, Run
from ...core.errors import SettingError, UnusedSettingError
from ...envs import REWARDS
from ...features import FEATURES


def refuse_unused_plugins(policies: Mapping[str, Policy], features: Sequence[Any], reward: Any) -> None:
    """`--features` and `--reward` may only repeat what a saved run was trained with."""
    runs = [policy for policy in policies.values() if isinstance(policy, Run)]
    for name, specs, registry in (
        ("features", features, FEATURES),
        ("reward", [reward] if reward else [], REWARDS),
    ):
        recorded = [run.record["settings"].get(name) for run in runs]
        # A config's top-level key may also repeat what an agent that is fitted here was given.
        own = [
            getattr(policy, name)
            for policy in policies.values()
            if policy.needs_fit and hasattr(policy, name)
        ]
        if own and all(value == (tuple(specs) if name == "features" else reward) for value in own):
            continue
        known = {_name(one) for value in recorded for one in (value if isinstance(value, list) else [value])}
        if not (unused := [one for spec in specs if (one := _name(registry.record_of(spec))) not in known]):
            continue
        for label, policy in policies.items():
            if policy.needs_fit and hasattr(policy, name):
                raise SettingError(
                    f"--{name} only supplies the plug-ins of saved runs. Write {label}:{name}=... or use train."
                )
        if any(value is not None for value in recorded):
            raise SettingError(
                f"No run was trained with --{name} {unused[0]}, and a backtest cannot change that."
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


def _name(record: Any) -> str:
    return record["name"] if isinstance(record, dict) else str(getattr(record, "name", record))
