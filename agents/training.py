"""`train`: fit an agent on a window, and keep it as a run."""

import dataclasses
import logging
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..core.devices import pick_device
from ..core.errors import SettingError
from ..core.options import build_each, options_of, values_of
from ..core.plugins import describe, is_file_spec
from ..core.settings import Runtime, Terms, Window
from ..envs import REWARDS, Scenario
from ..envs.scenario import scenario_rows
from ..markets.loading import Data, load_market
from ..markets.windows import holdout_row
from .catalogue import make_policy
from .policy import Policy
from .runs import Run, check_destination

logger = logging.getLogger(__name__)

_LIBRARIES = ("foliogym", "torch", "stable-baselines3", "gymnasium", "stockstats", "numpy", "pandas")


def train(
    market: Data = None,
    agent: Any = "ppo",
    *,
    assets: Any = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Run:
    """Train `agent`, and save the run in the folder `out` if one is given.

    `options` are the fields of `Window`, `Terms` and `Runtime`, the agent's settings, and `preset`.
    With no `end`, the last fifth of the days is kept back for `backtest`.
    """
    shared = {
        name: options.pop(name)
        for cls in (Window, Terms, Runtime)
        for name in options_of(cls)
        if name in options
    }
    window, terms, runtime = build_each(shared, Window, Terms, Runtime)
    name, policy = make_policy(agent, settings=options)
    if not policy.needs_fit:
        raise SettingError(f"'{name}' has nothing to train. Pass it to `evaluate` as it is.")
    if out is not None:
        if not dataclasses.is_dataclass(policy):
            raise SettingError(f"'{name}' cannot be saved. Pass it to `evaluate`, which fits it.")
        check_destination(Path(out).expanduser(), overwrite=overwrite)

    market = load_market(market, assets)
    first, last = scenario_rows(market, terms, window, policy.history(market))
    if window.end is None:
        last = holdout_row(first, last)
    scenario = Scenario(market, terms, first, last, pick_device(runtime.device, parallel=True), runtime.seed)
    logger.info(
        "Training %s on %s to %s (%s).", name, market.day(first + 1), market.day(last), scenario.device
    )
    record = {
        "agent": name,
        "settings": _settings_of(policy),
        "seed": runtime.seed,
        "data": {
            "source": market.source,
            "reading": dict(market.reading),
            "assets": list(market.assets),
            "start": market.day(first + 1),
            "end": market.day(last),
            "periods_per_year": market.periods_per_year,
            "digest": scenario.market.digest,
        },
        "versions": {library: version(library) for library in _LIBRARIES},
    }
    run = Run(name, policy.fit(scenario), scenario.terms, record)
    if out is not None:
        run.save(out, overwrite=overwrite)
    return run


def _settings_of(policy: Policy) -> dict[str, Any]:
    """The settings as JSON, with a name and digest in place of each plug-in."""
    values = values_of(policy) if dataclasses.is_dataclass(policy) else {}
    if isinstance(reward := values.get("reward"), str) and is_file_spec(reward):
        values["reward"] = describe(REWARDS.resolve(reward)[1]) | {"given_as": reward}
    return {name: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return describe(value) if callable(value) else value
