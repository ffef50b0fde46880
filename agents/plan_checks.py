"""Refusing targets that cannot have been meant."""

import numpy as np

from ..core.errors import PluginError, some_of
from ..core.notes import note
from ..core.settings.shared import MOST_GROSS_EXPOSURE, USUAL_GROSS_EXPOSURE
from ..envs import Scenario
from .policy import Plan, Policy

_ROUNDING = 0.01


def gross_allowed(policy: Policy, max_gross: float | None) -> float:
    """Weights that the user wrote may be percentages. A built-in policy is levered only if its settings say so."""
    return max_gross or (USUAL_GROSS_EXPOSURE if policy.has_typed_weights else MOST_GROSS_EXPOSURE)


def validate_plan(label: str, plan: Plan, scenario: Scenario, max_gross: float) -> Plan:
    """The plan, with long-only weights that pass 1 by rounding scaled down."""
    targets, trades = plan
    if trades is not None and not trades.all():
        targets = np.where(trades[:, None], targets, 0)
    ones = np.ones(targets.shape[1])
    net = targets @ ones
    shorts = targets.min() < 0

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            day = scenario.market.day(scenario.days[rows.argmax()])
            raise PluginError(f"The weights of '{label}' on {day} {problem}.")

    if not np.isfinite(net).all():
        bad = np.array(scenario.market.assets)[~np.isfinite(targets[np.isfinite(net).argmin()])]
        refuse(~np.isfinite(net), f"are not numbers, for {some_of(bad)}")
    limits = scenario.simulator.constraints
    if shorts and limits is not None and limits.forbid_shorts:
        note(f"{label} wants short positions, which --min-weight forbids.")
    gross = np.abs(targets) @ ones if shorts else net
    if (gross - net).max() / 2 > _ROUNDING:  # A token short position does not unlock leverage.
        too_much = gross > max_gross + _ROUNDING
        refuse(
            too_much,
            f"come to {gross[too_much.argmax()]:g} times wealth, long plus short. Weights are fractions; "
            f"if that leverage is meant, give --max-gross, which is {max_gross:g}",
        )
        return Plan(targets, trades)
    too_much = net > 1 + _ROUNDING
    refuse(too_much, f"add up to {net[too_much.argmax()]:g}. Without short positions, the most is 1")
    if limits is not None and (net if trades is None else net[trades]).min(initial=1) > 1 - 1e-9:
        limits.require_room()
    return Plan(targets / np.maximum(net, 1)[:, None] if net.max() > 1 + 1e-12 else targets, trades)
