"""`tune`: search a policy's settings with Optuna, on validation folds that end before the test."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...agents import Policy, Run, make_policy
from ...agents.adapters import CustomPolicy
from ...agents.portable import fitting_device
from ...agents.weight_table import WeightTable
from ...core.compute.parallel import on_cluster, run_each
from ...core.config_files import toml_lines
from ...core.errors import SettingError
from ...core.notes import note
from ...core.plugins.records import describe
from ...core.plugins.registry import absolute, with_settings
from ...core.settings.declaring import build_each, given_for, options_of, values_of
from ...core.settings.jobs import Folds, TuningSettings
from ...core.settings.reading import Reading
from ...core.settings.shared import Cluster, Runtime, Terms, Window
from ...core.settings.units import with_units
from ...core.storage.files import locked_folder
from ...envs import Scenario
from ...envs.scenario import scenario_rows
from ...markets import Market
from ...markets.loading import Data, load_market
from ...markets.windows import holdout_row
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


def tune(
    market: Data = None,
    policy: Any = None,
    space: Mapping[str, Any] | Sequence[str] = (),
    *,
    assets: Any = None,
    out: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Tuning:
    """Search `space`, such as {"eta": "0.001..1:log", "window": "2..30", "network": ["shared", "flat"]}.

    `options` are the fields of `TuningSettings`, `Window`, `Terms`, `Runtime`, `Cluster` and `Reading`.
    With no `end`, the last fifth of the days is kept back. With no `start`, the later half of the rest
    validates. A study in the folder `out` goes on where it stopped.
    """
    folder = None if out is None else Path(out).expanduser()
    with locked_folder(folder):
        return _tuned(market, policy, space, assets, folder, options)


def _tuned(
    market: Data, policy: Any, space: Any, assets: Any, folder: Path | None, options: dict[str, Any]
) -> Tuning:
    settings, window, terms, runtime, where, _ = build_each(
        options, TuningSettings, Window, Terms, Runtime, Cluster, Reading
    )
    _require_optuna()
    space, device = read_space(space), fitting_device(runtime.device, where.cluster)
    extremes = _extremes(policy, space)
    market = load_market(market, assets, **given_for(Reading, options))
    first, last = scenario_rows(market, terms, window, max(one.history(market) for one in extremes))
    if window.end is None:
        last = holdout_row(scenario_rows(market, terms, Window(), 0)[0], last)
    if window.start is None:
        first = max(first, (first + last) // 2)
    if first >= last - 1:
        raise SettingError(f"No days are left to validate on by {market.day(last)}. Give --start and --end.")
    market = market.until(last)  # No trial can reach the test period.
    Scenario(market, terms, first, last, device)  # Checks the terms, and reads their files for the workers.

    shared = values_of(terms) | values_of(runtime) | given_for(Folds, values_of(settings))
    shared |= {
        "start": market.day(first + 1),
        "walk_forward": True,
        "max_gross": settings.max_gross,
        "device": device.type if where.cluster else runtime.device,
    }
    trials = {}
    if folder is not None:
        definition = {
            "policy": _identity(policy, extremes[0]),
            "space": space,
            "prices": market.digest,
            "bars": last - first,
            **{name: getattr(settings, name) for name in ("score", "batch")},
            **{name: value for name, value in shared.items() if name not in ("device", "max_gross")},
        }
        trials = open_study(folder, definition, market)
    logger.info("Validating on %s to %s.", shared["start"], market.day(last))
    if trials:
        logger.info("Going on after the %d trials in %s.", len(trials), folder)

    with on_cluster(where.cluster):
        for start in range(0, settings.trials, settings.batch):
            numbers = [
                n for n in range(start, min(start + settings.batch, settings.trials)) if n not in trials
            ]
            if not numbers:
                continue
            proposed = proposals(space, [trials[n] for n in range(start)], settings.batch, runtime.seed)
            jobs = [trial_job(policy, proposed[n - start], market, shared, settings.score) for n in numbers]
            trials |= zip(numbers, run_each(jobs, "Trials", in_parallel=device.type == "cpu"), strict=True)
            if all("error" in trial for trial in trials.values()):
                raise SettingError(f"Every trial so far has failed. {trials[numbers[0]]['error']}")
            for number in numbers:
                if folder is not None:
                    save_trial(folder, number, trials[number])
                _report(number, trials[number], settings.score)

    tuning = _summary(dict(sorted(trials.items())), market.day(first + 1), market.day(last))
    if folder is not None:
        texts = {TABLE: tuning.trials.to_csv(lineterminator="\n")}
        if isinstance(policy, str):
            given = with_units({name: shared[name] for name in given_for(Terms, options)})
            texts[BEST] = _config(
                policy, tuning, market, given | {"seed": runtime.seed, "max_gross": settings.max_gross}
            )
        summaries(folder).write_texts(texts)
    return tuning


def _require_optuna() -> None:
    try:
        import optuna  # noqa: F401
    except ImportError:
        raise SettingError("tune needs Optuna: pip install optuna") from None


def _extremes(policy: Any, space: Space) -> list[Policy]:
    """The policy at each end of each range and at each choice, so that a bad one is refused before any work."""
    corners = {name: own.get("choices") or [own["low"], own["high"]] for name, own in space.items()}
    base = {name: values[0] for name, values in corners.items()}
    policies = [
        make_policy(policy, settings=base | {name: value})[1]
        for name, values in corners.items()
        for value in values
    ]
    if isinstance(policies[0], Run | WeightTable) or policies[0].fitted_until or policies[0].hindsight:
        raise SettingError(
            "Only a policy that can be traded, and is not yet fitted, can be tuned. Give its name."
        )
    return policies


def _identity(spec: Any, policy: Policy) -> Any:
    if isinstance(policy, CustomPolicy):
        return [absolute(spec) if isinstance(spec, str) else policy.name, describe(policy.code)["digest"]]
    return (
        spec
        if isinstance(spec, str)
        else {name: _stable(getattr(policy, name)) for name in options_of(type(policy))}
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


def _config(spec: str, tuning: Tuning, market: Market, shared: Mapping[str, Any]) -> str:
    """TOML for the `--config` of `train`, `evaluate` and `allocate`."""
    best = with_settings(absolute(spec), tuning.best)
    data = {"data": market.source, "assets": market.whole and list(market.assets), **market.reading}
    values = {"policies": [best], **tuning.used_up, **data, **shared}
    lines = toml_lines(values)
    if make_policy(best)[1].needs_fit:
        lines += ["", "[train]", *toml_lines({"agent": best, "end": tuning.last_day})]
    return "\n".join(lines) + "\n"
