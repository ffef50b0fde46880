"""Data sets that `--data` takes by name, as FAMILY:NAME."""

import importlib

from ..market import Market

# Each module has `load(name) -> Market`.
_FAMILIES: dict[str, str] = {"olps": ".olps", "synthetic": ".synthetic"}


def is_named(data: object) -> bool:
    return isinstance(data, str) and data.partition(":")[0] in _FAMILIES and ":" in data


def load_named(data: str) -> Market:
    family, _, name = data.partition(":")
    return importlib.import_module(_FAMILIES[family], __package__).load(name)
