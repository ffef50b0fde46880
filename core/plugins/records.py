"""What a saved run records of a plug-in, and how that is held against the one given later."""

import hashlib
import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..errors import RunError
from ..notes import note
from ..shell import as_typed


def name_of(plugin: Any) -> str:
    plugin = plugin.func if isinstance(plugin, partial) else plugin
    return getattr(plugin, "__name__", type(plugin).__name__).strip("<>")


def describe(plugin: Any) -> dict[str, Any]:
    """What a saved run records of a plug-in: its name, file and settings, and a digest of its source."""
    plugin, values = (plugin.func, plugin.keywords) if isinstance(plugin, partial) else (plugin, {})
    code = plugin if inspect.isroutine(plugin) or inspect.isclass(plugin) else type(plugin)
    try:
        parameters = inspect.signature(code).parameters
    except ValueError:  # Written in C.
        parameters = {}
    settings = {
        name: values.get(
            name, parameter.default if code is plugin else getattr(plugin, name, parameter.default)
        )
        for name, parameter in parameters.items()
    }
    try:
        file, digest = (
            inspect.getsourcefile(code),
            hashlib.sha256(inspect.getsource(code).encode()).hexdigest(),
        )
    except (OSError, TypeError):  # Typed at a prompt, so there is no source.
        file = digest = None
    plain = {name: value for name, value in settings.items() if isinstance(value, bool | int | float | str)}
    return {"name": name_of(plugin), "file": file, "settings": plain, "digest": digest}


def as_spec(described: Mapping[str, Any]) -> str:
    """How the command line names a described plug-in."""
    settings = ",".join(f"{name}={value}" for name, value in described["settings"].items())
    return f"{described['file'] or 'FILE.py'}:{described['name']}:{settings}".removesuffix(":")


def require_same(recorded: Mapping[str, Any], given: Mapping[str, Any], option: str) -> None:
    """Refuse a plug-in with other settings than a run recorded. Edited code gets a note, as edits are often harmless."""
    if given["settings"] != recorded["settings"]:
        raise RunError(
            f"The run was trained with other settings. Give --{option} {as_typed(as_spec(recorded))}"
        )
    if given["digest"] != recorded["digest"]:
        note(f"The code of '{recorded['name']}' is not the code that the run was trained with.")
