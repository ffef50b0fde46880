"""What `train --resume` takes from the saved run, and what it will not let change."""

from collections.abc import Mapping
from typing import Any

from ...core.errors import RunError, flag
from ...core.plugins import as_list, missing_plugins
from ...core.settings import Reading, Terms, given_for, resolve, values_of
from ...core.settings.specs import mentions_code
from ...core.settings.units import format_1_cash_unit, with_units
from ...markets import Market
from ..registry import POLICIES
from .record import RunRecord, is_recorded_plugin


def resumed_arguments(saved: RunRecord, given: Mapping[str, Any]) -> dict[str, Any]:
    """`train`'s arguments, with the run's own in place of those not `given`."""
    data, settings = saved.data, saved.settings
    if "checkpoint_every" not in settings:
        raise RunError(f"{saved.agent} trains in one go and keeps no checkpoints, so it cannot resume.")
    if "market" not in given and data.source is None:
        raise RunError("This run was trained on a DataFrame. Give the prices again.")
    if "agent" not in given and saved.needed_agent:
        raise missing_plugins({"agent": [saved.needed_agent]})
    # What a spec or a preset says counts as given, so that a change is refused and not passed over.
    _, cls, in_spec = POLICIES.resolve(given.get("agent", saved.agent))
    preset = getattr(cls, "presets", {}).get(given.get("preset", in_spec.get("preset")), {})
    settings = {name: as_is for name, as_is in settings.items() if name not in {*in_spec, *preset, *given}}
    settings = settings if isinstance(cls, type) else {}  # An instance has all of its own.
    lists = {name: as_list(value) for name, value in settings.items()}
    if missing := {name: parts for name, parts in lists.items() if any(map(is_recorded_plugin, parts))}:
        raise missing_plugins(missing)
    require_named_benchmark(saved.terms["benchmark"], given)
    stored = _essentials(saved, {}) | with_units(given_for(Terms, saved.terms)) | settings
    stored |= {"market": data.source, "trials": saved.trials, "tuned_until": saved.tuned_until}
    return resolve(
        given,
        {
            "the run": stored
            | ({} if isinstance(given.get("market"), Market) else given_for(Reading, data.reading))
        },
    )


def require_named_benchmark(stored: Any, given: Mapping[str, Any]) -> None:
    """Opening a run imports no code that the user has not named."""
    if mentions_code(stored) and "benchmark" not in given:
        raise RunError(
            f"The run's benchmark is your own code, which a run never imports. Give --benchmark {stored}"
        )


def refuse_changes(saved: RunRecord, record: RunRecord, market: Market, *, finished: bool) -> None:
    before, now = (_essentials(one, one.settings | one.terms) for one in (saved, record))
    before.setdefault("cash_unit", format_1_cash_unit(now["cash_unit"]))
    before = values_of(Terms()) | before  # It was trained without the terms that came later.
    before["agent"], now["agent"] = (one.agent_plugin or one.agent for one in (saved, record))
    if (steps := before.pop("steps")) > now.get("steps", steps) and finished:
        raise RunError(f"The run has been trained for {steps:,} steps already. Give more --steps.")
    changed = [name for name in before if _comparable(before[name]) != _comparable(now.get(name))]
    changed += [name for name, digest in saved.data.tables.items() if record.data.tables.get(name) != digest]
    if changed or not market.has_digest(saved.data.digest):
        what = f"{flag(changed[0])} differs from what" if changed else "The prices differ from those"
        raise RunError(f"{what} the run was trained with. Only --steps can change when it resumes.")


def _essentials(record: RunRecord, settings: dict[str, Any]) -> dict[str, Any]:
    days = record.data.model_dump(include={"assets", "start", "end"})
    return {"agent": record.agent, "seed": record.seed, **settings, **days}


def _comparable(value: Any) -> Any:
    """What is compared. A plug-in may have moved, as long as its code is the same."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return value | {"file": None} if isinstance(value, dict) and "digest" in value else value
