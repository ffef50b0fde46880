"""`train`: fit an agent on a window, and keep it as a run."""

import dataclasses
import logging
import os
import uuid
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..core.compute.parallel import on_cluster
from ..core.errors import SettingError
from ..core.notes import collected_notes
from ..core.plugins.records import describe
from ..core.plugins.registry import Registry
from ..core.settings.declaring import build_each, given_for, values_of
from ..core.settings.reading import Reading
from ..core.settings.shared import Cluster, Runtime, Terms, Tuned, Window
from ..core.storage.files import locked_folder
from ..envs import REWARDS, Scenario
from ..envs.scenario import scenario_rows
from ..features import FEATURES
from ..markets.loading import Data, load_market
from ..markets.windows import holdout_row, last_row_by
from .catalogue import make_policy
from .policy import Policy
from .portable import fitting_device, portable
from .rl.learner import Learner
from .rl.workspace import Workspace
from .runs.folder import check_destination
from .runs.record import FORMAT
from .runs.resuming import refuse_changes, resumed_arguments
from .runs.run import Run, read_record

logger = logging.getLogger(__name__)

_SHARED = (Window, Terms, Runtime, Cluster, Tuned, Reading)
_LIBRARIES = ("foliogym", "torch", "stable-baselines3", "gymnasium", "stockstats", "numpy", "pandas")


def train(
    market: Data = None,
    agent: Any = None,
    *,
    assets: Any = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Any,
) -> Run:
    """Train `agent` (by default `ppo`), and save the run in the folder `out` if one is given.

    `options` are the fields of `Window`, `Terms`, `Runtime`, `Cluster`, `Tuned` and `Reading`,
    the agent's settings, and `preset`.
    With no `end`, the last fifth of the days is kept back for `backtest`.
    With `resume`, the run in `out` goes on from its checkpoint, and supplies all that is not given.
    """
    folder = None if out is None else Path(out).expanduser().resolve()
    if resume and (folder is None or overwrite):
        raise SettingError("--resume needs --out, the folder of the run, and excludes --overwrite.")
    with locked_folder(folder), collected_notes() as notes:
        run = _trained(market, agent, assets, options, folder, overwrite=overwrite, resume=resume)
        run.notes = notes
        if folder is not None:
            run.save(folder, overwrite=True)
    return run


def _trained(
    market: Data,
    agent: Any,
    assets: Any,
    options: dict[str, Any],
    folder: Path | None,
    *,
    overwrite: bool,
    resume: bool,
) -> Run:
    saved = None
    if resume and folder is not None:
        saved = read_record(folder, prefer_unfinished=True)
        market, agent, assets, options = resumed_arguments(saved, market, agent, assets, options)
    shared = {name: options.pop(name) for cls in _SHARED for name in given_for(cls, options)}
    window, terms, runtime, where, tuned, _ = build_each(shared, *_SHARED)
    if resume and where.cluster:
        raise SettingError("A cluster's workers cannot read the run's checkpoints. Resume without --cluster.")
    name, policy = make_policy(agent or "ppo", settings=options)
    if not policy.needs_fit:
        raise SettingError(f"'{name}' has nothing to train. Pass it to `evaluate` as it is.")
    if where.cluster is not None and not isinstance(policy, Learner):
        raise SettingError(
            f"'{name}' trains as one job, so a cluster has nothing to share. Leave out --cluster."
        )
    if folder is not None:
        if not dataclasses.is_dataclass(policy):
            raise SettingError(f"'{name}' cannot be saved. Pass it to `evaluate`, which fits it.")
        seeds = range(runtime.seed, runtime.seed + policy.seeds) if isinstance(policy, Learner) else ()
        check_destination(folder, overwrite=overwrite or resume, seeds=seeds)

    market = load_market(market, assets, **given_for(Reading, shared))
    if tuned.tuned_until is not None:
        last_row_by(market, tuned.tuned_until, "tuned-until")  # Refused now, not after the training.
    first, last = scenario_rows(market, terms, window, policy.history(market))
    if window.end is None:
        last = holdout_row(first, last)
    scenario = Scenario(
        market, terms, first, last, fitting_device(runtime.device, where.cluster), runtime.seed
    )
    record = _record(name, policy, scenario) | values_of(tuned)
    record["data"]["last_day"] = market.day(-1)
    if saved is not None:
        refuse_changes(saved, record, scenario.market)
        record["training_id"] = saved["training_id"]
    logger.info(
        "Training %s on %s to %s (%s).", name, market.day(first + 1), market.day(last), scenario.device
    )

    if where.cluster is not None:
        with on_cluster(where.cluster):
            fitted = portable(policy).fit(scenario)
    elif folder is not None and isinstance(policy, Learner):
        fitted = policy.fit(scenario, Workspace(folder, record, resume))
    else:
        fitted = policy.fit(scenario)
    return Run(name, fitted, record)


def _record(name: str, policy: Policy, scenario: Scenario) -> dict[str, Any]:
    market = scenario.market
    return {
        "format": FORMAT,
        "training_id": uuid.uuid4().hex[:8],
        "agent": name,
        "settings": _settings_of(policy),
        "seed": scenario.seed,
        "terms": values_of(scenario.terms),
        "data": {
            "source": market.source,
            "reading": dict(market.reading),
            "assets": list(market.assets),
            "selected": market.assets != market.known_assets,
            "start": market.day(scenario.first + 1),
            "end": market.day(-1),
            "periods_per_year": market.periods_per_year,
            "digest": market.digest,
        },
        "versions": {library: version(library) for library in _LIBRARIES},
    }


def _settings_of(policy: Policy) -> dict[str, Any]:
    """The settings as JSON, with a name and digest in place of each plug-in."""
    values = values_of(policy) if dataclasses.is_dataclass(policy) else {}
    registries = {"reward": REWARDS, "features": FEATURES}
    return {name: _plain(value, registries.get(name)) for name, value in values.items()}


def _plain(value: Any, registry: Registry | None) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item, registry) for item in value]
    if registry is not None:
        return registry.record_of(value)
    return describe(value) if callable(value) else value
