"""Flags and TOML keys, both made from the `settings` classes."""

import inspect
import tomllib
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ..core.errors import SettingError, UnusedSettingError, unknown
from ..core.settings import Job, Spec, agents, describe_settings, options_of, reading, settings, shared
from ..core.settings.keywords import Described

Command = Callable[..., None]

OnePolicy = Annotated[
    str,
    Parameter(
        help="A name (eg), one with settings (eg:eta=0.01), a run's folder or a plug-in (my.py:MyPolicy)."
    ),
]

_COMMON, _OWN = "Common options", "More options"
_PANELS = {
    "Days and assets": (shared.Assets, shared.Window),
    "Costs and constraints": (shared.Terms,),
    "Observation, action and reward": (agents.AgentSettings,),
    "Learning": agents.PPOSettings.__mro__,
    "Reading the prices": (reading.Reading,),
    "Hardware and seed": (shared.Runtime, shared.Cluster),
}

_all_keys: set[str] = {"policies"}
_commands: set[str] = set()


def only(policies: Sequence[str]) -> str:
    if len(policies) != 1:
        raise SettingError(f"Name one policy, not {len(policies)}.")
    return policies[0]


@settings
class _OnData(Job):
    data: str | None = None
    """Prices: a file, a folder, a pattern, olps:NAME or synthetic:NAME. Default: a saved run's, or else example data
    of 20 US stocks."""


def with_flags(*groups: type, common: str, takes_policies: bool = False) -> Callable[[Command], Command]:
    """Give a command `--config` and a flag for each field of these classes. The help lists those in `common` first.

    The command receives only what the user gave, so that a saved run or a preset can supply the rest.
    One that `takes_policies` gets the file's list `policies` when it is given no arguments.
    """
    cls: Any = type("Flags", (*groups, _OnData), {})
    described = describe_settings(cls)
    _all_keys.update(keys := described.keys())

    def decorate(command: Command) -> Command:
        _commands.add(command.__name__)

        def run(*arguments: str, config: Path | None = None, **flags: Any) -> None:
            written, for_all = _read_config(config, command.__name__, keys)
            given = {key: value for key, value in written.items() if key in keys} | flags
            if takes_policies and not arguments:
                arguments = tuple(written.get("policies", ()))
            _refuse_dropped_settings(arguments, written.keys() - keys)
            _call(command, arguments, dict(cls.of(given).given), for_all - flags.keys())

        panels = {title: Group.create_ordered(title) for title in (_COMMON, _OWN, *_PANELS)}
        parameters = [
            p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD
        ]
        for name in dict.fromkeys([*common.split(), *keys]):
            title = next(
                (title for title, owners in _PANELS.items() if described[name].owner in owners), _OWN
            )
            parameters.append(
                _flag(name, described[name], panels[_COMMON if name in common.split() else title])
            )
        config = Described(
            Path, None, "TOML file whose keys are these options' names. Flags override it.", cls
        )
        parameters.append(_flag("config", config, panels[_COMMON]))
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _call(command: Command, arguments: Sequence[str], options: dict[str, Any], for_all: set[str]) -> None:
    """A key `for_all` commands may be meant for another command, so it is left out if this one has no use for it."""
    try:
        return command(*arguments, **options)
    except UnusedSettingError as error:  # It comes before the data is read.
        if error.args[0] not in for_all & options.keys():
            raise
        options = {name: value for name, value in options.items() if name != error.args[0]}
    return _call(command, arguments, options, for_all)


def _refuse_dropped_settings(policies: Sequence[str], other_keys: Collection[str]) -> None:
    """A file's settings for `train` do not reach an agent that another command fits, as its user would expect."""
    if not (for_training := {*options_of(agents.PPOSettings), "preset"}.intersection(other_keys)):
        return
    from ..agents import POLICIES

    for spec in policies:
        if not (POLICIES.is_plugin(spec) or Spec.parse(spec).name in POLICIES.built_in):
            continue
        name, cls, own = POLICIES.resolve(spec)
        if getattr(cls, "can_be_saved", False):
            for key in sorted(for_training & {*options_of(cls), "preset"} - own.keys()):
                raise SettingError(
                    f"The config's {key} is for train, and would not reach the {name} that is fitted here. "
                    f"Write {name}:{key}=..., or move the key under [train]."
                )


def _flag(name: str, setting: Described, group: Group) -> inspect.Parameter:
    kind = setting.kind if setting.kind in (bool, Path) else str
    default = ",".join(setting.default) if isinstance(setting.default, tuple) else setting.default
    text = setting.help if default in (None, "") or kind is bool else f"{setting.help} Default: {default}."
    annotation = Annotated[kind | None, Parameter(help=text, group=group, show_default=False, metavar="")]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _read_config(path: Path | None, command: str, keys: Collection[str]) -> tuple[dict[str, Any], set[str]]:
    """The top-level keys, which all commands share, overridden by this command's table; and those still shared."""
    if path is None:
        return {}, set()
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingError(f"Cannot read the config file {path}: {error}") from error
    tables = {name: document.pop(name) for name in _commands if isinstance(document.get(name), dict)}
    values = {key.replace("-", "_"): value for key, value in (document | tables.get(command, {})).items()}
    for key in values.keys() - _all_keys:
        raise unknown(f"key in {path.name},", key, _all_keys)
    own = {key.replace("-", "_") for key in tables.get(command, {})}
    for key in own - {*keys, "policies"}:
        raise SettingError(f"In {path.name}, [{command}] has the key {key}, which {command} does not take.")
    policies = values.get("policies", [])
    if not isinstance(policies, list) or not all(isinstance(policy, str) for policy in policies):
        raise SettingError(
            f'In {path.name}, policies must be a list of names, as in policies = ["eg", "ons"].'
        )
    return values, values.keys() - own
