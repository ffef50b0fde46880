"""What a backtest takes over from saved runs when the user does not say otherwise."""

import logging
from collections.abc import Mapping
from typing import Any

from ..agents import Run
from ..core.errors import SettingError, some_of
from ..core.options import build, given_for, options_of
from ..core.reading import Reading
from ..core.settings import Terms
from ..markets import Market
from ..markets.loading import Data, load_market, source_of
from ..markets.windows import last_row_by

logger = logging.getLogger(__name__)


def inherited_terms(options: Mapping[str, Any], runs: Mapping[str, Run]) -> Terms:
    values = given_for(Terms, options)
    if runs:
        for name in options_of(Terms).keys() - values.keys():
            values[name] = _agreed(name, {label: getattr(run.terms, name) for label, run in runs.items()})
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
    market = load_market(data, assets, **reading)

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
                logger.warning(
                    "%s was trained on other assets. The data differs in %s.",
                    label,
                    some_of(sorted(differing)),
                )
    for label, record in same_data.items():
        if tuple(record["assets"]) == market.assets:
            row = last_row_by(market, record["end"])
            if row < 0 or market.until(row).digest != record["digest"]:
                logger.warning("The prices that %s was trained on have changed since.", label)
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
