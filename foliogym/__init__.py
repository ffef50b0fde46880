"""Portfolio allocation: one Gymnasium environment, and one backtest for agents and classical policies.

Start with `load_market`, `train` and `backtest`. Each is imported when it is first used, so this import is quick.
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

# In a clone, the subpackages are this folder's neighbours, and only an installation puts them inside it.
# pyright: reportMissingImports=false
__path__ = pkgutil.extend_path(__path__, __name__)

if TYPE_CHECKING:
    from .agents import Policy, load_run, train
    from .evaluation import allocate, audit, backtest, tune
    from .markets import load_market

__version__ = "0.1.0"
__all__ = [
    "Policy",
    "__version__",
    "allocate",
    "audit",
    "backtest",
    "load_market",
    "load_run",
    "train",
    "tune",
]

_HOMES = {"load_market": "markets", "Policy": "agents", "load_run": "agents", "train": "agents"}

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'foliogym' has no attribute '{name}'")
        return getattr(importlib.import_module(f".{_HOMES.get(name, 'evaluation')}", __name__), name)


def __dir__() -> list[str]:
    return __all__
