"""What a backtest takes over from saved runs and trained models when the user does not say otherwise."""

from collections.abc import Mapping
from typing import Any

from ...agents import Policy, Run
from ...core.errors import DataError, SettingError, some_of
from ...core.notes import note
from ...core.settings.declaring import build, given_for, options_of
from ...core.settings.reading import Reading
from ...core.settings.shared import Terms
from ...envs.scenario import with_full_path
from ...markets import Market
from ...markets.loading import Data, load_market, source_of
from ...markets.windows import is_comparable, last_row_by


def inherited_terms(options: Mapping[str, Any], policies: Mapping[str, Policy]) -> Terms:
    trained = {label: terms for label, policy in policies.items() if (terms := policy.terms) is not None}
    values = given_for(Terms, options)
    if "cash_rate" in values:  # A unit belongs to its series.
        same = [terms for terms in trained.values() if terms.cash_rate == with_full_path(values["cash_rate"])]
        values.setdefault("cash_unit", same[0].cash_unit if same else None)
    for name in options_of(Terms).keys() - values.keys() if trained else ():
        values[name] = _agreed(name, {label: getattr(terms, name) for label, terms in trained.items()})
    return build(Terms, values)


def inherited_market(data: Data, assets: Any, options: Mapping[str, Any], runs: Mapping[str, Run]) -> Market:
    records = {label: run.record["data"] for label, run in runs.items()}
    if data is None and runs:
        data = _agreed("data", {label: record["source"] for label, record in records.items()})
        if data is None:
            raise SettingError(f"{next(iter(runs))} was trained on a DataFrame. Give the prices with --data.")
    source = source_of(data)
    same_data = {label: record for label, record in records.items() if source and record["source"] == source}
    reading = given_for(Reading, options)
    # Another file may be in another form, so a run's options for reading hold for its own data only.
    if same_data and not isinstance(data, Market):
        recorded = {label: record.get("reading", {}) for label, record in same_data.items()}
        for name in set().union(*recorded.values()) - reading.keys():
            reading[name] = _agreed(
                name, {label: given[name] for label, given in recorded.items() if name in given}
            )
    try:
        market = load_market(data, assets, **reading)
    except DataError:  # The fault may lie in an asset that the runs left out.
        selected = {label: record["assets"] for label, record in same_data.items() if record["selected"]}
        if assets is not None or not selected:
            raise
        market = load_market(data, _agreed("assets", selected), **reading)

    if assets is None and not isinstance(data, Market):
        # A choice of assets holds for any file that has them all, such as today's download.
        chosen = {
            label: record["assets"]
            for label, record in records.items()
            if set(record["assets"]) <= set(market.assets)
        }
        if any(label in same_data or records[label]["selected"] for label in chosen):
            trained = _agreed("assets", {label: sorted(names) for label, names in chosen.items()})
            if len(trained) < len(market.assets):
                market = load_market(market, next(iter(chosen.values())))
        for label, record in records.items():
            if differing := set(record["assets"]) ^ set(market.assets):
                note(
                    f"{label} was trained on other assets. The data differs in {some_of(sorted(differing))}."
                )
    for label, record in same_data.items():
        if tuple(record["assets"]) == market.assets and is_comparable(market, record["end"]):
            row = last_row_by(market, record["end"])
            if row < 0 or not market.until(row).has_digest(record["digest"]):
                note(f"The prices that {label} was trained on have changed since.")
    return market


def _agreed(name: str, values: Mapping[str, Any]) -> Any:
    (label, value), *others = values.items()
    for other_label, other in others:
        if other != value:
            raise SettingError(
                f"The runs disagree: {label} has {name} {value}, and {other_label} has {other}. "
                f"Settle it with --{name.replace('_', '-')}."
            )
    return value
