"""`foliogym list`: every name, described by its own docstring."""

import inspect
from dataclasses import MISSING
from typing import Any

from rich.table import Table

from ...agents import POLICIES
from ...agents.registry import GROUPS
from ...agents.rl.catalogue import NETWORKS
from ...core.errors import PluginError
from ...core.plugins import Registry
from ...core.settings import PPOSettings, describe_settings, options_of
from ...envs import REWARDS
from ...features import FEATURES
from ...features.catalogue import FROM_THE_ENV
from .printing import plain_console

_BENCHMARKS = {
    "equal": "Equal weights on all listed assets.",
    "dragon": "The Dragon portfolio: AGG, BIL, DJP, EEM, GLD, IEF, SPY and VIXM.",
    "TICKER": "One asset of the data.",
    "A=0.6,B=0.4": "Fixed weights.",
    "FILE:COLUMN": "Prices from another file.",
}
_OTHER_FEATURES = {
    "NAME": "Any other stockstats indicator (atr_14), or a column of the data.",
    "FILE": "Your own signals (signals.csv): dates by assets, a row for each date and asset, or market-wide series.",
}


def print_listing(kind: str | None) -> None:
    sections = {
        "policies": lambda: _described(POLICIES) | _groups(),
        "rewards": lambda: _described(REWARDS),
        "networks": lambda: _described(NETWORKS),
        "features": lambda: FROM_THE_ENV | _described(FEATURES) | _OTHER_FEATURES,
        "benchmarks": lambda: _BENCHMARKS,
    }
    out = plain_console()
    for title in [kind] if kind else sections:
        table = Table(
            title=title.capitalize(), title_justify="left", title_style="bold", box=None, show_header=False
        )
        table.add_column(style="cyan", no_wrap=True)
        for name, text in sections[title]().items():
            table.add_row(name, text)
        out.print(table, "")


def _groups() -> dict[str, str]:
    return {name: f"A group: {', '.join(members)}." for name, members in GROUPS.items()}


def _described(registry: Registry) -> dict[str, str]:
    texts = {}
    for name in registry.names():
        try:
            code = registry.load(name)
        except PluginError as error:  # One broken package must not hide all other names.
            texts[name] = error.message
            continue
        summary = " ".join((inspect.getdoc(code) or "").partition("\n\n")[0].split())
        texts[name] = "\n".join([summary, *_settings_of(code)])
    return texts


def _settings_of(code: Any) -> list[str]:
    if isinstance(code, type) and (fields := describe_settings(code)):
        hidden = options_of(PPOSettings) if issubclass(code, PPOSettings) else ()  # `train --help` has these.
        return [
            f"  {name}{'' if own.default is None else f'={own.default}'}: {own.help}"
            for name, own in fields.items()
            if name not in hidden and own.default is not MISSING
        ]
    parameters = inspect.signature(code).parameters.values()
    return [f"  {p.name}={p.default}" for p in parameters if p.default is not p.empty]
