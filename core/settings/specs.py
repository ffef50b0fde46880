"""The one grammar for naming things: `name`, `name:key=value,...` and `file.py:name:key=value,...`."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import SettingError

# A file may also be a setting's value, as in ppo:reward=my.py:cautious.
_IN_A_FILE = re.compile(r"(?![\w-]+:\w+=)(?P<file>.+?\.py)(?::(?P<name>[^:]*))?(?::(?P<pairs>.*))?")


@dataclass(frozen=True)
class Spec:
    """A policy, reward, feature or data set as the command line names it.

    >>> spec = Spec.parse("direct:features=default,atr_14,steps=1e4")
    >>> spec.name, spec.settings
    ('direct', {'features': 'default,atr_14', 'steps': 10000.0})
    """

    name: str
    pairs: str = ""
    file: Path | None = None

    @classmethod
    def parse(cls, text: str) -> "Spec":
        if match := _IN_A_FILE.fullmatch(text):
            return cls(match["name"] or "", match["pairs"] or "", Path(match["file"]).expanduser())
        name, _, pairs = text.partition(":")
        return cls(name, pairs)

    @property
    def settings(self) -> dict[str, Any]:
        return parse_pairs(self.pairs)

    def with_settings(self, values: Mapping[str, Any]) -> "Spec":
        """With these settings added to its own, or in their place."""
        texts = {
            key: _with_full_paths(key, value) if isinstance(value, str) else json.dumps(value)
            for key, value in {**self.settings, **values}.items()
        }
        return replace(self, pairs=",".join(f"{key}={text}" for key, text in texts.items()))

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.name, self.pairs) if part)


def names_a_file(spec: Any) -> bool:
    return isinstance(spec, str) and Spec.parse(spec).file is not None


def with_full_path(spec: Any) -> Any:
    """The same plug-in, named so that a process in another folder finds it. Anything else stays as it is."""
    match = _IN_A_FILE.fullmatch(spec) if isinstance(spec, str) else None
    return f"{Path(match['file']).expanduser().resolve()}{spec[match.end('file') :]}" if match else spec


def _with_full_paths(key: str, value: str) -> str:
    """`features` is a list, which may name files of signals too."""
    if key != "features":
        return with_full_path(value)
    paths = {part: Path(part.strip()).expanduser() for part in value.split(",")}
    return ",".join(
        str(paths[part].absolute()) if "." in part and paths[part].is_file() else with_full_path(part)
        for part in value.split(",")
    )


def parse_pairs(text: str) -> dict[str, Any]:
    """Read `a=1,b=two,three`, where b is a list. Numbers, true, false and null are converted."""
    pairs: dict[str, Any] = {}
    for pair in filter(str.strip, re.split(r",(?=[^,]*=)", text.strip(", "))):
        # Yahoo has tickers such as GC=F, and a plug-in that is a value has settings of its own.
        name, _, value = (
            part.strip() for part in (pair.partition if re.search("=.*:.*=", pair) else pair.rpartition)("=")
        )
        if not name or not value:
            raise SettingError(f"Expected NAME=VALUE, not '{pair}'.")
        if name in pairs:
            raise SettingError(f"'{name}' is given twice in '{text}'.")
        try:
            pairs[name] = json.loads(value.lower())
        except ValueError:
            pairs[name] = value
    return pairs


def mentions_code(spec: Any) -> bool:
    """Whether it is a plug-in in a file, or has one among its settings."""
    return isinstance(spec, str) and re.search(r"\.py($|[:,])", spec) is not None
