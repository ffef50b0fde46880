"""From a backtest's arguments to a window, and to policies that are fitted on the days before it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ...agents import Policy, Run
from ...agents.catalogue import label_policies
from ...agents.portable import fitting_device
from ...agents.runs.refitting import untrained
from ...core.compute.devices import pick_device
from ...core.compute.parallel import on_cluster
from ...core.errors import SettingError
from ...core.settings.declaring import build_each, given_for
from ...core.settings.jobs import EvaluationSettings, Folds
from ...core.settings.reading import Reading
from ...core.settings.shared import Cluster, Runtime, Terms, Window
from ...envs import Scenario
from ...envs.scenario import scenario_rows
from ...markets import Market
from ...markets.loading import Data
from ...markets.windows import holdout_row
from .inputs import inherited_market, inherited_terms
from .training_days import Seen, last_seen
from .unused_settings import refuse_idle_cluster, refuse_unrefitted, refuse_unused_plugins
from .walk_forward import fitted_before, walked_forward


class Setup(NamedTuple):
    """A backtest whose policies are fitted and have yet to decide."""

    scenario: Scenario
    policies: dict[str, Policy]
    in_sample: list[str]
    trials: int
    asked: dict[str, Policy]
    """The policies before fitting."""
    settings: EvaluationSettings


def prepared(market: Data, policies: Any, assets: Any, options: Mapping[str, Any]) -> Setup:
    window, runtime, where, settings, *_ = build_each(
        options, Window, Runtime, Cluster, EvaluationSettings, Terms, Reading
    )
    if not settings.walk_forward and (stray := given_for(Folds, options)):
        raise SettingError(f"--{next(iter(stray)).replace('_', '-')} needs --walk-forward.")
    policies, runs = gathered(policies, settings.features)
    refuse_unused_plugins(policies, settings.features, settings.reward)
    given = dict(policies)
    if settings.walk_forward:
        policies |= {label: untrained(run, settings.features, settings.reward) for label, run in runs.items()}
        refuse_unrefitted(policies)
    refuse_idle_cluster(policies, where.cluster)
    market, terms = inherited_market(market, assets, options, runs), inherited_terms(options, given)
    for policy in policies.values():
        policy.check_data(market)

    seen = {
        label: last_seen(market, policy, settings.tuned_until, runs.get(label))
        for label, policy in policies.items()
    }
    for label, use in seen.items():
        if not use.comparable and not settings.in_sample:
            raise SettingError(
                f"{label} was {use.how}, so its training days cannot be told from a test. "
                "Give data of the same kind, or add --in-sample."
            )
    first, last = _window_rows(market, terms, window, policies, seen, settings)
    in_sample = [label for label in policies if seen[label].row > first]
    if in_sample and not settings.in_sample:
        raise SettingError(
            f"{in_sample[0]} was {seen[in_sample[0]].how}, so a window from "
            f"{market.day(first + 1)} overlaps its training. Start later, or add --in-sample."
        )
    scenario = Scenario(market, terms, first, last, pick_device(runtime.device), runtime.seed)
    heavy = any(policy.gains_from_gpu(scenario) for policy in policies.values())
    if (device := pick_device(runtime.device, parallel=heavy)) != scenario.device:
        scenario = scenario.but(device=device)
    for policy in policies.values():
        policy.check(scenario)

    fitted, device = dict(policies), fitting_device(runtime.device, where.cluster)
    with on_cluster(where.cluster):
        for label, policy in policies.items():
            if policy.needs_fit and settings.walk_forward:
                inherits_seed = label in runs and "seed" not in options
                own = scenario.but(seed=runs[label].record["seed"]) if inherits_seed else scenario
                fitted[label] = walked_forward(
                    label, policy, own, settings.folds, settings.train_years, device
                )
            elif policy.needs_fit:
                [fitted[label]] = fitted_before(label, policy, scenario, [first], device)

    trials = max([settings.trials, *(run.record.get("trials", 0) for run in runs.values())])
    return Setup(scenario, fitted, in_sample, trials, policies, settings)


def gathered(policies: Any, features: Sequence[Any]) -> tuple[dict[str, Policy], dict[str, Run]]:
    """The policies by label, and the saved runs among them."""
    one_only = isinstance(policies, str | os.PathLike | pd.DataFrame) or not hasattr(policies, "__iter__")
    specs: Any = [policies] if one_only else policies
    labelled = label_policies(specs, features)
    runs = {label: policy for label, policy in labelled.items() if isinstance(policy, Run)}
    return labelled, runs


def _window_rows(
    market: Market,
    terms: Terms,
    window: Window,
    policies: Mapping[str, Policy],
    seen: Mapping[str, Seen],
    settings: EvaluationSettings,
) -> tuple[int, int]:
    history = max((policy.history(market) for policy in policies.values()), default=0)
    first, last = scenario_rows(market, terms, window, history)
    if window.start is not None:
        return first, last
    latest = 0 if settings.in_sample else max((use.row for use in seen.values()), default=0)
    if latest >= last:
        label = max(seen, key=lambda label: seen[label].row)
        raise SettingError(
            f"No days are left to test on: {label} was {seen[label].how}. "
            "Give later data, train with an earlier --end, or add --in-sample."
        )
    if latest <= first and any(policy.needs_fit for policy in policies.values()):
        split = (first + last) // 2 if settings.walk_forward else holdout_row(first, last)
        return min(split, last - 1), last
    return max(first, latest), last
