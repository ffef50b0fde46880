"""Look-up of rewards, features and policies: built in, installed, or in a user's file."""

import hashlib
import importlib
import importlib.util
import json
import os
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from ..errors import FoliogymError, PluginError, unknown
from ..settings.declaring import configured, parse_pairs
from .records import describe

# A file may also be a setting's value, as in ppo:reward=my.py:cautious.
_FILE_SPEC = re.compile(r"(?![\w-]+:\w+=)(?P<path>.+?\.py)(?::(?P<name>[^:]*))?(?::(?P<settings>.*))?")


class Registry:
    """The names of one kind of plug-in. Built-ins are given as `module:attribute` and imported on use."""

    def __init__(self, kind: str, entry_point_group: str, package: str, built_in: Mapping[str, str]) -> None:
        self.kind = kind
        self.built_in = built_in
        self._group = entry_point_group
        self._package = package

    def names(self) -> list[str]:
        return [*self.built_in, *self.installed()]

    def installed(self) -> list[str]:
        return sorted(_entry_points(self._group).names - set(self.built_in))

    def load(self, name: str) -> Any:
        if name in self.built_in:
            module, attribute = self.built_in[name].split(":")
            return getattr(importlib.import_module(module, self._package), attribute)
        for entry in _entry_points(self._group).select(name=name):
            with plugin_errors(self.kind, name):
                return entry.load()
        raise unknown(self.kind, name, self.names())

    def record_of(self, spec: Any) -> Any:
        """`describe` for a plug-in, however it is given. A built-in name stays as it is."""
        if not isinstance(spec, str):
            return describe(spec) if callable(spec) else spec
        if not is_file_spec(spec) and spec.partition(":")[0] not in self.installed():
            return spec
        name, plugin, values = self.resolve(spec)
        with plugin_errors(self.kind, name):
            return describe(configured(plugin, values)) | {"name": name}

    def resolve(self, spec: str) -> tuple[str, Any, dict[str, Any]]:
        """The name, object and settings that `name[:settings]` or `file.py:name[:settings]` stands for."""
        if match := _FILE_SPEC.fullmatch(spec):
            name, settings = match["name"], match["settings"] or ""
            return name, _load_from_file(self.kind, Path(match["path"]), name), parse_pairs(settings)
        name, _, settings = spec.partition(":")
        return name, self.load(name), parse_pairs(settings)


@cache
def _entry_points(group: str) -> EntryPoints:
    return entry_points(group=group)  # Reads every installed package's metadata.


def is_file_spec(spec: str) -> bool:
    return _FILE_SPEC.fullmatch(spec) is not None


def absolute(spec: Any) -> Any:
    """The same plug-in, named so that a process in another folder finds it."""
    match = _FILE_SPEC.fullmatch(spec) if isinstance(spec, str) else None
    return f"{Path(match['path']).expanduser().resolve()}{spec[match.end('path') :]}" if match else spec


def with_settings(spec: str, values: Mapping[str, Any]) -> str:
    """The spec with these settings added to its own, or in their place."""
    match = _FILE_SPEC.fullmatch(spec)
    name, own = (spec[: match.end("name")], match["settings"]) if match else spec.partition(":")[::2]
    texts = {
        key: absolute(value) if isinstance(value, str) else json.dumps(value)
        for key, value in {**parse_pairs(own or ""), **values}.items()
    }
    return f"{name}:{','.join(f'{key}={text}' for key, text in texts.items())}"


@contextmanager
def plugin_errors(kind: str, name: str) -> Iterator[None]:
    """Turn a crash inside a user's code into an error that names the plug-in and the line."""
    try:
        yield
    except FoliogymError:
        raise
    except Exception as error:
        ours = (str(Path(__file__).parents[2] / folder) for folder in ("core", "features", "envs", "agents"))
        not_theirs = (*(folder + os.sep for folder in (*ours, sys.prefix, sys.base_prefix)), "<frozen")
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(not_theirs)
        ]
        place = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
        raise PluginError(f"The {kind} '{name}' failed{place}: {type(error).__name__}: {error}") from error


def _load_from_file(kind: str, path: Path, name: str | None) -> Any:
    path = path.expanduser()
    if not name:
        raise PluginError(f"Name the {kind} in the file, as in {path}:NAME.")
    if not path.is_file():
        raise PluginError(f"There is no file {path} for the {kind} '{name}'.")
    path = path.resolve()
    module_name = "foliogym_plugin_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec and spec.loader
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    # A plug-in may import its neighbours, as a script can.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    imported = set(sys.modules)
    with plugin_errors(kind, name):
        spec.loader.exec_module(module)
    # Worker processes cannot import it by name, so its code travels with their jobs.
    import cloudpickle

    cloudpickle.register_pickle_by_value(module)
    for new in sys.modules.keys() - imported:
        beside = (path.parent / f"{new}.py", path.parent / new / "__init__.py")
        if Path(getattr(sys.modules[new], "__file__", None) or "").resolve() in beside:
            cloudpickle.register_pickle_by_value(sys.modules[new])
    if not hasattr(module, name):
        defined = [
            key for key, value in vars(module).items() if getattr(value, "__module__", "") == module_name
        ]
        raise unknown(f"{kind} in {path.name}", name, defined)
    return getattr(module, name)
