"""What a saved run records of a plug-in, and how that is held against the one given later."""

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from functools import cache, partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from ..errors import RunError, flag
from ..notes import note
from ..quoting import as_typed
from ..settings import Spec


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def name_of(plugin: Any) -> str:
    plugin = plugin.func if isinstance(plugin, partial) else plugin
    return getattr(plugin, "__name__", type(plugin).__name__).strip("<>")


def describe(plugin: Any) -> dict[str, Any]:
    """What a saved run records of a plug-in: its name, file and settings, and a digest of its source."""
    plugin, values = (plugin.func, plugin.keywords) if isinstance(plugin, partial) else (plugin, {})
    code = plugin if inspect.isroutine(plugin) or inspect.isclass(plugin) else type(plugin)
    try:
        parameters = inspect.signature(code.__init__ if isinstance(code, type) else code).parameters
    except ValueError:  # Written in C.
        parameters = {}
    settings = {
        name: values.get(name, one.default if code is plugin else getattr(plugin, name, one.default))
        for name, one in parameters.items()
    }
    try:
        file = inspect.getsourcefile(code)
        digest = hashlib.sha256(inspect.getsource(code).encode()).hexdigest()
    except (OSError, TypeError):  # Typed at a prompt, so there is no source.
        file = digest = None
    plain = {name: value for name, value in settings.items() if isinstance(value, bool | int | float | str)}
    return {"name": name_of(plugin), "file": file, "settings": plain, "digest": digest}


def describe_class(agent: type) -> dict[str, Any]:
    """As `describe`, for a user's agent. Its settings have their own place in a run."""
    return describe(agent) | {"settings": {}}


@cache
def installed(group: str) -> EntryPoints:
    return entry_points(group=f"foliogym.{group}")  # Reads every installed package's metadata.


def as_spec(described: Mapping[str, Any]) -> str:
    """How the command line names a described plug-in, or the table of a signal."""
    if "layout" in described:
        return described["file"] or "SIGNALS.csv"
    by_name = any(
        described["name"] in installed(group).names
        for group in ("rewards", "features", "policies", "networks")
    )
    file = None if by_name else Path(described["file"] or "FILE.py")
    return str(Spec(described["name"], file=file).with_settings(described["settings"]))


def missing_plugins(needed: Mapping[str, Sequence[Any]]) -> RunError:
    """The refusal of a run whose plug-ins, by setting, were not given again."""
    specs = {
        name: [as_spec(one) if isinstance(one, dict) else one for one in own] for name, own in needed.items()
    }
    flags = " ".join(as_typed(flag(name), ",".join(dict.fromkeys(own))) for name, own in specs.items())
    return RunError(f"This run needs a plug-in, and a run never imports code by itself. Add {flags}")


def require_same(recorded: Mapping[str, Any], given: Mapping[str, Any], option: str) -> None:
    """Refuse a plug-in with other settings than a run recorded. Edited code gets a note, as edits are often harmless."""
    if given["settings"] != recorded["settings"]:
        raise RunError(
            f"The run was trained with other settings. Give --{option} {as_typed(as_spec(recorded))}"
        )
    if given["digest"] != recorded["digest"]:
        note(f"The code of '{recorded['name']}' is not the code that the run was trained with.")
