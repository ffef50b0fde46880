"""`tune`: search a policy's settings with Optuna, on validation folds that end before the test."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents import Policy, make_policy
from ...agents.adapters import Adapter
from ...agents.benchmark import scenario_of
from ...agents.planning import history_of, is_neutral
from ...agents.weight_table import WeightTable
from ...core.compute.devices import fitting_device, pick_device
from ...core.compute.parallel import on_cluster, run_each
from ...core.errors import SettingError, optional_package
from ...core.notes import note
from ...core.plugins import describe, name_of
from ...core.settings import (
    BacktestSettings,
    Folds,
    Reading,
    Spec,
    Terms,
    TuneSettings,
    Window,
    given_for,
    settings,
    takes,
    values_of,
    with_full_path,
)
from ...core.settings.units import as_toml
from ...core.storage.files import locked_folder
from ...envs.scenario import choose_window, located_terms, terms_for
from ...markets import Market
from ...markets.loading import OnPrices, read_market
from ..backtesting.fitting import Setup
from ..statistics.overfitting import overfitting_probability
from .search_space import Space, read_space
from .study import BEST, TABLE, Trial, open_study, save_trial, summaries
from .trials import proposals, trial_job

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Tuning:
    """What a search found. Pass `**tuning.used_up` to `backtest` or `train`, with the `best` settings."""

    best: dict[str, Any]
    trials: pd.DataFrame
    """By number: the settings and their `score`, which is NaN where a trial failed."""
    overfitting: float
    """The probability of backtest overfitting. Near 0.5 or above, the choice is no better than a draw."""
    first_day: str
    last_day: str
    """Of the validation folds."""

    @property
    def used_up(self) -> dict[str, Any]:
        return {"trials": len(self.trials), "tuned_until": self.last_day}


@settings
class _Tune(TuneSettings, OnPrices):
    policy: Any = field(default=None, kw_only=False)
    """A name, a plug-in or a class."""
    space: Any = field(default=(), kw_only=False)
    """What to search, such as {"eta": "0.001..1:log", "window": "2..30", "network": ["shared", "flat"]}."""


@takes(_Tune)
def tune(job: _Tune) -> Tuning:
    """Search a policy's hyperparameters with Optuna, on walk-forward folds that end before the test.

    With no `end`, the last fifth of the days is kept back. With no `start`, the later half of the rest validates.

    >>> tuning = tune("synthetic:trend:bars=500", "eg", {"eta": "0.01..1:log"}, trials=2, batch=1)
    >>> list(tuning.best), tuning.used_up["trials"]
    (['eta'], 2)
    """
    folder = None if job.out is None else Path(job.out).expanduser()
    with locked_folder(folder):
        return _tune(job, folder)


def _tune(job: _Tune, folder: Path | None) -> Tuning:
    optional_package("optuna", "tune needs Optuna")
    space, device = read_space(job.space), fitting_device(job.device, job.cluster)
    extremes, market = _extremes(job.policy, space), read_market(job.market, job.assets, job.part(Reading))
    terms = terms_for(job, neutral=all(map(is_neutral, extremes)))
    # The test period does not depend on the search, and no trial can reach it.
    before_test = choose_window(
        scenario_of(market, terms, pick_device("cpu"), job.seed), Window(end=job.end), keep_back=True
    )
    history = max(history_of(one, market) for one in extremes)
    # Validating reads the files that the terms name, for the workers.
    scenario = replace(choose_window(before_test, Window(start=job.start), history, share=0.5).validate())
    market, start, end = scenario.market, market.day(scenario.first + 1), market.day(scenario.last)
    if scenario.first >= scenario.last - 1:
        raise SettingError(f"No days are left to validate on by {end}. Give --start and --end.")

    shared = values_of(job.part(Folds)) | {"seed": job.seed, "start": start, "walk_forward": True}
    free = {"max_gross": job.max_gross, "device": device.type if job.cluster else job.device}
    setup, trials = Setup(scenario, BacktestSettings.of(shared | free), {}), {}
    if folder is not None:
        search = {
            "policy": _identity(job.policy, extremes[0]),
            "space": space,
            "score": job.score,
            "batch": job.batch,
        }
        data = {"prices": market.digest, "bars": scenario.last - scenario.first}
        data |= {f"file for {name}": digest for name, digest in scenario.table_digests.items()}
        trials = open_study(folder, search | values_of(terms) | data | shared, market)
    logger.info("Validating on %s to %s.", start, end)
    if trials:
        logger.info("Going on after the %d trials in %s.", len(trials), folder)

    with on_cluster(job.cluster):
        for done in range(0, job.trials, job.batch):
            if not (
                numbers := [n for n in range(done, min(done + job.batch, job.trials)) if n not in trials]
            ):
                continue
            proposed = proposals(space, [trials[n] for n in range(done)], job.batch, job.seed)
            jobs = [trial_job(job.policy, proposed[n - done], setup, job.score) for n in numbers]
            trials |= zip(numbers, run_each(jobs, "Trials", in_parallel=device.type == "cpu"), strict=True)
            if all("error" in trial for trial in trials.values()):
                raise SettingError(f"Every trial so far has failed. {trials[numbers[0]]['error']}")
            for number in numbers:
                if folder is not None:
                    save_trial(folder, number, trials[number])
                _report(number, trials[number], job.score)

    tuning = _summary(dict(sorted(trials.items())), start, end)
    if folder is not None:
        texts = {TABLE: tuning.trials.to_csv(lineterminator="\n")}
        if isinstance(job.policy, str):
            texts[BEST] = _config(job, tuning, market)
        summaries(folder).write_texts(texts)
    return tuning


def _extremes(policy: Any, space: Space) -> list[Policy]:
    """The policy at each end of each range and at each choice, so that a bad one is refused before any work."""
    corners = {name: own.get("choices") or [own["low"], own["high"]] for name, own in space.items()}
    base = {name: values[0] for name, values in corners.items()}
    policies = [
        make_policy(policy, base | {name: value})[1] for name, values in corners.items() for value in values
    ]
    if isinstance(policies[0], WeightTable) or policies[0].fitted_until or policies[0].hindsight:
        raise SettingError(
            "Only a policy that can be traded, and is not yet fitted, can be tuned. Give its name."
        )
    return policies


def _identity(spec: Any, policy: Policy) -> Any:
    if policy.is_plugin:
        digest = describe(policy.code if isinstance(policy, Adapter) else policy)["digest"]
        own = [_stable(tuple(values_of(spec).values()))] if values_of(spec) else []
        return [with_full_path(spec) if isinstance(spec, str) else name_of(policy), digest, *own]
    return (
        spec if isinstance(spec, str) else {name: _stable(value) for name, value in values_of(policy).items()}
    )


def _stable(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_stable(part) for part in value]
    return describe(value) if callable(value) else repr(value)


def _report(number: int, trial: Trial, score: str) -> None:
    values = ", ".join(
        f"{n}={v:.4g}" if isinstance(v, float) else f"{n}={v}" for n, v in trial["settings"].items()
    )
    if "error" in trial:
        note(f"Trial {number} ({values}) failed. {trial['error']}")
    else:
        logger.info("Trial %d: %s %.3f with %s", number, score, trial["score"], values)


def _summary(trials: Mapping[int, Trial], first_day: str, last_day: str) -> Tuning:
    scored = [trial for trial in trials.values() if "error" not in trial]
    rows = [trial["settings"] | {"score": trial.get("score", np.nan)} for trial in trials.values()]
    return Tuning(
        max(scored, key=lambda trial: trial["score"])["settings"],
        pd.DataFrame(rows, pd.Index(list(trials), name="trial")),
        overfitting_probability(np.array([trial["returns"] for trial in scored]).T),
        first_day,
        last_day,
    )


def _config(job: _Tune, tuning: Tuning, market: Market) -> str:
    """TOML for the `--config` of `train`, `evaluate` and `allocate`."""
    best = str(Spec.parse(with_full_path(job.policy)).with_settings(tuning.best))
    data = {"data": market.source, "assets": market.whole and list(market.assets), **market.reading}
    terms = located_terms(job.part(Terms))
    shared = {name: getattr(terms, name) for name in given_for(Terms, job.given)}
    shared |= {"seed": job.seed, "max_gross": job.max_gross}
    train = {"agent": best, "end": tuning.last_day} if make_policy(best)[1].needs_fit else None
    return as_toml({"policies": [best], **tuning.used_up, **data, **shared, "train": train})
