"""From whatever the user calls a policy to a labelled `Policy`."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import RunError, SettingError, some_of, unknown
from ..core.plugins import plugin_errors
from ..core.settings import RunPlugins, Spec, configured, has_own_init, names_a_file, values_of
from .adapters import as_policy
from .baselines.skfolio_policies import Skfolio, is_optimiser
from .policy import Policy
from .registry import GROUPS, POLICIES
from .rl.outside_models import ModelPolicy
from .runs.folder import holds_a_run
from .runs.run import Run, agent_class, load_run
from .runs.signals import with_signals
from .weight_table import WeightTable

_TABLE_SUFFIXES = (".csv", ".gz", ".parquet")
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def make_policy(
    spec: Any, settings: Mapping[str, Any] = {}, plugins: RunPlugins | None = None
) -> tuple[str, Policy]:
    """A policy and its name.

    Args:
        spec: A name with any settings (`eg:eta=0.01`), a saved run's folder, a file of weights, `file.py:name`, a
            DataFrame of weights, a Stable-Baselines3 model, a skfolio optimiser, a function, a class or a `Policy`.
        settings: More settings, which replace those in `spec`.
        plugins: The code that a saved run needs.

    >>> make_policy("eg:eta=0.01")
    ('eg', EG(eta=0.01))
    """
    plugins = plugins or RunPlugins()
    if isinstance(spec, pd.DataFrame):
        return "weights", WeightTable.of(spec)
    if hasattr(spec, "predict") and hasattr(spec, "observation_space"):
        return type(spec).__name__.lower(), ModelPolicy(spec)
    if isinstance(spec, Run):
        named = agent_class(spec.record, plugins.agent)
        return spec.name, with_signals(replace(spec, agent_class=named) if named else spec, plugins.features)
    name = Spec.parse(spec).name if isinstance(spec, str) else None
    if names_a_file(spec) or name in POLICIES.names() or not isinstance(spec, str | os.PathLike):
        name, code, values = POLICIES.resolve(spec)
        return name, _from_code(name, code, {**values, **settings})
    if name and name in GROUPS:
        raise SettingError(
            f"'{name}' is a group, which takes no settings or label and works only in a backtest's list. "
            f"Name one of {some_of(GROUPS[name], 30)}."
        )
    path = Path(spec).expanduser()
    if path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir():
        return path.name.partition(".")[0], WeightTable.read(path)
    if path.suffix == ".zip":
        raise RunError(
            f"{path} is not opened, since that would run code in it. Load it in Python for `backtest`."
        )
    if path.exists() or len(path.parts) > 1:
        run = load_run(path, features=plugins.features, network=plugins.network, agent=plugins.agent)
        return run.name, run
    raise unknown("policy", name or str(spec), [*POLICIES.names(), *GROUPS])


def label_policies(specs: Any, plugins: RunPlugins | None = None) -> dict[str, Policy]:
    """One policy, a list or a mapping, by label: unique in any letter case, and safe as a file name."""
    if isinstance(specs, str | os.PathLike | pd.DataFrame) or not hasattr(specs, "__iter__"):
        specs = [specs]
    given = list(specs.values() if isinstance(specs, Mapping) else specs)
    for spec in given:
        _refuse_two_meanings(spec)
    if isinstance(specs, Mapping):
        named = [(str(label), make_policy(spec, plugins=plugins)[1]) for label, spec in specs.items()]
    else:
        named = [make_policy(spec, plugins=plugins) for spec in _without_groups(given)]
    policies, taken = {}, {"benchmark", "date"}
    for name, policy in named:
        stem = re.sub(r"[^\w.-]+", "_", name).strip("._-")[:80] or "policy"
        label = stem = f"_{stem}" if _WINDOWS_DEVICES.fullmatch(stem) else stem
        number = 1
        while label.lower() in taken:
            number += 1
            label = f"{stem}-{number}"
        taken.add(label.lower())
        policies[label] = policy
    return policies


def _refuse_two_meanings(spec: Any) -> None:
    if isinstance(spec, str) and (spec in POLICIES.names() or spec in GROUPS) and holds_a_run(Path(spec)):
        other = "" if spec in GROUPS else f", or {spec}: for the built-in policy"
        raise SettingError(
            f"'{spec}' is both a name and the folder of a saved run. Write ./{spec} for the run{other}."
        )


def _without_groups(specs: list[Any]) -> Iterator[Any]:
    """The specs, with each group replaced by those of its members that are not there yet."""
    present = {spec for spec in specs if isinstance(spec, str)}
    for spec in specs:
        if isinstance(spec, str) and spec in GROUPS:
            yield from (name for name in GROUPS[spec] if name not in present)
            present.update(GROUPS[spec])
        else:
            yield spec


def _from_code(name: str, code: Any, values: dict[str, Any]) -> Policy:
    if is_optimiser(code):
        code, values = Skfolio, {"optimiser": code, **values}
    if isinstance(code, Policy) and values:
        if has_own_init(type(code)):
            raise SettingError(f"'{name}' is built already, and cannot take other settings. Give its class.")
        preset = code.presets.get(values.get("preset", ""), {})
        code, values = (
            type(code),
            {key: own for key, own in values_of(code).items() if key not in preset} | values,
        )
    with plugin_errors("policy", name):
        if isinstance(code, type) and issubclass(code, Policy):
            return code.from_settings(values)
        return as_policy(name, configured(code, values))
