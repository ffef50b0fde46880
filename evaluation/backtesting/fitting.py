"""From a backtest's arguments to a window, and to policies that are fitted on the days before it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...agents import Policy, Run
from ...agents.planning import history_of
from ...agents.runs.refitting import untrained
from ...core.compute.devices import fitting_device, pick_device
from ...core.compute.parallel import on_cluster
from ...core.errors import SettingError, flag
from ...core.settings import BacktestSettings, Folds, given_for, resolve
from ...envs.scenario import TEST_SHARE, Scenario, choose_window
from ...markets.loading import Data
from .inputs import resolve_policies, resolve_scenario
from .training_days import last_seen
from .unused_settings import refuse_idle_cluster, refuse_unrefitted
from .walk_forward import fit_before, fit_walk_forward


class Setup(NamedTuple):
    """A backtest whose policies have yet to be fitted."""

    scenario: Scenario
    settings: BacktestSettings
    policies: Mapping[str, Policy]
    runs: Mapping[str, Run] = {}
    """The saved runs that policies are, or are refitted from."""
    in_sample: Sequence[str] = ()


def prepare_backtest(data: Data, specs: Any, settings: BacktestSettings) -> Setup:
    for name in () if settings.walk_forward else given_for(Folds, settings.given):
        raise SettingError(f"{flag(name)} needs --walk-forward.")
    given, runs = resolve_policies(specs, settings, settings.reward)
    policies = dict(given)
    if settings.walk_forward:
        policies |= {label: untrained(run, settings) for label, run in runs.items()}
        refuse_unrefitted(policies)
    refuse_idle_cluster(policies, settings.cluster)
    market = (whole := resolve_scenario(data, settings, given, runs)).market
    for policy in policies.values():
        policy.check_data(market)

    seen = {
        label: last_seen(market, one, settings.tuned_until, runs.get(label))
        for label, one in policies.items()
    }
    latest = max(seen, key=lambda label: (not seen[label].comparable, seen[label].row), default=None)
    used, how, comparable = (-1, "", True) if latest is None or settings.in_sample else seen[latest]
    if not comparable:
        raise SettingError(
            f"{latest} was {how}, so its training days cannot be told from a test. "
            "Give data of the same kind, or add --in-sample."
        )
    history = max((history_of(policy, market) for policy in policies.values()), default=0)
    fits = any(policy.needs_fit for policy in policies.values())
    share = 1 if not fits else 0.5 if settings.walk_forward else TEST_SHARE
    scenario = choose_window(whole, settings, history, used=used, share=share)
    if settings.start is None and used >= scenario.last:
        raise SettingError(
            f"No days are left to test on: {latest} was {how}. "
            "Give later data, train with an earlier --end, or add --in-sample."
        )
    if used > scenario.first:
        raise SettingError(
            f"{latest} was {how}, so a window from {market.day(scenario.first + 1)} overlaps its training. "
            "Start later, or add --in-sample."
        )
    return Setup(
        scenario, settings, policies, runs, [label for label in seen if seen[label].row > scenario.first]
    )


def fit_policies(setup: Setup) -> tuple[Scenario, dict[str, Policy]]:
    """The scenario on the device that suits these policies, and the policies ready to decide in it."""
    scenario, settings, fitted = setup.scenario, setup.settings, dict(setup.policies)
    heavy = any(policy.gains_from_gpu(scenario) for policy in fitted.values())
    scenario = replace(scenario, device=pick_device(settings.device, parallel=heavy)).validate()
    for policy in fitted.values():
        policy.check(scenario)
    device = fitting_device(settings.device, settings.cluster)
    with on_cluster(settings.cluster):
        for label, policy in setup.policies.items():
            if policy.needs_fit and settings.walk_forward:
                stored = {label: {"seed": setup.runs[label].record.seed}} if label in setup.runs else {}
                seed = resolve(settings.given, stored).get("seed", scenario.seed)
                fitted[label] = fit_walk_forward(
                    label, policy, replace(scenario, seed=seed, device=device), settings
                )
            elif policy.needs_fit:
                [fitted[label]] = fit_before(
                    label, policy, replace(scenario, device=device), [scenario.first]
                )
    return scenario, fitted
