"""From whatever the user calls a policy to a labelled `Policy`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.errors import RunError, SettingError, some_of, unknown
from ..core.plugins.records import name_of
from ..core.plugins.registry import Registry, is_file_spec, plugin_errors
from ..core.settings.declaring import build, configured, values_of
from . import hedge, online, qd, rl
from .adapters import CustomPolicy
from .baselines.fixed import Fixed
from .baselines.skfolio_policies import Rolling, Skfolio, is_optimiser
from .policy import Policy
from .rl.outside_models import ModelPolicy
from .runs.folder import holds_a_run
from .runs.run import Run, load_run
from .weight_table import WeightTable

POLICIES = Registry(
    "policy",
    "foliogym.policies",
    __package__ or "",
    {
        "equal": ".baselines.fixed:Equal",
        "hold": ".baselines.fixed:Hold",
        "fixed": ".baselines.fixed:Fixed",
        "random": ".baselines.fixed:Random",
        "min-variance": ".baselines.min_variance:MinVariance",
        "hrp": ".baselines.skfolio_policies:HRP",
        "skfolio": ".baselines.skfolio_policies:Skfolio",
        **online.NAMES,
        **rl.NAMES,
        "oracle": ".baselines.oracle:Oracle",
        **qd.NAMES,
        **hedge.NAMES,
    },
)

GROUPS: Mapping[str, Sequence[str]] = online.GROUPS
"""Names that stand for several policies in a list."""

_TABLE_SUFFIXES = (".csv", ".gz", ".parquet")
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def make_policy(
    spec: Any, features: Sequence[Any] = (), settings: Mapping[str, Any] = {}
) -> tuple[str, Policy]:
    """A policy and its name.

    `spec` is a name with any settings (`eg:eta=0.01`), a saved run's folder, a file of weights,
    `file.py:name`, a DataFrame of weights, a Stable-Baselines3 model, a skfolio optimiser, a function,
    a class or a `Policy`. `features` are the plug-ins that a saved run needs.
    """
    if isinstance(spec, pd.DataFrame):
        return "weights", WeightTable.of(spec)
    if hasattr(spec, "predict") and hasattr(spec, "observation_space"):
        return type(spec).__name__.lower(), ModelPolicy(spec)
    if isinstance(spec, Run):
        return spec.name, spec
    if not isinstance(spec, str | os.PathLike):
        return _from_code(_built_in_name(spec) or name_of(spec), spec, dict(settings))

    text, path = os.fspath(spec), Path(spec).expanduser()
    if isinstance(spec, str) and (is_file_spec(text) or text.partition(":")[0] in POLICIES.names()):
        name, code, values = POLICIES.resolve(text)
        return _from_code(name, code, {**values, **settings})
    if isinstance(spec, str) and (group := text.partition(":")[0]) in GROUPS:
        raise SettingError(
            f"'{group}' is a group, which takes no settings or label and works only in a backtest's list. "
            f"Name one of {some_of(GROUPS[group], 30)}."
        )
    if path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir():
        return path.name.partition(".")[0], WeightTable.read(path)
    if path.suffix == ".zip":
        raise RunError(
            f"{path} is not opened, since that would run code in it. Load it in Python for `backtest`."
        )
    if path.exists() or len(path.parts) > 1:
        run = load_run(path, features=features)
        return run.name, run
    raise unknown("policy", text.partition(":")[0], [*POLICIES.names(), *GROUPS])


def label_policies(
    specs: Iterable[Any] | Mapping[str, Any], features: Sequence[Any] = ()
) -> dict[str, Policy]:
    """Policies by label: unique in any letter case, and safe as a file name."""
    given = list(specs.values() if isinstance(specs, Mapping) else specs)
    for spec in given:
        _refuse_two_meanings(spec)
    if isinstance(specs, Mapping):
        named = [(str(label), make_policy(spec, features)[1]) for label, spec in specs.items()]
    else:
        named = [make_policy(spec, features) for spec in _without_groups(given)]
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


def _from_code(name: str, code: Any, values: dict[str, Any]) -> tuple[str, Policy]:
    if is_optimiser(code):
        code, values = Skfolio, {"optimiser": code, **values}
    if isinstance(code, type) and issubclass(code, Rolling):
        return name, code.with_settings(values)
    if code is Fixed:
        return name, build(Fixed, {"weights": values})
    if getattr(code, "__module__", "").startswith(f"{__package__}."):
        if isinstance(code, type):
            return name, build(code, _with_preset(code, values))
        return name, build(type(code), values_of(code) | _with_preset(type(code), values)) if values else code
    if not (callable(code) or hasattr(code, "plan") or hasattr(code, "act")):
        raise SettingError(f"A {type(code).__name__} is not a policy. See `foliogym list`.")
    with plugin_errors("policy", name):
        return name, CustomPolicy(name, configured(code, values))


def _with_preset(cls: type[Policy], values: dict[str, Any]) -> dict[str, Any]:
    values = dict(values)
    if (preset := values.pop("preset", None)) is None:
        return values
    if preset not in cls.presets:
        raise unknown("preset", str(preset), cls.presets)
    return {**cls.presets[preset], **values}


def _built_in_name(policy: Any) -> str | None:
    cls = policy if isinstance(policy, type) else type(policy)
    place = f"{cls.__module__.removeprefix(__package__ or '')}:{cls.__name__}"
    return next((name for name, known in POLICIES.built_in.items() if known == place), None)
