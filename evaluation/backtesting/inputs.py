"""What a backtest takes over from saved runs and trained models when the user does not say otherwise."""

from collections.abc import Mapping
from typing import Any

from ...agents import Policy, Run
from ...agents.benchmark import scenario_of
from ...agents.catalogue import label_policies
from ...agents.planning import is_neutral
from ...agents.runs.resuming import require_named_benchmark
from ...core.compute.devices import pick_device
from ...core.errors import DataError, SettingError, some_of
from ...core.notes import note
from ...core.settings import Reading, RunPlugins, Terms, build, given_for, resolve, values_of
from ...core.settings.jobs import CommonSettings
from ...envs.scenario import Scenario, located_column
from ...markets import Market
from ...markets.loading import Data, read_market, source_of
from ...markets.windows import is_comparable, last_row_by
from .unused_settings import refuse_unused_plugins


def resolve_policies(
    specs: Any, plugins: RunPlugins, reward: Any = None
) -> tuple[dict[str, Policy], dict[str, Run]]:
    """The policies by label, and the saved runs among them."""
    policies = label_policies(specs, plugins)
    runs = {label: policy for label, policy in policies.items() if isinstance(policy, Run)}
    refuse_unused_plugins(policies, runs, plugins, reward)
    return policies, runs


def resolve_scenario(
    data: Data, job: CommonSettings, policies: Mapping[str, Policy], runs: Mapping[str, Run]
) -> Scenario:
    """All days of the data, on the terms that were given or that the policies were trained on."""
    market, given = _resolve_market(data, job, runs), given_for(Terms, job.given)
    trained = {label: values_of(terms) for label, policy in policies.items() if (terms := policy.terms)}
    if "cash_rate" in given:  # A unit belongs to its series.
        units = (
            own["cash_unit"]
            for own in trained.values()
            if own["cash_rate"] == located_column(given["cash_rate"])
        )
        given.setdefault("cash_unit", next(units, None))
    values, learners = resolve(given, trained), [policy for policy in policies.values() if policy.needs_fit]
    require_named_benchmark(values.get("benchmark"), given)
    if learners and all(map(is_neutral, learners)):
        values.setdefault("benchmark", "cash")
    return scenario_of(market, build(Terms, values), pick_device(job.device), job.seed)


def _resolve_market(data: Data, job: CommonSettings, runs: Mapping[str, Run]) -> Market:
    records, assets = {label: run.record.data for label, run in runs.items()}, job.assets
    if data is None and runs:
        data = _agreed("data", {label: record.source for label, record in records.items()})
        if data is None:
            raise SettingError(f"{next(iter(runs))} was trained on a DataFrame. Give the prices with --data.")
    source = source_of(data)
    same_data = {label: record for label, record in records.items() if source and record.source == source}
    # Another file may be in another form, so a run's options for reading hold for its own data only.
    stored = (
        {} if isinstance(data, Market) else {label: record.reading for label, record in same_data.items()}
    )
    reading = build(Reading, resolve(given_for(Reading, job.given), stored))
    try:
        market = read_market(data, assets, reading)
    except DataError:  # The fault may lie in an asset that the runs left out.
        selected = {label: record.assets for label, record in same_data.items() if record.selected}
        if assets is not None or not selected:
            raise
        market = read_market(data, _agreed("assets", selected), reading)

    if assets is None and not isinstance(data, Market):
        # A choice of assets holds for any file that has them all, such as today's download.
        chosen = {
            label: own.assets for label, own in records.items() if set(own.assets) <= set(market.assets)
        }
        if any(label in same_data or records[label].selected for label in chosen):
            trained = _agreed("assets", {label: sorted(names) for label, names in chosen.items()})
            if len(trained) < len(market.assets):
                market = read_market(market, next(iter(chosen.values())), Reading())
        for label, record in records.items():
            if differing := set(record.assets) ^ set(market.assets):
                note(
                    f"{label} was trained on other assets. The data differs in {some_of(sorted(differing))}."
                )
    for label, record in same_data.items():
        if tuple(record.assets) == market.assets and is_comparable(market, record.end):
            row = last_row_by(market, record.end)
            if row < 0 or not market.until(row).has_digest(record.digest):
                note(f"The prices that {label} was trained on have changed since.")
    return market


def _agreed(name: str, values: Mapping[str, Any]) -> Any:
    return resolve({}, {label: {name: value} for label, value in values.items()})[name]
