"""The signals that a run observes, and the same run on newer ones."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...features.catalogue import signal_feature, signals_among
from ...features.saved_signals import Record, from_table, is_recorded_signal, replacements, tables_among
from ...features.signals import Signal
from ..rl.agent import Agent
from ..rl.ensemble import as_one
from .run import Run


def recorded_signals(run: Run) -> list[Record]:
    features = run.record.settings.get("features")
    return list(filter(is_recorded_signal, features)) if isinstance(features, list) else []


def signals_of(run: Run) -> dict[str, Signal]:
    agents = [part for _, part in run.fitted_parts() if isinstance(part, Agent)]
    return {signal.name: signal for agent in agents for signal in signals_among(agent.interface.features)}


def with_signals(run: Run, given: Iterable[Any]) -> Run:
    """A run that is open already, with the tables among the features `given` in place of its own."""
    records = recorded_signals(run)
    if not records or not (tables := replacements(records, tables_among(given))):
        return run
    newer = {
        one["name"]: signal_feature(from_table(tables[one["name"]], one))
        for one in records
        if one["name"] in tables
    }
    agents: list[Any] = [copy.copy(part) for _, part in run.fitted_parts()]
    for agent in agents:
        features = tuple(newer.get(feature.name, feature) for feature in agent.interface.features)
        agent.interface = replace(agent.interface, features=features)
    return replace(run, policy=as_one(agents))
