"""`train`: fit an agent on a window, and keep it as a run."""

import json
import logging
from pathlib import Path
from typing import Any

from ..core.compute.devices import fitting_device
from ..core.compute.parallel import on_cluster
from ..core.errors import RunError, SettingError
from ..core.notes import collected_notes
from ..core.settings import PPOSettings, Reading, TrainSettings, Tuned, options_of, settings, takes
from ..core.storage.files import locked_folder
from ..envs.scenario import choose_window, terms_for
from ..markets.loading import OnPrices, read_market
from ..markets.windows import last_row_by
from .benchmark import scenario_of
from .catalogue import make_policy
from .planning import fit_policy, history_of, is_neutral
from .rl.learner import Learner
from .rl.workspace import Workspace, offering
from .runs.folder import check_destination
from .runs.record import record_training
from .runs.resuming import refuse_changes, resumed_arguments
from .runs.run import Run, read_record
from .wrappers import Fitted

logger = logging.getLogger(__name__)


@settings
class _Training(PPOSettings, TrainSettings, OnPrices):
    callback: Any = None
    """A Stable-Baselines3 callback, or a list of them. Seeds then train one after another."""


@takes(_Training, passed_on=PPOSettings)
def train(job: _Training, **agent_settings: Any) -> Run:
    """Train an agent, and save the run in `out` if that is given.

    With no `end`, the last fifth of the days is kept back for `backtest`. The keywords from `reward` on are the
    agent's settings, shown with PPO's defaults. Other agents take their own, which `foliogym list` shows.

    >>> run = train("synthetic:trend:assets=3", steps=512, lanes=16, cost_bps=10)
    >>> run.record.agent, run.terms.cost_bps
    ('ppo', 10.0)
    """
    folder = None if job.out is None else Path(job.out).expanduser().resolve()
    if job.resume and (folder is None or job.overwrite):
        raise SettingError("--resume needs --out, the folder of the run, and excludes --overwrite.")
    with locked_folder(folder), collected_notes() as notes:
        run = _train(job, agent_settings, folder)
        run.notes = notes
        if folder is not None:
            run.save(folder, overwrite=True)
    return run


def _train(job: _Training, agent_settings: dict[str, Any], folder: Path | None) -> Run:
    saved, file = read_record(folder, prefer_unfinished=True) if job.resume and folder else (None, {})
    if saved is not None:
        arguments = resumed_arguments(saved, {**job.given, **agent_settings})
        own = options_of(_Training).keys() - options_of(PPOSettings).keys()
        job = _Training.of({name: arguments.pop(name) for name in own & arguments.keys()})
        agent_settings = arguments
        if job.cluster:
            raise SettingError(
                "A cluster's workers cannot read the run's checkpoints. Resume without --cluster."
            )
    name, agent = make_policy(job.agent, agent_settings | ({"preset": job.preset} if job.preset else {}))
    seeds = range(job.seed, job.seed + agent.seeds) if isinstance(agent, Learner) else ()
    if not agent.needs_fit:
        raise SettingError(f"'{name}' has nothing to train. Pass it to `evaluate` as it is.")
    if job.callback is not None and (job.cluster or not seeds):
        raise SettingError("A callback needs an agent of Stable-Baselines3 that trains on this machine.")
    if job.cluster and not seeds:
        raise SettingError(
            f"'{name}' trains as one job, so a cluster has nothing to share. Leave out --cluster."
        )
    if folder is not None:
        if not agent.can_be_saved:
            raise SettingError(f"'{name}' cannot be saved. Pass it to `evaluate`, which fits it.")
        check_destination(folder, overwrite=job.overwrite or job.resume, seeds=seeds)

    market = read_market(job.market, job.assets, job.part(Reading))
    if job.tuned_until is not None:
        last_row_by(market, job.tuned_until, "tuned-until")  # Refused now, not after the training.
    whole = scenario_of(
        market, terms_for(job, neutral=is_neutral(agent)), fitting_device(job.device, job.cluster), job.seed
    )
    scenario = choose_window(whole, job, history_of(agent, market), keep_back=True).validate()
    record = record_training(name, agent, scenario, market.day(-1), job.part(Tuned))
    for setting, value in record.settings.items() if folder else ():
        json.dumps(value, default=lambda _, setting=setting: _refuse_to_save(setting))
    if saved is not None:
        refuse_changes(saved, record, scenario.market, finished=file["policy"] is not None)
        record.training_id = saved.training_id
    logger.info("Training %s on %s to %s (%s).", name, record.data.start, record.data.end, scenario.device)

    workspace = Workspace(folder, record.model_dump(), job.resume) if folder and not job.cluster else None
    with on_cluster(job.cluster), offering(workspace, job.callback):
        fitted = fit_policy(agent.portable() if job.cluster else agent, scenario)
    fitted = fitted.policy if isinstance(fitted, Fitted) else fitted  # A run knows its last day itself.
    return Run(name, fitted, record, agent_class=type(agent) if agent.is_plugin else None)


def _refuse_to_save(setting: str) -> None:
    raise RunError(
        f"A saved run holds numbers, text and lists, and {setting} is none. A table must come from a file."
    )
