"""Look-up of rewards, features and policies: built in, installed, or in a user's file."""

import hashlib
import importlib.util
import os
import pkgutil
import random
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..errors import FoliogymError, PluginError, unknown
from ..settings import Spec, call_memory, configured, names_a_file
from .records import as_list, describe, installed, missing_plugins, name_of, require_same


class Resolved(NamedTuple):
    name: str
    code: Any
    settings: dict[str, Any]


class Registry:
    """The names of one kind of plug-in. Built-ins are given as `.module:attribute`, and imported on use."""

    def __init__(
        self,
        kind: str,
        entry_point_group: str,
        package: str,
        built_in: Mapping[str, str],
        *,
        builds: bool = True,
    ) -> None:
        """If it `builds`, a class is called with its settings. If not, they are only filled in, as a function's are."""
        self._builds = builds
        self.kind, self._group = kind, entry_point_group
        self.built_in = {name: package + place for name, place in built_in.items()}

    def names(self) -> list[str]:
        return [*self.built_in, *sorted(installed(self._group).names - set(self.built_in))]

    def load(self, name: str) -> Any:
        if name in self.built_in:
            state = random.getstate()  # Stable-Baselines3 imports rich, which draws a random number.
            code = pkgutil.resolve_name(self.built_in[name])
            random.setstate(state)
            return code
        for entry in installed(self._group).select(name=name):
            with plugin_errors(self.kind, name):
                return entry.load()
        raise unknown(self.kind, name, self.names())

    def is_plugin(self, spec: Any) -> bool:
        """Whether this is a user's code: an object, a name in a file, or an installed package's name."""
        if not isinstance(spec, str):
            return spec is not None
        parsed = Spec.parse(spec)
        return parsed.file is not None or (parsed.name not in self.built_in and parsed.name in self.names())

    def built_in_name(self, spec: Any) -> str:
        """The name of what `spec` stands for if that is built in, or else nothing. No user's code is run."""
        named = isinstance(spec, str)
        name = Spec.parse(spec).name if named else self.resolve(getattr(spec, "func", spec)).name
        own = not names_a_file(spec) if named else is_ours(getattr(spec, "func", spec))
        return name if own and name in self.built_in else ""

    def resolve(self, spec: Any) -> Resolved:
        """What a `Spec`'s text, or an object, stands for."""
        if not isinstance(spec, str):
            code = spec if hasattr(spec, "__qualname__") else type(spec)
            place = f"{getattr(code, '__module__', '')}:{code.__qualname__}"
            return Resolved(
                next((name for name, its in self.built_in.items() if its == place), name_of(spec)), spec, {}
            )
        name, file = (parsed := Spec.parse(spec)).name, parsed.file
        return Resolved(
            name, _load_from_file(self.kind, file, name) if file else self.load(name), parsed.settings
        )

    def make(self, spec: Any) -> tuple[str, Any]:
        """The name, and the function or object with its settings applied."""
        name, code, values = self.resolve(spec)
        with plugin_errors(self.kind, name):
            return name, configured(code, values, builds=self._builds)

    def portable(self, spec: Any) -> Any:
        """The code in place of its file's name, for workers that cannot see the file."""
        return self.make(spec)[1] if names_a_file(spec) else spec

    def record_of(self, spec: Any) -> Any:
        """`describe` for a plug-in, however it is given. A built-in name stays as it is."""
        if not self.is_plugin(spec) or not (isinstance(spec, str) or callable(spec)):
            return spec
        name, code = self.make(spec) if isinstance(spec, str) else (name_of(spec), spec)
        return describe(code) | {"name": name}

    def named_again(self, recorded: Any, given: Any, option: str) -> Any:
        """The one of the plug-ins `given` that a run has `recorded`. If none is, the refusal names `option`."""
        for spec in as_list(given) if isinstance(recorded, dict) else ():
            if isinstance(offered := self.record_of(spec), dict) and offered["name"] == recorded["name"]:
                require_same(recorded, offered, option)
                return spec
        raise missing_plugins({option: [recorded]})


def is_ours(code: Any) -> bool:
    """Whether foliogym defines this function, class or object, so that its tests vouch for it."""
    return getattr(code, "__module__", "").startswith("foliogym.")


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


def _load_from_file(kind: str, path: Path, name: str) -> Any:
    if not name:
        raise PluginError(f"Name the {kind} in the file, as in {path}:NAME.")
    if not path.is_file():
        raise PluginError(f"There is no file {path} for the {kind} '{name}'.")
    modules, file = call_memory.get({}), path.resolve()
    with plugin_errors(kind, name):
        module = modules[file] = modules.get(file) or _run_file(file)
    if not hasattr(module, name):
        defined = [
            key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
        ]
        raise unknown(f"{kind} in {path.name}", name, defined)
    return getattr(module, name)


def _run_file(path: Path) -> ModuleType:
    """At its top, a file may import its neighbours, as a script can."""
    import cloudpickle

    name = "foliogym_plugin_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    imported = set(sys.modules)
    sys.path.append(str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        del sys.path[-1 - sys.path[::-1].index(str(path.parent))]
    # Worker processes cannot import it by name, so its code travels with their jobs.
    cloudpickle.register_pickle_by_value(module)
    for new in sys.modules.keys() - imported:
        place, file = path.parent.joinpath(*new.split(".")), getattr(sys.modules[new], "__file__", None)
        own_files = place.with_suffix(".py"), place / "__init__.py"
        if Path(file).resolve() in own_files if file else place.is_dir():
            cloudpickle.register_pickle_by_value(sys.modules[new])
    return module
