"""What `train --resume` takes from the saved run, and what it will not let change."""

from typing import Any

from ...core.errors import RunError
from ...core.plugins.records import as_spec
from ...core.plugins.registry import is_file_spec
from ...core.settings.declaring import given_for
from ...core.settings.shared import Tuned
from ...core.settings.units import format_1_cash_unit, with_units
from ...core.shell import as_typed
from ...markets import Market
from ..catalogue import POLICIES

_FREE_TO_CHANGE = ("steps",)


def resumed_arguments(
    saved: dict[str, Any], market: Any, agent: Any, assets: Any, options: dict[str, Any]
) -> tuple[Any, Any, Any, dict[str, Any]]:
    """`train`'s arguments, with the run's own in place of those not given."""
    data, settings = saved["data"], saved["settings"]
    if "checkpoint_every" not in settings:
        raise RunError(f"{saved['agent']} trains in one go and keeps no checkpoints, so it cannot resume.")
    if market is None and data["source"] is None:
        raise RunError("This run was trained on a DataFrame. Give the prices again.")
    if isinstance(spec := agent or saved["agent"], str):
        # What a spec or a preset says counts as given, so that a change is refused and not passed over.
        _, cls, in_spec = POLICIES.resolve(spec)
        preset = getattr(cls, "presets", {}).get(options.get("preset", in_spec.get("preset")), {})
        settings = {name: value for name, value in settings.items() if name not in in_spec | preset}
    lists = {
        name: value if isinstance(value, list) else [value]
        for name, value in settings.items()
        if name not in options
    }
    if missing := {name: parts for name, parts in lists.items() if any(map(_is_plugin, parts))}:
        raise missing_plugins(missing)
    inherited = {
        "start": data["start"],
        "end": data["end"],
        "seed": saved["seed"],
        **given_for(Tuned, saved),
        **with_units(saved["terms"]),
        **settings,
    }
    if not isinstance(market, Market):
        inherited |= data["reading"]
    return (
        data["source"] if market is None else market,
        agent or saved["agent"],
        assets or data["assets"],
        inherited | options,
    )


def missing_plugins(settings: dict[str, list[Any]]) -> RunError:
    flags = " ".join(
        as_typed(f"--{name}", ",".join(map(_as_flag, parts))) for name, parts in settings.items()
    )
    return RunError(f"This run needs a plug-in, and a run never imports code by itself. Add {flags}")


def refuse_changes(saved: dict[str, Any], record: dict[str, Any], market: Market) -> None:
    before, now = _essentials(saved), _essentials(record)
    before.setdefault("cash_unit", format_1_cash_unit(now["cash_unit"]))
    if saved["policy"] is not None and now.get("steps", before["steps"]) < before["steps"]:
        raise RunError(f"The run has been trained for {before['steps']:,} steps already. Give more --steps.")
    if market.has_digest(before["digest"]):
        del before["digest"]
    for name, value in before.items():
        if name not in _FREE_TO_CHANGE and _comparable(value) != _comparable(now.get(name)):
            what = (
                "The prices differ from those"
                if name == "digest"
                else f"--{name.replace('_', '-')} differs from what"
            )
            raise RunError(f"{what} the run was trained with. Only --steps can change when it resumes.")


def _is_plugin(part: Any) -> bool:
    return isinstance(part, dict) or (isinstance(part, str) and is_file_spec(part))


def _essentials(record: dict[str, Any]) -> dict[str, Any]:
    data = {name: record["data"][name] for name in ("assets", "start", "end", "digest")}
    return {"agent": record["agent"], "seed": record["seed"], **record["settings"], **record["terms"], **data}


def _comparable(value: Any) -> Any:
    """A plug-in may have moved, as long as its code is the same."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    if isinstance(value, dict) and "digest" in value:
        return value["name"], value["digest"], value["settings"]
    return value


def _as_flag(part: Any) -> str:
    return as_spec(part) if isinstance(part, dict) else part
