"""What is needed to repeat a backtest."""

import dataclasses
import json
from importlib.metadata import version
from typing import Any

from ...agents import Policy, Run
from ...agents.adapters import CustomPolicy
from ...core.config_files import toml_lines
from ...core.settings.declaring import values_of
from ...core.settings.units import with_units
from ..result import Result

_LIBRARIES = ("foliogym", "torch", "numpy", "pandas", "arch")


def config_text(result: Result) -> str:
    """The data, window and terms as a file for `--config`."""
    scenario = result.scenario
    market = scenario.market
    settings = result.settings
    folds = {"walk_forward": True, "folds": settings.folds, "train_years": settings.train_years}
    values = {
        "data": market.source,
        **market.reading,
        "assets": market.assets if market.assets != market.known_assets else None,
        "start": market.day(scenario.first + 1),
        "end": market.day(-1),
        **with_units(values_of(scenario.terms)),
        **(folds if settings.walk_forward else {}),
        "tuned_until": settings.tuned_until,
        "max_gross": settings.max_gross,
        "seed": scenario.seed,
        "trials": result.trials,
        "in_sample": bool(result.metrics.in_sample.any()) or None,
    }
    return "\n".join(toml_lines(values))


def describe_policy(policy: Policy) -> str:
    if isinstance(policy, Run):
        record, data = policy.record, policy.record["data"]
        return (
            f"A saved run of {record['agent']}, trained on {data['start']} to {data['end']} with seed "
            f"{record['seed']}: {_pairs(record['settings'])}"
        )
    if isinstance(policy, CustomPolicy):
        return f"The plug-in {policy.name}"
    pairs = _pairs(values_of(policy)) if dataclasses.is_dataclass(policy) else ""
    return f"{type(policy).__name__}: {pairs}" if pairs else type(policy).__name__


def describe_software(result: Result) -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    closes, _, dates = result.scenario.market.digest.partition("-")
    return f"{libraries}, on {result.scenario.device}. Digests of the closes and the dates: {closes[:16]}, {dates}."


def _pairs(values: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, default=lambda thing: type(thing).__name__)

    return ", ".join(f"{name}={text(value)}" for name, value in values.items() if value is not None)
