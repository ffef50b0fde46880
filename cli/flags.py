"""Flags and TOML keys, both made from the `settings` classes."""

import inspect
import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from ..core.errors import SettingError, UnusedSettingError, unknown
from ..core.settings.agents import PPOSettings
from ..core.settings.declaring import build_each, options_of, values_of
from ..core.settings.reading import Reading
from ..core.settings.shared import Cluster, DataSettings, Runtime, Terms, Window

Command = Callable[..., None]

OnePolicy = Annotated[
    str,
    Parameter(
        help="A name (eg), one with settings (eg:eta=0.01), a run's folder or a plug-in (my.py:MyPolicy)."
    ),
]

SHARED = {"Data": [DataSettings, Window, Reading], "Terms of trading": [Terms], "Runtime": [Runtime, Cluster]}

_all_keys: set[str] = {"policies"}
_commands: set[str] = set()


def only(policies: Sequence[str]) -> str:
    if len(policies) != 1:
        raise SettingError(f"Name one policy, not {len(policies)}.")
    return policies[0]


def with_flags(
    groups: Mapping[str, Sequence[type]], *, takes_policies: bool = False
) -> Callable[[Command], Command]:
    """Give a command `--config` and a flag for each field of these classes.

    The command receives only what the user gave, so that a saved run or a preset can supply the rest.
    One that `takes_policies` gets the file's list `policies` when it is given no arguments.
    """
    classes = [cls for members in groups.values() for cls in members]
    keys = {name for cls in classes for name in options_of(cls)}
    _all_keys.update(keys)

    def decorate(command: Command) -> Command:
        _commands.add(command.__name__)

        def run(*arguments: str, config: Path | None = None, **flags: Any) -> None:
            written, shared = _read_config(config, command.__name__, keys)
            given = {key: value for key, value in written.items() if key in keys} | flags
            if takes_policies and not arguments:
                arguments = tuple(written.get("policies", ()))
            _refuse_dropped_settings(arguments, written.keys() - keys)
            checked = {
                name: value
                for built in build_each(given, *classes)
                for name, value in values_of(built).items()
            }
            _call(command, arguments, {name: checked[name] for name in given}, shared - flags.keys())

        parameters = [
            p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD
        ]
        panels = {title: Group.create_ordered(title) for title in groups}
        config_help = "TOML file whose keys are these options' names. Flags override it."
        parameters.append(
            _keyword("config", Path, Parameter(help=config_help, group=next(iter(panels.values()))))
        )
        for title, members in groups.items():
            parameters += [
                _flag(name, field, panels[title])
                for cls in members
                for name, field in options_of(cls).items()
            ]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportFunctionMemberAccess]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _call(command: Command, arguments: Sequence[str], options: dict[str, Any], shared: set[str]) -> None:
    """A `shared` key may be meant for another command, so it is left out if this one has no use for it."""
    try:
        return command(*arguments, **options)
    except UnusedSettingError as error:  # It comes before the data is read.
        if error.name not in shared & options.keys():
            raise
        options = {name: value for name, value in options.items() if name != error.name}
    return _call(command, arguments, options, shared)


def _refuse_dropped_settings(policies: Sequence[str], other_keys: Collection[str]) -> None:
    """A file's settings for `train` do not reach an agent that another command fits, as its user would expect."""
    if not (for_training := {*options_of(PPOSettings), "preset"}.intersection(other_keys)):
        return
    from ..agents import POLICIES, Policy

    for spec in policies:
        name = spec.partition(":")[0]
        if name in POLICIES.built_in and (cls := POLICIES.load(name)).fit is not Policy.fit:
            for key in sorted(for_training & {*options_of(cls), "preset"} - POLICIES.resolve(spec)[2].keys()):
                raise SettingError(
                    f"The config's {key} is for train, and would not reach the {name} that is fitted here. "
                    f"Write {name}:{key}=..., or move the key under [train]."
                )


def _flag(name: str, field: Any, group: Group) -> inspect.Parameter:
    if field.annotation is bool:
        return _keyword(name, bool, Parameter(help=field.description, group=group))
    default = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    text = field.description if default in (None, "") else f"{field.description} Default: {default}."
    return _keyword(name, str, Parameter(help=text, group=group))


def _keyword(name: str, kind: type, parameter: Parameter) -> inspect.Parameter:
    annotation = Annotated[kind | None, parameter, Parameter(show_default=False, metavar="")]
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
